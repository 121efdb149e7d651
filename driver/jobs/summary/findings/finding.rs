//! The kinds of finding, and what they are ranked by.

use super::evidence::{
    Blamed, BusyDisk, Hook, ObservedStalls, SlowLoopback, Slowdown, TCP_PER_PIPE,
};
use crate::jobs::mitigations::estimate::CostEstimate;
use latfloor::record::CoreToCoreLatency;

/// A variant's name is its code. Times are in nanoseconds.
#[derive(Debug, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Finding {
    TimerSlack {
        default: f64,
        tight: f64,
        slack: f64,
    },
    BlockingCost {
        blocking: f64,
        spinning: f64,
    },
    IdleWake {
        idle: f64,
        local: f64,
        cache_line: Option<f64>,
        /// Waking a CPU that has only just gone idle, where that is much faster.
        recently_idle: Option<f64>,
    },
    MachineStalls(ObservedStalls),
    CpuStalls(ObservedStalls),
    BusyTask(Blamed),
    DeviceInterrupts(Blamed),
    FrequentInterrupts(Blamed),
    BusyDisk(BusyDisk),
    Firewall(SlowLoopback),
    PacketSteering(SlowLoopback),
    SyscallHooks {
        hooks: Vec<Hook>,
        getpid: f64,
        getpid_cycles: Option<f64>,
    },
    DebugKernel {
        options: Vec<String>,
    },
    IneffectiveParameters {
        names: String,
    },
    IoLimit {
        limits: String,
        sync: f64,
    },
    Mitigations(CostEstimate),
    Steal {
        stolen: f64,
        run: f64,
    },
    Throttling {
        periods: Option<u64>,
        /// For how long it held back each measuring CPU.
        held: Option<f64>,
        run: f64,
    },
    SlowClock {
        usual: f64,
        syscall: f64,
    },
    NestedVirtualization {
        exit: f64,
    },
    Neighbour {
        share: f64,
        peer_share: Option<f64>,
        cost: Option<Slowdown>,
        beside_load: bool,
    },
    NoEmptyCore {
        beside_load: bool,
    },
    Frequency {
        low: f64,
        high: f64,
        has_cycles: bool,
    },
    #[strum(serialize = "distance")]
    CoreToCoreLatency {
        latencies: Vec<CoreToCoreLatency>,
        cost: Option<Slowdown>,
    },
    HiddenSiblings {
        share: f64,
    },
    NoisyRun {
        noisy: Vec<String>,
        cases: usize,
        witnessed: bool,
    },
}

impl Finding {
    /// Whether it delays a program now and then. The others cost time on every operation, and the two
    /// kinds can't be ranked against each other.
    pub fn is_of_stalls(&self) -> bool {
        matches!(
            self,
            Self::MachineStalls(_)
                | Self::CpuStalls(_)
                | Self::BusyTask(_)
                | Self::DeviceInterrupts(_)
                | Self::FrequentInterrupts(_)
                | Self::BusyDisk(_)
                | Self::Steal { .. }
                | Self::Throttling { .. }
        )
    }

    /// The time that it adds to an operation each time it occurs, or `None` where that was not
    /// measured.
    pub fn effect_ns(&self) -> Option<f64> {
        match self {
            Self::TimerSlack { default, tight, .. } => Some(default - tight),
            Self::BlockingCost { blocking, spinning } => Some(blocking - spinning),
            Self::IdleWake { idle, local, .. } => Some(idle - local),
            Self::MachineStalls(seen) | Self::CpuStalls(seen) => seen.usual_ns,
            Self::BusyTask(blamed)
            | Self::DeviceInterrupts(blamed)
            | Self::FrequentInterrupts(blamed) => Some(blamed.turn_ns()),
            Self::BusyDisk(disk) => Some(disk.slowest),
            Self::Firewall(slow) | Self::PacketSteering(slow) => {
                Some(slow.tcp - TCP_PER_PIPE * slow.pipe)
            }
            Self::Mitigations(estimate) => estimate.explained_ns(),
            Self::IoLimit { sync, .. } => Some(*sync),
            Self::Throttling { periods, held, .. } => Some((*held)? / (*periods)? as f64),
            Self::SlowClock { usual, .. } => Some(*usual),
            Self::NestedVirtualization { exit } => Some(*exit),
            Self::Neighbour { cost, .. } | Self::CoreToCoreLatency { cost, .. } => {
                cost.as_ref().map(|cost| cost.typical_ns)
            }
            Self::SyscallHooks { .. }
            | Self::DebugKernel { .. }
            | Self::IneffectiveParameters { .. }
            | Self::Steal { .. }
            | Self::NoEmptyCore { .. }
            | Self::Frequency { .. }
            | Self::HiddenSiblings { .. }
            | Self::NoisyRun { .. } => None,
        }
    }
}
