//! A distribution of times, and its percentiles.

use super::{Case, Summary, encoding, rounded};

/// The occupied bins of a histogram, in order: the middle of each in picoseconds, and its count.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Distribution {
    bins: Vec<(u64, u64)>,
}

/// What a histogram's bins would round, in nanoseconds.
#[derive(Debug, Clone, Copy)]
pub struct Exact {
    pub min: f64,
    pub max: f64,
    pub mean: f64,
}

impl Exact {
    /// Of several sets of samples together, each given as its size and its summary.
    pub fn of_parts(parts: impl IntoIterator<Item = (u64, Summary)>) -> Self {
        let mut exact = Self {
            min: f64::INFINITY,
            max: 0.0,
            mean: 0.0,
        };
        let mut total = 0.0;
        for (samples, ns) in parts.into_iter().filter(|(samples, _)| *samples > 0) {
            total += samples as f64;
            exact.min = exact.min.min(ns.min.unwrap_or(f64::INFINITY));
            exact.max = exact.max.max(ns.max.unwrap_or(0.0));
            exact.mean += (ns.mean.unwrap_or(0.0) - exact.mean) * samples as f64 / total;
        }
        exact
    }
}

impl Distribution {
    /// Takes values in picoseconds with their counts, in any order.
    pub fn new(values: impl IntoIterator<Item = (u64, u64)>) -> Self {
        let mut sorted: Vec<(u64, u64)> =
            values.into_iter().filter(|(_, count)| *count > 0).collect();
        sorted.sort_unstable();

        let mut bins: Vec<(u64, u64)> = Vec::new();
        for (ps, count) in sorted {
            let middle = encoding::middle_of_bin(ps);
            match bins.last_mut() {
                Some((last, total)) if *last == middle => *total = total.saturating_add(count),
                _ => bins.push((middle, count)),
            }
        }
        Self { bins }
    }

    /// A case's histogram. Empty if it has none, or one that the reader would have refused.
    pub fn of_case(case: &Case) -> Self {
        Self::decode(case.histogram.as_deref())
    }

    pub fn decode(histogram: Option<&str>) -> Self {
        let bins = histogram.and_then(|text| encoding::decode(text).ok());
        Self::new(bins.unwrap_or_default())
    }

    pub fn add(&mut self, other: &Self) {
        *self = Self::new(self.bins.iter().chain(&other.bins).copied());
    }

    pub fn count(&self) -> u64 {
        self.bins
            .iter()
            .fold(0, |total, (_, count)| total.saturating_add(*count))
    }

    pub fn bins_ps(&self) -> &[(u64, u64)] {
        &self.bins
    }

    pub fn bins_ns(&self) -> impl Iterator<Item = (f64, u64)> + '_ {
        self.bins
            .iter()
            .map(|(ps, count)| (*ps as f64 / 1e3, *count))
    }

    /// The smallest value that at least this share of the samples don't exceed, in nanoseconds.
    pub fn quantile(&self, share: f64) -> Option<f64> {
        // The allowance keeps a product such as 0.999 × 1000 from rounding up to the next rank.
        let rank = (share * self.count() as f64 * (1.0 - 1e-14)).ceil() as u64;
        let mut seen = 0u64;
        for (ns, count) in self.bins_ns() {
            seen = seen.saturating_add(count);
            if seen >= rank {
                return Some(ns);
            }
        }
        None
    }

    pub fn summary(&self, exact: Exact) -> Option<Summary> {
        let count = self.count();
        let percentile = |share, needs| {
            self.quantile(share)
                .filter(|_| count >= needs)
                .map(|ns| rounded(ns.max(exact.min).min(exact.max)))
        };
        (count > 0).then(|| Summary {
            min: Some(rounded(exact.min)),
            p50: percentile(0.5, 1),
            p90: percentile(0.9, 10),
            p99: percentile(0.99, 100),
            p999: percentile(0.999, 1000),
            max: Some(rounded(exact.max)),
            mean: Some(rounded(exact.mean)),
        })
    }

    /// Makes this the case's samples, figures and histogram.
    pub fn fill(&self, case: &mut Case, exact: Exact) {
        case.samples = self.count();
        case.ns = self.summary(exact);
        case.histogram = encoding::encode(&self.bins);
    }

    /// The counts in `slots` equal parts of a log axis. Values off the axis go to its ends.
    pub fn on_log_axis(&self, low_ns: f64, high_ns: f64, slots: usize) -> Vec<u64> {
        let mut counts = vec![0u64; slots];
        let span = (high_ns / low_ns).ln().max(f64::MIN_POSITIVE);
        for (ns, count) in self.bins_ns() {
            let slot =
                &mut counts[(((ns / low_ns).ln() / span * slots as f64) as usize).min(slots - 1)];
            *slot = slot.saturating_add(count);
        }
        counts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_match_the_sorted_samples_to_a_thousandth() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..100 {
            let count = random.usize(1..3000);
            let mut samples: Vec<u64> = (0..count)
                .map(|_| 10f64.powf(2.0 + random.f64() * 12.0) as u64)
                .collect();
            let (first, second) = samples.split_at(count / 3);
            let mut distribution = Distribution::new(first.iter().map(|ps| (*ps, 1)));
            distribution.add(&Distribution::new(second.iter().map(|ps| (*ps, 1))));
            samples.sort_unstable();
            for per_mille in [1, 500, 900, 990, 999, 1000] {
                let expected = samples[(count * per_mille).div_ceil(1000) - 1] as f64 / 1e3;
                let found = distribution.quantile(per_mille as f64 / 1e3).unwrap();
                assert!(
                    (found / expected - 1.0).abs() < 1e-3,
                    "{found} for {expected}"
                );
            }
        }
    }

    #[test]
    fn a_percentile_needs_its_samples() {
        let summary = |count| {
            Distribution::new([(5000, count)]).summary(Exact {
                min: 5.0,
                max: 5.0,
                mean: 5.0,
            })
        };
        let tail = |count| summary(count).map(|ns| (ns.p99, ns.p999));
        assert_eq!(tail(0), None);
        assert_eq!(tail(99), Some((None, None)));
        assert_eq!(tail(100), Some((Some(5.0), None)));
        assert_eq!(tail(1000), Some((Some(5.0), Some(5.0))));
    }
}
