//! The result of comparing two sides.

use super::case::CaseChange;
use super::criteria::threshold_percent;
use super::hosts::Difference;
use super::inputs::{ComparedCase, Presence, SideSummary};
use super::obstacle::Obstacle;
use super::verdict::Change;
use super::warning::ComparisonWarning;
use latfloor::record::Quantity;
use latfloor::statistics::sorting::Sorting;

/// A case that has figures on one side at most.
#[derive(Debug)]
pub struct Unmatched {
    pub name: ComparedCase,
    pub a: Presence,
    pub b: Presence,
}

#[derive(Debug)]
pub struct Comparison {
    pub a: SideSummary,
    pub b: SideSummary,
    /// The threshold of a floor or a p50. `threshold_of` gives the others.
    pub threshold_percent: f64,
    pub cases: Vec<CaseChange>,
    pub unmatched: Vec<Unmatched>,
    pub host_differences: Vec<Difference>,
    pub warnings: Vec<ComparisonWarning>,
    pub obstacles: Vec<Obstacle>,
}

impl Comparison {
    /// The cases whose leading figure really changed, the largest change first.
    pub fn largest_changes(&self) -> Vec<&CaseChange> {
        let mut changed: Vec<&CaseChange> = self
            .cases
            .iter()
            .filter(|case| case.leading().verdict.is_change())
            .collect();
        let size = |case: &CaseChange| {
            case.leading()
                .ratio
                .map_or(f64::INFINITY, |ratio| ratio.ln().abs())
        };
        changed.order_by(|a, b| size(b).total_cmp(&size(a)));
        changed
    }

    /// Changes beyond this many per cent count.
    pub fn threshold_of(&self, quantity: Quantity) -> f64 {
        threshold_percent(quantity, self.threshold_percent)
    }

    pub fn changes_in(&self, quantity: Quantity) -> impl Iterator<Item = &Change> {
        self.cases.iter().filter_map(move |case| case.of(quantity))
    }
}
