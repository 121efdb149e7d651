//! Comparing two sides, each one record or many. `docs/comparing.md` explains the rule.

mod case;
pub mod caution_words;
mod cautions;
pub mod changes;
pub mod charts;
mod comparison;
pub mod conclusion;
mod entries;
pub mod hosts;
pub mod inputs;
pub mod json;
pub mod obstacle;
pub mod overall;
#[cfg(test)]
mod recorded_tests;
#[cfg(test)]
mod tests;
pub mod versus;
pub mod versus_view;
pub mod view;
pub mod warning;

pub use case::CaseChange;
pub use comparison::{Comparison, Unmatched};

use crate::figure::case::{checks_the_method, is_same_cpu_model};
use crate::figure::change::judge;
use crate::figure::runs::{self, pairing};
use crate::figure::thresholds::Criteria;
use crate::figure::verdict::Note;
use crate::store::selection::{is_users_own, selects};
use entries::{Entries, gather};
use inputs::{CaseSettings, ComparedCase, SideName, SideSummary};
use latfloor::record::Record;
use obstacle::Obstacle;
use overall::{FrequencyChange, Overall};
use std::collections::BTreeSet;
use warning::ComparisonWarning;

fn add_failures(comparison: &mut Comparison, side: SideName, entries: &Entries) {
    if let Some(failed) = entries.failure() {
        let case = Box::new(failed.clone());
        comparison.obstacles.push(Obstacle::Failed { side, case });
    }

    let failed_round = entries.measured().into_iter().find_map(|(_, case)| {
        let loss = case.lost.iter().find(|loss| loss.failed)?;
        Some(Obstacle::FailedRound {
            side,
            case: ComparedCase::of(case),
            loss: loss.clone(),
        })
    });
    comparison.obstacles.extend(failed_round);
}

/// Withholds the verdicts of a case whose records did not all measure the same work.
fn check_same_work(
    comparison: &mut Comparison,
    change: &mut CaseChange,
    [a, b]: &[Entries; 2],
    interleaved: bool,
) {
    let case = change.name.clone();

    // This is no obstacle, so that a gate with an older baseline keeps passing. The settings are
    // not looked at, because new timed code may come with another batch size.
    if a.revisions().union(&b.revisions()).count() > 1 {
        change.withhold(Note::DifferentRevision);
        comparison
            .warnings
            .push(ComparisonWarning::DifferentRevision(case));
        return;
    }

    // A side's wrapper may give the user's code other CPUs, and that is then what is compared.
    let is_own_choice = interleaved && is_users_own(&case.id);
    let [a, b] = [a, b].map(Entries::settings);
    let options = |side: &BTreeSet<CaseSettings>| {
        BTreeSet::from_iter(side.iter().map(|each| each.options.clone()))
    };
    let differ = if is_own_choice {
        options(&a) != options(&b)
    } else {
        a != b
    };
    if differ || a.len() > 1 {
        change.withhold(Note::DifferentSettings);
        comparison
            .obstacles
            .push(Obstacle::DifferentSettings(case.clone()));
        comparison
            .warnings
            .push(ComparisonWarning::DifferentSettings { case, a, b });
    }
}

