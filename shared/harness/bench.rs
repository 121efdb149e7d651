//! What a case is handed to measure with.

use super::catalogue::CaseInfo;
use super::events::EventCounters;
use super::hints::Trial;
use super::histogram::TickHistogram;
use super::idle_time::IdleTimeCheck;
use super::peer::{On, Peers, for_ever};
use super::phases::{Budget, Margins};
use super::resolution::check_resolvable;
use super::run_queue::RunQueueCheck;
use super::sampler::{Sampler, Waited};
use super::slicer::Slicer;
use super::usage::Usage;
use super::watchdog;
use super::witness::Witness;
use crate::clock::survey::Survey;
use crate::clock::{Ticks, timed};
use crate::error::{Explain, Result, Stop, prove};
use crate::floor::CoreKind;
use crate::record::{DiskActivity, Method, Notice, RoundResult, encoding, rounded};
use crate::system::{cpus, scheduling, signals};
use crate::term::progress::Progress;
use std::hint::black_box;

/// How a measurement goes about getting a floor.
#[derive(Debug, Clone, Copy)]
pub(super) struct FloorPlan {
    pub core: CoreKind,
    pub margins: Margins,
}

pub struct Bench<'a> {
    pub(super) info: &'a CaseInfo,
    pub(super) result: RoundResult,
    pub(super) survey: Survey,
    pub(super) budget: Budget,
    pub(super) options: &'a clap::ArgMatches,
    pub(super) trial: Trial,
    pub(super) is_first_case: bool,
    /// Whether the samples are wanted even if most of them are too short for the clock.
    pub(super) is_for_tail: bool,
    pub(super) counters: EventCounters,
    pub(super) idle_time: Option<IdleTimeCheck>,
    pub(super) kept_busy: bool,
    /// Set during the search for causes, to the best method that it may use.
    pub(super) causes: Option<Method>,
    /// `None` if the witnesses are not to be read.
    pub(super) floor_plan: Option<FloorPlan>,
    pub(super) has_peer_cpu: bool,
    pub(super) peers: Peers,
    pub(super) sampled: Option<Sampled>,
}

/// The samples of a case, not yet converted to time. Calibrating the clock may sleep, so that waits until the case
/// has taken whatever it compares its samples with.
pub(super) struct Sampled {
    pub histogram: TickHistogram,
    pub slicer: Option<Slicer>,
    /// Set where the samples are not in ticks of the current clock.
    pub ns_per_unit: Option<f64>,
    pub longest_pause: Ticks,
    pub waited: Option<Waited>,
    /// These two include the warm-up, and any wait for an empty core.
    pub operations: u64,
    pub usage: Option<Usage>,
}

impl Sampled {
    /// For samples in ticks that were taken without witnesses.
    pub fn new(histogram: TickHistogram, operations: u64, usage: Option<Usage>) -> Self {
        Self {
            histogram,
            slicer: None,
            ns_per_unit: None,
            longest_pause: 0,
            waited: None,
            operations,
            usage,
        }
    }
}

