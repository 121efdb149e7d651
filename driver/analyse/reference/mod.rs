//! Reference machines, and how a run ranks among them.

use crate::figure::digest::Digest;
use latfloor::record::{Case, Hypervisor, Kind, Record, rounded};
use latfloor::statistics::order::median;
use latfloor::statistics::sorting::Sorting;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Two figures within this factor of each other count as equal.
const ALIKE: f64 = 1.1;

/// The medians over a machine's runs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReferenceFigures {
    pub floor: Option<f64>,
    pub p50: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReferenceMachine {
    pub name: String,
    pub machine: String,
    pub runs: usize,
    /// By the case's id, settings and revision.
    cases: BTreeMap<String, ReferenceFigures>,
}

/// The part of a record that a reference machine is built from.
pub struct ReferenceRun {
    machine: String,
    digests: Vec<Digest>,
}

impl ReferenceRun {
    /// `machine` is the description that is saved with the figures.
    pub fn new(record: &Record, machine: String) -> Self {
        let mut digests = Digest::all(record);
        // A matrix's median depends on which CPUs it has.
        let is_matrix = |id: &str| {
            record
                .cases
                .iter()
                .any(|case| case.id == id && case.matrix.is_some())
        };
        digests.retain(|digest| digest.kind == Kind::Latency && !is_matrix(&digest.id));
        Self { machine, digests }
    }
}

/// Figures are comparable only under the same key. It leaves out revision 0, as a record does.
fn key(id: &str, settings: &str, revision: u32) -> String {
    let key = format!("{id} {settings}");
    match revision {
        0 => key.trim_end().into(),
        _ => format!("{} revision={revision}", key.trim_end()),
    }
}

impl ReferenceMachine {
    /// The machines that `scripts/tables.py` summarised from `results/machines/`.
    pub fn built_in() -> Vec<Self> {
        serde_json::from_str(include_str!("machines.json")).unwrap_or_default()
    }

    pub fn new(name: String, runs: &[ReferenceRun]) -> Self {
        let mut by_case = BTreeMap::<String, Vec<&Digest>>::new();
        for digest in runs.iter().flat_map(|run| &run.digests) {
            by_case
                .entry(key(&digest.id, &digest.settings, digest.revision))
                .or_default()
                .push(digest);
        }
        let figures = |(key, digests): (String, Vec<&Digest>)| {
            let floor = median(
                digests
                    .iter()
                    .filter_map(|digest| digest.floors.first()?.firm_ns()),
            )
            .map(rounded);
            let p50 = rounded(median(digests.iter().map(|digest| digest.p50.value))?);
            Some((key, ReferenceFigures { floor, p50 }))
        };
        Self {
            name,
            machine: runs
                .last()
                .map(|run| run.machine.clone())
                .unwrap_or_default(),
            runs: runs.len(),
            cases: by_case.into_iter().filter_map(figures).collect(),
        }
    }

    /// For a case that has no settings and has never been revised.
    pub fn figures_of(&self, id: &str) -> Option<&ReferenceFigures> {
        self.cases.get(id)
    }

    /// `None` unless it ran the case with the same settings and revision.
    pub fn figures(&self, case: &Case) -> Option<&ReferenceFigures> {
        self.cases
            .get(&key(&case.id, &case.settings_text(), case.revision))
    }
}

#[derive(Debug)]
pub struct Ranking {
    pub machines: usize,
    pub faster_than: usize,
    pub slower_than: usize,
    pub fastest: ReferenceFigures,
    pub slowest: ReferenceFigures,
}

/// Ranks a case by comparing floor with floor, or p50 with p50 where either side lacks a floor.
/// Returns `None` if no reference machine has the case.
pub fn ranking(
    record: &Record,
    case: &Case,
    reference_machines: &[ReferenceMachine],
) -> Option<Ranking> {
    let p50 = case
        .figures()?
        .p50
        .filter(|_| record.host.runs_on() != Hypervisor::Emulator)?;
    let floor = case.floor.as_ref().map(|floor| floor.ns);
    let comparable = |theirs: &ReferenceFigures| ReferenceFigures {
        floor: floor.and(theirs.floor),
        ..*theirs
    };
    let mut theirs: Vec<ReferenceFigures> = reference_machines
        .iter()
        .filter_map(|machine| machine.figures(case))
        .map(comparable)
        .collect();
    theirs.order_by(|a, b| {
        a.floor
            .unwrap_or(a.p50)
            .total_cmp(&b.floor.unwrap_or(b.p50))
    });

    let ratios = || {
        theirs.iter().map(|theirs| match (floor, theirs.floor) {
            (Some(ours), Some(theirs)) => ours / theirs,
            // A neighbour may have raised our p50. Their floor is at most their p50, so we are
            // slower only if our floor is above that.
            (Some(ours), None) if p50 > theirs.p50 => (ours / theirs.p50).max(1.0),
            _ => p50 / theirs.p50,
        })
    };
    Some(Ranking {
        machines: theirs.len(),
        faster_than: ratios().filter(|ratio| *ratio < 1.0 / ALIKE).count(),
        slower_than: ratios().filter(|ratio| *ratio > ALIKE).count(),
        fastest: theirs.first()?.clone(),
        slowest: theirs.last()?.clone(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::specimen::{beside_neighbour, case, record};

    #[test]
    fn a_neighbour_makes_no_machine_slower_and_other_settings_do_not_count() {
        let machine = |case| {
            ReferenceMachine::new(
                String::new(),
                &[ReferenceRun::new(&record([case]), String::new())],
            )
        };
        let mut larger = beside_neighbour(900.0, 0.1);
        larger.settings.insert("size".into(), 9000.into());
        let machines = [
            beside_neighbour(130.0, 0.1),
            case("a/b", &[120.0]),
            case("a/b", &[80.0]),
            larger,
        ]
        .map(machine);

        // Its floor is 100, and its p50 150.
        let ours = record([beside_neighbour(100.0, 0.9)]);
        let ranking = ranking(&ours, &ours.cases[0], &machines).unwrap();
        assert_eq!(
            [ranking.machines, ranking.faster_than, ranking.slower_than],
            [3, 1, 1]
        );
    }

    #[test]
    fn a_case_is_ranked_only_against_its_own_revision() {
        let at = |revision| {
            record([Case {
                revision,
                ..case("a/b", &[100.0])
            }])
        };
        let machines = [0, 0, 1].map(|revision| {
            let run = ReferenceRun::new(&at(revision), String::new());
            ReferenceMachine::new(String::new(), &[run])
        });

        let compared_with = [0, 1, 2].map(|revision| {
            let ours = at(revision);
            ranking(&ours, &ours.cases[0], &machines).map(|ranking| ranking.machines)
        });
        assert_eq!(compared_with, [Some(2), Some(1), None]);
    }
}
