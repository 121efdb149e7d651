//! One configuration of a run: its jobs, and the record that their rounds add up to.

pub use super::job::JobState;
use super::launch::{Launcher, Order, Pass};
use super::observations::MachineObservations;
use latfloor::clock::trust::Choice;
use latfloor::error::{Result, Stop};
use latfloor::floor::interval::Pool;
use latfloor::floor::{self, CoreKind, HardwareStates};
use latfloor::harness::events::Events;
use latfloor::harness::hints::{HostDetail, Trial};
use latfloor::harness::warnings;
use latfloor::record::{Case, CaseSum, Notice, Placement, Record, RoundResult, rounded};
use latfloor::stalls::tracing::OpenTracepoints;
use std::time::Duration;

const TIME_FOR_EVENTS: Duration = Duration::from_millis(5);

/// The pause before each further attempt at a round, which gives a passing fault the time to clear.
const PAUSES: [Duration; 2] = [Duration::from_millis(60), Duration::from_millis(300)];
/// An attempt that overran by this much hung, and another would too.
const HANG: Duration = Duration::from_secs(5);

/// What all of a side's rounds together tell, and each of its cases is judged by.
pub struct Learnt {
    pub states: HardwareStates,
    pub pool: Pool,
    /// The part of the time in which the busier of the two cores was free.
    pub share_free: f64,
}

#[derive(Clone)]
pub struct Side {
    position: usize,
    pub jobs: Vec<JobState>,
    pub observations: MachineObservations,
    core: CoreKind,
    /// Set while pauses have not helped, so that a lasting fault does not make every case pause
    /// again.
    is_failing: bool,
}

