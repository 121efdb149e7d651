//! One machine's records in the order of time, and the steps in each case.

mod case_history;
mod charts;
mod established;
mod gate;
mod steps;
#[cfg(test)]
mod tests;
mod view;

use crate::figure::case::{
    ids_where, is_same_cpu_model, is_steady, is_users_choice, missed_its_cache, was_crowded_out,
};
use crate::figure::cases::CaseFigures;
use crate::figure::runs::{fingerprint, pairing};
use crate::jobs::compare::hosts::{self, Difference};
use crate::store::date;
use crate::store::origin::RecordOrigin;
pub use case_history::CaseHistory;
use case_history::{Followed, Segment};
use latfloor::record::{Case, Quantity, Record, Status, UNKNOWN, differ, rounded};
use latfloor::statistics::sorting::Sorting;
use latfloor::term::summary;
use serde::Serialize;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::time::SystemTime;
use steps::{FEWEST_AFTER, FEWEST_BEFORE};

pub const FEWEST_RUNS: usize = FEWEST_BEFORE + FEWEST_AFTER;

/// What the history keeps of a record.
#[derive(Serialize)]
pub struct HistoryRun {
    pub name: String,
    pub started: String,
    pub failed: Vec<String>,
    #[serde(skip)]
    unsupported: Vec<String>,
    /// The steady cases that missed the cache which they should measure.
    #[serde(skip)]
    missed_cache: Vec<String>,
    /// Whether it measured no case at all.
    #[serde(skip)]
    pub is_empty: bool,
    #[serde(skip)]
    time: Option<SystemTime>,
    #[serde(skip)]
    fingerprint: u64,
    /// The record without its cases, which `figures` stands in for.
    #[serde(skip)]
    pub record: Record,
    #[serde(skip)]
    figures: Vec<CaseFigures>,
}

impl HistoryRun {
    pub fn new(path: &Path, record: Record) -> Self {
        Self {
            name: RecordOrigin::of(path, &record).name(),
            time: date::started(&record),
            started: record.started.clone().unwrap_or_default(),
            failed: ids_where(&record, Case::had_trouble),
            fingerprint: fingerprint(&record),
            figures: CaseFigures::all_in(&record),
            unsupported: ids_where(&record, |case| {
                case.status == Status::Unsupported && !was_crowded_out(case)
            }),
            missed_cache: ids_where(&record, |case| {
                is_steady(case) && missed_its_cache(&record, case)
            }),
            is_empty: record.cases.iter().all(|case| case.status != Status::Ok),
            record: Record {
                cases: Vec::new(),
                probes: Vec::new(),
                warnings: Vec::new(),
                ..record
            },
        }
    }
}

#[derive(Debug, Serialize)]
pub struct LevelChange {
    #[serde(rename = "id")]
    pub title: String,
    pub basis: Quantity,
    /// The position of the first run at the new level, and when it started.
    pub run: usize,
    pub started: String,
    /// The position of the last run at the old level. Any runs between the two lack the figure.
    pub run_before: usize,
    pub before: f64,
    pub after: f64,
    pub ratio: f64,
    /// Whether the case is still at this level.
    pub is_latest: bool,
    pub host_differences: Vec<Difference>,
}

#[derive(Serialize)]
pub struct History {
    pub runs: Vec<HistoryRun>,
    /// In the order of time. Among the changes of one run, the largest comes first.
    pub changes: Vec<LevelChange>,
    pub cases: Vec<CaseHistory>,
    /// By the position of a run, the cases whose timed code differs from that of the last run that measured them.
    #[serde(skip)]
    pub revised: BTreeMap<usize, Vec<String>>,
    /// The name of each record that was left out, and why.
    pub skipped: Vec<String>,
    /// The cases whose latest level is worse than the one before, or whose latest runs are worse than
    /// their established level.
    pub regressions: Vec<String>,
    /// The name of a record that does not say when it started.
    #[serde(skip)]
    undated: Option<String>,
    /// The filters that the user gave.
    #[serde(skip)]
    named: Vec<String>,
}

