//! The warnings that a probe can give, each with its cause and its remedy. A variant's name is its
//! code in a record.

use super::units::{some_of, time};
use crate::clock::trust::CounterProblem;
use crate::error::Stop;
use crate::record::{Case, Notice, rounded};
use crate::system::scheduling::Policy;
use crate::system::signals;

#[derive(Debug, Clone, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Warning {
    // About a run.
    ClockFallback(CounterProblem),
    DoubtfulClock(CounterProblem),
    CoarseClock {
        step_ns: f64,
    },
    CostlyClock {
        overhead_ns: f64,
    },
    SmtPeer,
    SlowCore,
    CpuQuota {
        /// `None` if the quota is on a cgroup that can't be seen.
        cpus: Option<f64>,
        throttled: bool,
    },
    RealTime(Policy),
    Policy(Policy),
    Nice(i32),
    FewSamples {
        cases: Vec<String>,
    },
    Partial,
    OtherTask {
        cases: Vec<String>,
    },
    Preloaded {
        libraries: Vec<String>,
    },
    Unpinned,

    // About one case.
    Paused {
        ns: f64,
    },
    YieldMissed,
    /// The search for causes was killed or hung, which fails the run.
    SearchFailed {
        reason: String,
    },
    SearchUnsupported {
        reason: String,
    },
    MissedLevel {
        like: &'static str,
        sweep: &'static str,
    },
    NoDevice,
    LeftRunning,
    MostlyClock,
    SlowFirstRun {
        first_ns: f64,
        p50_ns: f64,
        is_command: bool,
    },
    Tmpfs {
        file_system: String,
        probe: String,
    },
}

impl From<Warning> for Notice {
    fn from(warning: Warning) -> Self {
        Self {
            code: warning.code().into(),
            message: warning.message(),
            ..Self::default()
        }
    }
}

impl Warning {
    /// Whether a saved warning says that its case missed the cache level that it was meant to time.
    pub fn is_missed_level(saved: &Notice) -> bool {
        saved.code
            == Self::MissedLevel {
                like: "",
                sweep: "",
            }
            .code()
    }

    /// `pause_ns` is how much slower the slowest turn of the sampling loop was than the others.
    pub fn if_paused(pause_ns: f64) -> Option<Self> {
        const WORTH_A_WARNING_NS: f64 = 5e8;
        (pause_ns > WORTH_A_WARNING_NS).then_some(Self::Paused { ns: pause_ns })
    }

    /// For a case of the user's own whose first run or call lies far outside what the later ones took.
    pub fn if_first_was_slow(case: &Case) -> Option<Notice> {
        /// Merely loading a program's pages can take a few milliseconds.
        const WORTH_A_WARNING_NS: f64 = 5e6;
        let (first_ns, ns) = case.first_ns.zip(case.figures())?;
        let p50_ns = ns.p50?;
        let usual_ns = (2.0 * p50_ns).max(1.5 * ns.p90.or(ns.max)?);
        let is_slow = first_ns > usual_ns && first_ns > p50_ns + WORTH_A_WARNING_NS;
        is_slow.then(|| {
            Self::SlowFirstRun {
                first_ns,
                p50_ns,
                is_command: case.is_of_runs(),
            }
            .about(&case.id)
        })
    }

    /// For a search for causes that gave nothing. `None` if the user ended it.
    pub fn of_search(stop: &Stop, case: &str) -> Option<Notice> {
        let reason = stop.reason().into();
        let warning = match stop {
            _ if signals::interruption().is_some() => return None,
            Stop::Unsupported(_) => Self::SearchUnsupported { reason },
            _ => Self::SearchFailed { reason },
        };
        Some(warning.about(case))
    }

    pub fn about(self, case: &str) -> Notice {
        Notice {
            action: None,
            code: self.code().into(),
            message: format!("{case}: {}", self.message()),
            case: Some(case.into()),
        }
    }

