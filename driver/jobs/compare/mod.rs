//! Comparing two sides, each one record or many. `docs/comparing.md` explains the rule.

pub mod baseline;
mod case;
mod charts;
mod comparison;
mod conclusion;
mod entries;
pub mod headlines;
pub mod hosts;
pub mod naming;
mod notices;
mod overall;
#[cfg(test)]
mod recorded_tests;
mod report;
pub mod second_look;
mod tables;
#[cfg(test)]
mod tests;
pub mod versus;
pub mod versus_view;
pub mod view;

pub use case::{CaseChange, FigureChange};
pub use comparison::{Comparison, Names};
pub use entries::MEASURED;

use crate::figure::case::{checks_the_method, is_same_cpu_model, is_users_choice};
use crate::figure::change::judge;
use crate::figure::runs::{each_once, pairing};
use crate::figure::thresholds::{self, Criteria};
use crate::figure::verdict::Note;
use crate::machine::runs::Machine;
use crate::store::selection::{is_chosen, is_users_own};
use case::Role;
use comparison::Unmatched;
use entries::{Entries, gather};
use headlines::Headlines;
use latfloor::record::{Case, Implementation, Quantity, Record};
use latfloor::term::units::plural;
use overall::{FrequencyChange, Overall};
use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};

fn add_case(
    comparison: &mut Comparison,
    case: &Case,
    [a, b]: &[Entries; 2],
    role: Role,
    criteria: Criteria,
) {
    notices::failures(comparison, "A", a);
    notices::failures(comparison, "B", b);

    let Some(mut change) = CaseChange::between([&a.measured, &b.measured], role, criteria) else {
        comparison.obstacles.extend(notices::missing(case, a, b));
        comparison.unmatched.push(Unmatched {
            id: case.id.clone(),
            implementation: case.implementation,
            a: a.presence(),
            b: b.presence(),
        });
        return;
    };
    if let Some(missing) = notices::partly_missing(case, a, b) {
        comparison.warn_and_block(missing);
    }

    // A side's wrapper may give the user's code other CPUs, and that is then what is compared.
    let is_own_choice = criteria.interleaved && is_users_own(&case.id);
    if comparison.is_versus {
        let unfair = versus::keep_fair_verdict(&mut change, [a.measured[0], b.measured[0]]);
        comparison.obstacles.extend(unfair);
    } else if let Some(revised) = notices::different_revision(case, a, b) {
        // For a probe this is no obstacle, so that a gate with an older baseline keeps passing. The settings are
        // not looked at, because new timed code may come with another batch size.
        change.withhold(Note::DifferentRevision);
        if is_users_own(&case.id) {
            comparison.block_for(revised.clone());
        }
        comparison.warnings.push(revised);
    } else if let Some(unlike) = notices::different_settings(case, a, b, is_own_choice) {
        change.withhold(Note::DifferentSettings);
        comparison.warn_and_block(unlike);
    }
    comparison.cases.push(change);
}

/// Whether every record of each side was interleaved with one of the other.
fn are_interleaved(a: &[Record], b: &[Record]) -> bool {
    fn runs(side: &[Record]) -> Option<BTreeSet<&str>> {
        let runs: BTreeSet<&str> = side.iter().map(pairing).collect::<Option<_>>()?;
        (runs.len() == side.len()).then_some(runs)
    }
    runs(a).is_some() && runs(a) == runs(b)
}

/// Each family has its own correction for the number of tests, so that the cases which can't show a
/// small change, or can't fail a check, take no power from those that can.
fn give_verdicts(cases: &mut [CaseChange]) {
    let mut families = HashMap::<_, Vec<_>>::new();
    for case in cases {
        let role = case.role;
        for change in case.changes_mut() {
            families
                .entry((role, change.family()))
                .or_default()
                .push(change);
        }
    }
    for family in families.into_values() {
        judge(family.into_iter());
    }
}

