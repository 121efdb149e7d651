//! Collecting one thread's samples: the warm-up, the buffer, and the histogram that it drains into.

use super::watchdog;
use crate::clock::survey::Survey;
use crate::clock::{Ticks, now};
use crate::error::{Result, Stop};
use crate::record::distribution::{Distribution, Exact};
use crate::system::memory::Mapping;
use crate::system::signals;
use crate::term::progress::Progress;
use hdrhistogram::Histogram;
use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Budget {
    Time(Duration),
    Samples(u64),
}

const BUFFER_SAMPLES: usize = 4096;
const LONGEST_STRETCH: Duration = Duration::from_millis(250);

/// When to warm up, measure and stop. It is told the time, so tests can use a fake clock.
#[derive(Debug)]
struct Schedule {
    warm: bool,
    /// The end of the warm-up, and then of the measurement.
    phase_end: Ticks,
    measuring: Ticks,
    wanted: u64,
    /// Keeps the warm-up going until one sample is done, and the measurement too unless none may
    /// come.
    needs_a_sample: bool,
    began: Ticks,
}

impl Schedule {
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
                let patience =
                    Duration::from_secs(2) + Duration::from_millis(count.min(60_000) * 10);
                (
                    Duration::from_millis(5),
                    if samples_may_not_come {
                        ticks_in(patience)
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

/// Samples in ticks: rounded in the histogram, and exact in the extremes and the sum.
pub struct Tally {
    histogram: Histogram<u64>,
    min: Ticks,
    max: Ticks,
    sum: f64,
}

impl Tally {
    pub fn new(digits: u8) -> Result<Self> {
        let histogram = Histogram::new(digits).map_err(|error| Stop::Failed(error.to_string()))?;
        Ok(Self {
            histogram,
            min: Ticks::MAX,
            max: 0,
            sum: 0.0,
        })
    }

    fn add(&mut self, samples: &[Ticks]) -> Result {
        for &ticks in samples {
            let value = u64::try_from(ticks).map_err(|_| Stop::UnsteadyClock)?;
            self.histogram
                .record(value)
                .map_err(|_| Stop::UnsteadyClock)?;
            self.min = self.min.min(ticks);
            self.max = self.max.max(ticks);
            self.sum += ticks as f64;
        }
        Ok(())
    }

    pub fn absorb(&mut self, other: &Self) -> Result {
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
        self.sum += other.sum;
        self.histogram
            .add(&other.histogram)
            .map_err(|error| Stop::Failed(error.to_string()))
    }

    pub fn count(&self) -> u64 {
        self.histogram.len()
    }

    pub fn to_time(&self, ns_per_tick: f64) -> (Distribution, Exact) {
        let histogram = &self.histogram;
        let bins = histogram.iter_recorded().map(|bin| {
            (
                histogram.median_equivalent(bin.value_iterated_to()),
                bin.count_at_value(),
            )
        });
        let min = self.min as f64 * ns_per_tick;
        let max = self.max as f64 * ns_per_tick;
        let mean = self.sum / self.count().max(1) as f64 * ns_per_tick;

        (
            Distribution::of_ticks(bins, ns_per_tick),
            Exact { min, max, mean },
        )
    }
}

pub struct Sampler {
    buffer: Mapping,
    filled: usize,
    stretch_length: usize,
    stretch_end: Ticks,
    longest_stretch: Ticks,
    schedule: Schedule,
    last_turn: Option<Ticks>,
    last_fed: Ticks,
    shortest_turn: Ticks,
    longest_turn: Ticks,
    pub warm_up_samples: u64,
    pub tally: Tally,
    pub progress: Option<Progress>,
}

impl Sampler {
    pub fn new(
        budget: Budget,
        samples_may_not_come: bool,
        digits: u8,
        survey: &Survey,
    ) -> Result<Self> {
        let buffer = Mapping::resident(BUFFER_SAMPLES * size_of::<Ticks>())?;
        let start = now();
        Ok(Self {
            buffer,
            filled: 0,
            stretch_length: 0,
            stretch_end: start,
            longest_stretch: survey.ticks_in(LONGEST_STRETCH),
            schedule: Schedule::new(budget, samples_may_not_come, start, |time| {
                survey.ticks_in(time)
            }),
            last_turn: None,
            last_fed: start,
            shortest_turn: Ticks::MAX,
            longest_turn: 0,
            warm_up_samples: 0,
            tally: Tally::new(digits)?,
            progress: None,
        })
    }

    /// Whether to take another sample. All housekeeping happens in here, between samples.
    #[inline]
    pub fn wants_more(&mut self) -> Result<bool> {
        let time = now();
        if let Some(last) = self.last_turn.replace(time) {
            self.shortest_turn = self.shortest_turn.min(time.wrapping_sub(last));
            self.longest_turn = self.longest_turn.max(time.wrapping_sub(last));
        }
        if self.filled < self.stretch_length && time < self.stretch_end {
            Ok(true)
        } else {
            self.next_stretch(time)
        }
    }

    /// At most once after each `wants_more`.
    #[inline]
    pub fn push(&mut self, sample: Ticks) {
        self.buffer.words()[self.filled] = sample;
        self.filled += 1;
    }

    #[cold]
    fn next_stretch(&mut self, time: Ticks) -> Result<bool> {
        watchdog::check()?;
        if self.shortest_turn < 0 {
            return Err(Stop::UnsteadyClock);
        }
        let samples = &self.buffer.words()[..std::mem::take(&mut self.filled)];
        if self.schedule.warm {
            self.tally.add(samples)?;
        } else {
            self.warm_up_samples += samples.len() as u64;
            if !self.schedule.goes_on(time, self.warm_up_samples) {
                self.schedule.end_warm_up(time);
            }
        }
        let schedule = &self.schedule;
        let taken = self.tally.count();
        if time - self.last_fed >= self.longest_stretch {
            self.last_fed = time;
            watchdog::feed();
            if let Some(progress) = &mut self.progress {
                progress.show(f64::max(
                    (time - schedule.began) as f64 / schedule.measuring as f64,
                    taken as f64 / schedule.wanted as f64,
                ));
            }
        }
        let room = if schedule.warm {
            schedule.wanted - taken
        } else {
            u64::MAX
        };
        self.stretch_length = room.min(BUFFER_SAMPLES as u64) as usize;
        self.stretch_end = schedule
            .phase_end
            .min(time.saturating_add(self.longest_stretch));
        Ok((!schedule.warm || schedule.goes_on(time, taken)) && signals::interruption().is_none())
    }

    pub fn is_warm(&self) -> bool {
        self.schedule.warm
    }

    /// From the end of the warm-up to the last sample.
    pub fn observed(&self) -> Ticks {
        self.last_turn.map_or(0, |last| last - self.schedule.began)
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
        let mut schedule = Schedule::new(budget, false, time, |duration| {
            duration.as_micros() as Ticks
        });
        [(); 2].map(|()| {
            let mut taken = 0;
            while schedule.goes_on(time, taken) {
                time += cost_us;
                taken += 1;
            }
            schedule.end_warm_up(time);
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

    #[test]
    fn an_hour_long_sample_keeps_its_length_and_a_negative_one_stops_the_case() {
        let mut tally = Tally::new(3).unwrap();
        tally.add(&[300, 300, 9_000_000_000_000]).unwrap();
        let (distribution, exact) = tally.to_time(0.4);
        assert_eq!(
            (exact.min, exact.max, distribution.count()),
            (120.0, 3.6e12, 3)
        );
        assert!((distribution.quantile(1.0).unwrap() / 3.6e12 - 1.0).abs() < 1e-3);
        assert_eq!(tally.add(&[-1]), Err(Stop::UnsteadyClock));
    }
}
