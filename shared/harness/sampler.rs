//! Collecting one thread's samples: the warm-up, the buffer, and the work between samples.

use super::histogram::TickHistogram;
use super::slicer::Slicer;
use super::watchdog;
use crate::clock::survey::Survey;
use crate::clock::{Ticks, monotonic_ns, now};
use crate::error::{Result, Stop};
use crate::system::cpus::Pinned;

use crate::system::memory::Mapping;
use crate::system::signals;
use crate::term::progress::Progress;

use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Budget {
    Time(Duration),
    Samples(u64),
}

const BUFFER_SAMPLES: usize = 4096;
const LONGEST_FILL: Duration = Duration::from_millis(250);

/// When to warm up, measure and stop. It is told the time, so tests can use a fake clock.
#[derive(Debug)]
struct Phases {
    warm: bool,
    /// The end of the warm-up, and then of the measurement.
    phase_end: Ticks,
    measuring: Ticks,
    wanted: u64,
    /// Whether a phase goes on past its time until it has one sample. It does not where the case
    /// only waits for samples, which may never come.
    needs_a_sample: bool,
    began: Ticks,
}

impl Phases {
    fn new(
        budget: Budget,
        samples_may_not_come: bool,
        start: Ticks,
        ticks_in: impl Fn(Duration) -> Ticks,
    ) -> Self {
        let (warm_up, measuring, wanted) = match budget {
            Budget::Time(time) => (
                (time / 10).min(Duration::from_millis(20)),
                ticks_in(time),
                u64::MAX,
            ),
            Budget::Samples(count) => {
                let timeout =
                    Duration::from_secs(2) + Duration::from_millis(count.min(60_000) * 10);
                (
                    Duration::from_millis(5),
                    if samples_may_not_come {
                        ticks_in(timeout)
                    } else {
                        Ticks::MAX
                    },
                    count,
                )
            }
        };
        let phase_end = start.saturating_add(ticks_in(warm_up));
        Self {
            warm: false,
            phase_end,
            measuring,
            wanted,
            needs_a_sample: !samples_may_not_come,
            began: start,
        }
    }

    /// Whether the phase goes on, with `taken` samples in it so far.
    fn goes_on(&self, time: Ticks, taken: u64) -> bool {
        (time < self.phase_end || taken == 0 && self.needs_a_sample)
            && (!self.warm || taken < self.wanted)
    }

    fn end_warm_up(&mut self, time: Ticks) {
        self.warm = true;
        self.began = time;
        self.phase_end = time.saturating_add(self.measuring);
    }
}

pub struct Sampler {
    buffer: Mapping,
    filled: usize,
    room: usize,
    drain_by: Ticks,
    /// The earlier of `drain_by` and the next reading of the witnesses.
    next_stop: Ticks,
    longest_fill: Ticks,
    phases: Phases,
    last_turn: Option<Ticks>,
    last_fed: Ticks,
    shortest_turn: Ticks,
    longest_turn: Ticks,
    pub warm_up_samples: u64,
    pub histogram: TickHistogram,
    /// This thread first, and then the peers.
    pinned: Vec<Pinned>,
    pub slicer: Option<Slicer>,
    /// The spacing of the values that samples can have.
    pub step: f64,
    pub progress: Option<Progress>,
}

impl Sampler {
    pub fn new(
        budget: Budget,
        samples_may_not_come: bool,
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
            drain_by: start,
            next_stop: start,
            longest_fill: survey.ticks_in(LONGEST_FILL),
            phases: Phases::new(budget, samples_may_not_come, start, |time| {
                survey.ticks_in(time)
            }),
            last_turn: None,
            last_fed: start,
            shortest_turn: Ticks::MAX,
            longest_turn: 0,
            warm_up_samples: 0,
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
        self.pinned[0].check_quickly()?;
        if let Some(slicer) = &mut self.slicer {
            let has_room = |deadline| monotonic_ns() + 3 * slicer.cost_ns() < deadline;
            if deadline_ns.is_none_or(has_room) && slicer.cut(self.filled, time) {
                let elsewhere = self
                    .pinned
                    .iter()
                    .find(|peer| peer.cpu != self.pinned[0].cpu);
                elsewhere.map_or(Ok(()), |peer| peer.check())?;
            }
        }

        let must_drain = self.filled >= self.room || time >= self.drain_by;
        let more = !must_drain || self.drain(time)?;
        let due = self.slicer.as_ref().map(|slicer| slicer.due);
        self.next_stop = self.drain_by.min(due.unwrap_or(Ticks::MAX));
        Ok(more)
    }

    /// Empties the buffer, and says whether to go on.
    fn drain(&mut self, time: Ticks) -> Result<bool> {
        for pinned in &self.pinned {
            pinned.check()?;
        }
        if self.shortest_turn < 0 {
            return Err(Stop::UnsteadyClock);
        }
        let samples = &mut self.buffer.words()[..std::mem::take(&mut self.filled)];
        if let Some(slicer) = &mut self.slicer {
            slicer.drain(samples, self.step, self.phases.warm);
        }
        if self.phases.warm {
            self.histogram.add(samples)?;
        } else {
            self.warm_up_samples += samples.len() as u64;
            if !self.phases.goes_on(time, self.warm_up_samples) {
                self.phases.end_warm_up(time);
            }
        }
        let phases = &self.phases;
        let taken = self.histogram.count();
        if time - self.last_fed >= self.longest_fill {
            self.last_fed = time;
            watchdog::feed();
            if let Some(progress) = &mut self.progress {
                progress.show(f64::max(
                    (time - phases.began) as f64 / phases.measuring as f64,
                    taken as f64 / phases.wanted as f64,
                ));
            }
        }
        let left = if phases.warm {
            phases.wanted - taken
        } else {
            u64::MAX
        };
        self.room = left.min(BUFFER_SAMPLES as u64) as usize;
        self.drain_by = phases.phase_end.min(time.saturating_add(self.longest_fill));
        Ok((!phases.warm || phases.goes_on(time, taken)) && signals::interruption().is_none())
    }

    pub fn is_warm(&self) -> bool {
        self.phases.warm
    }

    /// From the end of the warm-up to the last sample.
    pub fn observed(&self) -> Ticks {
        self.last_turn.map_or(0, |last| last - self.phases.began)
    }

    /// By how much the slowest turn of the loop exceeded the fastest, whether or not that fell
    /// inside a sample.
    pub fn longest_pause(&self) -> Ticks {
        self.longest_turn.saturating_sub(self.shortest_turn).max(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many samples the warm-up and the measurement get, if each takes `cost_us` on a fake
    /// clock.
    fn run(budget: Budget, cost_us: Ticks) -> [u64; 2] {
        let mut time = 1000;
        let mut phases = Phases::new(budget, false, time, |duration| {
            duration.as_micros() as Ticks
        });
        [(); 2].map(|()| {
            let mut taken = 0;
            while phases.goes_on(time, taken) {
                time += cost_us;
                taken += 1;
            }
            phases.end_warm_up(time);
            taken
        })
    }

    #[test]
    fn the_warm_up_comes_on_top_of_the_budget() {
        assert_eq!(
            run(Budget::Time(Duration::from_millis(100)), 10),
            [1000, 10_000]
        );
        assert_eq!(run(Budget::Samples(7), 10), [500, 7]);
        assert_eq!(
            run(Budget::Time(Duration::from_millis(1)), 5_000_000),
            [1, 1]
        );
    }
}
