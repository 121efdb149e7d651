//! The result of comparing two sides.

use super::case::CaseChange;
use super::hosts::Difference;
use super::inputs::{ComparedCase, Presence, SideSummary};
use super::obstacle::Obstacle;
use super::overall::{FrequencyChange, Overall};
use super::warning::ComparisonWarning;
use crate::figure::change::Change;
use crate::figure::thresholds::threshold_percent;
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
    /// Whether its one case is a command or function of the user's on side A, against another on side B.
    pub is_versus: bool,
    pub cases: Vec<CaseChange>,
    pub unmatched: Vec<Unmatched>,
    pub host_differences: Vec<Difference>,
    pub warnings: Vec<ComparisonWarning>,
    pub obstacles: Vec<Obstacle>,
    pub overall: Option<Overall>,
    pub frequency: Option<FrequencyChange>,
}

impl Comparison {
    /// For sides that have no name or label, and differ in one thing.
    pub(super) fn name_sides_by_their_difference(&mut self) {
        let [only] = &self.host_differences[..] else {
            return;
        };
        for (side, value) in [(&mut self.a, &only.a), (&mut self.b, &only.b)] {
            if side.name.is_none() && side.label.as_ref().is_none_or(|label| label.len() == 1) {
                side.name = Some(format!("{}: {value}", only.key));
            }
        }
    }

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

    /// The cases that can fail a check.
    pub fn gating(&self) -> impl Iterator<Item = &CaseChange> {
        self.cases.iter().filter(|case| case.gates)
    }

    pub fn regressions(&self) -> impl Iterator<Item = &CaseChange> {
        self.gating().filter(|case| case.regressed())
    }

    /// The change of frequency, if it is a fall that fails a check.
    pub fn frequency_regression(&self) -> Option<&FrequencyChange> {
        self.frequency
            .as_ref()
            .filter(|frequency| frequency.regressed)
    }

    /// Changes beyond this many per cent count.
    pub fn threshold_of(&self, quantity: Quantity) -> f64 {
        threshold_percent(quantity, self.threshold_percent)
    }

    pub fn changes_in(&self, quantity: Quantity) -> impl Iterator<Item = &Change> {
        self.cases.iter().filter_map(move |case| case.of(quantity))
    }
}
