//! A launcher for tests. It starts no process, and its time passes only as its rounds say.

use super::job::Job;
use super::launch::{Launcher, Order};
use latfloor::error::Result;
use latfloor::floor::{CoreKind, Evidence, ReorderBuffers, lacks_quiet_slices};
use latfloor::harness::catalogue::CaseInfo;
use latfloor::record::{Bin, PeerReading, Reading, Reply, RoundResult, Samples, Slice};
use std::time::Duration;

/// What the script is told of a launch.
#[derive(Debug, Clone)]
pub struct Launch {
    pub side: usize,
    pub job: Job,
    pub time: Duration,
    pub wait: Duration,
    pub moved_to: Option<usize>,
    pub full_window: Option<u16>,
    pub start: Duration,
    /// How often this job was launched before.
    pub earlier: usize,
}

pub struct Scripted<Script> {
    script: Script,
    pub launches: Vec<Launch>,
    /// The user presses Ctrl-C at this time.
    pub interruption: Duration,
    /// What each round takes before it measures.
    pub start_up: Duration,

    elapsed: Duration,
}

impl<Script: FnMut(&Launch) -> Result<RoundResult>> Scripted<Script> {
    pub fn new(script: Script) -> Self {
        Self {
            script,
            launches: Vec::new(),
            interruption: Duration::MAX,
            start_up: Duration::ZERO,

            elapsed: Duration::ZERO,
        }
    }
}

impl<Script: FnMut(&Launch) -> Result<RoundResult>> Launcher for Scripted<Script> {
    fn launch(&mut self, side: usize, job: &Job, order: Order) -> Result<Reply> {
        let for_floor = order.for_floor.unwrap_or_default();
        let is_same = |launch: &&Launch| {
            launch.side == side
                && launch.job.info.id == job.info.id
                && launch.job.implementation() == job.implementation()
        };
        self.elapsed += self.start_up;
        let launch = Launch {
            side,
            job: job.clone(),
            time: order.time,
            wait: for_floor.wait,
            moved_to: for_floor.moved_to,
            full_window: order.full_window,
            start: self.elapsed,
            earlier: self.launches.iter().filter(is_same).count(),
        };
        let result = (self.script)(&launch);
        self.launches.push(launch);
        let measured = result.as_ref().ok();
        let waited_ns = measured.and_then(|round| round.waited_ns).unwrap_or(0.0);
        let mean_ns = measured.map(|round| round.samples.to_time().1.mean);
        let time = match job.runs.zip(mean_ns) {
            Some((runs, ns)) => runs * Duration::from_nanos(ns as u64),
            None => order.time,
        };
        self.elapsed += time + Duration::from_nanos(waited_ns as u64);
        Ok(Reply {
            result,
            notices: Vec::new(),
            build: Default::default(),
            placement: Default::default(),
            host: None,
        })
    }

    fn elapsed(&self) -> Duration {
        self.elapsed
    }

    fn pause(&mut self, time: Duration) {
        self.elapsed += time;
    }

    fn is_interrupted(&self) -> bool {
        self.elapsed >= self.interruption
    }
}

pub const CORE: CoreKind = CoreKind::told_by(Evidence::Window(ReorderBuffers {
    own: Some(256),
    latest: 448,
}));

pub fn probe_job(id: &str, weight: u32) -> Job {
    Job {
        info: CaseInfo {
            id: id.into(),
            weight,
            cpus: vec![1],
            rust: true,
            ..CaseInfo::default()
        },
        group: id.into(),
        ..Job::default()
    }
}

pub fn reference_job(id: &str, weight: u32) -> Job {
    Job {
        reference: Some("ref".into()),
        ..probe_job(id, weight)
    }
}

/// A round whose samples all took the same time.
pub fn round(job: &Job, ns: u64, count: u64) -> RoundResult {
    RoundResult {
        cpus: job.info.cpus.clone(),
        batch: 1,
        samples: Samples {
            ns_per_tick: 1.0,
            min: ns as i64,
            max: ns as i64,
            sum: (ns * count) as f64,
            bins: vec![Bin { ticks: ns, count }],
        },
        ..RoundResult::default()
    }
}

fn reading(cpus: usize, is_empty: impl Fn(usize) -> bool) -> Reading {
    let core = |cpu| {
        if is_empty(cpu) {
            (3.95, 224)
        } else {
            (2.8, 112)
        }
    };
    let (width, window) = core(0);
    let peer = (cpus > 1).then(|| {
        let (peers_width, window) = core(1);
        PeerReading {
            width: peers_width,
            ghz: 3.0,
            window,
            width_apart: width,
            core_to_core_ns: 50.0,
        }
    });
    Reading {
        width,
        ghz: 3.0,
        window,
        peer,
    }
}

/// A round in slices, which waits for an empty core as a probe does. `is_empty` is told a CPU and the time. A
/// sample takes `floor_ns`, and half as long again beside a neighbour.
pub fn witnessed_round(
    launch: &Launch,
    floor_ns: u64,
    is_empty: impl Fn(usize, Duration) -> bool,
) -> RoundResult {
    let info = &launch.job.info;
    let cpus = launch.moved_to.map_or(info.cpus.clone(), |cpu| vec![cpu]);
    let length = Duration::from_micros(match (cpus.len(), info.waits) {
        (1, _) => 400,
        (_, false) => 1000,
        // Three wakes of an idle CPU.
        (_, true) => 6500,
    });
    let is_quiet = |time| cpus.iter().all(|cpu| is_empty(*cpu, time));
    let reading_at = |time| reading(cpus.len(), |position| is_empty(cpus[position], time));
    let ns_at = |time| {
        if is_quiet(time) {
            floor_ns
        } else {
            floor_ns * 3 / 2
        }
    };
    let kind = CoreKind {
        full_window: launch.full_window,
        ..CORE
    };

    let end = launch.start + launch.time;
    let mut time = launch.start;
    let mut slices: Vec<Slice> = Vec::new();
    let mut lacks_floor = true;
    while time < end || lacks_floor && time < end + launch.wait {
        // A probe keeps only a selection of the shared slices of a long wait.
        if time < end || is_quiet(time) {
            slices.push(Slice {
                ns: ns_at(time + length / 2) as f64,
                length_ns: length.as_nanos() as f32,
                crowded: false,
                before: reading_at(time),
                after: reading_at(time + length),
            });
            if !launch.wait.is_zero() && lacks_floor && is_quiet(time) {
                lacks_floor = lacks_quiet_slices(&Vec::from_iter(&slices), kind, info.waits);
            }
        }
        time += length;
    }

    let samples = round(&launch.job, ns_at(launch.start), 500);
    RoundResult {
        cpus: cpus.clone(),
        slices,
        waited_ns: (!launch.wait.is_zero()).then(|| (time - end).as_nanos() as f64),
        ..samples
    }
}
