//! Holding the latest runs against the level that a case established earlier.
//!
//! This finds what no single step shows: a slow drift, a slowdown that comes and goes, and one that
//! was only partly mended. All values are logarithms.

use super::steps::{FEWEST_AFTER, StepFinder, level};
use latfloor::statistics::order::quantile;

/// A slowdown that comes and goes counts once it has met half of this many latest runs.
pub const RECENT_RUNS: usize = 12;
/// The established level lies at the fast end of the earlier runs, so ordinary runs are a little
/// above it. The least rise is therefore larger than a floor's least step.
const LEAST_RATIO: f64 = 1.1;
const LEAST_STANDARD_DEVIATIONS: f64 = 4.0;
/// The 20th percentile of the absolute difference of two normal values, in standard deviations.
const LOW_DIFFERENCE: f64 = 0.358;

/// The standard deviation of a run. It is taken from the smaller differences between consecutive
/// runs, which neither a drift nor a slowdown that comes and goes makes larger.
fn scatter(logs: &[f64]) -> f64 {
    let differences = logs.windows(2).map(|pair| (pair[1] - pair[0]).abs());
    quantile(differences, 0.2).unwrap_or(0.0) / LOW_DIFFERENCE
}

/// How far the latest runs are above the established level, if that is a regression. That level is
/// the lower quartile of the earlier runs, or the lowest of the levels between `boundaries`.
pub fn excess(finder: &StepFinder, boundaries: &[usize]) -> Option<f64> {
    let logs = &finder.logs;
    let (earlier, latest) = logs.split_at(logs.len().checked_sub(FEWEST_AFTER)?);
    let quartile =
        quantile(earlier.iter().copied(), 0.25).filter(|_| earlier.len() >= FEWEST_AFTER)?;
    let levels = boundaries.windows(2).map(|ends| &logs[ends[0]..ends[1]]);
    let established = levels
        .filter(|runs| runs.len() >= FEWEST_AFTER)
        .map(level)
        .fold(quartile, f64::min);

    let least = finder
        .least_step
        .max(LEAST_RATIO.ln())
        .max(LEAST_STANDARD_DEVIATIONS * scatter(logs));
    let slow =
        |runs: &[f64]| Vec::from_iter(runs.iter().copied().filter(|log| log - established > least));
    let slow_latest = slow(latest);
    let slow_recent = slow(&logs[logs.len().saturating_sub(RECENT_RUNS)..]);

    if slow_latest.len() == latest.len() {
        Some(level(latest) - established)
    } else {
        let comes_and_goes = !slow_latest.is_empty() && 2 * slow_recent.len() >= RECENT_RUNS;
        comes_and_goes.then(|| level(&slow_recent) - established)
    }
}
