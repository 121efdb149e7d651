//! The search for causes: finding who took the time. Tracing disturbs the CPU, so the search runs
//! apart from the rounds, and its own times are not published.

mod inference;
pub mod live;
mod lost_time;
pub mod period;
mod periodic_waits;
mod replay;
mod senders;
mod tracing;
mod waits;

pub use tracing::OpenTracepoints;

use crate::clock::monotonic_ns;
use crate::record::{Cause, CauseKind, CauseReport, Culprit, Method};
use crate::statistics::sorting::Sorting;
use crate::system::cgroup::Throttling;
use crate::system::files::Root;
use crate::system::interrupts::{self, ALL_TIMERS, TIMER};
use inference::{CounterChanges, KernelCounters};
use lost_time::{GAPS_KEPT, LostTime};
use replay::{FallbackCauses, Replay};
use senders::Senders;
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
    senders: Mutex<Option<Senders>>,
    throttled_ms_before: Option<f64>,
    spins: bool,
    began_ns: i64,
}

/// Tracepoints can't tell these two from a quota. The quota's own counter can.
fn held_back() -> Culprit {
    Culprit::new(CauseKind::Unexplained, "stopped or frozen")
}

fn throttled_ms() -> Option<f64> {
    Throttling::find(&Root::system())?.ms(&Root::system())
}

/// Gives the quota the time that the threads were held back, if it throttled for about as long.
fn name_the_quota(report: &mut CauseReport, throttled_ns: f64) {
    let held = report
        .causes
        .iter()
        .filter(|cause| cause.culprit == held_back());
    if throttled_ns >= held.map(|cause| cause.lost_ns).sum::<f64>() / 2.0 {
        for culprit in report
            .culprits_mut()
            .filter(|culprit| **culprit == held_back())
        {
            *culprit = Culprit::new(CauseKind::Throttled, "CPU quota");
        }
    }
}

/// The tick shares its interrupt with every other timer, and explains only its own rate.
fn name_other_timers(report: &mut CauseReport, tick_ns: f64) {
    let most_ticks = 1.5 * report.causes_observed_ns / tick_ns + 10.0;
    let is_tick = |culprit: &Culprit| culprit.kind == CauseKind::Interrupt && culprit.name == TIMER;
    let is_too_frequent =
        |cause: &Cause| is_tick(&cause.culprit) && cause.count as f64 > most_ticks;
    if report.causes.iter().any(is_too_frequent) {
        for culprit in report.culprits_mut().filter(|culprit| is_tick(culprit)) {
            culprit.name = ALL_TIMERS.into();
        }
    }
}

fn fallbacks(spins: bool) -> FallbackCauses {
    FallbackCauses {
        below_kernel: live::below_kernel(spins),
        held_back: held_back(),
        spins,
    }
}

impl CauseSearch {
    /// Uses tracepoints only if `best` allows them and every CPU's can be opened.
    pub fn start(best: Method, cpus: &[usize], spins: bool) -> Self {
        let open_all = || {
            let tracepoints = tracing::tracepoints()?;
            cpus.iter()
                .map(|cpu| Some((*cpu, Trace::open(&tracepoints, *cpu, tracing::RING_BYTES)?)))
                .collect()
        };
        let may_trace = best == Method::Tracepoints && !tracing::has_shifted_clock();
        let traces: Option<Vec<_>> = may_trace.then(open_all).flatten();
        Self {
            before: traces.is_none().then(KernelCounters::read),
            senders: Mutex::new((traces.is_some() && spins).then(Senders::open).flatten()),
            throttled_ms_before: throttled_ms(),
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

        if let Some((after, before)) = throttled_ms().zip(self.throttled_ms_before) {
            name_the_quota(&mut cause_report, (after - before) * 1e6);
        }
        name_other_timers(&mut cause_report, interrupts::tick_ns());
        if let Ok(Some(senders)) = self.senders.into_inner() {
            senders.add_to(&mut cause_report.causes);
        }

        cause_report.causes.order_by_number(|cause| -cause.lost_ns);
        cause_report.explained.order_by_number(|gap| -gap.length_ns);
        cause_report.explained.truncate(GAPS_KEPT);
        cause_report
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report_of(culprit: Culprit, count: u64) -> CauseReport {
        CauseReport {
            method: Method::Tracepoints,
            causes_observed_ns: 4e9,
            causes: vec![Cause {
                culprit,
                count,
                lost_ns: 1e9,
                ..Cause::default()
            }],
            explained: Vec::new(),
            lost_events: 0,
        }
    }

    #[test]
    fn the_tick_is_named_only_at_its_own_rate() {
        let name = |count| {
            let mut report = report_of(Culprit::new(CauseKind::Interrupt, TIMER), count);
            name_other_timers(&mut report, 4e6);
            report.causes.remove(0).culprit.name
        };
        assert_eq!([1004, 40_000].map(name), [TIMER, ALL_TIMERS]);
    }

    #[test]
    fn the_quota_is_named_only_if_it_throttled() {
        let kind = |throttled_ns| {
            let mut report = report_of(held_back(), 10);
            name_the_quota(&mut report, throttled_ns);
            report.causes[0].culprit.kind
        };
        assert_eq!(
            [0.0, 9e8].map(kind),
            [CauseKind::Unexplained, CauseKind::Throttled]
        );
    }
}
