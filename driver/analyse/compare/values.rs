//! One side's values of a quantity, and the unit that each stands for.

use latfloor::statistics::order::{TRIM, trimmed, trimmed_mean};
use latfloor::statistics::sorting::Sorting;
use serde::Serialize;

pub const FEWEST_ROUNDS: usize = 5;
pub const FEWEST_BOOTS: usize = 3;

/// What counts as one independent observation in a test.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum SamplingUnit {
    PairedRounds,
    Rounds,
    Boots,
}

/// One side's values in nanoseconds, one for each unit.
#[derive(Debug, Clone)]
pub struct Values {
    pub ns: Vec<f64>,
    pub unit: SamplingUnit,
}

impl Values {
    pub fn logs(&self) -> Vec<f64> {
        self.ns.iter().map(|ns| ns.ln()).collect()
    }

    /// The share to trim from each end. Fewer than ten boots are not trimmed: each boot's value is
    /// a trimmed mean already, and dropping any of so few would cost too much power.
    pub fn trim(&self) -> f64 {
        if self.unit == SamplingUnit::Boots && self.ns.len() < 10 {
            0.0
        } else {
            TRIM
        }
    }

    pub fn typical(&self) -> f64 {
        if self.ns.contains(&0.0) {
            trimmed_mean(&self.ns, self.trim())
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
        .any(|side| side.unit != SamplingUnit::PairedRounds || side.ns.contains(&0.0))
    {
        return (a.typical(), b.typical());
    }
    let mut pairs: Vec<(f64, f64)> = a.logs().into_iter().zip(b.logs()).collect();
    pairs.order_by(|left, right| (left.1 - left.0).total_cmp(&(right.1 - right.0)));
    let (a, b): (Vec<f64>, Vec<f64>) = trimmed(&pairs, TRIM).iter().copied().unzip();
    (trimmed_mean(&a, 0.0).exp(), trimmed_mean(&b, 0.0).exp())
}
