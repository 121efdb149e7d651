//! A run's search for causes, which adds up the explanations of every delay. Explaining disturbs the CPU, so the
//! search runs apart from the rounds, and its own times are not published.

use super::delay::{Delay, ThreadCounters};
use super::evidence::{Evidence, OwnWork};
use super::period;
use super::senders::Senders;
use super::tracing::Trace;
use crate::clock::monotonic_ns;
use crate::record::{Cause, CauseKind, CauseReport, Culprit, Gap, Method, Part};
use crate::statistics::sorting::Sorting;
use crate::system::files::Root;
use crate::system::interrupts::{self, ALL_TIMERS, TIMER};
use std::collections::BTreeMap;
use std::sync::Mutex;

const GAPS_KEPT: usize = 32;
/// For each CPU. The smaller ones are added up.
const CULPRITS_KEPT: usize = 200;
/// Few interrupts last longer than this, and few pauses by the host are shorter.
const SHORT_NS: i64 = 100_000;
/// What may be spent on naming tasks.
const SHARE_OF_A_CPU: f64 = 0.2;

#[derive(Default)]
struct Total {
    count: u64,
    lost_ns: f64,
    /// Whether it was ever seen, and not only inferred.
    was_seen: bool,
    spans: period::Spans,
}

/// Finds the causes of the delays on one CPU.
pub struct StallTracer {
    cpu: usize,
    spins: bool,
    began_ns: i64,
    counters: ThreadCounters,
    trace: Option<Trace>,
    evidence: Evidence,
    /// When the thread went back to watching.
    resumed_ns: i64,
    totals: BTreeMap<Culprit, Total>,
    /// Longest first.
    gaps: Vec<Gap>,
}

fn method_of(trace: Option<&Trace>) -> Method {
    trace.map_or(Method::Schedstat, |_| Method::Tracepoints)
}

fn short_gaps() -> Culprit {
    Culprit::new(CauseKind::Unexplained, "short gaps")
}

impl StallTracer {
    /// To be called for every delay that has just ended, whether it is to be explained or not.
    pub fn record(&mut self, (from_ns, to_ns): (i64, i64), is_wanted: bool) {
        self.counters.sleeps += i64::from(!self.spins);
        // A long explanation looks like a delay to a thread that spins.
        let span = (from_ns.max(self.resumed_ns), to_ns);
        let mut delay = self.counters.describe(span);
        self.evidence
            .allow((to_ns - self.resumed_ns) as f64 * SHARE_OF_A_CPU);
        if is_wanted {
            delay.traced = self
                .trace
                .as_mut()
                .and_then(|trace| trace.holders(span.0, to_ns, true));
            self.explain(delay);
        } else if let Some(trace) = &mut self.trace {
            trace.follow(i64::MAX, to_ns);
        }
        self.evidence.refresh(to_ns);

        self.resumed_ns = monotonic_ns();
        let ran_ns = self.resumed_ns - to_ns;
        if ran_ns > SHORT_NS {
            // It may have blocked or waited meanwhile, which is no evidence about the next delay.
            let waited_ns = self.counters.describe((to_ns, self.resumed_ns)).waited_ns;
            let ran_ns = ran_ns - waited_ns.unwrap_or(0);
            self.evidence.pay_for(OwnWork {
                cpu: self.cpu,
                from_ns: to_ns,
                to_ns: self.resumed_ns,
                ran_ns,
            });
        }
    }

