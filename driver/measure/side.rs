//! One configuration of a run: its jobs, and the record that their rounds add up to.

use super::job::Job;
use super::launch::{Launcher, Pass, RoundRequest};
use super::merge::{FloorRound, Merged, RoundLabel};
use super::observations::MachineObservations;
use latfloor::clock::trust::Choice;
use latfloor::error::{Result, Stop};
use latfloor::floor::interval::Pool;
use latfloor::floor::{self, CoreKind, HardwareStates};
use latfloor::harness::events::Events;
use latfloor::harness::hints::{HostDetail, Trial};
use latfloor::harness::warnings;
use latfloor::record::{Case, CaseSum, Implementation, Notice, Placement, Record, RoundResult};
use latfloor::stalls::tracing::OpenTracepoints;
use std::time::Duration;

const TIME_FOR_EVENTS: Duration = Duration::from_millis(5);

/// The pause before each further attempt at a round, which gives a passing fault the time to clear.
const PAUSES: [Duration; 2] = [Duration::from_millis(60), Duration::from_millis(300)];
/// An attempt that overran by this much hung, and another would too.
const HANG: Duration = Duration::from_secs(5);

/// A job, and what has come of it.
pub struct JobState {
    pub job: Job,
    pub merged: Merged,
}

impl JobState {
    pub fn new(job: Job) -> Self {
        Self {
            merged: Merged::new(job.blank()),
            job,
        }
    }

    /// For a job that is known not to work.
    pub fn stopped(job: Job, stop: &Stop) -> Self {
        let mut state = Self::new(job);
        state.merged.stop(stop);
        state
    }
}

/// What all of a side's rounds together tell, and each of its cases is judged by.
pub struct Learnt {
    pub states: HardwareStates,
    pub pool: Pool,
    /// The part of the time in which the busier of the two cores was free.
    pub share_free: f64,
}

pub struct Side {
    position: usize,
    pub jobs: Vec<JobState>,
    observations: MachineObservations,
    core: CoreKind,
    /// Set while pauses have not helped, so that a lasting fault does not make every case pause
    /// again.
    is_failing: bool,
}

/// Leaves none of the user's own cases a figure if one has failed in a way that affects them all.
pub fn fail_own_cases_if_spoilt(sides: &mut [Side]) {
    let jobs = sides.iter().flat_map(|side| &side.jobs);
    let mut stops = jobs.filter_map(|state| state.merged.last_stop());
    let Some(stop) = stops
        .find(|stop| matches!(stop, Stop::FailedForAll(_)))
        .cloned()
    else {
        return;
    };
    for state in sides.iter_mut().flat_map(|side| &mut side.jobs) {
        if state.job.info.is_users_own() {
            *state = JobState::stopped(state.job.clone(), &stop);
        }
    }
}

impl Side {
    pub fn new(position: usize, jobs: Vec<JobState>, core: CoreKind) -> Self {
        Self {
            core,
            position,
            jobs,
            observations: MachineObservations::default(),
            is_failing: false,
        }
    }

    pub fn run_round(
        &mut self,
        launcher: &mut impl Launcher,
        index: usize,
        time: Duration,
        label: RoundLabel,
    ) {
        let for_floor = label.for_floor.unwrap_or_default();
        let mut pauses = PAUSES.into_iter();
        loop {
            let start = launcher.elapsed();
            let outcome = self.attempt(launcher, index, time, for_floor);
            let JobState { job, merged } = &mut self.jobs[index];
            let stop = match outcome {
                Ok(result) => {
                    self.is_failing = false;
                    return merged.add(result, label, start.as_millis() as u64);
                }
                Err(_) if launcher.is_interrupted() => return,
                // The runs that worked would be a biased sample, and another try might do harm.
                Err(stop) if stop.is_failure() && job.info.is_users_own() => {
                    *merged = Merged::new(job.blank());
                    return merged.stop(&stop);
                }
                Err(stop) => stop,
            };

            merged.lose_attempt(&stop, label.number);
            if launcher.elapsed() - start > 2 * (time + for_floor.wait) + HANG {
                return merged.stop(&stop);
            }
            // Most likely the machine lacks something. The next round will tell, at no cost in
            // pauses.
            if matches!(stop, Stop::Unsupported(_)) && !merged.has_succeeded() {
                return merged.lose_round();
            }
            match pauses.next().filter(|_| !self.is_failing) {
                Some(pause) => launcher.pause(pause),
                None => {
                    self.is_failing = true;
                    return merged.lose_round();
                }
            }
        }
    }

    /// Runs one of the user's own cases for the first time, which does not count. A job that fails is given up.
    pub fn try_out(
        &mut self,
        launcher: &mut impl Launcher,
        index: usize,
        trial: Trial,
    ) -> Option<RoundResult> {
        let JobState { job, merged } = &mut self.jobs[index];
        if merged.has_stopped() || launcher.is_interrupted() {
            return None;
        }
        (job.trial, job.runs) = (trial, Some(1));
        let outcome = self.attempt(launcher, index, Duration::ZERO, FloorRound::default());

        let JobState { job, merged } = &mut self.jobs[index];
        (job.trial, job.runs) = (Trial::Over, None);
        match &outcome {
            Ok(result) => merged.learn_from(result),
            Err(_) if launcher.is_interrupted() => {}
            Err(stop) => merged.stop(stop),
        }
        outcome.ok()
    }

