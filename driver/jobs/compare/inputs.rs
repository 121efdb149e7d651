//! What went into a comparison: its two sides, and the cases that each has.

use latfloor::record::{Case, Implementation, Record, UNKNOWN};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Clone, Copy, PartialEq, strum::Display)]
pub enum SideName {
    A,
    B,
}

/// What a side is made of.
#[derive(Debug)]
pub struct SideSummary {
    /// What sets it apart from the other side, if that is known.
    pub name: Option<String>,
    /// The label, if all of its records have the same one.
    pub label: Option<String>,
    /// When its first record started.
    pub started: Option<String>,
    pub records: usize,
    /// `None` if a record does not say which boot it is from.
    pub boots: Option<usize>,
}

pub fn count_boots(side: &[Record]) -> usize {
    let ids: BTreeSet<&String> = side.iter().map(|record| &record.host.boot_id).collect();
    ids.len()
}

impl SideSummary {
    pub fn of(side: &[Record]) -> Self {
        let label = side.first().and_then(|first| first.label.clone());
        let all_share_it = side.iter().all(|record| record.label == label);
        let all_name_a_boot = side.iter().all(|record| record.host.boot_id != UNKNOWN);
        let name_of = |record: &Record| record.run.as_ref()?.side.clone();
        let name = side.first().and_then(name_of);
        Self {
            name: name
                .clone()
                .filter(|_| side.iter().all(|record| name_of(record) == name)),
            label: label.filter(|_| all_share_it),
            started: side.first().and_then(|first| first.started.clone()),
            records: side.len(),
            boots: all_name_a_boot.then(|| count_boots(side)),
        }
    }
}

/// An id alone is ambiguous, since a probe's case and its C reference share one.
#[derive(Debug, Clone, PartialEq)]
pub struct ComparedCase {
    pub id: String,
    pub implementation: Implementation,
}

impl ComparedCase {
    pub fn of(case: &Case) -> Self {
        Self {
            id: case.id.clone(),
            implementation: case.implementation,
        }
    }
}

/// What one side has for a case.
#[derive(Debug, Clone)]
pub enum Presence {
    Absent,
    Measured,
    /// The case is there without figures, and its status and reason say why.
    WithoutFigures(Box<Case>),
}

/// What must be equal for two measurements of a case to be of the same work.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct CaseSettings {
    /// Each value is in its JSON form.
    pub options: BTreeMap<String, String>,
    pub batch: u64,
    pub cpu_count: usize,
}

impl CaseSettings {
    pub fn of(case: &Case) -> Self {
        let options = case.comparable_settings().into_iter();
        let options = options.map(|(name, value)| (name, value.to_string()));
        Self {
            options: options.collect(),
            batch: case.batch,
            cpu_count: case.cpus.len(),
        }
    }
}
