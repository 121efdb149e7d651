//! Whether two sides differ in their rate of interruptions.
//!
//! Events can be rare or absent, so a logarithm of each round's amount will not do. The test is the
//! conditional binomial test of two Poisson rates: it asks how all the events divide between the
//! sides.

use super::amounts::{Amount, clump};
use super::values::SamplingUnit;
use statrs::distribution::{Beta, ContinuousCDF};

/// One side's amounts, one for each unit.
pub struct Amounts {
    pub each: Vec<Amount>,
    pub unit: SamplingUnit,
}

/// Two sides' independent events.
#[derive(Debug, Clone, Copy)]
pub struct Split {
    a: f64,
    b: f64,
    /// The logarithm of B's time over A's.
    exposure: f64,
}

impl Split {
    /// `None` if neither side saw anything.
    pub fn between(a: &[Amount], b: &[Amount]) -> Option<Self> {
        let clump = clump(a).max(clump(b));
        let a = Amount::sum(a);
        let b = Amount::sum(b);
        (clump > 0.0).then(|| Self {
            a: a.total / clump,
            b: b.total / clump,
            exposure: (b.exposure / a.exposure).ln(),
        })
    }

    /// The logarithm of B's rate over A's. Infinite where one side saw nothing.
    pub fn value(self) -> f64 {
        (self.b / self.a).ln() - self.exposure
    }

    /// As it would be if B had as many events as make `value` the result.
    pub fn with_value(self, value: f64) -> Self {
        Self {
            b: self.a * (value + self.exposure).exp(),
            ..self
        }
    }

    fn swapped(self) -> Self {
        Self {
            a: self.b,
            b: self.a,
            exposure: -self.exposure,
        }
    }

    /// The one-sided p-value: the chance that B has at least as many of the events as it does, if
    /// the true log ratio is `value`.
    pub fn chance_of_more(self, value: f64) -> f64 {
        let expected_share = 1.0 / (1.0 + (-value - self.exposure).exp());
        Beta::new(self.b, self.a + 1.0).map_or(1.0, |beta| beta.cdf(expected_share))
    }

    pub fn chance_of_fewer(self, value: f64) -> f64 {
        self.swapped().chance_of_more(-value)
    }

    /// The 95 % interval of `value`, after Clopper and Pearson.
    pub fn interval(self) -> (f64, f64) {
        (self.lowest(), -self.swapped().lowest())
    }

    fn lowest(self) -> f64 {
        if self.b == 0.0 {
            return f64::NEG_INFINITY;
        }
        let mut low = -40.0;
        let mut high = 40.0;
        while high - low > 1e-9 {
            let middle = (low + high) / 2.0;
            if self.chance_of_more(middle) < 0.025 {
                low = middle;
            } else {
                high = middle;
            }
        }
        low
    }

    /// As it would be with `factor` times as many units.
    pub fn scaled(self, factor: f64) -> Self {
        Self {
            a: self.a * factor,
            b: self.b * factor,
            ..self
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stalls(counts: &[u8]) -> Vec<Amount> {
        let amount = |count: &u8| Amount {
            total: f64::from(*count),
            events: f64::from(*count),
            exposure: 1.0,
        };
        counts.iter().map(amount).collect()
    }

    #[test]
    fn evenly_spread_events_get_the_exact_binomial_test() {
        let split = Split::between(&stalls(&[0; 10]), &stalls(&[1; 10])).unwrap();
        assert!((split.chance_of_more(0.0) * 1024.0 - 1.0).abs() < 1e-9);
        assert_eq!(split.chance_of_fewer(0.0), 1.0);

        // All ten fall to B one time in forty if its true share is this.
        let share = 0.025f64.powf(0.1);
        let (low, high) = split.interval();
        assert!((low.exp() - share / (1.0 - share)).abs() < 1e-6);
        assert_eq!(high, f64::INFINITY);
    }

    #[test]
    fn one_burst_counts_as_one_event() {
        let burst = stalls(&[0, 0, 0, 200, 0, 0, 0, 0, 0, 0]);
        let split = Split::between(&stalls(&[0; 10]), &burst).unwrap();
        assert!((split.chance_of_more(0.0) - 0.5).abs() < 1e-9);
    }
}