    fn attempt(
        &mut self,
        launcher: &mut impl Launcher,
        index: usize,
        time: Duration,
        for_floor: FloorRound,
    ) -> Result<RoundResult> {
        let round = self.launch(launcher, index, time, for_floor);
        // A probe falls back by itself; a reference has to be started again.
        let job = &mut self.jobs[index].job;
        if round == Err(Stop::UnsteadyClock) && job.clock == Choice::Auto {
            job.clock = Choice::Monotonic;
            return self.launch(launcher, index, time, for_floor);
        }
        round
    }

    fn launch(
        &mut self,
        launcher: &mut impl Launcher,
        index: usize,
        time: Duration,
        for_floor: FloorRound,
    ) -> Result<RoundResult> {
        let JobState { job, merged } = &self.jobs[index];
        // A probe may have CPUs of its own, so each case's first round looks at the host from
        // there.
        let host = match (self.observations.has_settings(), merged.has_succeeded()) {
            (false, _) => HostDetail::Settings,
            (true, false) => HostDetail::Facts,
            (true, true) => HostDetail::Nothing,
        };
        let reply = launcher.launch(RoundRequest {
            for_floor,
            full_window: self.core.full_window,
            host,
            ..RoundRequest::plain(self.position, job, time, Pass::Times)
        })?;
        let result = self.observations.learn(reply, job)?;
        // It is the trial that chooses the CPUs of the user's function.
        if job.trial == Trial::Over {
            merged.check(&result, for_floor.moved_to)?;
        }
        Ok(result)
    }

    /// The pass that counts events, whose times are thrown away.
    pub fn count_events(&mut self, launcher: &mut impl Launcher, events: Events) {
        let mut offered = false;
        for JobState { job, merged } in &mut self.jobs {
            if job.implementation() == Implementation::C
                || job.info.whole_runs
                || merged.so_far().usage.is_empty()
            {
                continue;
            }
            let order =
                RoundRequest::plain(self.position, job, TIME_FOR_EVENTS, Pass::Events(events));
            if let Ok(counted) = launcher.launch(order).and_then(|reply| reply.result) {
                offered |= !counted.usage.is_empty();
                merged.sum.case.usage.extend(counted.usage);
            }
            // If the first case gets no counters, none will.
            if !offered {
                return;
            }
        }
    }

    /// Searches for the causes of stalls, in the cases that `time_for` gives a time.
    pub fn find_causes(
        &mut self,
        launcher: &mut impl Launcher,
        time_for: impl Fn(&Case) -> Option<Duration>,
    ) {
        let mut open_tracepoints = None;
        for JobState { job, merged } in &mut self.jobs {
            let Some(time) = time_for(merged.so_far()).filter(|_| !launcher.is_interrupted())
            else {
                continue;
            };

            open_tracepoints.get_or_insert_with(OpenTracepoints::open);
            let order = RoundRequest::plain(self.position, job, time, Pass::Causes);
            match launcher.launch(order).and_then(|reply| reply.result) {
                Ok(searched) => merged.sum.case.add_causes(searched.stalls),
                Err(stop) => self
                    .observations
                    .warn(warnings::of_search(&stop, &job.info.id)),
            }
        }
    }

    fn sums(&self) -> impl Iterator<Item = &CaseSum> {
        self.jobs.iter().map(|state| &state.merged.sum)
    }

    /// What its rounds have shown so far. Later rounds use the window that they have found.
    pub fn learn(&mut self) -> Learnt {
        let states = floor::states_in(self.sums(), self.core);
        self.core = states.update(self.core);
        let shared = floor::witnesses_in(self.sums(), &states).map(|seen| {
            seen.shared
                .unwrap_or(1.0)
                .max(seen.peer_shared.unwrap_or(0.0))
        });
        Learnt {
            share_free: 1.0 - shared.unwrap_or(0.0),
            pool: floor::pool_of(self.sums(), &states),
            states,
        }
    }

    /// The record that it would give if the run ended now, without what only the session knows.
    pub fn record_so_far(&self) -> Record {
        let mut record = self.observations.clone().into_record(None);
        let sums = self.jobs.iter().map(|state| state.merged.clone());
        let sums = Vec::from_iter(sums.filter_map(Merged::finish));
        floor::add_cases(&mut record, &sums, self.core);
        record
    }

    pub fn warn(&mut self, warning: Notice) {
        self.observations.warn(Some(warning));
    }

    /// `core_of` tells the kind of the CPUs that the rounds ran on, which a wrapper may have changed.
    pub fn into_record(self, placement: Placement, core_of: fn(&[usize]) -> CoreKind) -> Record {
        let mut record = self.observations.into_record(Some(placement));
        let core = core_of(&record.placement.unwrap_or(placement).cpus());
        let sums = self
            .jobs
            .into_iter()
            .filter_map(|state| state.merged.finish());
        floor::add_cases(&mut record, &Vec::from_iter(sums), core);
        record
    }
}
