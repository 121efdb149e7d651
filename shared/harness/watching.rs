//! Watching several CPUs at once for delays.

use super::bench::{Bench, Sampled};
use super::coincidence::{TimeRange, coincidences};
use super::histogram::TickHistogram;
use super::phases::Budget;
use super::sampler::Sampler;
use super::watchdog;
use crate::clock::{Ticks, monotonic_ns};
use crate::error::{Result, Stop};
use crate::record::{CpuStalls, Kind, Stall, Stalls, encoding, rounded};
use crate::stalls::search::{CauseSearch, StallTracer};
use crate::system::cpus::Pinned;
use crate::system::threads;
use std::sync::RwLock;

/// The most stalls that are kept over all CPUs, so that memory stays flat however long the run.
const STALLS_KEPT: usize = 65_536;

/// A delay above this is a stall.
pub const STALL_NS: f64 = 1e6;

/// The samples and stalls of one of the CPUs that a case watches.
pub struct CpuWatcher {
    sampler: Sampler,
    ns_per_unit: f64,
    began_ns: Option<i64>,
    stall_count: u64,
    stalls: Vec<TimeRange>,
    /// Longest first.
    worst: Vec<TimeRange>,
    tracer: Option<StallTracer>,
    /// Shorter delays are not worth a cause: every sleep is a little late.
    least_explained_ns: f64,
}

impl CpuWatcher {
    #[inline]
    pub fn wants_more(&mut self) -> Result<bool> {
        self.wants_more_before(None)
    }

    /// As `wants_more`, but the witnesses keep clear of a deadline on `CLOCK_MONOTONIC`.
    #[inline]
    pub fn wants_more_before(&mut self, deadline_ns: Option<i64>) -> Result<bool> {
        let more = self.sampler.wants_more_before(deadline_ns)?;
        if self.began_ns.is_none() && self.sampler.is_measuring() {
            self.began_ns = Some(monotonic_ns());
        }
        Ok(more)
    }

    pub fn is_measuring(&self) -> bool {
        self.sampler.is_measuring()
    }

    /// Records a delay that has just ended. At most once after each `wants_more`.
    pub fn record(&mut self, delay: Ticks) {
        self.sampler.push(delay);
        let length = (delay as f64 * self.ns_per_unit) as i64;
        let end = monotonic_ns();
        if let Some(tracer) = &mut self.tracer {
            let is_wanted = self.sampler.is_measuring() && length as f64 > self.least_explained_ns;
            tracer.record((end - length, end), is_wanted);
        }
        if !self.is_measuring() {
            return;
        }
        if length as f64 > STALL_NS {
            self.stall_count += 1;
            if self.stalls.len() < self.stalls.capacity() {
                self.stalls.push((end - length, end));
            }
        }
        let rank = self.worst.partition_point(|(from, to)| to - from >= length);
        if rank < Stalls::WORST_KEPT {
            self.worst.truncate(Stalls::WORST_KEPT - 1);
            self.worst.insert(rank, (end - length, end));
        }
    }
}

/// Runs `first` on the calling thread, and at the same time `other` on each of `other_cpus`.
fn in_parallel(
    first: impl FnOnce() -> Result<CpuWatcher>,
    other_cpus: &[usize],
    other: impl Fn(usize) -> Result<CpuWatcher> + Sync,
) -> Result<Vec<CpuWatcher>> {
    // The threads wait for this lock, so that they begin together, or not at all.
    let have_all_started = RwLock::new(false);
    let work_with_all = |cpu| {
        if !have_all_started.read().is_ok_and(|started| *started) {
            return Err(Stop::Failed("another CPU could not start".into()));
        }
        other(cpu)
    };

    std::thread::scope(|scope| {
        let mut started = have_all_started.write().expect("nobody else writes to it");
        let mut others = Vec::new();
        for &cpu in other_cpus {
            others.push(threads::start_in(scope, cpu, move || work_with_all(cpu))?);
        }
        *started = true;
        drop(started);

        let mut watchers = vec![first().inspect_err(|_| watchdog::end_waits())?];
        for thread in others {
            watchers.push(threads::result_of(thread.join())?);
        }
        Ok(watchers)
    })
}

