//! Explaining each delay by itself, as soon as it is over.

use super::replay::{Event, FallbackCauses, Replay};
pub use super::tracing::TracedTask;
use super::tracing::{self, Trace, Tracepoint};
use crate::record::{CauseKind, Culprit, Hypervisor};
use crate::system::{host, sandbox};

/// The rings of all CPUs together stay within this, however many there are.
const ALL_RINGS_BYTES: usize = 8 << 20;
const LEAST_RING_BYTES: usize = 64 << 10;

/// Who is to blame for time in which the kernel saw nothing happen.
pub fn below_kernel(spins: bool) -> Culprit {
    let name = match host::hypervisor() {
        Hypervisor::Absent if spins => "the firmware",
        Hypervisor::Absent => "the firmware or an idle state",
        Hypervisor::Unknown => "the host or the firmware",
        Hypervisor::Emulator | Hypervisor::Named(_) => "the host",
    };
    Culprit::new(CauseKind::Host, name)
}

#[derive(Debug, Clone, PartialEq)]
pub enum Taker {
    Task(TracedTask),
    Other(Culprit),
}

#[derive(Debug, Clone, PartialEq)]
pub struct TracedPart {
    pub taker: Taker,
    pub ns: f64,
}

/// What it takes to trace a CPU, now or when it comes back online.
#[derive(Clone)]
pub struct Tracer {
    tracepoints: Vec<Tracepoint>,
    ring_bytes: usize,
    spins: bool,
}

impl Tracer {
    /// `None` without access to the tracepoints, or under a seccomp filter, which might kill for the call.
    pub fn new(cpus: usize, spins: bool) -> Option<Self> {
        if sandbox::has_seccomp() || tracing::has_shifted_clock() {
            return None;
        }
        let share = ALL_RINGS_BYTES / cpus.next_power_of_two();
        Some(Self {
            tracepoints: tracing::tracepoints()?,
            ring_bytes: share.clamp(LEAST_RING_BYTES, 4 * tracing::RING_BYTES),
            spins,
        })
    }

    /// `None` without the privilege.
    pub fn open(&self, cpu: usize) -> Option<LiveTrace> {
        // The caller rules out a quota and a stop by their own counters, before it looks at a trace.
        let fallbacks = FallbackCauses {
            below_kernel: below_kernel(self.spins),
            held_back: below_kernel(self.spins),
            spins: self.spins,
        };
        Some(LiveTrace {
            trace: Trace::open(&self.tracepoints, cpu, self.ring_bytes)?,
            fallbacks,
        })
    }
}

/// One CPU's events, for the thread that watches it.
pub struct LiveTrace {
    trace: Trace,
    fallbacks: FallbackCauses,
}

impl LiveTrace {
    /// Forgets what has happened so far. It costs no system call.
    pub fn skip(&mut self) {
        self.trace.skip();
    }

    /// Splits a delay of the calling thread among its causes. `None` if events were lost.
    pub fn explain(&mut self, delay: (i64, i64)) -> Option<Vec<TracedPart>> {
        let (events, mut tasks) = self
            .trace
            .events_by_task(rustix::thread::gettid().as_raw_pid());
        if events.iter().any(|(_, event)| matches!(event, Event::Lost)) {
            return None;
        }

        let mut parts = Vec::new();
        for part in Replay::default().split(delay, events, &self.fallbacks) {
            let task = tasks.by_key.remove(&part.culprit.name);
            parts.push(TracedPart {
                taker: task.map_or(Taker::Other(part.culprit), Taker::Task),
                ns: part.ns,
            });
        }
        Some(parts)
    }
}
