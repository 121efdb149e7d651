//! Explaining each delay by itself, as soon as it is over.

use super::replay::{Event, FallbackCauses, Replay};
pub use super::tracing::TracedTask;
use super::tracing::{self, Trace, Tracepoint};
use crate::record::{CauseKind, Culprit, Hypervisor};
use crate::system::{host, sandbox};

/// The rings of all CPUs together stay within this, unless that would leave one with less than the least.
const ALL_RINGS_BYTES: usize = 8 << 20;
const LEAST_RING_BYTES: usize = 64 << 10;

/// Who is to blame for time in which the kernel saw nothing happen. `spins` says whether the watching thread
/// busy-waits, which keeps its CPU out of idle states.
pub fn below_kernel(spins: bool) -> Culprit {
    let name = match host::hypervisor() {
        Hypervisor::Absent if spins => "the firmware",
        Hypervisor::Absent => "the firmware or an idle state",
        Hypervisor::Unknown => "the host or the firmware",
        Hypervisor::Emulator | Hypervisor::Named(_) => "the host",
    };
    Culprit::new(CauseKind::Host, name)
}

/// Who took part of a delay. A task is kept apart because it has a PID and a parent.
#[derive(Debug, Clone, PartialEq)]
pub enum TracedCause {
    Task(TracedTask),
    Other(Culprit),
}

#[derive(Debug, Clone, PartialEq)]
pub struct TracedPart {
    pub cause: TracedCause,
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
    /// `None` without access to the tracepoints, under a seccomp filter that might kill us for `perf_event_open`,
    /// or in a time namespace, whose clock is not that of the events.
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
        // `held_back` is blamed when the CPU idled while our thread was ready. That is usually a CPU quota or
        // SIGSTOP, but the caller has ruled those out by the cgroup's throttled time and the thread's switches.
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

    /// Splits a delay of the calling thread, given as its start and end on `CLOCK_MONOTONIC`, among its causes.
    /// `None` if events were lost.
    pub fn explain(&mut self, delay: (i64, i64)) -> Option<Vec<TracedPart>> {
        let (events, mut tasks) = self
            .trace
            .events_by_task(rustix::thread::gettid().as_raw_pid());
        if events.iter().any(|(_, event)| matches!(event, Event::Lost)) {
            return None;
        }

        let mut parts = Vec::new();
        for part in Replay::default().split(delay, events, &self.fallbacks) {
            // In these events a task is named by a unique key, since two tasks can have one name.
            let task = tasks.by_key.remove(&part.culprit.name);
            parts.push(TracedPart {
                cause: task.map_or(TracedCause::Other(part.culprit), TracedCause::Task),
                ns: part.ns,
            });
        }
        Some(parts)
    }
}
