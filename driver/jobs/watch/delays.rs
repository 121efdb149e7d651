//! A histogram that one thread adds to while another empties it.

use super::lines::CpuDelays;
use latfloor::record::encoding;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

/// Sixteen bins to a doubling give 3 % of precision, and keep a line of the log short.
const BITS_OF_PRECISION: u32 = 4;
const BINS_TO_A_DOUBLING: u64 = 1 << BITS_OF_PRECISION;
/// About three days.
const LONGEST_NS: u64 = (1 << 48) - 1;
const BINS: usize = bin_of(LONGEST_NS) + 1;

const fn bin_of(ns: u64) -> usize {
    let shift = (u64::BITS - ns.leading_zeros()).saturating_sub(BITS_OF_PRECISION + 1);
    (shift as u64 * BINS_TO_A_DOUBLING + (ns >> shift)) as usize
}

fn middle_of(bin: usize) -> u64 {
    let shift = (bin as u64 / BINS_TO_A_DOUBLING).saturating_sub(1);
    let lowest = (bin as u64 - shift * BINS_TO_A_DOUBLING) << shift;
    lowest + (1 << shift) / 2
}

pub struct DelayHistogram {
    counts: [AtomicU32; BINS],
    max_ns: AtomicU64,
}

impl DelayHistogram {
    pub fn new() -> Self {
        Self {
            counts: [const { AtomicU32::new(0) }; BINS],
            max_ns: AtomicU64::new(0),
        }
    }

    pub fn add(&self, ns: i64) {
        let ns = (ns.max(0) as u64).min(LONGEST_NS);
        self.counts[bin_of(ns)].fetch_add(1, Relaxed);
        self.max_ns.fetch_max(ns, Relaxed);
    }

    /// All that was added since the last call.
    pub fn take(&self, cpu: usize) -> CpuDelays {
        let mut bins = Vec::new();
        for (bin, count) in self.counts.iter().enumerate() {
            let count = u64::from(count.swap(0, Relaxed));
            bins.extend((count > 0).then(|| (middle_of(bin), count)));
        }
        let max_ns = self.max_ns.swap(0, Relaxed);
        let samples: u64 = bins.iter().map(|(_, count)| count).sum();

        let percentile = |percent: u64| {
            let mut below = 0;
            for (ns, count) in &bins {
                below += count;
                if below * 100 >= samples * percent {
                    return max_ns.min(*ns);
                }
            }
            0
        };
        CpuDelays {
            cpu,
            samples,
            p50_ns: percentile(50),
            p99_ns: percentile(99),
            max_ns,
            histogram: encoding::encode(&bins).filter(|_| samples > 0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_value_lies_near_the_middle_of_its_bin() {
        let mut random = fastrand::Rng::with_seed(23);
        for _ in 0..10_000 {
            let ns = random.u64(..=LONGEST_NS) >> random.u32(..48);
            assert!(middle_of(bin_of(ns)).abs_diff(ns) * 32 <= ns, "{ns}");
        }
    }

    #[test]
    fn taking_gives_the_percentiles_and_starts_afresh() {
        let histogram = DelayHistogram::new();
        for ns in [vec![20; 98], vec![1 << 20; 2]].concat() {
            histogram.add(ns);
        }
        let taken = histogram.take(3);
        assert_eq!(
            (taken.samples, taken.p50_ns, taken.p99_ns),
            (100, 20, 1 << 20)
        );
        assert_eq!(histogram.take(3).samples, 0);
    }
}
