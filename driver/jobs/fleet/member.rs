//! One host of a fleet.

use crate::figure::digest::{self, Digest};
use crate::figure::runs::fingerprint;
use crate::machine::facts::{self, Facts};
use crate::store::origin::RecordOrigin;
use latfloor::record::Record;
use latfloor::term::summary::{machine, mitigated};
use serde::Serialize;
use std::collections::BTreeMap;
use std::path::Path;

/// A figure for each case, keyed by the title of its series.
pub type FiguresByCase = BTreeMap<String, f64>;

#[derive(Default, Serialize)]
pub struct Member {
    pub name: String,
    #[serde(skip)]
    pub was_renamed: bool,
    pub file: String,
    pub machine: String,
    /// What was done to the run on purpose, which may be why it stands out.
    pub conditions: Vec<String>,
    /// The number of its group, counted from 1, if the fleet has groups.
    pub group: Option<usize>,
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
    #[serde(skip)]
    pub origin: RecordOrigin,
    #[serde(skip)]
    pub fingerprint: u64,
    #[serde(skip)]
    pub facts: Facts,
    #[serde(skip)]
    pub digests: Vec<Digest>,
}

impl Member {
    pub fn new(path: &Path, record: Record) -> Self {
        let origin = RecordOrigin::of(path, &record);
        let beside = record.load().map(|load| format!("beside a {load} load"));
        let with = mitigated(&record.host).map(|on| format!("with {on} mitigated"));

        Self {
            name: origin.name(),
            file: path.to_string_lossy().into(),
            machine: machine(&record.host),
            conditions: beside.into_iter().chain(with).collect(),
            failed: digest::failed(&record),
            origin,
            fingerprint: fingerprint(&record),
            facts: facts::of(&record),
            digests: Digest::all(&record),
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
