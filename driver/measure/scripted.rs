//! A launcher for tests. It starts no process, and its time passes only as its rounds say.

use super::job::{Job, Program};
use super::launch::{Launcher, RoundRequest};
use latfloor::clock::trust::Choice;
use latfloor::error::Result;
use latfloor::harness::catalogue::CaseInfo;
use latfloor::harness::witness::work::least_width;
use latfloor::record::distribution::{Distribution, Exact};
use latfloor::record::{Case, Reading, Record, Slice};
use std::time::Duration;

/// What the script is told of a launch.
#[derive(Debug, Clone)]
pub struct Launch {
    pub side: usize,
    pub job: Job,
    pub time: Duration,
    pub start: Duration,
    /// How often this job was launched before.
    pub earlier: usize,
}

pub struct Scripted<Script> {
    script: Script,
    pub launches: Vec<Launch>,
    /// The user presses Ctrl-C at this time.
    pub interruption: Duration,
    /// Whether the core is empty at a given time.
    pub is_empty: fn(Duration) -> bool,
    elapsed: Duration,
}

impl<Script: FnMut(&Launch) -> Result<Case>> Scripted<Script> {
    pub fn new(script: Script) -> Self {
        Self {
            script,
            launches: Vec::new(),
            interruption: Duration::MAX,
            is_empty: |_| true,
            elapsed: Duration::ZERO,
        }
    }
}

impl<Script: FnMut(&Launch) -> Result<Case>> Launcher for Scripted<Script> {
    fn launch(&mut self, order: RoundRequest) -> Result<Record> {
        let is_same = |launch: &&Launch| {
            launch.side == order.side
                && launch.job.info.id == order.job.info.id
                && launch.job.implementation() == order.job.implementation()
        };
        let launch = Launch {
            side: order.side,
            job: order.job.clone(),
            time: order.time,
            start: self.elapsed,
            earlier: self.launches.iter().filter(is_same).count(),
        };
        let case = (self.script)(&launch);
        self.launches.push(launch);
        self.elapsed += order.time;
        Ok(Record {
            cases: vec![case?],
            ..Record::default()
        })
    }

    fn elapsed(&self) -> Duration {
        self.elapsed
    }

    fn look(&mut self, _cpu: usize) -> Option<f32> {
        Some(width((self.is_empty)(self.elapsed)))
    }

    fn pause(&mut self, time: Duration) {
        self.elapsed += time;
    }

    fn is_interrupted(&self) -> bool {
        self.elapsed >= self.interruption
    }
}

fn width(is_alone: bool) -> f32 {
    if is_alone { least_width() as f32 } else { 1.2 }
}

pub fn probe_job(id: &str, weight: u32) -> Job {
    Job {
        info: CaseInfo {
            id: id.into(),
            weight,
            cpus: vec![1],
            ..CaseInfo::default()
        },
        group: id.into(),
        program: Program::Probe,
        arguments: Vec::new(),
        clock: Choice::Auto,
        load: None,
    }
}

pub fn reference_job(id: &str, weight: u32) -> Job {
    Job {
        program: Program::Reference("ref".into()),
        ..probe_job(id, weight)
    }
}

/// A round whose samples all took the same time.
pub fn round(job: &Job, ns: u64, samples: u64) -> Case {
    let mut case = job.blank();
    let exact = Exact {
        min: ns as f64,
        max: ns as f64,
        mean: ns as f64,
    };
    Distribution::new([(ns * 1000, samples)]).fill(&mut case, exact);
    case
}

/// The same, in slices that all had the core to themselves, or none.
pub fn witnessed_round(job: &Job, ns: u64, is_alone: bool) -> Case {
    let reading = Reading {
        width: width(is_alone),
        ghz: 3.0,
        peer: None,
    };
    let mut case = round(job, ns, 500);
    case.hold_slices(vec![
        Slice {
            ns: ns as f64,
            length_ns: 1e5,
            crowded: false,
            before: reading,
            after: reading
        };
        20
    ]);
    case
}