fn add_case(
    comparison: &mut Comparison,
    case: ComparedCase,
    sides: &[Entries; 2],
    gates: bool,
    criteria: Criteria,
) {
    let [a, b] = sides;
    add_failures(comparison, SideName::A, a);
    add_failures(comparison, SideName::B, b);

    let Some(mut change) =
        CaseChange::between(&case, [&a.measured(), &b.measured()], gates, criteria)
    else {
        if a.has_result() && b.failure().is_none() {
            comparison.obstacles.push(Obstacle::Missing {
                case: case.clone(),
                in_b: b.presence(),
            });
        }
        comparison.unmatched.push(Unmatched {
            name: case,
            a: a.presence(),
            b: b.presence(),
        });
        return;
    };

    let measured = b.measured().len();
    let records = comparison.b.records;
    let is_in_all_of_a = a.measured().len() == comparison.a.records;
    if is_in_all_of_a && measured < records && b.failure().is_none() {
        comparison.warnings.push(ComparisonWarning::PartlyMissing {
            case: case.clone(),
            measured,
            records,
        });
        comparison.obstacles.push(Obstacle::PartlyMissing {
            case,
            measured,
            records,
        });
    }

    if comparison.is_versus {
        let cases = [a, b].map(|side| side.measured()[0]);
        if !versus::keep_fair_verdict(&mut change, cases) {
            comparison.obstacles.push(Obstacle::DifferentBatches);
        }
    } else {
        check_same_work(comparison, &mut change, sides, criteria.interleaved);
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

pub fn compare(a: &[Record], b: &[Record], threshold_percent: f64) -> Comparison {
    compare_chosen(a, b, threshold_percent, &[])
}

/// As `compare`, for the cases that the filters choose, if there are any. A case that only checks the
/// method can fail a check too if a filter is its id.
pub fn compare_chosen(
    a: &[Record],
    b: &[Record],
    threshold_percent: f64,
    filters: &[String],
) -> Comparison {
    let [once_a, once_b] = [a, b].map(runs::each_once);
    let mut comparison = compare_runs(&once_a, &once_b, threshold_percent, filters);
    for (side, all, once) in [(SideName::A, a, once_a), (SideName::B, b, once_b)] {
        let copies = all.len() - once.len();
        if copies > 0 {
            comparison
                .warnings
                .push(ComparisonWarning::RepeatedRun { side, copies });
        }
    }
    comparison
}

/// Each family has its own correction for the number of tests, so that the cases which can't show a
/// small change, or can't fail a check, take no power from those that can.
fn give_verdicts(cases: &mut [CaseChange]) {
    for gates in [true, false] {
        let mut chosen: Vec<&mut CaseChange> = cases
            .iter_mut()
            .filter(|case| case.gates == gates)
            .collect();
        for is_steady in [true, false] {
            let alike = chosen.iter_mut().filter(|case| case.is_steady == is_steady);
            judge(alike.filter_map(|case| Some(&mut case.floors.as_mut()?.change)));
        }
        let usual = chosen
            .iter_mut()
            .flat_map(|case| case.cpu_time.iter_mut().chain([&mut case.usual]));
        judge(usual);
        judge(chosen.iter_mut().filter_map(|case| case.tail.as_mut()));
    }
}

fn compare_runs(
    a: &[Record],
    b: &[Record],
    threshold_percent: f64,
    filters: &[String],
) -> Comparison {
    let interleaved = are_interleaved(a, b);
    let is_versus = versus::is_pair(a, b);
    let (host_differences, mut warnings) = hosts::compare(a, b, interleaved);
    warnings.retain(|warning| !(is_versus && *warning == ComparisonWarning::NoDifference));
    let is_mixed = warnings
        .iter()
        .any(|warning| matches!(warning, ComparisonWarning::MixedSide { .. }));
    let same_setup = !warnings.iter().any(hosts::is_confounder);
    let mut comparison = Comparison {
        a: SideSummary::of(a),
        b: SideSummary::of(b),
        threshold_percent,
        is_versus,
        cases: Vec::new(),
        unmatched: Vec::new(),
        host_differences,
        warnings,
        obstacles: Vec::new(),
        overall: None,
        frequency: None,
    };

    let criteria = Criteria {
        threshold_percent,
        interleaved,
        same_setup,
        same_cpu_model: a
            .iter()
            .zip(b)
            .all(|(a, b)| is_same_cpu_model(&a.host, &b.host)),
    };
    for (case, sides) in &gather([a, b]) {
        let is_chosen = filters.iter().any(|filter| selects(filter, &case.id));
        if !is_chosen && !filters.is_empty() {
            continue;
        }

        let gates = !checks_the_method(case) || filters.contains(&case.id);
        let earlier_obstacles = comparison.obstacles.len();
        add_case(
            &mut comparison,
            ComparedCase::of(case),
            sides,
            gates,
            criteria,
        );
        if !gates {
            comparison.obstacles.truncate(earlier_obstacles);
        }
    }
    if is_mixed {
        for case in &mut comparison.cases {
            case.withhold(Note::MixedSide);
        }
        comparison.obstacles.push(Obstacle::MixedSide);
    }

    give_verdicts(&mut comparison.cases);
    comparison.overall = Overall::of(&comparison.cases);
    comparison.frequency = FrequencyChange::of(&comparison.cases);

    comparison.name_sides_by_their_difference();
    cautions::about_cases(&mut comparison);
    cautions::about_sides(&mut comparison, a, b, interleaved);
    comparison
}
