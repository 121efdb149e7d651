//! Holding the latest runs against the level that a case established earlier.
//!
//! This finds what no single step shows: a slow drift, a slowdown that comes and goes, and one that
//! was only partly mended.

use super::steps::{Course, FEWEST_AFTER};
use crate::figure::thresholds::USUAL_THRESHOLD_PERCENT;
use latfloor::statistics::order::median;
use latfloor::statistics::sorting::Sorting;
use std::ops::Range;

/// A slowdown that comes and goes counts once it has met half of this many latest runs.
pub const RECENT_RUNS: usize = 12;

/// The runs of the lowest level, and those of the latest.
fn lowest_and_latest(course: &Course, boundaries: &[usize]) -> Option<[Vec<usize>; 2]> {
    let levels = Vec::from_iter(boundaries.windows(2).map(|ends| ends[0]..ends[1]));
    let level = |runs: &Range<usize>| course.level(runs.clone());
    let lowest = levels.iter().min_by(|a, b| level(a).total_cmp(&level(b)))?;
    Some([lowest, levels.last()?].map(|runs| runs.clone().collect()))
}

/// The ratio of the latest runs to the fastest third of the earlier ones. Those were chosen for being fast, so the
/// test must confirm each run by itself.
fn excess_over_fastest(course: &Course) -> Option<f64> {
    let earlier = course.logs.len().checked_sub(FEWEST_AFTER);
    let earlier = earlier.filter(|runs| *runs >= FEWEST_AFTER)?;
    let mut fastest = Vec::from_iter(0..earlier);
    fastest.order_by_number(|run| course.logs[*run]);
    fastest.truncate((earlier / 3).max(FEWEST_AFTER));

    let recent = (0..course.logs.len()).rev().take(RECENT_RUNS);
    let slowdowns = Vec::from_iter(recent.map(|run| course.slowdown(&fastest, &[run])));
    let latest = Vec::from_iter(slowdowns[..FEWEST_AFTER].iter().flatten().copied());
    let recent = Vec::from_iter(slowdowns.into_iter().flatten());

    if latest.len() == FEWEST_AFTER {
        return median(latest);
    }
    let comes_and_goes = !latest.is_empty() && 2 * recent.len() >= RECENT_RUNS;
    median(recent).filter(|_| comes_and_goes)
}

/// The ratio of the latest runs to the established level, if that is a regression.
pub fn excess(course: &Course, boundaries: &[usize]) -> Option<f64> {
    let [lowest, latest] = lowest_and_latest(course, boundaries)?;
    let over_lowest = course.slowdown(&lowest, &latest);
    over_lowest.or_else(|| excess_over_fastest(course))
}

/// The ratio of the latest run to the first quarter of the lowest level, if that is beyond the threshold. Every level
/// that the runs suggest counts here, since the test can't confirm a small step in a variable case.
pub fn unproven_rise(course: &Course) -> Option<f64> {
    let latest = course.logs.len() - 1;
    let rise = |earlier: &[usize], run: usize| {
        let change = course.change(earlier, &[run])?;
        change.ratio.filter(|_| change.is_above(1.0))
    };

    let [mut first, _] = lowest_and_latest(course, &course.proposed_boundaries())?;
    let level = median(first.iter().map(|run| course.logs[*run]))?;
    // A slow night among so few would raise what the latest is held to.
    first.retain(|run| course.logs[*run] < level + (USUAL_THRESHOLD_PERCENT / 100.0).ln_1p());
    first.truncate((first.len() / 4).max(FEWEST_AFTER));

    // One run makes no level. But if all the others are slower than the very first, they can't stand for it.
    if (1..=latest).all(|run| rise(&[0], run).is_some()) {
        first.truncate(1);
    }
    rise(&first, latest)
}
