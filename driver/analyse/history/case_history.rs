//! The levels of one case over the runs.

use super::steps::{self, FEWEST_AFTER, StepFinder};
use crate::analyse::digest::BoundedValue;
use crate::analyse::series::{Series, SeriesBasis};
use latfloor::record::{Kind, rounded};
use latfloor::statistics::order::median;
use latfloor::statistics::sorting::Sorting;
use serde::Serialize;

/// How long both levels must last when the core-to-core latency explains a step.
const LASTING_RUNS: usize = 2 * FEWEST_AFTER;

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
    /// Whether any of the latest few runs measured the case.
    pub is_current: bool,
    /// Whether the case was last measured at another revision of its timed code.
    #[serde(skip)]
    pub is_superseded: bool,
    #[serde(skip)]
    pub runs_at_other_revisions: usize,
}

/// The smallest ratio that counts as a step. It is larger for figures of all samples, because those
/// include the time that the host and its other guests took.
fn least_step(basis: SeriesBasis) -> f64 {
    match basis {
        SeriesBasis::Floor => 1.06,
        SeriesBasis::P50 => 1.25,
        SeriesBasis::TimeLost => 2.0,
    }
}

/// Finds the steps in time, and adds those that show only when the floors are counted in cycles,
/// which a varying CPU frequency cannot hide. Neither search is enough alone: a change of the
/// frequency itself shows only in time, and a step in cycles matters only if the time moved with
/// it.
fn boundaries(in_time: &StepFinder, cycles: &[BoundedValue]) -> Vec<usize> {
    let mut boundaries = in_time.boundaries();
    if cycles.len() != in_time.logs.len() {
        return boundaries;
    }

    let in_cycles = StepFinder::new(cycles, least_step(SeriesBasis::Floor));
    let ends = [0, cycles.len()];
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

/// Drops the short-lived steps that the core-to-core latency explains. A host moves a guest's CPUs
/// apart and back by itself, so such a step counts only once the levels on both sides have lasted.
/// `core_to_core` has the logarithm of that latency in each run.
fn drop_brief_cpu_moves(boundaries: &mut Vec<usize>, in_time: &StepFinder, core_to_core: &[f64]) {
    if core_to_core.len() != in_time.logs.len() {
        return;
    }
    let is_brief_move = |around @ [start, step, end]: [usize; 3]| {
        let moved =
            steps::level(&core_to_core[step..end]) - steps::level(&core_to_core[start..step]);
        (step - start).min(end - step) < LASTING_RUNS && moved / in_time.size(around) > 0.5
    };
    let around = |boundaries: &[usize], index: usize| {
        [
            boundaries[index - 1],
            boundaries[index],
            boundaries[index + 1],
        ]
    };
    while let Some(index) =
        (1..boundaries.len() - 1).find(|index| is_brief_move(around(boundaries, *index)))
    {
        boundaries.remove(index);
        // The merged level may no longer differ from the levels on either side of it.
        for index in [index, index - 1] {
            let is_step = (1..boundaries.len() - 1).contains(&index);
            if is_step && in_time.size(around(boundaries, index)).abs() < in_time.least_step {
                boundaries.remove(index);
            }
        }
    }
}

fn follow(
    series: &Series,
    basis: SeriesBasis,
    values: &[(usize, BoundedValue)],
    runs: usize,
) -> CaseHistory {
    let (cycles, core_to_core) = if basis == SeriesBasis::Floor {
        (series.cycles(), series.core_to_core())
    } else {
        Default::default()
    };
    let finder = StepFinder::new(
        &Vec::from_iter(values.iter().map(|(_, bounded)| *bounded)),
        least_step(basis),
    );

    let mut case = CaseHistory {
        id: series.title.clone(),
        basis,
        values: vec![None; runs],
        levels: Vec::new(),
        scatter: 0.0,
        unconfirmed: None,
        is_superseded: series.other_revisions.last() > series.digests.last().map(|(run, _)| run),
        runs_at_other_revisions: series.other_revisions.len(),
        is_current: series
            .digests
            .last()
            .is_some_and(|(run, _)| run + FEWEST_AFTER >= runs),
    };
    let mut segments = Vec::new();
    let mut boundaries = boundaries(&finder, &cycles);
    let log_core_to_core = Vec::from_iter(core_to_core.into_iter().map(f64::ln));
    drop_brief_cpu_moves(&mut boundaries, &finder, &log_core_to_core);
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

    let has_latest_run = case.values.last().is_some_and(Option::is_some);
    if let Some([earlier @ .., latest]) = segments.last().filter(|_| has_latest_run)
        && earlier.len() >= FEWEST_AFTER
    {
        let residual = latest - steps::level(earlier);
        let is_far = residual > (4.0 * finder.least_step).max(8.0 * finder.scatter(&[earlier]));
        case.unconfirmed = is_far.then(|| rounded(residual.exp()));
    }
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

    /// Returns the history of the p50 if it has a step beside which too few runs have a floor.
    fn supplement(&self, mut p50s: Self) -> Option<Self> {
        for after in 1..p50s.levels.len() {
            p50s.levels[after].is_refuted =
                self.refutes([&p50s.levels[after - 1], &p50s.levels[after]]);
        }
        let is_unseen = |level: &Segment| self.values_in(level).len() < FEWEST_AFTER;
        let says_more = p50s.steps().any(|step| step.into_iter().any(is_unseen));
        says_more.then_some(p50s)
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
