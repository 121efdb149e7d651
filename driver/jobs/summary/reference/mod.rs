//! Reference machines, and the range of their figures.

use crate::figure::digest::Digest;
use crate::machine::mitigations::mechanism::Mechanism;
use crate::machine::mitigations::running::{Running, running};
use latfloor::record::{Case, Host, Hypervisor, Kind, Record, rounded};
use latfloor::statistics::order::median;
use latfloor::statistics::sorting::Sorting;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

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
    pub mitigations: Vec<Mechanism>,
    pub idle_driver: String,
    /// By the case's id, settings and revision.
    cases: BTreeMap<String, ReferenceFigures>,
}

/// The part of a record that a reference machine is built from.
pub struct ReferenceRun {
    machine: String,
    mitigations: Vec<Mechanism>,
    idle_driver: String,
    digests: Vec<Digest>,
}

/// The mitigations that slow a probe on this host.
pub fn paid_mitigations(host: &Host) -> Vec<Mechanism> {
    let paid = running(host).into_iter().filter(Running::is_worth_a_boot);
    paid.map(|running| running.mechanism)
        .filter(|mechanism| !mechanism.is_a_catch_all())
        .collect()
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
        Self {
            machine,
            mitigations: paid_mitigations(&record.host),
            idle_driver: record.host.idle_driver.clone(),
            digests,
        }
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
            mitigations: runs
                .last()
                .map(|run| run.mitigations.clone())
                .unwrap_or_default(),
            idle_driver: runs
                .last()
                .map(|run| run.idle_driver.clone())
                .unwrap_or_default(),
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

/// The fastest and the slowest reference machine in one case, each with its figure.
pub struct Range<'a> {
    pub fastest: (&'a ReferenceMachine, f64),
    pub slowest: (&'a ReferenceMachine, f64),
    /// How many machines have a figure.
    pub count: usize,
    /// False if none of them has a floor, so that the figures are p50s.
    pub is_of_floors: bool,
}

/// `None` if no reference machine has the case, or if the run was emulated and so says nothing of hardware.
pub fn range<'a>(
    record: &Record,
    case: &Case,
    machines: &'a [ReferenceMachine],
) -> Option<Range<'a>> {
    case.figures()
        .filter(|_| record.host.runs_on() != Hypervisor::Emulator)?;
    let all = || {
        machines
            .iter()
            .filter_map(|machine| Some((machine, machine.figures(case)?)))
    };
    let is_of_floors = all().any(|(_, figures)| figures.floor.is_some());

    let mut theirs = Vec::new();
    for (machine, figures) in all() {
        let ns = if is_of_floors {
            figures.floor
        } else {
            Some(figures.p50)
        };
        theirs.extend(ns.map(|ns| (machine, ns)));
    }
    theirs.order_by_number(|(_, ns)| *ns);
    Some(Range {
        fastest: *theirs.first()?,
        slowest: *theirs.last()?,
        count: theirs.len(),
        is_of_floors,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::specimen::{beside_neighbour, case, record};

    fn machine(case: Case) -> ReferenceMachine {
        ReferenceMachine::new(
            String::new(),
            &[ReferenceRun::new(&record([case]), String::new())],
        )
    }

    fn ends(ours: Case, machines: &[ReferenceMachine]) -> Option<(f64, f64, bool)> {
        let ours = record([ours]);
        let range = range(&ours, &ours.cases[0], machines)?;
        Some((
            range.fastest.1.round(),
            range.slowest.1.round(),
            range.is_of_floors,
        ))
    }

    #[test]
    fn a_range_never_mixes_floors_with_p50s() {
        let machines = [
            case("a/b", &[80.0]),
            beside_neighbour(130.0, 0.1),
            beside_neighbour(170.0, 0.1),
        ]
        .map(machine);
        assert_eq!(
            ends(case("a/b", &[1.0]), &machines),
            Some((130.0, 170.0, true))
        );
        assert_eq!(
            ends(case("a/b", &[1.0]), &machines[..1]),
            Some((80.0, 80.0, false))
        );
    }

    #[test]
    fn another_revision_or_other_settings_do_not_count() {
        let machines = [machine(case("a/b", &[100.0]))];
        let mut larger = case("a/b", &[100.0]);
        larger.settings.insert("size".into(), 9000.into());
        let revised = Case {
            revision: 1,
            ..case("a/b", &[100.0])
        };
        assert_eq!(
            [ends(larger, &machines), ends(revised, &machines)],
            [None; 2]
        );
    }
}
