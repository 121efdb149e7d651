//! The levels of one case over the runs.

use super::established::{self, RECENT_RUNS};
use super::steps::{Course, FEWEST_AFTER};
use crate::figure::Figure;
use crate::figure::cases::CaseFigures;
use crate::figure::identity::Identity;
use latfloor::record::{Quantity, rounded};
use latfloor::statistics::order::median;
use serde::Serialize;
use std::sync::Arc;

const STANDARD_DEVIATIONS_PER_MAD: f64 = 1.4826;

/// Consecutive runs between two steps, and their median.
#[derive(Debug, Serialize)]
pub struct Segment {
    /// The positions of its first and last run.
    pub runs: [usize; 2],
    pub value: f64,
}

#[derive(Debug, Serialize)]
pub struct CaseHistory {
    #[serde(rename = "id")]
    pub title: String,
    #[serde(skip)]
    pub identity: Arc<Identity>,
    pub basis: Quantity,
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
    /// The ratio of the latest run to the first of its lowest level, where that is beyond the threshold, noise or not.
    #[serde(skip)]
    pub unproven: Option<f64>,
    /// The positions of the runs that measured the case, with this figure or without.
    #[serde(skip)]
    pub measured_in: Vec<usize>,
}

/// A case, and its place in the history.
pub struct Followed<'a> {
    pub title: &'a str,
    pub figures: &'a CaseFigures,
    /// How many runs the history has, and how many cases are tested together with this one.
    pub runs: usize,
    pub cases: usize,
}

impl Followed<'_> {
    fn by(&self, figure: &Figure) -> CaseHistory {
        let course = Course::new(figure, self.cases);
        let boundaries = course.boundaries();
        let mut values = vec![None; self.runs];
        let mut levels = Vec::new();
        let mut residuals = Vec::new();
        for ends in boundaries.windows(2) {
            let runs = &figure.runs[ends[0]..ends[1]];
            let value = course.value(ends[0]..ends[1]);
            for run in runs {
                values[run.position] = Some(run.value);
                residuals.push((run.value.max(1e-3) / value).ln().abs());
            }
            levels.push(Segment {
                runs: [runs[0].position, runs[runs.len() - 1].position],
                value: rounded(value),
            });
        }

        let level = Vec::from_iter(boundaries[boundaries.len() - 2]..figure.runs.len());
        let (earlier, latest) = level.split_at(level.len() - 1);
        let may_be_new = earlier.len() >= FEWEST_AFTER && values[self.runs - 1].is_some();
        let usual = self
            .figures
            .get(self.figures.kind.usual())
            .unwrap_or(figure);
        let measured_in = Vec::from_iter(usual.runs.iter().map(|run| run.position));
        CaseHistory {
            title: self.title.into(),
            identity: figure.identity.clone(),
            basis: figure.quantity,
            values,
            levels,
            scatter: rounded(STANDARD_DEVIATIONS_PER_MAD * median(residuals).unwrap_or(0.0)),
            unconfirmed: course
                .slowdown(earlier, latest)
                .filter(|_| may_be_new)
                .map(rounded),
            above_established: established::excess(&course, &boundaries).map(rounded),
            unproven: established::unproven_rise(&course),
            is_current: measured_in
                .iter()
                .any(|run| run + FEWEST_AFTER >= self.runs),
            measured_in,
        }
    }

    /// By its main figure. Whatever slows a machine may also leave its runs without floors, so the p50 is followed too
    /// where the latest runs lack them.
    pub fn histories(&self) -> Vec<CaseHistory> {
        let Some(main) = self.figures.floor_or_usual(0.5) else {
            return Vec::new();
        };
        let first = self.by(main);
        let lacking = |runs: usize| {
            let latest = first.measured_in.iter().rev().take(runs);
            latest.filter(|run| first.values[**run].is_none()).count()
        };
        let lacks_floors =
            lacking(FEWEST_AFTER) == FEWEST_AFTER || 2 * lacking(RECENT_RUNS) >= RECENT_RUNS;
        let p50s = self.figures.get(Quantity::P50).filter(|_| lacks_floors);
        [first]
            .into_iter()
            .chain(p50s.map(|p50s| self.by(p50s)))
            .collect()
    }
}

impl CaseHistory {
    /// The levels before and after each step.
    pub fn steps(&self) -> impl Iterator<Item = [&Segment; 2]> {
        self.levels.windows(2).map(|pair| [&pair[0], &pair[1]])
    }

    /// The ratio of its latest level to the one before.
    fn last_step(&self) -> Option<f64> {
        let [before, after] = self.steps().last()?;
        Some(after.value / before.value)
    }

    /// The same, if the case is still at that level.
    pub fn standing_step(&self) -> Option<f64> {
        self.last_step().filter(|_| self.is_current).map(rounded)
    }

    pub fn ends_worse(&self) -> bool {
        self.above_established.is_some() || self.last_step() > Some(1.0)
    }
}
