//! Cutting a thread's samples into slices, with a reading of the witnesses between each two.

use super::run_queue::RunQueueCheck;
use super::witness::Witness;
use super::witness::peer_witness::{self, ThreadId};
use crate::clock::{Ticks, now};
use crate::floor::{self, CoreKind};
use crate::record::{Reading, Slice};
use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

/// A slice lasts this many times as long as a reading, so that readings take a few per cent of the
/// time. A reading with a peer costs a wake as well.
const LENGTH_PER_COST: i64 = 50;
const LENGTH_PER_COST_WITH_PEER: i64 = 120;
/// A reading wakes the peer. If that happened at most samples, it would change how deeply the peer
/// sleeps.
const LEAST_SAMPLES_WITH_PEER: usize = 3;
/// When this many slices of one group are kept, every other one is dropped, so that memory stays
/// flat however long the run.
const MOST_KEPT: usize = 256;

/// Where a slice began.
#[derive(Clone, Copy)]
struct SliceStart {
    sample: usize,
    time: Ticks,
    reading: Reading,
}

pub struct Slicer {
    witness: Witness,
    remote: Option<ThreadId>,
    run_queue: Option<RunQueueCheck>,
    /// Whether the case waits for a timer or a device.
    waits: bool,
    length: Ticks,
    /// When the next reading is to be taken.
    pub due: Ticks,
    start: Option<SliceStart>,
    /// The finished slices whose samples are still in the buffer. Until `finish`, their times are
    /// in ticks.
    closed: Vec<(Range<usize>, Slice)>,
    kept: Kept,
}

impl Slicer {
    pub fn new(
        witness: Witness,
        waits: bool,
        remote: Option<ThreadId>,
        run_queue: Option<RunQueueCheck>,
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
            waits,
            length: witness.survey.ticks_in(length),
            due: Ticks::MIN,
            start: None,
            closed: Vec::new(),
            kept: Kept::default(),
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
            Some(peer) => peer_witness::read(self.witness, peer),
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
            let ns = grouped_median(&mut samples[range], step);
            self.kept.push(Slice { ns, ..slice }, self.witness.kind);
        }
        let unused = self.start.filter(|start| start.sample == samples.len());
        self.start = unused.map(|start| SliceStart { sample: 0, ..start });
    }

    pub fn is_empty(&self) -> bool {
        self.kept.groups.is_empty()
    }

    pub fn lacks_quiet_slices(&self) -> bool {
        let slices = Vec::from_iter(self.kept.groups.values().flat_map(|group| &group.slices));
        floor::lacks_quiet_slices(&slices, self.witness.kind, self.waits)
    }

    pub fn finish(self, ns_per_unit: f64, ns_per_tick: f64) -> Vec<Slice> {
        let mut slices = self.kept.into_slices();
        for slice in &mut slices {
            slice.ns *= ns_per_unit;
            slice.length_ns *= ns_per_tick as f32;
        }
        slices
    }
}

/// What slices are grouped by: the worst that any of their readings showed.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct WorstReading {
    window: u16,
    is_wide: bool,
}

impl WorstReading {
    fn of(slice: &Slice, kind: CoreKind) -> Self {
        let mut window = u16::MAX;
        let mut width = f32::MAX;
        for reading in [slice.before, slice.after] {
            window = window.min(reading.window);
            width = width.min(reading.width);
            if let Some(peer) = reading.peer {
                window = window.min(peer.window);
                width = width.min(peer.width);
            }
        }
        let is_wide = kind.told_by.is_wide(width);
        Self { window, is_wide }
    }
}

/// Each group of slices is thinned by itself, so that the many shared ones of a busy host never push
/// out the few quiet ones.
#[derive(Default)]
struct Kept {
    groups: BTreeMap<WorstReading, EvenSelection>,
}

impl Kept {
    fn push(&mut self, slice: Slice, kind: CoreKind) {
        let worst = WorstReading::of(&slice, kind);
        self.groups.entry(worst).or_default().push(slice);
    }

    /// Each slice is lengthened to stand for those that were dropped, so shares of time stay true.
    fn into_slices(self) -> Vec<Slice> {
        let mut slices = Vec::new();
        for group in self.groups.into_values() {
            let weight = group.pushed as f32 / group.slices.len() as f32;
            for mut slice in group.slices {
                slice.length_ns *= weight;
                slices.push(slice);
            }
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
pub fn grouped_median(samples: &mut [Ticks], step: f64) -> f64 {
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
            let found = grouped_median(&mut samples, 26.0);
            assert!((found - truth).abs() < 2.0, "{found} for {truth}");
        }
        assert_eq!(grouped_median(&mut [700], 26.0), 700.0);
        assert_eq!(grouped_median(&mut [900, 100, 300, 7000], 1.0), 600.0);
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
        assert!(indexes.eq((0..5000).step_by(32)));
    }

    #[test]
    fn thinning_keeps_every_one_of_a_few_quiet_slices_and_their_share() {
        let kind = CoreKind::told_by(floor::Evidence::NoneNeeded);
        let mut kept = Kept::default();
        for index in 0..10_000 {
            let window = if index % 1000 == 777 { 224 } else { 112 };
            let reading = Reading {
                window,
                width: 3.9,
                ..Reading::default()
            };
            kept.push(
                Slice {
                    length_ns: 1.0,
                    before: reading,
                    after: reading,
                    ..Slice::default()
                },
                kind,
            );
        }

        let slices = kept.into_slices();
        let length_at = |window| -> f32 {
            let chosen = slices.iter().filter(|slice| slice.after.window == window);
            chosen.map(|slice| slice.length_ns).sum()
        };
        assert_eq!(
            slices
                .iter()
                .filter(|slice| slice.after.window == 224)
                .count(),
            10
        );
        assert_eq!(
            [224, 112].map(|window| length_at(window).round()),
            [10.0, 9990.0]
        );
        assert!(slices.len() <= MOST_KEPT + 10);
    }
}
