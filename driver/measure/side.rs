//! One configuration of a run: its jobs, and the record that their rounds add up to.

use super::job::Job;
use super::launch::{Launcher, Order};
use super::merge::Merged;
use super::observed::Observed;
use latfloor::clock::trust::Choice;
use latfloor::error::{Result, Stop};
use latfloor::harness::events::Events;
use latfloor::harness::floor::{States, least_width, stretches_of};
use latfloor::record::{Case, Implementation, Record};
use std::time::Duration;

const TIME_FOR_EVENTS: Duration = Duration::from_millis(10);

/// A job, and what has come of it.
pub struct Task {
    pub job: Job,
    pub merged: Merged,
}

impl Task {
    pub fn new(job: Job) -> Self {
        Self {
            merged: Merged::new(job.blank()),
            job,
        }
    }

    /// For a job that is known not to work.
    pub fn stopped(job: Job, stop: &Stop) -> Self {
        let mut task = Self::new(job);
        task.merged.stop(stop);
        task
    }
}

pub struct Side {
    position: usize,
    pub tasks: Vec<Task>,
    observed: Observed,
}

impl Side {
    pub fn new(position: usize, tasks: Vec<Task>) -> Self {
        Self {
            position,
            tasks,
            observed: Observed::default(),
        }
    }

    pub fn run_round(
        &mut self,
        launcher: &mut impl Launcher,
        task: usize,
        time: Duration,
        number: u32,
    ) {
        let start_ms = launcher.elapsed().as_millis() as u64;
        let mut round = self.launch(launcher, task, time);

        // A probe falls back by itself; a reference has to be started again.
        let job = &mut self.tasks[task].job;
        if round == Err(Stop::UnsteadyClock) && job.clock == Choice::Auto {
            job.clock = Choice::Monotonic;
            round = self.launch(launcher, task, time);
        }

        let merged = &mut self.tasks[task].merged;
        match round {
            Ok(case) => merged.add(case, number, start_ms),
            Err(_) if launcher.is_interrupted() => {}
            Err(stop) => merged.stop(&stop),
        }
    }

    fn launch(
        &mut self,
        launcher: &mut impl Launcher,
        task: usize,
        time: Duration,
    ) -> Result<Case> {
        let job = &self.tasks[task].job;
        let mut round = launcher.launch(Order {
            side: self.position,
            job,
            time,
            events: Events::None,
        })?;
        let case = round.cases.remove(0);
        self.observed.learn(round, job.implementation());
        case.stopped().map_or(Ok(case), Err)
    }

    /// The pass that counts events, whose times are thrown away.
    pub fn count_events(&mut self, launcher: &mut impl Launcher, events: Events) {
        let mut offered = false;
        for Task { job, merged } in &mut self.tasks {
            if job.implementation() == Implementation::C || merged.so_far().usage.is_empty() {
                continue;
            }
            let order = Order {
                side: self.position,
                job,
                time: TIME_FOR_EVENTS,
                events,
            };
            if let Ok(mut counted) = launcher.launch(order) {
                let counted = counted.cases.remove(0);
                offered |= !counted.usage.is_empty();
                merged.add_usage(counted);
            }
            // If the first case gets no counters, none will.
            if !offered {
                return;
            }
        }
    }

    /// What its rounds have shown of the hardware so far.
    pub fn states(&self) -> States {
        let cases = self.tasks.iter().map(|task| task.merged.so_far());
        States::seen_in(&stretches_of(cases), least_width())
    }

    pub fn into_record(self) -> Record {
        let cases = self
            .tasks
            .into_iter()
            .filter_map(|task| task.merged.finish());
        Record {
            cases: cases.collect(),
            ..self.observed.into_record()
        }
    }
}