impl Bench<'_> {
    pub fn cpu(&self, on: On) -> Result<usize> {
        let cpu = self.result.cpus.get(usize::from(on == On::OtherCpu));
        cpu.copied().ok_or_else(|| {
            Stop::Failed("the case uses a second CPU that it did not declare".into())
        })
    }

    pub fn cpus(&self) -> &[usize] {
        &self.result.cpus
    }

    pub fn trial(&self) -> Trial {
        self.trial
    }

    /// Whether what is done once for all of the user's own cases has to be done now.
    pub fn must_set_up(&self) -> bool {
        self.trial == Trial::FirstWithSetup || self.trial == Trial::Alone && self.is_first_case
    }

    /// Has the samples taken on any of these CPUs, which leaves no core to give a floor for.
    pub fn spread_over(&mut self, cpus: Vec<usize>) -> Result {
        cpus::set_affinity(&cpus).or_unsupported("move to the case's CPUs")?;
        self.result.cpus = cpus;
        self.result.floor_reason =
            Some("it runs on several CPUs, so it has no one core to itself".into());
        self.floor_plan = None;
        self.peers.pinned.clear();
        Ok(())
    }

    /// Keeps the samples however short they typically are, since the slow ones are what is asked for.
    pub fn keep_for_tail(&mut self) {
        self.is_for_tail = true;
    }

    /// Records how long the user's code took when it was cold. The warm-up's slowest sample is then kept too.
    pub fn note_first(&mut self, ns: f64) {
        self.result.first_ns = Some(rounded(ns));
    }

    pub fn note_warm_up(&mut self, ns: f64) {
        self.result.warm_up_max_ns =
            Some(self.result.warm_up_max_ns.unwrap_or(0.0).max(rounded(ns)));
    }

    pub fn clock(&self) -> Survey {
        self.survey
    }

    /// The value of one of the probe's own options.
    pub fn option<T: Clone + Send + Sync + 'static>(&self, name: &str) -> Result<T> {
        let value = self.options.try_get_one::<T>(name).ok().flatten();
        value
            .cloned()
            .ok_or_else(|| Stop::Failed(format!("the probe has no option {name}")))
    }

    /// Records something that changes what the figure means. It is a whole number or a text. Cases whose
    /// settings differ are not compared.
    pub fn setting(&mut self, name: &str, value: impl Into<serde_json::Value>) {
        self.result.settings.insert(name.into(), value.into());
    }

    pub fn count(&mut self, name: &str, count: u64) {
        *self.result.counts.entry(name.into()).or_default() += count;
    }

    pub fn disk_activity(&mut self, activity: DiskActivity) {
        self.result.disk = Some(activity);
    }

    /// The message follows the case's id and a colon.
    pub fn warn(&mut self, code: &str, message: &str) {
        let notice = Notice::new(code, message);
        self.result
            .notices
            .push(notice.under_name_of(&self.info.id));
    }

    /// Starts a pinned thread that calls `serve` again and again until sampling ends.
    pub fn peer_thread(
        &mut self,
        on: On,
        serve: impl FnMut() -> Result + Send + 'static,
    ) -> Result {
        self.peers
            .start_thread(self.cpu(on)?, on, Box::new(for_ever(serve)))
    }

    /// The same in a forked process. Start processes before threads.
    pub fn peer_process(&mut self, on: On, serve: impl FnMut() -> Result) -> Result<libc::pid_t> {
        self.peers
            .start_process(self.cpu(on)?, on, Box::new(for_ever(serve)))
    }

    /// Says how often the case's timed code has been changed enough to move its figure. Figures of
    /// different revisions are not compared.
    pub fn revision(&mut self, revision: u32) -> &mut Self {
        self.result.revision = revision;
        self
    }

    /// Says that each sample spans this many operations.
    pub fn batch(&mut self, operations: u64) -> &mut Self {
        self.result.batch = operations;
        self
    }

    /// Times single calls of `operation`, and checks each result outside the timed region.
    #[expect(
        clippy::redundant_closure,
        reason = "a call through `&mut` need not be inlined"
    )]
    pub fn time<T>(
        &mut self,
        mut operation: impl FnMut() -> T,
        mut check: impl FnMut(T) -> Result,
    ) -> Result {
        self.sample(|| {
            let (ticks, result) = timed(
                #[inline(always)]
                || operation(),
            );
            check(result).map(|()| ticks)
        })
    }

    /// Times `calls` calls at once, and checks the last result of each batch. Calls may be several
    /// operations each.
    pub fn time_batched<T>(
        &mut self,
        calls: u64,
        operations_per_call: u64,
        mut operation: impl FnMut() -> T,
        check: impl FnMut(T) -> Result,
    ) -> Result {
        let calls = black_box(calls);
        self.batch(calls * operations_per_call).time(
            #[inline(always)]
            || {
                let mut left = calls;
                loop {
                    let result = operation();
                    left -= 1;
                    if left == 0 {
                        return result;
                    }
                    black_box(result);
                }
            },
            check,
        )
    }

    /// Takes samples from `one`, which does its own stamping and checking. Peers end when this
    /// returns.
    pub fn sample(&mut self, mut one: impl FnMut() -> Result<Ticks>) -> Result {
        self.sample_from(&mut one)
    }

    /// This is not generic, so each case's timed code is a function of its own, which the optimiser
    /// can't mix with the sampling loop. It also means that a function returns between any two samples,
    /// as in a real program. A loop without any return makes some kernel paths 7 % faster on Zen 3.
    #[inline(never)]
    fn sample_from(&mut self, one: &mut dyn FnMut() -> Result<Ticks>) -> Result {
        let slicer = self.new_slicer()?;
        let mut sampler = Sampler::new(
            self.budget,
            self.margins(),
            true,
            encoding::DIGITS,
            &self.survey,
            self.peers.pinned.clone(),
        )?;
        sampler.slicer = slicer;
        sampler.progress = self.progress();
        let usage_before = self.begin_counting();
        let mut run = || -> Result {
            while sampler.wants_more()? {
                sampler.push(one()?);
            }
            Ok(())
        };
        let outcome = run();
        self.end_peers(outcome)?;
        let operations = sampler.samples_taken() * self.result.batch;
        let usage = self.usage_since(usage_before, operations);
        if self.result.first_ns.is_some() {
            let ns = sampler.slowest_of_warm_up as f64 * 1e9 / self.survey.rough_hz;
            self.note_warm_up(ns / self.result.batch as f64);
        }
        self.sampled = Some(Sampled {
            longest_pause: sampler.longest_pause(),
            waited: sampler.waited,
            slicer: sampler.slicer,
            ..Sampled::new(sampler.histogram, operations, usage)
        });
        Ok(())
    }

    /// After sampling: how many operations were done, the warm-up's included.
    pub fn operations(&self) -> u64 {
        self.sampled
            .as_ref()
            .map_or(0, |sampled| sampled.operations)
    }

    /// After sampling: the ticks of one operation, at this quantile of the samples.
    pub fn ticks_at_quantile(&self, share: f64) -> f64 {
        let sampled = self.sampled.as_ref();
        let ticks = sampled.map_or(0, |sampled| sampled.histogram.quantile(share));
        ticks as f64 / self.result.batch as f64
    }

    /// After sampling: what those operations used.
    pub fn usage(&self) -> Result<Usage> {
        let usage = self.sampled.as_ref().and_then(|sampled| sampled.usage);
        usage.ok_or_else(|| {
            Stop::unsupported(
                "getrusage is refused, so the work can't be proved; allow it in the sandbox",
            )
        })
    }

    /// After sampling: proves that the kernel counted at least one of something for each operation.
    pub fn prove_counted(&self, count: fn(Usage) -> i64, what: &str) -> Result {
        match count(self.usage()?) {
            0 => Err(Stop::Unsupported(format!(
                "this kernel counts no {what}, so the work can't be proved"
            ))),
            counted => prove(
                counted >= self.operations() as i64,
                &format!("the kernel counted too few {what}"),
            ),
        }
    }

    /// `None` where there can be no witnesses.
    pub(super) fn new_slicer(&mut self) -> Result<Option<Slicer>> {
        let Some(plan) = self.floor_plan.filter(|_| self.info.kind.makes_samples()) else {
            return Ok(None);
        };
        let witness = match Witness::new(self.survey, plan.core) {
            Ok(witness) => witness,
            Err(why) => {
                self.result.floor_reason = Some(why.to_string());
                return Ok(None);
            }
        };

        let local_processes = (!self.has_peer_cpu).then(|| self.peers.process_ids());
        let run_queue = RunQueueCheck::open(self.peers.remote, local_processes);

        // The other CPU runs a thread of the kernel's, which takes no signals.
        if self.has_peer_cpu && self.peers.remote.is_none() {
            self.peer_thread(On::OtherCpu, || {
                scheduling::ask_for_short_slices();
                loop {
                    signals::pause();
                    watchdog::check()?;
                }
            })?;
        }
        Ok(Some(Slicer::new(
            witness,
            self.info.waits,
            self.peers.remote,
            run_queue,
        )))
    }

    pub(super) fn margins(&self) -> Margins {
        self.floor_plan.map(|plan| plan.margins).unwrap_or_default()
    }

    pub(super) fn progress(&self) -> Option<Progress> {
        (self.trial == Trial::Alone).then(|| Progress::new(&self.info.id))
    }

    pub(super) fn begin_counting(&mut self) -> Option<Usage> {
        self.idle_time = self.info.waits.then(|| IdleTimeCheck::start(self.cpus()));
        self.counters.begin();
        Usage::so_far()
    }

    pub(super) fn usage_since(&mut self, before: Option<Usage>, operations: u64) -> Option<Usage> {
        let usage = Usage::so_far()
            .zip(before)
            .map(|(after, before)| after.minus(before).minus(self.peers.start_up_usage));
        self.kept_busy = self
            .idle_time
            .take()
            .zip(usage)
            .is_some_and(|(idle_time, usage)| idle_time.was_kept_busy(usage));
        self.result.usage = if self.counters.is_empty() {
            usage.map(|usage| usage.per(operations)).unwrap_or_default()
        } else {
            self.counters.per(operations)
        };
        usage
    }

    /// Ends the peers. If one had stopped by itself, its reason is returned, since that is the
    /// cause of whatever error the case then saw.
    pub(super) fn end_peers(&mut self, outcome: Result) -> Result {
        self.peers.end().and(outcome)
    }

    /// Converts the samples to time, with the clock's rate as calibrated across them.
    pub(super) fn conclude(mut self, hz: f64) -> Result<RoundResult> {
        let sampled = self
            .sampled
            .take()
            .ok_or_else(|| Stop::Failed("the case took no samples".into()))?;
        let batch = self.result.batch as f64;
        let ns_per_tick = 1e9 / hz;
        let ns_per_unit = sampled.ns_per_unit.unwrap_or(ns_per_tick) / batch;
        self.result.samples = sampled.histogram.to_samples(ns_per_unit);
        self.result.clock = self.survey.to_record(hz);
        self.result.longest_pause_ns = sampled.longest_pause as f64 * ns_per_tick;

        let (distribution, _) = self.result.samples.to_time();
        if let Some(median) = distribution.quantile(0.5)
            && let Err(too_short) = check_resolvable(median * batch, &self.result.clock)
        {
            if !self.is_for_tail {
                return Err(too_short);
            }
            self.warn(
                "mostly-clock",
                "its calls were timed one by one, so that a slow one shows. A typical one is shorter than \
                 reading the clock, so only the slow figures are the function's. For its typical \
                 time, run it with no limit on its tail, and no size of batch.",
            );
            self.result.floor_reason = Some("a single call is too short for the clock".into());
            return Ok(self.result);
        }

        if let Some(slicer) = sampled.slicer {
            self.result.slices = slicer.finish(ns_per_unit, ns_per_tick);
            for slice in &mut self.result.slices {
                slice.crowded |= self.kept_busy;
            }
        }
        if let Some(waited) = sampled.waited {
            self.result.waited_ns = Some((waited.ticks as f64 * ns_per_tick).round());
            self.result.slowest_of_wait_ns =
                Some(rounded(waited.slowest_sample as f64 * ns_per_unit));
        }
        Ok(self.result)
    }
}
