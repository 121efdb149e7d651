//! Collecting one thread's samples: the buffer, and the work between samples.

use super::histogram::TickHistogram;
use super::phases::{Budget, Margins, Phase, Phases};
use super::slicer::{Slicer, grouped_median};
use super::watchdog;
use crate::clock::survey::Survey;
use crate::clock::{Ticks, monotonic_ns, now};
use crate::error::{Result, Stop};
use crate::system::cpus::Pinned;
use crate::system::memory::Mapping;
use crate::system::signals;
use crate::term::progress::Progress;
use std::time::Duration;

const BUFFER_SAMPLES: usize = 4096;
const LONGEST_FILL: Duration = Duration::from_millis(250);
/// While waiting for an empty core, the slices are classified about this often.
const FILL_WHILE_WAITING: Duration = Duration::from_millis(2);

/// What a wait for an empty core came to.
#[derive(Debug, Clone, Copy)]
pub struct Waited {
    pub ticks: Ticks,
    pub slowest_sample: Ticks,
}

pub struct Sampler {
    buffer: Mapping,
    filled: usize,
    room: usize,
    last_drain: Ticks,
    drain_by: Ticks,
    /// The earlier of `drain_by` and the next reading of the witnesses.
    next_stop: Ticks,
    longest_fill: Ticks,
    fill_while_waiting: Ticks,
    phases: Phases,
    last_turn: Option<Ticks>,
    last_fed: Ticks,
    shortest_turn: Ticks,
    longest_turn: Ticks,
    /// The samples of the warm-up and of the wait, which are not in the histogram.
    other_samples: u64,
    pub slowest_of_warm_up: Ticks,
    pub waited: Option<Waited>,
    pub histogram: TickHistogram,
    /// This thread first, and then the peers. Empty for a case that may run anywhere.
    pinned: Vec<Pinned>,
    pub slicer: Option<Slicer>,
    /// The spacing of the values that samples can have.
    pub step: f64,
    pub progress: Option<Progress>,
}

impl Sampler {
    pub fn new(
        budget: Budget,
        margins: Margins,
        makes_samples: bool,
        digits: u8,
        survey: &Survey,
        pinned: Vec<Pinned>,
    ) -> Result<Self> {
        let buffer = Mapping::resident(BUFFER_SAMPLES * size_of::<Ticks>())?;
        let start = now();
        Ok(Self {
            buffer,
            filled: 0,
            room: 0,
            last_drain: start,
            drain_by: start,
            next_stop: start,
            longest_fill: survey.ticks_in(LONGEST_FILL),
            fill_while_waiting: survey.ticks_in(FILL_WHILE_WAITING),
            phases: Phases::new(budget, margins, makes_samples, start, |time| {
                survey.ticks_in(time)
            }),
            last_turn: None,
            last_fed: start,
            shortest_turn: Ticks::MAX,
            longest_turn: 0,
            other_samples: 0,
            slowest_of_warm_up: 0,
            waited: None,
            histogram: TickHistogram::new(digits)?,
            pinned,
            slicer: None,
            step: survey.step,
            progress: None,
        })
    }

    /// Whether to take another sample. All housekeeping happens in here, between samples.
    #[inline]
    pub fn wants_more(&mut self) -> Result<bool> {
        self.wants_more_before(None)
    }

    /// As `wants_more`, but the witnesses keep clear of a deadline on `CLOCK_MONOTONIC`.
    #[inline]
    pub fn wants_more_before(&mut self, deadline_ns: Option<i64>) -> Result<bool> {
        let time = now();
        if let Some(last) = self.last_turn.replace(time) {
            self.shortest_turn = self.shortest_turn.min(time.wrapping_sub(last));
            self.longest_turn = self.longest_turn.max(time.wrapping_sub(last));
        }
        if self.filled < self.room && time < self.next_stop {
            Ok(true)
        } else {
            self.between_slices(time, deadline_ns)
        }
    }

    /// At most once after each `wants_more`.
    #[inline]
    pub fn push(&mut self, sample: Ticks) {
        self.buffer.words()[self.filled] = sample;
        self.filled += 1;
    }

    #[cold]
    fn between_slices(&mut self, time: Ticks, deadline_ns: Option<i64>) -> Result<bool> {
        watchdog::check()?;
        self.pinned
            .first()
            .map_or(Ok(()), |own| own.check_quickly())?;
        let has_cut = self.cut_slice(time, deadline_ns)?;

        // A drain loses the slice that is under way, so an early one comes only right after a cut.
        let is_look_due = self.phases.phase == Phase::Waiting
            && has_cut
            && time - self.last_drain >= self.fill_while_waiting;
        let must_drain = self.filled >= self.room || time >= self.drain_by || is_look_due;
        let more = !must_drain || self.drain(time)?;

        let due = self.slicer.as_ref().map(|slicer| slicer.due);
        self.next_stop = self.drain_by.min(due.unwrap_or(Ticks::MAX));
        Ok(more)
    }

