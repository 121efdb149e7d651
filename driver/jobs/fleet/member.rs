//! One host of a fleet.

use crate::machine::facts::Facts;
use crate::machine::runs::Machine;
use latfloor::term::summary::machine;
use serde::Serialize;
use std::collections::BTreeMap;

/// A figure for each case, keyed by its title.
pub type FiguresByCase = BTreeMap<String, f64>;

#[derive(Default, Serialize)]
pub struct Member {
    pub name: String,
    #[serde(skip)]
    pub was_renamed: bool,
    /// That of its last run.
    pub file: String,
    pub runs: usize,
    pub machine: String,
    /// What was done to the run on purpose, which may be why it stands out.
    pub conditions: Vec<String>,
    /// The number of its group, counted from 1, if the fleet has groups.
    pub group: Option<usize>,
    /// Its position in its group.
    #[serde(skip)]
    pub turn: usize,
    pub p50: FiguresByCase,
    /// Its floors, in the cases that the fleet compares by floor.
    pub floor: FiguresByCase,
    pub failed: Vec<String>,
    /// The ratio to its group's median, in the cases where this host stands out.
    pub outliers: FiguresByCase,
    /// The ratio to its group's median, where its p99 or its time lost stands out.
    pub tail_outliers: FiguresByCase,
    /// For a host that stands out, the facts that no other in its group has.
    pub own_facts: Facts,
}

impl Member {
    pub fn new(of: &Machine) -> Self {
        Self {
            name: of.name.clone(),
            was_renamed: of.runs == 1 && of.name != of.origin.name(),
            file: of.file.clone(),
            runs: of.runs,
            machine: machine(&of.host),
            conditions: of.conditions.clone(),
            failed: of.failed.clone(),
            ..Self::default()
        }
    }

    pub fn ratios(&self) -> impl Iterator<Item = f64> {
        self.outliers
            .values()
            .chain(self.tail_outliers.values())
            .copied()
    }

    pub fn stands_out(&self) -> bool {
        self.is_worse() || self.ratios().next().is_some()
    }

    pub fn is_worse(&self) -> bool {
        !self.failed.is_empty() || self.ratios().any(|ratio| ratio > 1.0)
    }
}