fn judge_runs(
    a: &[Record],
    b: &[Record],
    threshold_percent: f64,
    filters: &[String],
) -> Comparison {
    let interleaved = are_interleaved(a, b);
    let is_versus = versus::is_pair(a, b);
    let (host_differences, mut warnings) = hosts::compare(a, b, interleaved);
    warnings.retain(|warning| !(is_versus && warning.code == "no-difference"));
    let mixed_side = warnings
        .iter()
        .find(|warning| warning.code == "mixed-side")
        .cloned();
    let mut hosts = a.iter().zip(b);
    let is_same_hardware = hosts.all(|(a, b)| is_same_cpu_model(&a.host, &b.host));
    let criteria = Criteria {
        threshold_percent,
        interleaved,
        same_setup: !warnings.iter().any(hosts::is_confounder),
        in_cycles: is_same_hardware && !interleaved,
    };
    let mut comparison = Comparison {
        threshold_percent,
        p99_threshold_percent: thresholds::threshold_percent(Quantity::P99, threshold_percent),
        is_versus,
        host_differences,
        warnings,
        ..Comparison::default()
    };

    // The one case of a pair has an id of its own, which no filter knows.
    let filters = if is_versus { &[] } else { filters };
    for (case, sides) in gather([a, b]) {
        if !is_chosen(filters, &case.id) {
            continue;
        }

        let role = match is_users_choice(&case.id, filters) {
            // A reference has its probe's id, and the probe is what the user means by that.
            true if case.implementation == Implementation::Rust => Role::Chosen,
            false if checks_the_method(case) => Role::Control,
            _ => Role::Ordinary,
        };
        let earlier_obstacles = comparison.obstacles.len();
        add_case(&mut comparison, case, &sides, role, criteria);
        if role == Role::Control {
            comparison.obstacles.truncate(earlier_obstacles);
        }
    }
    if let Some(notice) = mixed_side {
        for case in &mut comparison.cases {
            case.withhold(Note::MixedSide);
        }
        comparison.block_for(notice);
    }

    give_verdicts(&mut comparison.cases);
    comparison.overall = Overall::of(&comparison.cases);
    comparison.frequency = FrequencyChange::of(&comparison.cases);
    if !is_same_hardware {
        let machines = [a, b].map(|side| Machine::of_runs(side, filters));
        comparison.headlines = Some(Headlines::of(&machines, threshold_percent));
    }
    notices::about_cases(&mut comparison);
    notices::about_sides(&mut comparison, a, b, interleaved, filters);
    comparison
}

pub fn compare(a: &[Record], b: &[Record], threshold_percent: f64) -> Comparison {
    compare_chosen(
        [a.into(), b.into()],
        threshold_percent,
        &[],
        Names::default(),
    )
}

/// As `compare`, for the cases that the filters choose, if there are any. A case that only checks the
/// method can fail a check too if a filter is its id. `names` are those that the user gave.
pub fn compare_chosen(
    mut records: [Vec<Record>; 2],
    threshold_percent: f64,
    filters: &[String],
    names: Names,
) -> Comparison {
    // Before repeats go, so that the records are a pair here only if they were when the threshold was chosen.
    versus::make_one_case(&mut records);

    let mut repeats = Vec::new();
    for (letter, side) in ["A", "B"].iter().zip(&mut records) {
        if let Cow::Owned(once) = each_once(side) {
            let copies = plural((side.len() - once.len()) as u64, "record");
            repeats.push(format!(
                "Side {letter} repeats a run in {copies}. Each run counts once."
            ));
            *side = once;
        }
    }

    let mut comparison = judge_runs(&records[0], &records[1], threshold_percent, filters);
    for message in repeats {
        comparison.warn("repeated-run", message);
    }
    comparison.records = records;
    comparison.name_sides(names);
    comparison.sensitivity = conclusion::sensitivity(&comparison);
    comparison.summary = conclusion::headline(&comparison, &comparison.names);
    comparison
}