impl Bench<'_> {
    /// Runs `watch` on each of the case's CPUs at once. It loops while its watcher wants more.
    /// A latency is recorded in nanoseconds of `CLOCK_MONOTONIC`, and an interruption in ticks.
    pub fn on_each_cpu(&mut self, watch: &(dyn Fn(&mut CpuWatcher) -> Result + Sync)) -> Result {
        let cpus = self.result.cpus.clone();
        let kind = self.info.kind;
        let survey = self.survey;
        let margins = self.margins();
        let budget = match self.budget {
            Budget::Samples(count) => Budget::Samples(count.div_ceil(cpus.len() as u64)),
            time => time,
        };
        // A histogram per CPU must not take a large machine past the probe's memory limit.
        let digits = if cpus.len() > 64 { 2 } else { encoding::DIGITS };
        let ns_per_unit = (kind == Kind::Latency).then_some(1.0);

        let progress = self.progress();
        let slicer = self.new_slicer()?;
        let spins = !kind.makes_samples();
        let search = self
            .causes
            .map(|method| CauseSearch::start(method, &cpus, spins));
        let usage_before = self.begin_counting();
        let watch_cpu = |cpu, progress, slicer| {
            let mut watcher = CpuWatcher {
                sampler: Sampler::new(
                    budget,
                    margins,
                    !spins,
                    digits,
                    &survey,
                    vec![Pinned { thread: 0, cpu }],
                )?,
                ns_per_unit: ns_per_unit.unwrap_or(survey.ns(1.0)),
                tracer: search.as_ref().map(|search| search.tracer(cpu)),
                least_explained_ns: if spins { 0.0 } else { STALL_NS },
                began_ns: None,
                stall_count: 0,
                stalls: Vec::with_capacity(STALLS_KEPT / cpus.len()),
                worst: Vec::with_capacity(Stalls::WORST_KEPT),
            };
            watcher.sampler.progress = progress;
            watcher.sampler.slicer = slicer;
            watcher.sampler.step = survey.ns(survey.step) / watcher.ns_per_unit;
            watch(&mut watcher)?;
            Ok(watcher)
        };
        let first = || watch_cpu(cpus[0], progress, slicer);
        let mut watchers = in_parallel(first, &cpus[1..], |cpu| watch_cpu(cpu, None, None))?;

        let mut operations = 0;
        let mut longest_pause = 0;
        for watcher in &watchers {
            operations += watcher.sampler.samples_taken();
            longest_pause = longest_pause.max(watcher.sampler.longest_pause());
        }
        let usage = self.usage_since(usage_before, operations);
        if spins {
            // An interruption is not something that the case does, so it has no cost per operation.
            self.result.usage.clear();
        }

        let mut histogram = TickHistogram::new(digits)?;
        for watcher in &watchers {
            histogram.absorb(&watcher.sampler.histogram)?;
        }
        let ns_per_tick = 1e9 / survey.calibrated_hz();
        let mut stalls = gather_stalls(
            &cpus,
            &watchers,
            kind,
            ns_per_unit.unwrap_or(ns_per_tick),
            ns_per_tick,
        );
        let tracers = watchers
            .iter_mut()
            .filter_map(|watcher| watcher.tracer.take());
        let found = tracers.map(StallTracer::finish);
        stalls.cause_report = search.and_then(|search| search.conclude(found, stalls.observed_ns));
        self.result.stalls = Some(stalls);
        self.sampled = Some(Sampled {
            histogram,
            slicer: watchers[0].sampler.slicer.take(),
            ns_per_unit,
            longest_pause,
            waited: watchers[0].sampler.waited,
            operations,
            usage,
        });
        Ok(())
    }
}

fn gather_stalls(
    cpus: &[usize],
    watchers: &[CpuWatcher],
    kind: Kind,
    ns_per_unit: f64,
    ns_per_tick: f64,
) -> Stalls {
    let beginnings = watchers.iter().filter_map(|watcher| watcher.began_ns);
    let began_ns = beginnings.min().unwrap_or(0);
    let seconds = |ns: i64| (ns / 1000) as f64 / 1e6;

    let mut stalls = Stalls {
        threshold_ns: STALL_NS,
        ..Stalls::default()
    };
    let mut observed = 0;
    let mut known_until = i64::MAX;
    for (&cpu, watcher) in cpus.iter().zip(watchers) {
        observed += watcher.sampler.observed();
        stalls.count += watcher.stall_count;
        if watcher.stall_count > watcher.stalls.len() as u64
            && let Some((_, end)) = watcher.stalls.last()
        {
            known_until = known_until.min(*end);
        }

        let (distribution, exact) = watcher.sampler.histogram.to_samples(ns_per_unit).to_time();
        let samples = distribution.count();
        stalls.per_cpu.push(CpuStalls {
            cpu,
            samples,
            stalls: watcher.stall_count,
            lost_ns: (kind == Kind::Interruptions).then(|| (exact.mean * samples as f64).round()),
            ns: distribution.summary(exact).unwrap_or_default(),
        });
        for &(from, to) in &watcher.worst {
            stalls.worst.push(Stall {
                cpu,
                monotonic_s: seconds(from),
                observed_s: seconds((from - began_ns).max(0)),
                length_ns: rounded((to - from) as f64 * ns_per_unit / watcher.ns_per_unit),
            });
        }
    }

    let ranges = Vec::from_iter(watchers.iter().map(|watcher| &watcher.stalls[..]));
    let (examined, coincident) = coincidences(&ranges, known_until);
    stalls.examined = examined;
    stalls.coincident = (cpus.len() > 1).then_some(coincident);
    stalls.observed_ns = (observed as f64 * ns_per_tick / cpus.len() as f64).round();
    stalls.keep_the_worst();
    stalls
}
