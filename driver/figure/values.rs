//! One side's values of a quantity, and the unit that each stands for.

use latfloor::statistics::estimate::Estimate;
use latfloor::statistics::order::{TRIM, trimmed, trimmed_mean};
use latfloor::statistics::sorting::Sorting;
use serde::Serialize;

/// A variance that holds the usual drift between runs is known better than a few rounds alone would
/// tell it, by about this many degrees of freedom.
const DEGREES_OF_FREEDOM_OF_DRIFT: f64 = 20.0;

/// What counts as one independent observation in a test, from the smallest to the largest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum SamplingUnit {
    PairedRounds,
    Rounds,
    Runs,
    Boots,
}

/// One side's values, one for each unit.
#[derive(Debug, Clone)]
pub struct Values {
    pub each: Vec<f64>,
    pub unit: SamplingUnit,
}

impl Values {
    pub fn logs(&self) -> Vec<f64> {
        self.each.iter().map(|value| value.ln()).collect()
    }

    /// The share to trim from each end. Fewer than ten runs are not trimmed: each run's value is
    /// a trimmed mean already, and dropping any of so few would cost too much power.
    pub fn trim(&self) -> f64 {
        if self.unit >= SamplingUnit::Runs && self.each.len() < 10 {
            0.0
        } else {
            TRIM
        }
    }

    pub fn typical(&self) -> f64 {
        if self.each.contains(&0.0) {
            trimmed_mean(&self.each, self.trim())
        } else {
            trimmed_mean(&self.logs(), self.trim()).exp()
        }
    }
}

/// Both sides' values. Paired rounds are trimmed as pairs, so that the two differ by the change
/// that is reported.
pub fn typical_values(a: &Values, b: &Values) -> (f64, f64) {
    if [a, b]
        .iter()
        .any(|side| side.unit != SamplingUnit::PairedRounds || side.each.contains(&0.0))
    {
        return (a.typical(), b.typical());
    }
    let mut pairs: Vec<(f64, f64)> = a.logs().into_iter().zip(b.logs()).collect();
    pairs.order_by(|left, right| (left.1 - left.0).total_cmp(&(right.1 - right.0)));
    let (a, b): (Vec<f64>, Vec<f64>) = trimmed(&pairs, TRIM).iter().copied().unzip();
    (trimmed_mean(&a, 0.0).exp(), trimmed_mean(&b, 0.0).exp())
}

/// The logarithm of B over A. `drift` is the standard deviation between runs that the values
/// themselves can't show.
pub fn log_ratio(a: &Values, b: &Values, drift: f64) -> Option<Estimate> {
    if a.unit == SamplingUnit::PairedRounds {
        let differences: Vec<f64> = a.logs().iter().zip(b.logs()).map(|(a, b)| b - a).collect();
        return Estimate::of(&differences, TRIM);
    }

    let estimate = |side: &Values| Estimate::of(&side.logs(), side.trim());
    let mut difference = estimate(b)?.minus(estimate(a)?);
    if drift > 0.0 {
        difference.variance += drift.powi(2);
        difference.degrees_of_freedom += DEGREES_OF_FREEDOM_OF_DRIFT;
    }
    Some(difference)
}