    /// Reads the witnesses, if there is room for that, and says whether it did.
    fn cut_slice(&mut self, time: Ticks, deadline_ns: Option<i64>) -> Result<bool> {
        let Some(slicer) = &mut self.slicer else {
            return Ok(false);
        };
        let has_room = |deadline| monotonic_ns() + 3 * slicer.cost_ns() < deadline;
        if !(deadline_ns.is_none_or(has_room) && slicer.cut(self.filled, time)) {
            return Ok(false);
        }

        let own_cpu = self.pinned[0].cpu;
        if let Some(peer) = self.pinned.iter().find(|peer| peer.cpu != own_cpu) {
            peer.check()?;
        }
        Ok(true)
    }

    /// Empties the buffer, and says whether to go on.
    fn drain(&mut self, time: Ticks) -> Result<bool> {
        for pinned in &self.pinned {
            pinned.check()?;
        }
        if self.shortest_turn < 0 {
            return Err(Stop::UnsteadyClock);
        }
        self.take_samples(time)?;

        let taken = self.histogram.count();
        if time - self.last_fed >= self.longest_fill {
            self.last_fed = time;
            watchdog::feed();
            self.show_progress(time, taken);
        }

        self.last_drain = time;
        self.room = self.phases.room(taken).min(BUFFER_SAMPLES as u64) as usize;
        self.drain_by = self
            .phases
            .next_look(time)
            .min(time.saturating_add(self.longest_fill));
        Ok(self.phases.phase != Phase::Done && signals::interruption().is_none())
    }

    /// Uses the buffer's samples as the present phase has it, and moves on to the next phase if that
    /// is due.
    fn take_samples(&mut self, time: Ticks) -> Result {
        let samples = &mut self.buffer.words()[..std::mem::take(&mut self.filled)];
        let phase = self.phases.phase;
        if let Some(slicer) = &mut self.slicer {
            slicer.drain(samples, self.step, phase != Phase::WarmUp);
        }
        let slicer = self.slicer.as_ref();

        match phase {
            Phase::WarmUp => {
                self.other_samples += samples.len() as u64;
                self.slowest_of_warm_up = samples
                    .iter()
                    .copied()
                    .fold(self.slowest_of_warm_up, Ticks::max);
                let median = (!samples.is_empty()).then(|| grouped_median(samples, self.step));
                self.phases.after_warm_up_block(time, median);
            }
            Phase::Measuring => {
                self.histogram.add(samples)?;
                let lacks_floor = || slicer.is_some_and(Slicer::lacks_quiet_slices);
                self.phases
                    .after_measuring(time, self.histogram.count(), lacks_floor);
            }
            Phase::Waiting | Phase::Done => {
                self.other_samples += samples.len() as u64;
                let earlier = self.waited.map_or(0, |waited| waited.slowest_sample);
                let ticks = time - self.phases.measuring_ended;
                let slowest_sample = samples.iter().copied().fold(earlier, Ticks::max);
                self.waited = Some(Waited {
                    ticks,
                    slowest_sample,
                });

                // Where the witnesses get no readings, waiting would bring none.
                let may_get_slices =
                    |slicer: &Slicer| !slicer.is_empty() || ticks < self.longest_fill;
                let lacks_floor = || {
                    slicer
                        .is_some_and(|slicer| may_get_slices(slicer) && slicer.lacks_quiet_slices())
                };
                self.phases.after_waiting(time, lacks_floor);
            }
        }
        Ok(())
    }

    fn show_progress(&mut self, time: Ticks, taken: u64) {
        let Some(progress) = &mut self.progress else {
            return;
        };
        if self.phases.phase == Phase::Waiting {
            progress.label = "waiting for the core to be free".into();
        }
        progress.show(self.phases.share_measured(time, taken).min(1.0));
    }

    /// Whether samples now go into the histogram.
    pub fn is_measuring(&self) -> bool {
        self.phases.phase == Phase::Measuring
    }

    /// The samples of all phases.
    pub fn samples_taken(&self) -> u64 {
        self.other_samples + self.histogram.count()
    }

    /// From the end of the warm-up to the last sample that went into the histogram.
    pub fn observed(&self) -> Ticks {
        (self.phases.measuring_ended - self.phases.measuring_began).max(0)
    }

    /// By how much the slowest turn of the loop exceeded the fastest, whether or not that fell
    /// inside a sample.
    pub fn longest_pause(&self) -> Ticks {
        self.longest_turn.saturating_sub(self.shortest_turn).max(0)
    }
}
