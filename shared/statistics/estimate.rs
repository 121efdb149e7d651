//! Robust estimates of a mean, with their confidence intervals and t-tests.

use super::order::{sorted, trimmed_mean};
use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

/// The significance level of a 95 % interval: the chance that it misses the true value.
pub const USUAL_RISK: f64 = 0.05;

/// The two-sided critical value of the normal distribution: how many standard errors an interval
/// extends to each side.
pub fn normal_critical_value(risk: f64) -> f64 {
    Normal::standard().inverse_cdf(1.0 - risk / 2.0)
}

/// The two-sided critical value of Student's t, for a standard error that is itself estimated.
pub fn student_critical_value(degrees_of_freedom: f64, risk: f64) -> f64 {
    StudentsT::new(0.0, 1.0, degrees_of_freedom)
        .map_or(f64::MAX, |student| student.inverse_cdf(1.0 - risk / 2.0))
}

/// A value whose error follows Student's t.
#[derive(Debug, Clone, Copy)]
pub struct Estimate {
    pub value: f64,
    pub variance: f64,
    pub degrees_of_freedom: f64,
}

impl Estimate {
    /// The trimmed mean, with Yuen's variance. `None` with fewer than two values.
    pub fn of(values: &[f64], trim: f64) -> Option<Self> {
        let values = sorted(values.iter().copied());
        let cut = (values.len() as f64 * trim) as usize;
        let kept = Some((values.len() - 2 * cut) as f64).filter(|kept| *kept >= 2.0)?;
        // By rank, since a rate of no events has no logarithm, and clamping to such a value would panic.
        let last = values.len() - 1;
        let winsorised = || (0..=last).map(|rank| values[rank.clamp(cut, last - cut)]);
        let mean = winsorised().sum::<f64>() / values.len() as f64;
        let squares: f64 = winsorised().map(|value| (value - mean).powi(2)).sum();
        Some(Self {
            value: trimmed_mean(&values, trim),
            variance: squares / (kept * (kept - 1.0)),
            degrees_of_freedom: kept - 1.0,
        })
    }

    /// The difference from an independent estimate, with Welch's degrees of freedom.
    pub fn minus(self, other: Self) -> Self {
        let variance = self.variance + other.variance;
        let welch = variance.powi(2)
            / (self.variance.powi(2) / self.degrees_of_freedom
                + other.variance.powi(2) / other.degrees_of_freedom);
        Self {
            value: self.value - other.value,
            variance,
            degrees_of_freedom: if welch.is_finite() {
                welch
            } else {
                self.degrees_of_freedom + other.degrees_of_freedom
            },
        }
    }

    /// The estimate that `factor` times as many values with the same scatter would give.
    pub fn scaled(self, factor: f64) -> Self {
        Self {
            variance: self.variance / factor,
            degrees_of_freedom: (self.degrees_of_freedom + 1.0) * factor - 1.0,
            ..self
        }
    }

    /// The one-sided chance of an error larger than `distance`.
    pub fn chance_of_error(self, distance: f64) -> f64 {
        // Tied values have no variance, but for rounding.
        let t = distance / self.variance.sqrt().max(1e-9);
        StudentsT::new(0.0, 1.0, self.degrees_of_freedom).map_or(0.5, |student| student.sf(t))
    }

    /// The two-sided p-value against a true value within `margin` of zero.
    pub fn p_value(self, margin: f64) -> f64 {
        (2.0 * self.chance_of_error(self.value.abs() - margin)).min(1.0)
    }

    /// Half the width of the confidence interval that misses the true value with the chance `risk`.
    pub fn half_width(self, risk: f64) -> f64 {
        student_critical_value(self.degrees_of_freedom, risk) * self.variance.sqrt()
    }

    /// The 95 % interval.
    pub fn interval(self) -> (f64, f64) {
        let half_width = self.half_width(USUAL_RISK);
        (self.value - half_width, self.value + half_width)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::statistics::order::TRIM;

    #[derive(serde::Deserialize)]
    struct ScipyResult {
        a: Vec<f64>,
        /// Empty for a test of one sample.
        b: Vec<f64>,
        trim: f64,
        /// The estimate, its interval, and its p-value.
        expected: [f64; 4],
    }

    #[test]
    fn the_tests_match_scipy() {
        let examples: Vec<ScipyResult> =
            serde_json::from_str(include_str!("../../tests/fixtures/scipy.json")).unwrap();
        assert!(examples.len() > 20);
        for ScipyResult {
            a,
            b,
            trim,
            expected,
        } in examples
        {
            let a = Estimate::of(&a, trim).unwrap();
            let estimate = Estimate::of(&b, trim).map_or(a, |b| b.minus(a));
            let found = [
                estimate.value,
                estimate.interval().0,
                estimate.interval().1,
                estimate.p_value(0.0),
            ];
            assert!(
                found
                    .iter()
                    .zip(expected)
                    .all(|(found, expected)| (found / expected - 1.0).abs() < 1e-6),
                "{found:?} {expected:?}"
            );
        }
    }

    #[test]
    fn the_interval_covers_the_truth_95_times_in_100_despite_outliers() {
        let mut random = fastrand::Rng::with_seed(8);
        let mut noise =
            || (random.f64() - random.f64()) * if random.u8(..10) == 0 { 30.0 } else { 1.0 };
        let mut covers = || {
            let (low, high) = Estimate::of(&(0..20).map(|_| noise()).collect::<Vec<_>>(), TRIM)
                .unwrap()
                .interval();
            (low..high).contains(&0.0)
        };
        assert!((1860..1940).contains(&(0..2000).filter(|_| covers()).count()));
    }
}
