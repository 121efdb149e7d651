//! The search for causes: finding who took the time. Tracing disturbs the CPU, so the search runs
//! apart from the rounds, and its own times are not published.

mod inference;
mod lost_time;
mod period;
mod periodic_waits;
mod replay;
mod tracing;
mod waits;

pub use tracing::OpenTracepoints;

use crate::clock::monotonic_ns;
use crate::record::{CauseKind, CauseReport, Culprit, Hypervisor, Method};
use crate::statistics::sorting::Sorting;
use crate::system::cgroup::Quota;
use crate::system::files::Root;
use crate::system::host;
use inference::{CounterChanges, KernelCounters};
use lost_time::{GAPS_KEPT, LostTime};
use replay::{FallbackCauses, Replay};
use std::sync::Mutex;
use tracing::Trace;
use waits::Waits;

enum GapEvidence {
    Trace(Box<Trace>, Replay, FallbackCauses),
    Waits(Waits),
}

/// Finds the causes of the gaps on one CPU.
pub struct StallTracer {
    evidence: GapEvidence,
    thread: libc::pid_t,
    lost_time: LostTime,
}

impl StallTracer {
    /// Accounts for a gap that has just ended, given on `CLOCK_MONOTONIC`.
    pub fn explain(&mut self, gap: (i64, i64)) {
        let parts = match &mut self.evidence {
            GapEvidence::Trace(trace, replay, fallbacks) => {
                let parts = replay.split(gap, trace.events(self.thread), fallbacks);
                replay.settle();
                parts
            }
            GapEvidence::Waits(waits) => waits.split(gap),
        };
        self.lost_time.enter(gap.0, parts);
    }

    /// Forgets what has happened since the last gap.
    pub fn skip_events(&mut self) {
        match &mut self.evidence {
            GapEvidence::Trace(trace, ..) => _ = trace.events(self.thread),
            GapEvidence::Waits(waits) => _ = waits.since_last(),
        }
    }
}

pub struct CauseSearch {
    /// The traces that no tracer has taken yet, one for each CPU. Empty without the privilege to
    /// trace.
    traces: Mutex<Vec<(usize, Trace)>>,
    /// The counters at the start, which are read only where there are no traces.
    before: Option<KernelCounters>,
    spins: bool,
    began_ns: i64,
}

fn fallbacks(spins: bool) -> FallbackCauses {
    let below_kernel = match host::hypervisor() {
        Hypervisor::Absent if spins => "the firmware",
        Hypervisor::Absent => "the firmware or an idle state",
        Hypervisor::Unknown => "the host or the firmware",
        Hypervisor::Emulator | Hypervisor::Named(_) => "the host",
    };
    let held_back = match Quota::read(&Root::system()).flatten() {
        Some(_) => Culprit::new(CauseKind::Throttled, "CPU quota"),
        None => Culprit::new(CauseKind::Unexplained, "stopped or frozen"),
    };
    FallbackCauses {
        below_kernel: Culprit::new(CauseKind::Host, below_kernel),
        held_back,
        spins,
    }
}

/// Tracepoints are stamped with the clock of the initial time namespace, so in another namespace
/// their events would not line up with our gaps.
fn has_shifted_clock() -> bool {
    let offsets = Root::system()
        .text("proc/self/timens_offsets")
        .unwrap_or_default();
    let monotonic = offsets
        .lines()
        .filter_map(|line| line.strip_prefix("monotonic"));
    monotonic
        .flat_map(str::split_whitespace)
        .any(|part| part != "0")
}

impl CauseSearch {
    /// Uses tracepoints only if `best` allows them and every CPU's can be opened.
    pub fn start(best: Method, cpus: &[usize], spins: bool) -> Self {
        let open_all = || {
            let tracepoints = tracing::tracepoints()?;
            cpus.iter()
                .map(|cpu| Some((*cpu, Trace::open(&tracepoints, *cpu)?)))
                .collect()
        };
        let may_trace = best == Method::Tracepoints && !has_shifted_clock();
        let traces: Option<Vec<_>> = may_trace.then(open_all).flatten();
        Self {
            before: traces.is_none().then(KernelCounters::read),
            traces: Mutex::new(traces.unwrap_or_default()),
            spins,
            began_ns: monotonic_ns(),
        }
    }

    /// On the thread that will watch `cpu`.
    pub fn tracer(&self, cpu: usize) -> StallTracer {
        let trace = self.traces.lock().ok().and_then(|mut traces| {
            let position = traces.iter().position(|(traced, _)| *traced == cpu)?;
            Some(traces.swap_remove(position).1)
        });
        let evidence = match trace {
            Some(trace) => {
                GapEvidence::Trace(trace.into(), Replay::default(), fallbacks(self.spins))
            }
            None => GapEvidence::Waits(Waits::of_this_thread()),
        };
        StallTracer {
            evidence,
            thread: rustix::thread::gettid().as_raw_pid(),
            lost_time: LostTime::new(cpu, self.began_ns),
        }
    }

    pub fn conclude(self, tracers: Vec<StallTracer>, observed_ns: f64) -> CauseReport {
        let elapsed_ms = (monotonic_ns() - self.began_ns) as f64 / 1e6;
        let after = self
            .before
            .as_ref()
            .map(|_| KernelCounters::read())
            .unwrap_or_default();
        let method = if self.before.is_some() {
            Method::Schedstat
        } else {
            Method::Tracepoints
        };
        let changes = CounterChanges {
            before: &self.before.unwrap_or_default(),
            after: &after,
            elapsed_ms,
            cpus_watched: tracers.len(),
            spins: self.spins,
        };

        let mut cause_report = CauseReport {
            method,
            causes_observed_ns: observed_ns,
            causes: Vec::new(),
            explained: Vec::new(),
            lost_events: 0,
        };
        for StallTracer {
            evidence,
            mut lost_time,
            ..
        } in tracers
        {
            match evidence {
                GapEvidence::Trace(trace, ..) => {
                    cause_report.lost_events += trace.lost_events;
                    cause_report.causes.extend(lost_time.causes());
                }
                GapEvidence::Waits(waits) => cause_report
                    .causes
                    .extend(changes.name(&mut lost_time, &waits.seen)),
            }
            cause_report.explained.extend(lost_time.gaps);
        }
        cause_report.causes.order_by_number(|cause| -cause.lost_ns);
        cause_report.explained.order_by_number(|gap| -gap.length_ns);
        cause_report.explained.truncate(GAPS_KEPT);
        cause_report
    }
}