    pub fn code(&self) -> &'static str {
        self.into()
    }

    fn message(&self) -> String {
        match self {
            Self::ClockFallback(problem) => format!(
                "The CPU's counter was not used, because {problem}. Times come from clock_gettime, \
                 which adds more to each sample; --clock counter overrides this."
            ),
            Self::DoubtfulClock(problem) => format!(
                "The counter was used as asked, though {problem}. Check with --clock monotonic."
            ),
            Self::CoarseClock { step_ns } => format!(
                "The clock moves in steps of {}, which rounds short figures. Prefer the batched \
                 cases.",
                time(*step_ns)
            ),
            Self::CostlyClock { overhead_ns } => format!(
                "Reading the clock adds {} to every sample. For short figures prefer the batched \
                 cases.",
                time(*overhead_ns)
            ),
            Self::SlowCore => "This machine mixes fast and slow cores, and the run was on a slow one. \
                               Choose a fast one with --cpu, unless your program will run on a slow one too."
                .into(),
            Self::SmtPeer => "The two CPUs are SMT threads of one core, so cross-CPU figures \
                              share its caches and its pipeline. Choose another core with \
                              --peer-cpu, if there is one."
                .into(),
            Self::CpuQuota { cpus, throttled } => {
                let quota = match cpus {
                    Some(cpus) => format!("A cgroup's CPU quota allows {} CPUs", rounded(*cpus)),
                    None => "There is a CPU quota on a cgroup above this container".into(),
                };
                let effect = if *throttled {
                    "It throttled this run, so the slowest samples may show the quota and not the machine"
                } else {
                    "It was not seen to throttle this run, but it can"
                };
                format!("{quota}. {effect}.")
            }
            Self::RealTime(policy) => format!(
                "The real-time policy {policy} was kept, so only the cases that block ran. Drop \
                 chrt for all."
            ),
            Self::Policy(policy) => format!(
                "The scheduling policy {policy} was inherited, and delays wake-ups. Unless that is what you are \
                 testing, start from another shell."
            ),
            Self::Nice(nice) => format!(
                "The run had nice {nice}, so other tasks went first and lengthen the tails. Run \
                 without nice."
            ),
            Self::FewSamples { cases } => format!(
                "Too few samples for a p99 in {}. Give a longer --time.",
                some_of(cases)
            ),
            Self::OtherTask { cases } => format!(
                "Another task ran on the CPUs of {}. The floors leave that time out, and the \
 percentiles include it. Stop it, or choose other CPUs with --cpu and \
                 --peer-cpu.",
                some_of(cases)
            ),
            Self::Preloaded { libraries } => format!(
                "A library is preloaded ({}), and may stand in for the calls that are timed. \
                 Unless it is what you are testing, run without it.",
                some_of(libraries)
            ),
            Self::Unpinned => "gVisor accepts a pin and pins nothing, so the probes ran on any \
                               CPU, and cases with a second thread or process are left out. Run outside it for the \
                               machine's own figures."
                .into(),
            Self::NoDevice => "the syncs never waited, so they can't have reached a device, and \
                               the figure is not a disk's. Name a folder on one with --dir, and \
                               preload no library."
                .into(),
            Self::LeftRunning => "it left processes running when it exited, so their work is not in its time. \
                                  If that work is what you want timed, have the command wait for it."
                .into(),
            Self::MostlyClock => "its calls were timed one by one, so that a slow one shows. A typical one is shorter than \
                                  reading the clock, so only the slow figures are the function's. For its typical \
                                  time, run it with no limit on its tail, and no size of batch."
                .into(),
            Self::SlowFirstRun { first_ns, p50_ns, is_command } => format!(
                "it took {} the first time, and typically {} after that. The figures are those of the later times, \
                 which may have found the work done or the caches full. To time the first, undo its work with {}.",
                time(*first_ns),
                time(*p50_ns),
                if *is_command { "--prepare" } else { "a _prepare function" }
            ),
            Self::Partial => {
                "The run was interrupted, so this record is partial. Run it again for all.".into()
            }

            Self::Paused { ns } => format!(
                "the probe stood still for {}: it was stopped, throttled or its VM was paused. \
                 That shows in max if it fell inside a sample, divided by any batch. Run again if \
                 you did not mean it.",
                time(*ns)
            ),
            Self::MissedLevel { like, sweep } => format!(
                "this test missed the cache level that it is meant for, and took about as long as {like}. A guest's cache \
                 sizes can be false, and others share the caches; see the real ones with \
                 latfloor sweep --over {sweep}."
            ),
            Self::SearchFailed { reason } | Self::SearchUnsupported { reason } => format!(
                "the search for the causes of its stalls gave no result, because {reason}. Its \
                 figures are not affected."
            ),
            Self::YieldMissed => "over 5 % of switches took more than one yield, which lengthens \
                                  the tail. Use an idle CPU."
                .into(),
            Self::Tmpfs { file_system, probe } => format!(
                "the folder is on {file_system}, so no disk was measured. Name another with \
                 --dir, or --set {probe}.dir=DIR."
            ),
        }
    }
}