fn in_order(mut runs: Vec<HistoryRun>, skipped: &mut Vec<String>) -> Vec<HistoryRun> {
    runs.order_by_key(|run| run.time);
    let has_plain_runs = runs.iter().any(|run| pairing(&run.record).is_none());
    let latest_host = runs
        .iter()
        .rfind(|run| !run.is_empty && run.record.host.cpu != UNKNOWN)
        .map(|run| run.record.host.clone());
    let mut seen = HashSet::new();
    let mut kept = Vec::new();
    for run in runs {
        let reason = if run.time.is_none() {
            "it does not say when it started"
        } else if has_plain_runs && pairing(&run.record).is_some() {
            "it is one side of an interleaved run"
        } else if let Some(latest) = &latest_host
            && !run.is_empty
            && !is_same_cpu_model(latest, &run.record.host)
        {
            let [own, latest] = [&run.record.host, latest].map(summary::cpu);
            &format!("its CPU is {own}, and the latest run's is {latest}")
        } else if !seen.insert(run.fingerprint) {
            "it is a copy of another"
        } else {
            kept.push(run);
            continue;
        };
        skipped.push(format!("{}: {reason}", run.name));
    }
    kept
}

fn differences(before: &Record, after: &Record) -> Vec<Difference> {
    let (mut differences, _) = hosts::compare(
        std::slice::from_ref(before),
        std::slice::from_ref(after),
        false,
    );
    let [a, b] = [before, after].map(|record| record.host.boot_id.clone());
    if differ(&a, &b) {
        differences.push(Difference {
            key: "boot_id".into(),
            a,
            b,
            meaning: None,
        });
    }
    differences
}

fn changes(case: &CaseHistory, runs: &[HistoryRun]) -> Vec<LevelChange> {
    let standing = case.levels.last().map(|level| level.runs);
    let change = |[before, after]: [&Segment; 2]| {
        let [_, run_before] = before.runs;
        let [run, _] = after.runs;
        LevelChange {
            title: case.title.clone(),
            basis: case.basis,
            run,
            started: runs[run].started.clone(),
            run_before,
            before: before.value,
            after: after.value,
            ratio: rounded(after.value / before.value),
            is_latest: standing == Some(after.runs) && case.is_current,
            host_differences: differences(&runs[run_before].record, &runs[run].record),
        }
    };
    case.steps().map(change).collect()
}

fn revised_cases(runs: &[HistoryRun]) -> BTreeMap<usize, Vec<String>> {
    let mut latest = HashMap::new();
    let mut revised = BTreeMap::<_, Vec<_>>::new();
    for (position, run) in runs.iter().enumerate() {
        for identity in run.figures.iter().map(|case| &case.identity) {
            let previous = latest.insert(&identity.id, identity.revision);
            if previous.is_some_and(|revision| revision != identity.revision) {
                revised
                    .entry(position)
                    .or_default()
                    .push(identity.id.clone());
            }
        }
    }
    revised
}

impl History {
    /// `skipped` has the files that could not be read, and `named` the user's filters.
    pub fn new(runs: Vec<HistoryRun>, mut skipped: Vec<String>, named: &[String]) -> Self {
        let undated = runs.iter().find(|run| run.time.is_none());
        let undated = undated.map(|run| run.name.clone());
        let mut runs = in_order(runs, &mut skipped);
        let revised = revised_cases(&runs);

        let all = CaseFigures::gather(runs.iter_mut().map(|run| std::mem::take(&mut run.figures)));
        let is_chosen = |case: &&CaseFigures| is_users_choice(&case.identity.id, named);
        let chosen = all.iter().filter(is_chosen).count();
        let mut cases = Vec::new();
        for (title, figures) in CaseFigures::titles(&all).iter().zip(&all) {
            let followed = Followed {
                title,
                figures,
                runs: runs.len(),
                // The many other cases take no power from those that the user cares about.
                cases: if is_chosen(&figures) {
                    chosen
                } else {
                    all.len()
                },
            };
            cases.extend(followed.histories());
        }

        let mut changes = Vec::from_iter(cases.iter().flat_map(|case| changes(case, &runs)));
        changes.order_by_number(|change| -change.ratio.ln().abs());
        changes.order_by_key(|change| change.run);
        let mut history = Self {
            runs,
            changes,
            cases,
            revised,
            skipped,
            regressions: Vec::new(),
            undated,
            named: named.into(),
        };
        history.regressions = history.find_regressions();
        history
    }
}