    fn explain(&mut self, delay: Delay) {
        let span = (delay.from_ns, delay.to_ns);
        let is_traced = delay.traced.is_some();
        let mut parts: Vec<Part> = Vec::new();
        for cause in self.evidence.explain(delay).causes {
            let is_short =
                cause.culprit.kind == CauseKind::Unexplained && (cause.lost_ns as i64) < SHORT_NS;
            let culprit = if is_short && !is_traced {
                short_gaps()
            } else {
                cause.culprit
            };
            self.totals.entry(culprit.clone()).or_default().was_seen |= !cause.inferred;
            let ns = cause.lost_ns as f64;
            match parts.iter_mut().find(|part| part.culprit == culprit) {
                Some(part) => part.ns += ns,
                None => parts.push(Part { culprit, ns }),
            }
        }
        for part in &parts {
            let total = self.totals.entry(part.culprit.clone()).or_default();
            total.count += 1;
            total.lost_ns += part.ns;
            total.spans.add(span);
        }

        let length_ns = parts.iter().map(|part| part.ns).sum();
        let rank = self.gaps.partition_point(|gap| gap.length_ns >= length_ns);
        if rank < GAPS_KEPT && length_ns > 0.0 {
            parts.order_by_number(|part| -part.ns);
            let observed_s = ((span.0 - self.began_ns).max(0) / 1000) as f64 / 1e6;
            self.gaps.insert(
                rank,
                Gap {
                    cpu: self.cpu,
                    observed_s,
                    length_ns,
                    parts,
                },
            );
            self.gaps.truncate(GAPS_KEPT);
        }
    }

