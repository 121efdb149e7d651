//! The levels of one case over the runs.

use super::established::{self, RECENT_RUNS};
use super::steps::{self, FEWEST_AFTER, StepFinder};
use crate::figure::digest::BoundedValue;
use crate::figure::series::{Series, SeriesBasis};
use crate::figure::thresholds::{FAILING_FREQUENCY_RATIO, Repeatability};
use latfloor::record::{Kind, rounded};
use latfloor::statistics::order::median;
use latfloor::statistics::sorting::Sorting;
use serde::Serialize;

/// The least step of a steady floor. A history tests every run, so it is a little above the
/// threshold of a single comparison.
const LEAST_STEADY_STEP: f64 = 1.06;
/// A latest run gets a warning if it is this many standard deviations above its level.
const WARNING_STANDARD_DEVIATIONS: f64 = 4.0;

/// Consecutive runs between two steps, and their median.
#[derive(Debug, Serialize)]
pub struct Segment {
    /// The positions of its first and last run.
    pub runs: [usize; 2],
    pub value: f64,
    /// Set in a history of p50s when the floors show that the move to this level was not a step.
    #[serde(skip)]
    is_refuted: bool,
}

#[derive(Debug, Serialize)]
pub struct CaseHistory {
    pub id: String,
    pub basis: SeriesBasis,
    /// The figure of each run, or `None` where the run lacks it.
    pub values: Vec<Option<f64>>,
    pub levels: Vec<Segment>,
    /// The relative standard deviation of the runs about their levels.
    pub scatter: f64,
    /// The ratio of the latest run to its level, where that may be the start of a step.
    pub unconfirmed: Option<f64>,
    /// The ratio of the latest runs to the established level, where that is a regression.
    pub above_established: Option<f64>,
    /// Whether any of the latest few runs measured the case.
    pub is_current: bool,
    /// Whether the case was last measured at another revision of its timed code.
    #[serde(skip)]
    pub is_superseded: bool,
    #[serde(skip)]
    pub runs_at_other_revisions: usize,
}

/// Finds the steps in time, and adds those that show only when the floors are counted in cycles,
/// which a varying CPU frequency cannot hide. Neither search is enough alone: a change of the
/// frequency itself shows only in time, and a step in cycles matters only if the time moved with
/// it.
fn boundaries(in_time: &StepFinder, in_cycles: Option<&StepFinder>) -> Vec<usize> {
    let mut boundaries = in_time.boundaries();
    let Some(in_cycles) = in_cycles else {
        return boundaries;
    };

    let ends = [0, in_cycles.logs.len()];
    for around in in_cycles.boundaries().windows(3) {
        let around @ [_, step, _] = [around[0], around[1], around[2]];
        if in_time.size(around) / in_cycles.size(around) > 1.0 / 3.0 {
            boundaries.retain(|boundary| {
                ends.contains(boundary) || boundary.abs_diff(step) >= FEWEST_AFTER
            });
            boundaries.push(step);
        }
    }
    boundaries.order_by(Ord::cmp);
    boundaries
}

/// How far the latest run is above the others of its level, which starts at `start`, if it stands out.
fn rise_of_latest(finder: &StepFinder, start: usize) -> Option<f64> {
    let (latest, earlier) = finder.logs[start..]
        .split_last()
        .filter(|(_, earlier)| earlier.len() >= FEWEST_AFTER)?;
    let least = finder
        .least_step
        .max(WARNING_STANDARD_DEVIATIONS * finder.scatter(&[earlier]));
    Some(latest - steps::level(earlier)).filter(|rise| *rise > least)
}

