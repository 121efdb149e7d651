//! Cutting a thread's samples into slices, with a reading of the witnesses between each two.

use super::run_queue::RunQueueCheck;
use super::witness::Witness;
use super::witness::peer_witness::{PeerWitness, ThreadId};
use crate::clock::survey::Survey;
use crate::clock::{Ticks, now};
use crate::record::{Reading, Slice};
use std::ops::Range;
use std::time::Duration;

/// A slice lasts this many times as long as a reading, so that readings take a few per cent of the
/// time. A reading with a peer costs a wake as well.
const LENGTH_PER_COST: i64 = 50;
const LENGTH_PER_COST_WITH_PEER: i64 = 120;
/// A reading wakes the peer. If that happened at most samples, it would change how deeply the peer
/// sleeps.
const LEAST_SAMPLES_WITH_PEER: usize = 3;
/// When this many slices are kept, every other one is dropped, so that memory stays flat however
/// long the run.
const MOST_KEPT: usize = 1024;

/// Where a slice began.
#[derive(Clone, Copy)]
struct SliceStart {
    sample: usize,
    time: Ticks,
    reading: Reading,
}

pub struct Slicer {
    witness: Witness,
    remote: Option<(PeerWitness, ThreadId)>,
    run_queue: Option<RunQueueCheck>,
    length: Ticks,
    /// When the next reading is to be taken.
    pub due: Ticks,
    start: Option<SliceStart>,
    /// The finished slices whose samples are still in the buffer. Until `finish`, their times are
    /// in ticks.
    closed: Vec<(Range<usize>, Slice)>,
    kept: EvenSelection,
}

impl Slicer {
    pub fn new(
        witness: Witness,
        remote: Option<(PeerWitness, ThreadId)>,
        run_queue: Option<RunQueueCheck>,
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
            run_queue,
            length: survey.ticks_in(length),
            due: Ticks::MIN,
            start: None,
            closed: Vec::new(),
            kept: EvenSelection::default(),
        }
    }

    pub fn cost_ns(&self) -> i64 {
        self.witness.cost_ns()
    }

    /// Ends the slice before `sample`, and begins the next, unless it is too early for that.
    /// Says whether it did.
    pub fn cut(&mut self, sample: usize, time: Ticks) -> bool {
        let least = if self.remote.is_some() {
            LEAST_SAMPLES_WITH_PEER
        } else {
            1
        };
        if self
            .start
            .is_some_and(|start| sample < start.sample + least)
        {
            return false;
        }
        let crowded = self
            .run_queue
            .as_mut()
            .is_some_and(RunQueueCheck::was_crowded);
        let reading = match self.remote {
            Some((peer_witness, thread_id)) => peer_witness.read(self.witness, thread_id),
            None => Some(self.witness.read()),
        };

        if let (Some(start), Some(after)) = (self.start, reading) {
            let slice = Slice {
                ns: 0.0,
                length_ns: (time - start.time) as f32,
                crowded,
                before: start.reading,
                after,
            };
            self.closed.push((start.sample..sample, slice));
        }
        let resumed = now();
        self.start = reading.map(|reading| SliceStart {
            sample,
            time: resumed,
            reading,
        });
        // A peer that is slow to come must not leave the samples with none of the time.
        self.due = resumed + self.length.max(resumed - time);
        true
    }

    /// Takes the medians of the closed slices, which reorders `samples`, before the buffer is
    /// used again. `step` is the spacing of the values that samples can have.
    pub fn drain(&mut self, samples: &mut [Ticks], step: f64, is_warm: bool) {
        for (range, slice) in self.closed.drain(..).filter(|_| is_warm) {
            self.kept.push(Slice {
                ns: median(&mut samples[range], step),
                ..slice
            });
        }
        let unused = self.start.filter(|start| start.sample == samples.len());
        self.start = unused.map(|start| SliceStart { sample: 0, ..start });
    }

    pub fn finish(self, ns_per_unit: f64, ns_per_tick: f64) -> Vec<Slice> {
        let mut slices = self.kept.slices;
        for slice in &mut slices {
            slice.ns *= ns_per_unit;
            slice.length_ns *= ns_per_tick as f32;
        }
        slices
    }
}

/// An even selection of all that were pushed.
#[derive(Default)]
struct EvenSelection {
    slices: Vec<Slice>,
    pushed: u64,
    halvings: u32,
}

impl EvenSelection {
    fn push(&mut self, slice: Slice) {
        if self.pushed.is_multiple_of(1 << self.halvings) {
            if self.slices.len() == MOST_KEPT {
                self.slices = self.slices.iter().step_by(2).copied().collect();
                self.halvings += 1;
            }
            self.slices.push(slice);
        }
        self.pushed += 1;
    }
}

/// The median of grouped data. A clock rounds each sample up or down to a step, to the nearer one
/// more often, so the counts on each step tell where between two steps the median lies.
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
    fn a_long_run_keeps_slices_from_all_of_it() {
        let mut kept = EvenSelection::default();
        for index in 0..5000 {
            kept.push(Slice {
                ns: f64::from(index),
                ..Slice::default()
            });
        }
        let indexes = kept.slices.iter().map(|slice| slice.ns as u32);
        assert!(indexes.eq((0..5000).step_by(8)));
    }
}
