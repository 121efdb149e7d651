//! The figures that findings carry as their evidence.

use latfloor::record::{Cause, Culprit, Stalls};

/// With no firewall, a loopback TCP round trip takes about this many times as long as one through
/// pipes.
pub const TCP_PER_PIPE: f64 = 2.5;

#[derive(Debug)]
pub struct Blamed {
    pub cause: Cause,
    pub observed_ns: f64,
    /// The most time that it took in any one gap, where that was observed directly.
    pub longest_ns: Option<f64>,
    /// Every CPU on which it took enough to be blamed. `cause` is of the one where it took the most.
    pub cpus: Vec<usize>,
}

impl Blamed {
    pub fn share(&self) -> f64 {
        self.cause.lost_ns / self.observed_ns
    }

    /// The time that it takes each time it runs. Both estimates can be too low, so the larger is
    /// used: one turn may be split into several gaps, and a task may exist for only part of the
    /// search.
    pub fn turn_ns(&self) -> f64 {
        let per_gap = self.cause.lost_ns / self.cause.count.max(1) as f64;
        match self.cause.period_ns {
            Some(period_ns) => per_gap.max(self.share() * period_ns),
            None => per_gap,
        }
    }
}

/// Something that runs on every system call.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Hook {
    Tracer,
    Tracepoints,
    Audit { rules: u64 },
    Seccomp { filters: u64 },
}

#[derive(Debug)]
pub struct ObservedStalls {
    pub case: String,
    pub stalls: Stalls,
    pub longest_ns: Option<f64>,
    /// The median length of a stall, if they recur.
    pub usual_ns: Option<f64>,
    /// Who took the stalls' time in the search for causes, largest share first.
    pub culprits: Vec<(Culprit, f64)>,
    /// Whether there were stalls in several rounds, so that they are no chance event.
    pub recur: bool,
    /// What took the most time in the search for causes, if that is inside the machine.
    pub largest_inside: Option<LargerCause>,
    pub overlap: Overlap,
    pub likely_cause: LikelyCause,
}

/// How far the CPUs stalled together.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Overlap {
    OneCpu,
    Never,
    ByChance { stalls: u64 },
    Often { stalls: u64 },
    OnePause { ns: f64 },
}

#[derive(Debug, Clone, Copy)]
pub enum LikelyCause {
    Load,
    BusyTasks,
    Host,
    TasksOrHost,
}

impl Overlap {
    pub fn is_of_machine(self) -> bool {
        matches!(self, Self::Often { .. } | Self::OnePause { .. })
    }
}

/// One case's floor, and what it took in another state.
#[derive(Debug, Clone)]
pub struct SlowedCase {
    pub case: String,
    pub floor: f64,
    pub other: f64,
}

#[derive(Debug)]
pub struct Slowdown {
    /// The factor by which the median case was slowed.
    pub typical: f64,
    /// The time that the median case lost.
    pub typical_ns: f64,
    pub worst: SlowedCase,
}

/// What may slow the packets on loopback.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum LoopbackSetting {
    Firewall {
        rules: u64,
    },
    /// It takes root to list the rules.
    UnknownFirewall,
    ConnectionTracking,
    PacketSteering,
}

/// A disk that had other work while it was measured.
#[derive(Debug)]
pub struct BusyDisk {
    pub case: String,
    pub bytes_a_second: f64,
    /// If not, that rate is of what programs wrote to any disk.
    pub is_of_this_disk: bool,
    pub p50: f64,
    pub slowest: f64,
    /// The share of the time in which some task waited for I/O.
    pub pressure: Option<f64>,
    /// The program that wrote most of it, if that could be seen.
    pub writer: Option<Culprit>,
}

#[derive(Debug)]
pub struct SlowLoopback {
    /// The figures can't tell which of these is to blame.
    pub candidates: Vec<LoopbackSetting>,
    pub tcp: f64,
    pub pipe: f64,
}

#[derive(Debug)]
pub struct LargerCause {
    pub culprit: Culprit,
    pub recurs: bool,
}
