//! A case's figure with its uncertainty, and the one test of whether two differ.
//!
//! `docs/verdicts.md` describes the method.

pub mod amounts;
pub mod case;
pub mod cases;
pub mod change;
pub mod estimate;
pub mod identity;
pub mod lookup;
pub mod means;
#[cfg(test)]
mod recorded_tests;
mod run_values;
pub mod runs;
#[cfg(test)]
mod tests;
pub mod thresholds;
pub mod verdict;

use identity::Identity;
use latfloor::record::{Quantity, rounded};
use latfloor::statistics::order::{TRIM, median, trimmed_mean};
pub use run_values::RunValues;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use thresholds::{FEWEST_RUNS, Repeatability};

/// One quantity of one case, by round and by run. Everything that decides reads a case through this.
///
/// It is saved only for the reference machines, and then keeps just one value for each run.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Figure {
    #[serde(flatten)]
    pub identity: Arc<Identity>,
    pub quantity: Quantity,
    /// It has one at least. The floors of a case on two CPUs are all at one core-to-core latency.
    pub runs: Vec<RunValues>,
}

impl Figure {
    /// The same figure in some of its runs. `None` if there are none.
    pub fn of_runs<'a>(&self, runs: impl IntoIterator<Item = &'a RunValues>) -> Option<Self> {
        let runs = Vec::from_iter(runs.into_iter().cloned());
        (!runs.is_empty()).then(|| Self {
            identity: self.identity.clone(),
            quantity: self.quantity,
            runs,
        })
    }

    /// A p99 as its records state it, of all samples, and not as most rounds reach it. `None` unless most
    /// runs have the samples, since those that lack them are the slower ones.
    pub fn of_all_samples(&self) -> Option<Self> {
        let mut stated = self.of_runs(self.runs.iter().filter(|run| !run.is_unsure))?;
        if 2 * stated.runs.len() <= self.runs.len() {
            return None;
        }

        let lacks_runs = stated.runs.len() < FEWEST_RUNS;
        for run in &mut stated.runs {
            let value = run_values::log(run.value);
            // One bad round may have set it, and only other runs could tell how usual that is.
            if lacks_runs {
                run.in_time.error = run.in_time.error.hypot(value - run.in_time.value);
            }
            run.in_time.value = value;
        }
        Some(stated)
    }

    /// The median of what its records state, which for a time is in nanoseconds.
    pub fn value(&self) -> f64 {
        median(self.runs.iter().map(|run| run.value)).unwrap_or_default()
    }

    /// False for a floor that rests on one run, and is too uncertain there to draw a conclusion from.
    pub fn is_firm(&self) -> bool {
        !matches!(&self.runs[..], [only] if only.is_unsure)
    }

    /// False if the case missed its cache, and so timed another level.
    pub fn is_valid(&self) -> bool {
        self.runs.iter().all(|run| run.is_valid)
    }

    pub fn is_rate(&self) -> bool {
        matches!(self.quantity, Quantity::TimeLost | Quantity::StallRate)
    }

    /// Whether it is the floor of a case that depends only on what the witnesses see.
    pub fn is_steady(&self) -> bool {
        let steady = self.runs.iter().filter(|run| run.is_steady);
        2 * steady.count() >= self.runs.len()
    }

    /// The frequency that a steady floor was measured at. `None` unless every run knows its cycles.
    pub fn ghz(&self) -> Option<f64> {
        let of_run = |run: &RunValues| Some((run.in_cycles?.value - run.in_time.value).exp());
        let each: Option<Vec<f64>> = self.runs.iter().map(of_run).collect();
        median(each.filter(|_| self.is_steady())?)
    }

    pub fn repeatability(&self, in_cycles: bool) -> Repeatability {
        Repeatability::of(self.quantity, self.is_steady(), in_cycles)
    }

    /// Averaged over the runs as their values are, so that a run which raises one raises the other.
    pub fn core_to_core_ns(&self) -> Option<f64> {
        let latencies = self.runs.iter().filter_map(|run| run.core_to_core_ns);
        let logs = Vec::from_iter(latencies.map(run_values::log));
        (!logs.is_empty()).then(|| rounded(trimmed_mean(&logs, TRIM).exp()))
    }

    /// `None` if a run could not detect neighbours.
    pub fn share_beside_neighbour(&self) -> Option<f64> {
        let shares = self.runs.iter().map(|run| run.share_beside_neighbour);
        Some(shares.sum::<Option<f64>>()? / self.runs.len() as f64)
    }

    /// The smallest difference that the clock can show in it.
    pub fn step_ns(&self) -> f64 {
        self.runs.iter().map(|run| run.step_ns).fold(0.0, f64::max)
    }

    pub fn round_count(&self) -> usize {
        self.runs.iter().map(|run| run.round_count).sum()
    }
}
