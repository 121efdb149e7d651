//! Cutting a thread's samples into stretches, with a reading of the witnesses between each two.

use super::queueing::Queueing;
use super::witness::Witness;
use super::witness::meeting::{Guest, Meeting};
use crate::clock::survey::Survey;
use crate::clock::{Ticks, now};
use crate::record::{Reading, Stretch};
use std::ops::Range;
use std::time::Duration;

/// Readings take a few hundredths of the time. One with a peer costs a wake as well.
const LENGTH_PER_COST: i64 = 50;
const LENGTH_PER_COST_WITH_PEER: i64 = 120;
/// A meeting cuts the peer's sleep short. Too many would change how deep the next sleep is.
const LEAST_SAMPLES_WITH_PEER: usize = 3;
/// Past this, every other one goes, so that memory stays flat however long the run.
const MOST_KEPT: usize = 1024;

/// Where a stretch began.
#[derive(Clone, Copy)]
struct Opening {
    sample: usize,
    time: Ticks,
    reading: Reading,
}

pub struct Stretches {
    witness: Witness,
    remote: Option<(Meeting, Guest)>,
    queueing: Option<Queueing>,
    length: Ticks,
    /// When the next reading is to be taken.
    pub due: Ticks,
    opening: Option<Opening>,
    /// Their samples are still in the buffer. Until `finish`, a stretch's times are in ticks.
    closed: Vec<(Range<usize>, Stretch)>,
    kept: Thinned,
}

impl Stretches {
    pub fn new(
        witness: Witness,
        remote: Option<(Meeting, Guest)>,
        queueing: Option<Queueing>,
        survey: &Survey,
    ) -> Self {
        let factor = if remote.is_some() {
            LENGTH_PER_COST_WITH_PEER
        } else {
            LENGTH_PER_COST
        };
        let length = Duration::from_nanos((witness.cost_ns() * factor) as u64);
        Self {
            witness,
            remote,
            queueing,
            length: survey.ticks_in(length),
            due: Ticks::MIN,
            opening: None,
            closed: Vec::new(),
            kept: Thinned::default(),
        }
    }

    pub fn cost_ns(&self) -> i64 {
        self.witness.cost_ns()
    }

    /// Ends the stretch before `sample`, and begins the next, unless it is too early for that.
    /// Says whether it did.
    pub fn cut(&mut self, sample: usize, time: Ticks) -> bool {
        let least = if self.remote.is_some() {
            LEAST_SAMPLES_WITH_PEER
        } else {
            1
        };
        if self
            .opening
            .is_some_and(|opening| sample < opening.sample + least)
        {
            return false;
        }
        let crowded = self.queueing.as_mut().is_some_and(Queueing::was_crowded);
        let reading = match self.remote {
            Some((meeting, guest)) => meeting.hold(self.witness, guest),
            None => Some(self.witness.read()),
        };

        if let (Some(opening), Some(after)) = (self.opening, reading) {
            let stretch = Stretch {
                ns: 0.0,
                length_ns: (time - opening.time) as f32,
                crowded,
                before: opening.reading,
                after,
            };
            self.closed.push((opening.sample..sample, stretch));
        }
        let resumed = now();
        self.opening = reading.map(|reading| Opening {
            sample,
            time: resumed,
            reading,
        });
        // A peer that is slow to come must not leave the samples with none of the time.
        self.due = resumed + self.length.max(resumed - time);
        true
    }

    /// Takes the medians of the closed stretches, which reorders `samples`, before the buffer is
    /// used again. `step` is the spacing of the values that samples can have.
    pub fn drain(&mut self, samples: &mut [Ticks], step: f64, is_warm: bool) {
        for (range, stretch) in self.closed.drain(..).filter(|_| is_warm) {
            self.kept.push(Stretch {
                ns: median(&mut samples[range], step),
                ..stretch
            });
        }
        let unused = self
            .opening
            .filter(|opening| opening.sample == samples.len());
        self.opening = unused.map(|opening| Opening {
            sample: 0,
            ..opening
        });
    }

    pub fn finish(self, ns_per_unit: f64, ns_per_tick: f64) -> Vec<Stretch> {
        let mut stretches = self.kept.stretches;
        for stretch in &mut stretches {
            stretch.ns *= ns_per_unit;
            stretch.length_ns *= ns_per_tick as f32;
        }
        stretches
    }
}

/// An even selection of all that were pushed.
#[derive(Default)]
struct Thinned {
    stretches: Vec<Stretch>,
    pushed: u64,
    halvings: u32,
}

impl Thinned {
    fn push(&mut self, stretch: Stretch) {
        if self.pushed.is_multiple_of(1 << self.halvings) {
            if self.stretches.len() == MOST_KEPT {
                self.stretches = self.stretches.iter().step_by(2).copied().collect();
                self.halvings += 1;
            }
            self.stretches.push(stretch);
        }
        self.pushed += 1;
    }
}

/// A clock rounds each sample up or down to a step, the nearer one more often. How the samples
/// divide between the steps therefore places the median between them.
fn median(samples: &mut [Ticks], step: f64) -> f64 {
    let count = samples.len();
    let lower = *samples.select_nth_unstable((count - 1) / 2).1 as f64;
    let upper = *samples.select_nth_unstable(count / 2).1 as f64;
    if upper - lower > step / 2.0 {
        return (lower + upper) / 2.0;
    }

    let count_below = |limit: f64| {
        samples
            .iter()
            .filter(|ticks| (**ticks as f64) < limit)
            .count() as f64
    };
    let from = lower - step / 2.0;
    let below = count_below(from);
    let within = (count_below(from + step) - below).max(1.0);
    from + step * ((count as f64 / 2.0 - below) / within).min(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_is_found_between_the_steps_of_a_coarse_clock() {
        let mut random = fastrand::Rng::with_seed(11);
        for truth in [1000.0, 1007.0, 1013.0, 1020.0] {
            let mut sample = || {
                let time = truth + 40.0 * (random.f64() - random.f64());
                (time / 26.0 + random.f64()) as Ticks * 26
            };
            let mut samples: Vec<Ticks> = (0..4000).map(|_| sample()).collect();
            let found = median(&mut samples, 26.0);
            assert!((found - truth).abs() < 2.0, "{found} for {truth}");
        }
        assert_eq!(median(&mut [700], 26.0), 700.0);
        assert_eq!(median(&mut [900, 100, 300, 7000], 1.0), 600.0);
    }

    #[test]
    fn a_long_run_keeps_stretches_from_all_of_it() {
        let mut kept = Thinned::default();
        for index in 0..5000 {
            kept.push(Stretch {
                ns: f64::from(index),
                ..Stretch::default()
            });
        }
        let indexes = kept.stretches.iter().map(|stretch| stretch.ns as u32);
        assert!(indexes.eq((0..5000).step_by(8)));
    }
}