fn follow(
    series: &Series,
    basis: SeriesBasis,
    values: &[(usize, BoundedValue)],
    runs: usize,
) -> CaseHistory {
    let repeatability = series.repeatability(basis);
    let is_steady = repeatability == Repeatability::Steady;
    let in_cycles = Some(series.cycles())
        .filter(|cycles| is_steady && cycles.len() == values.len())
        .map(|cycles| StepFinder::new(&cycles, LEAST_STEADY_STEP));
    let least_in_time = match in_cycles {
        // The cycles show every change but that of the frequency.
        Some(_) => 1.0 / FAILING_FREQUENCY_RATIO,
        None if is_steady => LEAST_STEADY_STEP,
        // The figures of all samples include the time that a neighbour took.
        None if basis != SeriesBasis::Floor && series.has_neighbour_that_varies() => {
            repeatability.ratio_beside_neighbour()
        }
        None => repeatability.ratio_between_runs(),
    };
    let finder = StepFinder::new(
        &Vec::from_iter(values.iter().map(|(_, bounded)| *bounded)),
        least_in_time,
    );

    let mut case = CaseHistory {
        id: series.title.clone(),
        basis,
        values: vec![None; runs],
        levels: Vec::new(),
        scatter: 0.0,
        unconfirmed: None,
        above_established: None,
        is_superseded: series.other_revisions.last() > series.digests.last().map(|(run, _)| run),
        runs_at_other_revisions: series.other_revisions.len(),
        is_current: series
            .digests
            .last()
            .is_some_and(|(run, _)| run + FEWEST_AFTER >= runs),
    };
    let mut segments = Vec::new();
    let boundaries = boundaries(&finder, in_cycles.as_ref());
    for ends in boundaries.windows(2).filter(|ends| ends[0] < ends[1]) {
        let [start, end] = [ends[0], ends[1]];
        let segment = &finder.logs[start..end];
        case.levels.push(Segment {
            runs: [values[start].0, values[end - 1].0],
            value: rounded(steps::level(segment).exp()),
            is_refuted: false,
        });
        segments.push(segment);
    }
    for (run, bounded) in values {
        case.values[*run] = Some(bounded.value);
    }
    case.scatter = rounded(finder.scatter(&segments));

    let finders = || in_cycles.iter().chain([&finder]);
    let as_ratio = |log: f64| rounded(log.exp());
    if case.values.last().is_some_and(Option::is_some) {
        let start = boundaries[boundaries.len() - 2];
        case.unconfirmed = finders()
            .find_map(|finder| rise_of_latest(finder, start))
            .map(as_ratio);
    }
    case.above_established = finders()
        .find_map(|finder| established::excess(finder, &boundaries))
        .map(as_ratio);
    case
}

impl CaseHistory {
    fn values_in(&self, level: &Segment) -> Vec<f64> {
        self.values[level.runs[0]..=level.runs[1]]
            .iter()
            .flatten()
            .copied()
            .collect()
    }

    /// Whether these floors contradict a step of the p50, by moving at most half as far on a log
    /// scale.
    fn refutes(&self, [before, after]: [&Segment; 2]) -> bool {
        let floors = median(self.values_in(before)).zip(median(self.values_in(after)));
        let step = (after.value / before.value).ln();
        floors.is_some_and(|(before, after)| (after / before).ln() / step <= 0.5)
    }

    /// Returns the history of the p50 if it shows a change in runs of which too few have a floor.
    fn supplement(&self, mut p50s: Self) -> Option<Self> {
        for after in 1..p50s.levels.len() {
            p50s.levels[after].is_refuted =
                self.refutes([&p50s.levels[after - 1], &p50s.levels[after]]);
        }
        let is_unseen = |level: &Segment| self.values_in(level).len() < FEWEST_AFTER;
        let says_more = p50s.steps().any(|step| step.into_iter().any(is_unseen));

        // The p50s of busy runs lie above the others', so the floors answer wherever there are any.
        let lacking = |runs: usize| {
            let latest = self.values.iter().rev().take(runs);
            latest.filter(|floor| floor.is_none()).count()
        };
        if lacking(FEWEST_AFTER) < FEWEST_AFTER && 2 * lacking(RECENT_RUNS) < RECENT_RUNS {
            p50s.above_established = None;
        }
        (says_more || p50s.above_established.is_some()).then_some(p50s)
    }

    /// The levels before and after each step.
    pub fn steps(&self) -> impl Iterator<Item = [&Segment; 2]> {
        let pairs = self.levels.windows(2).map(|pair| [&pair[0], &pair[1]]);
        pairs.filter(|[_, after]| !after.is_refuted)
    }

    /// The last step, unless the case has gone most of the way back since.
    pub fn standing_step(&self) -> Option<[&Segment; 2]> {
        let latest = self.levels.last()?.value;
        let stands = |[before, after]: &[&Segment; 2]| {
            (latest / before.value).ln() / (after.value / before.value).ln() > 0.5
        };
        self.steps().last().filter(stands)
    }
}

/// Follows a series by its main figure. Whatever slows a machine may also leave its runs without
/// floors, so the p50 is followed too where it shows a step that the floors cannot.
pub fn all(series: &Series, runs: usize) -> Vec<CaseHistory> {
    if series.first().kind == Kind::Interruptions {
        return vec![follow(series, SeriesBasis::TimeLost, &series.tails(), runs)];
    }
    let figures = series.figures();
    let first = follow(series, figures.basis, &figures.values, runs);
    let has_gaps = figures.values.len() < series.digests.len();
    let p50s = has_gaps.then(|| follow(series, SeriesBasis::P50, &series.p50s().values, runs));
    let p50s = p50s.and_then(|p50s| first.supplement(p50s));
    [first].into_iter().chain(p50s).collect()
}
