//! The cluster-robust variance of a count.
//!
//! Samples within a round are correlated, and so are rounds that are close in time. The variance is
//! therefore estimated twice, between rounds and between blocks of consecutive rounds, and the
//! larger estimate is used.

use crate::figure::amounts::Amount;
use latfloor::statistics::estimate::{normal_critical_value, student_critical_value};

/// A state of the host lasts many seconds, so a run has only about this many independent blocks. Many runs are a
/// block each.
const TIME_BLOCKS: usize = 4;

pub struct Clusters {
    /// For each way to divide the rounds: the number of parts, and the factor on the variance that
    /// stands in for Student's t with so few parts.
    divisions: [(usize, f64); 2],
}

impl Clusters {
    pub fn new(rounds: usize, runs: usize, risk: f64) -> Self {
        let counts = [rounds, TIME_BLOCKS.max(runs).min(rounds)];
        let widening = |parts: usize| {
            (student_critical_value(parts as f64 - 1.0, risk) / normal_critical_value(risk)).powi(2)
        };
        Self {
            divisions: counts.map(|parts| (parts, widening(parts))),
        }
    }

    /// The variance of the total of `rounds`, which are in the order of the run.
    pub fn variance(&self, rounds: &[Amount]) -> f64 {
        let rate = Amount::sum(rounds).rate();
        let by = |&(parts, widening): &(usize, f64)| {
            let part = |index: usize| {
                Amount::sum(
                    &rounds[index * rounds.len() / parts..(index + 1) * rounds.len() / parts],
                )
            };
            let squares: f64 = (0..parts)
                .map(part)
                .map(|part| (part.total - rate * part.exposure).powi(2))
                .sum();
            squares * parts as f64 / (parts as f64 - 1.0) * widening
        };
        self.divisions.iter().map(by).fold(0.0, f64::max)
    }
}
