//! What the runs of one machine measured.

use super::facts::{self, Facts};
use crate::figure::case::{ids_where, reached_no_disk};
use crate::figure::cases::CaseFigures;
use crate::figure::runs::fingerprint;
use crate::store::origin::RecordOrigin;
use crate::store::selection::is_chosen;
use latfloor::record::{Case, Host, Record};
use latfloor::term::summary::mitigated;
use std::collections::HashSet;
use std::path::Path;

/// So many runs or hosts show a level and its scatter well enough, and keep a long history or a large fleet quick.
pub const MOST_RUNS_OF_A_SIDE: usize = 30;

/// Stands for a case whose runs differ in its settings or its revision.
pub const MIXED: &str = "mixed";

/// What is not a figure is that of its last run.
#[derive(Default)]
pub struct Machine {
    pub name: String,
    pub file: String,
    pub runs: usize,
    pub host: Host,
    pub facts: Facts,
    /// What was done to its runs on purpose.
    pub conditions: Vec<String>,
    pub cases: Vec<CaseFigures>,
    /// The ids of the cases that failed in any run, and of those whose syncs reached no disk.
    pub failed: Vec<String>,
    pub diskless: Vec<String>,
    pub origin: RecordOrigin,
    fingerprint: u64,
}

impl Machine {
    pub fn of_run(path: &Path, record: &Record) -> Self {
        let with = mitigated(&record.host).map(|on| format!("with {on} mitigated"));
        Self {
            name: String::new(),
            file: path.to_string_lossy().into(),
            runs: 1,
            host: record.host.clone(),
            facts: facts::of(record),
            conditions: facts::conditions(record).chain(with).collect(),
            cases: CaseFigures::all_in(record),
            failed: ids_where(record, Case::had_trouble),
            diskless: ids_where(record, |case| reached_no_disk(record, &case.id)),
            origin: RecordOrigin::of(path, record),
            fingerprint: fingerprint(record),
        }
    }

    /// With the cases that the filters choose.
    pub fn of_runs(records: &[Record], filters: &[String]) -> Self {
        let runs = records.iter().map(|it| Self::of_run(Path::new(""), it));
        let mut machine = Self::join(String::new(), runs.collect());
        let cases = &mut machine.cases;
        cases.retain(|case| is_chosen(filters, &case.identity.id));
        machine
    }

    pub fn join(name: String, mut runs: Vec<Self>) -> Self {
        let in_any = |ids: fn(&Self) -> &Vec<String>| {
            let mut seen = HashSet::new();
            let all = runs.iter().flat_map(ids);
            Vec::from_iter(all.filter(|id| seen.insert(*id)).cloned())
        };
        let failed = in_any(|run| &run.failed);
        let diskless = in_any(|run| &run.diskless);

        let cases = runs.iter_mut().map(|run| std::mem::take(&mut run.cases));
        Self {
            name,
            cases: CaseFigures::gather(cases),
            runs: runs.len(),
            failed,
            diskless,
            ..runs.pop().unwrap_or_default()
        }
    }

    /// Joins the runs of each boot. Those that tell of no machine are left out, and added to `skipped`.
    pub fn by_boot(runs: Vec<Self>, skipped: &mut Vec<String>) -> Vec<Self> {
        let mut seen = HashSet::new();
        let mut kept = Vec::new();
        for run in runs {
            let reason = if run.cases.is_empty() && run.failed.is_empty() {
                "it measured no case"
            } else if !seen.insert(run.fingerprint) {
                "it is a copy of another"
            } else {
                kept.push((run.origin.clone(), run));
                continue;
            };
            skipped.push(format!("{}: {reason}", run.origin.name()));
        }

        let machines = RecordOrigin::by_machine(kept).into_iter();
        machines
            .map(|(name, runs)| Self::join(name, runs))
            .collect()
    }

    /// The case's figures, or else the word that stands in their place.
    pub fn case(&self, id: &str) -> Result<&CaseFigures, &'static str> {
        let is_among = |ids: &[String]| ids.iter().any(|each| each == id);
        let mut namesakes = self.cases.iter().filter(|case| case.identity.id == id);
        match (namesakes.next(), namesakes.next()) {
            _ if is_among(&self.diskless) => Err("no disk"),
            (Some(only), None) => Ok(only),
            (Some(_), _) => Err(MIXED),
            _ if is_among(&self.failed) => Err("failed"),
            _ => Err("-"),
        }
    }
}
