//! Holding the latest runs against the level that a case established earlier.
//!
//! This finds what no single step shows: a slow drift, a slowdown that comes and goes, and one that
//! was only partly mended.

use super::steps::{Course, FEWEST_AFTER};
use latfloor::statistics::order::median;
use latfloor::statistics::sorting::Sorting;

/// A slowdown that comes and goes counts once it has met half of this many latest runs.
pub const RECENT_RUNS: usize = 12;

/// The fastest third of the earlier runs, or a level between `boundaries` that is lower still.
fn established(course: &Course, boundaries: &[usize]) -> Option<Vec<usize>> {
    let earlier = course.logs.len().checked_sub(FEWEST_AFTER)?;
    let mut fastest = Vec::from_iter(0..earlier);
    fastest.order_by_number(|run| course.logs[*run]);
    fastest.truncate((earlier / 3).max(FEWEST_AFTER));

    let levels = boundaries
        .windows(2)
        .map(|ends| Vec::from_iter(ends[0]..ends[1].min(earlier)));
    let level = |runs: &[usize]| median(runs.iter().map(|run| course.logs[*run]));
    // A level that is no lower may have slow runs in it, so the fastest runs win a tie.
    [fastest]
        .into_iter()
        .chain(levels)
        .filter(|runs| runs.len() >= FEWEST_AFTER)
        .min_by(|a, b| level(a).unwrap_or(0.0).total_cmp(&level(b).unwrap_or(0.0)))
}

/// The ratio of the latest runs to the established level, if that is a regression. The level was chosen for being
/// low, so the test must confirm each run by itself.
pub fn excess(course: &Course, boundaries: &[usize]) -> Option<f64> {
    let established = established(course, boundaries)?;
    let recent = (0..course.logs.len()).rev().take(RECENT_RUNS);
    let slowdowns = Vec::from_iter(recent.map(|run| course.slowdown(&established, &[run])));
    let latest = Vec::from_iter(slowdowns[..FEWEST_AFTER].iter().flatten().copied());
    let recent = Vec::from_iter(slowdowns.into_iter().flatten());

    if latest.len() == FEWEST_AFTER {
        return median(latest);
    }
    let comes_and_goes = !latest.is_empty() && 2 * recent.len() >= RECENT_RUNS;
    median(recent).filter(|_| comes_and_goes)
}
