//! Comparing two sides, each one record or many. `docs/comparing.md` explains the rule.

mod case;
mod cautions;
mod comparison;
mod criteria;
mod drift;
mod entries;
mod evidence;
mod floors;
pub mod hosts;
pub mod inputs;
pub mod obstacle;
pub mod runs;
mod split;
mod state;
#[cfg(test)]
mod tests;
pub mod values;
pub mod verdict;
pub mod warning;

pub use case::CaseChange;
pub use comparison::{Comparison, Unmatched};

use criteria::Criteria;
use drift::Drift;
use entries::{Entries, gather, pairing};
use inputs::{ComparedCase, SideName, SideSummary};
use latfloor::record::Record;
use obstacle::Obstacle;
use std::collections::BTreeSet;
use verdict::Note;
use warning::ComparisonWarning;

fn add_failures(comparison: &mut Comparison, side: SideName, entries: &Entries) {
    if let Some(failed) = entries.failure() {
        let case = Box::new(failed.clone());
        comparison.obstacles.push(Obstacle::Failed { side, case });
    }

    let failed_round = entries.measured().find_map(|(_, case)| {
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
fn check_same_work(comparison: &mut Comparison, change: &mut CaseChange, [a, b]: &[Entries; 2]) {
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

    let [a, b] = [a, b].map(Entries::settings);
    if a != b || a.len() > 1 {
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
    criteria: Criteria,
) {
    let [a, b] = sides;
    add_failures(comparison, SideName::A, a);
    add_failures(comparison, SideName::B, b);

    let Some(mut change) = CaseChange::between(&case, sides, criteria) else {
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

    let measured = b.measured().count();
    let records = comparison.b.records;
    let is_in_all_of_a = a.measured().count() == comparison.a.records;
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

    check_same_work(comparison, &mut change, sides);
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
    let [once_a, once_b] = [a, b].map(runs::each_once);
    let mut comparison = compare_runs(&once_a, &once_b, threshold_percent);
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

fn compare_runs(a: &[Record], b: &[Record], threshold_percent: f64) -> Comparison {
    let interleaved = are_interleaved(a, b);
    let (host_differences, warnings) = hosts::compare(a, b, interleaved);
    let is_mixed = warnings
        .iter()
        .any(|warning| matches!(warning, ComparisonWarning::MixedSide { .. }));
    // Where the hardware or the set-up differs, a change in the machine's speed may be the very
    // thing that is being tested, so it must not be explained away.
    let same_setup = !warnings.iter().any(hosts::is_confounder);
    let mut comparison = Comparison {
        a: SideSummary::of(a),
        b: SideSummary::of(b),
        threshold_percent,
        cases: Vec::new(),
        unmatched: Vec::new(),
        host_differences,
        warnings,
        obstacles: Vec::new(),
    };

    let criteria = Criteria {
        threshold_percent,
        interleaved,
        same_setup,
    };
    for (case, sides) in &gather([a, b]) {
        add_case(&mut comparison, ComparedCase::of(case), sides, criteria);
    }
    if is_mixed {
        for case in &mut comparison.cases {
            case.withhold(Note::MixedSide);
        }
        comparison.obstacles.push(Obstacle::MixedSide);
    }

    let cases = &mut comparison.cases;
    verdict::judge(
        cases
            .iter_mut()
            .filter_map(|case| Some(&mut case.floors.as_mut()?.change)),
    );
    verdict::judge(cases.iter_mut().map(|case| &mut case.usual));
    verdict::judge(cases.iter_mut().filter_map(|case| case.tail.as_mut()));

    if same_setup && !interleaved {
        state::allow_for(&mut comparison, Drift::between(a, b));
    }
    cautions::about_cases(&mut comparison);
    cautions::about_sides(&mut comparison, a, b, interleaved);
    comparison
}