    pub fn finish(self) -> CauseReport {
        let mut totals = Vec::from_iter(self.totals);
        totals.order_by_number(|(_, total)| -total.lost_ns);
        if totals.len() > CULPRITS_KEPT {
            let mut others = Total::default();
            for (_, total) in totals.drain(CULPRITS_KEPT..) {
                others.count += total.count;
                others.lost_ns += total.lost_ns;
            }
            totals.push((Culprit::new(CauseKind::Unexplained, "many others"), others));
        }

        let cause = |(culprit, total): (Culprit, Total)| Cause {
            cpu: self.cpu,
            count: total.count,
            lost_ns: total.lost_ns,
            period_ns: (culprit.kind != CauseKind::Unexplained)
                .then(|| total.spans.period_ns())
                .flatten(),
            inferred: !total.was_seen && culprit.kind != CauseKind::Unexplained,
            culprit,
            sender: None,
        };
        CauseReport {
            method: method_of(self.trace.as_ref()),
            causes_observed_ns: 0.0,
            causes: totals.into_iter().map(cause).collect(),
            explained: self.gaps,
            lost_events: self.trace.map_or(0, |trace| trace.lost_events),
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

/// Reading `/proc/interrupts` takes longer than a short gap does, so without tracepoints the short gaps of a
/// whole search are shared out. Each interrupt is taken to have made one of the average length.
fn name_interrupts(causes: &mut Vec<Cause>, [before, after]: [&str; 2]) {
    for short in Vec::from_iter(causes.extract_if(.., |cause| cause.culprit == short_gaps())) {
        let earlier = interrupts::of_cpu(before, short.cpu);
        let mut counts = Vec::new();
        for (label, line) in interrupts::of_cpu(after, short.cpu) {
            let count = line
                .count
                .saturating_sub(earlier.get(&label).map_or(0, |line| line.count));
            counts.push((Culprit::new(CauseKind::Interrupt, &line.name), count));
        }
        let all: u64 = counts.iter().map(|(_, count)| count).sum();
        counts.push((short_gaps(), short.count.saturating_sub(all)));

        for (culprit, count) in counts.into_iter().filter(|(_, count)| *count > 0) {
            causes.push(Cause {
                count,
                lost_ns: (short.lost_ns * count as f64 / all.max(short.count) as f64).round(),
                inferred: culprit != short_gaps(),
                culprit,
                ..short.clone()
            });
        }
    }
}

fn interrupt_counts() -> String {
    Root::system().text("proc/interrupts").unwrap_or_default()
}

pub struct CauseSearch {
    /// The traces that no tracer has taken yet. Empty without the privilege to trace.
    traces: Mutex<Vec<Trace>>,
    senders: Mutex<Option<Senders>>,
    interrupts_before: Option<String>,
    spins: bool,
    began_ns: i64,
}

impl CauseSearch {
    /// Uses tracepoints only if `best` allows them and every CPU's can be opened.
    pub fn start(best: Method, cpus: &[usize], spins: bool) -> Self {
        let traces = (best == Method::Tracepoints)
            .then(|| Trace::open_all(cpus, spins))
            .flatten();
        Self {
            senders: Mutex::new((traces.is_some() && spins).then(Senders::open).flatten()),
            interrupts_before: (traces.is_none() && spins).then(interrupt_counts),
            traces: Mutex::new(traces.unwrap_or_default()),
            spins,
            began_ns: monotonic_ns(),
        }
    }

    /// On the thread that will watch `cpu`.
    pub fn tracer(&self, cpu: usize) -> StallTracer {
        let take = |traces: &mut Vec<Trace>| traces.extract_if(.., |trace| trace.cpu == cpu).next();
        let trace = self
            .traces
            .lock()
            .ok()
            .and_then(|mut traces| take(&mut traces));
        let trace = trace.map(|trace| trace.of(rustix::thread::gettid().as_raw_pid()));
        StallTracer {
            cpu,
            spins: self.spins,
            began_ns: self.began_ns,
            evidence: Evidence::new(&[cpu], method_of(trace.as_ref())),
            counters: ThreadCounters::new(cpu),
            trace,
            resumed_ns: monotonic_ns(),
            totals: BTreeMap::new(),
            gaps: Vec::new(),
        }
    }

    /// Adds up what each CPU's tracer found.
    pub fn conclude(
        self,
        of_cpus: impl Iterator<Item = CauseReport>,
        observed_ns: f64,
    ) -> Option<CauseReport> {
        let mut report = of_cpus.reduce(|mut all, of_cpu| {
            all.causes.extend(of_cpu.causes);
            all.explained.extend(of_cpu.explained);
            all.lost_events += of_cpu.lost_events;
            all
        })?;
        report.causes_observed_ns = observed_ns;

        if let Some(before) = &self.interrupts_before {
            name_interrupts(&mut report.causes, [before, &interrupt_counts()]);
        }
        name_other_timers(&mut report, interrupts::tick_ns());
        if let Ok(Some(senders)) = self.senders.into_inner() {
            senders.add_to(&mut report.causes);
        }

        report.causes.order_by_number(|cause| -cause.lost_ns);
        report.explained.order_by_number(|gap| -gap.length_ns);
        report.explained.truncate(GAPS_KEPT);
        Some(report)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cause(culprit: Culprit, count: u64) -> Cause {
        Cause {
            culprit,
            count,
            lost_ns: 1e9,
            ..Cause::default()
        }
    }

    #[test]
    fn the_tick_is_named_only_at_its_own_rate() {
        let name = |count| {
            let mut report = CauseReport {
                method: Method::Tracepoints,
                causes_observed_ns: 4e9,
                causes: vec![cause(Culprit::new(CauseKind::Interrupt, TIMER), count)],
                explained: Vec::new(),
                lost_events: 0,
            };
            name_other_timers(&mut report, 4e6);
            report.causes.remove(0).culprit.name
        };
        assert_eq!([1004, 40_000].map(name), [TIMER, ALL_TIMERS]);
    }

    #[test]
    fn interrupts_get_no_more_of_the_short_gaps_than_their_number_and_than_there_is() {
        let shared_out = |ticks: u64| {
            let mut causes = vec![cause(short_gaps(), 1000)];
            let table = |count| format!("CPU0\nLOC: {count} Local timer interrupts");
            name_interrupts(&mut causes, [&table(7), &table(7 + ticks)]);
            Vec::from_iter(
                causes
                    .iter()
                    .map(|it| format!("{} {}", it.culprit.name, it.lost_ns / 1e6)),
            )
        };
        assert_eq!(shared_out(0), ["short gaps 1000"]);
        assert_eq!(shared_out(250), ["timer tick 250", "short gaps 750"]);
        assert_eq!(shared_out(4000), ["timer tick 1000"]);
    }
}
