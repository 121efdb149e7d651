//! The warnings that a probe can give, each with its cause and its remedy. A variant's name is its
//! code in a record.

use super::units::{plural, some_of, time};
use crate::clock::trust::Doubt;
use crate::record::{SavedWarning, rounded};
use crate::system::scheduling::Policy;

#[derive(Debug, Clone, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Warning {
    // About a run.
    ClockFallback(Doubt),
    DoubtfulClock(Doubt),
    CoarseClock {
        step_ns: f64,
    },
    CostlyClock {
        overhead_ns: f64,
    },
    SmtPeer,
    CpuQuota {
        cpus: f64,
        throttled_periods: Option<u64>,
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
    MissedLevel {
        like: &'static str,
        sweep: &'static str,
    },
    NoDevice,
    Tmpfs {
        file_system: String,
        probe: String,
    },

    // About a comparison.
    Unsupported {
        reason: String,
    },
    DifferentHardware,
    DifferentClock,
    DifferentPlacement,
    DifferentLoad,
    DifferentBuild,
    DifferentScheduling,
    DifferentSettings {
        a: String,
        b: String,
    },
    TwoChanges,
    ParameterHadNoEffect,
    MixedSide {
        keys: Vec<String>,
    },
    NoDifference,
    Drift {
        a_ns: f64,
        b_ns: f64,
    },
    PartlyMissing {
        measured: usize,
        records: usize,
    },
    FewRounds {
        fewest: usize,
        cases: Vec<String>,
    },
    OneBoot {
        a: usize,
        b: usize,
        fewest: usize,
    },
    #[strum(serialize = "partial")]
    PartialSide(&'static str),
    Throttled {
        side: &'static str,
    },
    Emulated,
    RepeatedRun {
        side: &'static str,
        copies: usize,
    },
    RunOnBothSides,
}

impl From<Warning> for SavedWarning {
    fn from(warning: Warning) -> Self {
        Self {
            code: warning.code().into(),
            message: warning.message(),
            case: None,
        }
    }
}

fn measured_with(what: &str) -> String {
    format!("The sides were measured with {what}. Unless that is what you are testing, match them.")
}

impl Warning {
    /// Whether a saved warning says that its case did not land on its level of the caches.
    pub fn is_missed_level(saved: &SavedWarning) -> bool {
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

    pub fn about(self, case: &str) -> SavedWarning {
        SavedWarning {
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
            Self::ClockFallback(doubt) => format!(
                "The CPU's counter was not used, because {doubt}. Times come from clock_gettime, \
                 which adds more to each sample; --clock counter overrides this."
            ),
            Self::DoubtfulClock(doubt) => format!(
                "The counter was used as asked, though {doubt}. Check with --clock monotonic."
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
            Self::SmtPeer => "The two CPUs are SMT threads of one core, so cross-CPU figures \
                              share its caches and its pipeline. Choose another core with \
                              --peer-cpu, if there is one."
                .into(),
            Self::CpuQuota {
                cpus,
                throttled_periods,
            } => {
                let effect = match throttled_periods {
                    Some(0) => "It did not throttle this run, but it can".into(),
                    Some(periods) => {
                        format!("It throttled this run {periods} times, so the tail is throttling")
                    }
                    None => "The tail may be throttling".into(),
                };
                format!(
                    "A cgroup quota allows {} CPUs. {effect}. Lift the quota, or use a cpuset in \
                     its place.",
                    rounded(*cpus)
                )
            }
            Self::RealTime(policy) => format!(
                "The real-time policy {policy} was kept, so only the cases that block ran. Drop \
                 chrt for all."
            ),
            Self::Policy(policy) => format!(
                "The scheduling policy {policy} could not be reset, and delays wake-ups. Start \
                 from another shell."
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
                 figures as found include it. Stop it, or choose other CPUs with --cpu and \
                 --peer-cpu.",
                some_of(cases)
            ),
            Self::Preloaded { libraries } => format!(
                "A library is preloaded ({}), and may stand in for the calls that are timed. \
                 Unless it is what you are testing, run without it.",
                some_of(libraries)
            ),
            Self::Unpinned => "gVisor accepts a pin and pins nothing, so the probes ran on any \
                               CPU, and cases with a peer are left out. Run outside it for the \
                               machine's own figures."
                .into(),
            Self::NoDevice => "the syncs never waited, so they can't have reached a device, and \
                               the figure is not a disk's. Name a folder on one with --dir, and \
                               preload no library."
                .into(),
            Self::RepeatedRun { side, copies } => format!(
                "Side {side} repeats a run in {}. Each run counts once.",
                plural(*copies as u64, "record")
            ),
            Self::RunOnBothSides => "One run is on both sides, so they agree by construction. \
                                     Compare two different runs."
                .into(),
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
                "it did not land on its level, and took about as long as {like}. A guest's cache \
                 sizes can be false, and others share the caches; see the real ones with \
                 latfloor sweep --over {sweep}."
            ),
            Self::YieldMissed => "over 5 % of switches took more than one yield, which lengthens \
                                  the tail. Use an idle CPU."
                .into(),
            Self::Tmpfs { file_system, probe } => format!(
                "the folder is on {file_system}, so no disk was measured. Name another with \
                 --dir, or --set {probe}.dir=DIR."
            ),

            Self::Unsupported { reason } => reason.clone(),
            Self::DifferentHardware => measured_with("different hardware"),
            Self::DifferentClock => {
                measured_with("different clocks, which add different overheads to every sample")
            }
            Self::DifferentPlacement => measured_with("different CPUs of the machine"),
            Self::DifferentLoad => measured_with("different background loads"),
            Self::DifferentBuild => measured_with("different builds of latfloor"),
            Self::DifferentScheduling => measured_with("different governors, quotas or priorities"),
            Self::DifferentSettings { a, b } => format!(
                "not compared, because A has {a} and B has {b}. Measure both with the same \
                 settings."
            ),
            Self::TwoChanges => "The kernel and its mitigations both differ, so a change can't be \
                                 pinned on either. Change one at a time."
                .into(),
            Self::ParameterHadNoEffect => "mitigations= differs, but the kernel reports no other \
                                           mitigations. The CPU may not be affected, or the value \
                                           may be misspelt."
                .into(),
            Self::MixedSide { keys } => format!(
                "Records of one side differ among themselves in {}. Keep one configuration to a \
                 folder.",
                some_of(keys)
            ),
            Self::NoDifference => "Nothing that is recorded differs between the sides, so this \
                                   shows the machine's noise, or a change that latfloor can't see."
                .into(),
            Self::Drift { a_ns, b_ns } => format!(
                "The machine itself changed speed: an empty measurement, which involves no kernel \
                 code, took {} in A and {} in B. Changes that this may explain are unclear. Use \
                 latfloor ab, or alternate several boots a side.",
                time(*a_ns),
                time(*b_ns)
            ),
            Self::PartlyMissing { measured, records } => {
                format!("measured in only {measured} of B's {records} records.")
            }
            Self::FewRounds { fewest, cases } => format!(
                "A verdict needs {fewest} rounds a side, and {} had fewer. Use latfloor run, with \
                 more --rounds.",
                some_of(cases)
            ),
            Self::OneBoot { a, b, fewest } => format!(
                "Boot-to-boot variation is unmeasured: A has {} and B has {}. For a change that \
                 needs a reboot, compare folders with {fewest} or more boots each.",
                plural(*a as u64, "boot"),
                plural(*b as u64, "boot")
            ),
            Self::PartialSide(side) => format!("Side {side} has a run that was interrupted."),
            Self::Throttled { side } => {
                format!("A CPU quota throttled side {side}, so its tails are throttling.")
            }
            Self::Emulated => {
                "These timings come from software emulation, and are not hardware costs.".into()
            }
        }
    }
}