/// Leaves none of the user's own cases a figure if one has failed in a way that affects them all.
pub fn fail_own_cases_if_spoilt(sides: &mut [Side]) {
    let jobs = sides.iter().flat_map(|side| &side.jobs);
    let mut stops = jobs.filter_map(|state| state.last_stop.clone());
    let Some(stop) = stops.find(|stop| matches!(stop, Stop::FailedForAll(_))) else {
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

    /// `number` is the same for every job of a case.
    pub fn run_round(
        &mut self,
        launcher: &mut impl Launcher,
        index: usize,
        order: Order,
        number: u32,
    ) {
        let mut pauses = PAUSES.into_iter();
        loop {
            let start = launcher.elapsed();
            let outcome = self.attempt(launcher, index, order);
            let state = &mut self.jobs[index];
            let stop = match outcome {
                Ok(result) => {
                    self.is_failing = false;
                    return state.add(
                        result,
                        number,
                        start.as_millis() as u64,
                        order.for_floor.is_some(),
                    );
                }
                Err(_) if launcher.is_interrupted() => return,
                // The runs that worked would be a biased sample, and another try might do harm.
                Err(stop) if stop.is_failure() && state.job.info.is_users_own() => {
                    *state = JobState::stopped(state.job.clone(), &stop);
                    return;
                }
                Err(stop) => stop,
            };

            state.lose_attempt(&stop, number);
            state.has_stopped = launcher.elapsed() - start > 2 * order.longest_time() + HANG;
            // Most likely the machine lacks something. The next round will tell, at no cost in
            // pauses.
            let is_lacking = matches!(stop, Stop::Unsupported(_)) && !state.has_succeeded();
            if state.has_stopped || is_lacking {
                return state.lose_round();
            }
            let Some(pause) = pauses.next().filter(|_| !self.is_failing) else {
                self.is_failing = true;
                return state.lose_round();
            };
            launcher.pause(pause);
        }
    }

    /// Runs one of the user's own cases for the first time, which does not count. A job that fails is given up.
    pub fn try_out(
        &mut self,
        launcher: &mut impl Launcher,
        index: usize,
        trial: Trial,
    ) -> Option<RoundResult> {
        if self.jobs[index].has_stopped || launcher.is_interrupted() {
            return None;
        }
        let outcome = self.attempt(
            launcher,
            index,
            Order::new(Pass::Trial(trial), Duration::ZERO),
        );

        let state = &mut self.jobs[index];
        match &outcome {
            Ok(tried) => {
                let case = &mut state.sum.case;
                case.cpus = tried.cpus.clone();
                case.first_ns = tried.first_ns.or(Some(rounded(tried.samples.max_ns())));
                // A function's trial is all warm-up.
                case.warm_up_max_ns = tried.warm_up_max_ns;
            }
            Err(_) if launcher.is_interrupted() => {}
            Err(stop) => *state = JobState::stopped(state.job.clone(), stop),
        }
        outcome.ok()
    }

    fn attempt(
        &mut self,
        launcher: &mut impl Launcher,
        index: usize,
        mut order: Order,
    ) -> Result<RoundResult> {
        let state = &mut self.jobs[index];
        order.full_window = self.core.full_window;
        // A probe may have CPUs of its own, so each case's first round looks at the host from
        // there.
        order.host = match self.observations.with_settings {
            None => Some(HostDetail::Settings),
            Some(_) => (!state.has_succeeded()).then_some(HostDetail::Facts),
        };
        let reply = launcher.launch(self.position, &state.job, order)?;

        match self.observations.learn(reply, &state.job) {
            // A probe falls back by itself; a reference has to be started again.
            Err(Stop::UnsteadyClock) if state.job.clock == Choice::Auto => {
                state.job.clock = Choice::Monotonic;
                self.attempt(launcher, index, order)
            }
            // A trial is not checked, since it chooses the CPUs of the user's function.
            Ok(result) if order.pass == Pass::Times => {
                state.check(&result, order.for_floor.unwrap_or_default().moved_to)?;
                Ok(result)
            }
            outcome => outcome,
        }
    }

    /// The pass that counts events, whose times are thrown away.
    pub fn count_events(&mut self, launcher: &mut impl Launcher, events: Events) {
        let order = Order::new(Pass::Events(events), TIME_FOR_EVENTS);
        let mut offered = false;
        for JobState { job, sum, .. } in &mut self.jobs {
            if job.reference.is_some() || job.info.whole_runs || sum.case.usage.is_empty() {
                continue;
            }
            if let Ok(counted) = launcher
                .launch(self.position, job, order)
                .and_then(|reply| reply.result)
            {
                offered |= !counted.usage.is_empty();
                sum.case.usage.extend(counted.usage);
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
        for JobState { job, sum, .. } in &mut self.jobs {
            let Some(time) = time_for(&sum.case).filter(|_| !launcher.is_interrupted()) else {
                continue;
            };

            open_tracepoints.get_or_insert_with(OpenTracepoints::open);
            let reply = launcher.launch(self.position, job, Order::new(Pass::Causes, time));
            match reply.and_then(|reply| reply.result) {
                Ok(searched) => sum.case.add_causes(searched.stalls),
                Err(stop) => self
                    .observations
                    .record
                    .warn(warnings::of_search(&stop, &job.info.id)),
            }
        }
    }

    fn sums(&self) -> impl Iterator<Item = &CaseSum> {
        self.jobs.iter().map(|state| &state.sum)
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
        self.clone().into_record(None, |_| self.core)
    }

    pub fn warn(&mut self, warning: Notice) {
        self.observations.record.warn([warning]);
    }

    /// `core_of` tells the kind of the CPUs that the rounds ran on, which a wrapper may have changed.
    pub fn into_record(
        self,
        placement: Option<Placement>,
        core_of: impl Fn(&[usize]) -> CoreKind,
    ) -> Record {
        let mut record = self.observations.into_record(placement);
        let cpus = record.placement.or(placement).unwrap_or_default().cpus();
        let sums = Vec::from_iter(self.jobs.into_iter().filter_map(JobState::finish));
        floor::add_cases(&mut record, &sums, core_of(&cpus), 0.0);
        record
    }
}
