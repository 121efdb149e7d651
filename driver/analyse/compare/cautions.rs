//! What a reader should know before trusting a comparison.

use super::values::{FEWEST_BOOTS, FEWEST_ROUNDS};
use super::verdict::{Change, Note, Verdict};
use super::{CaseChange, Comparison, runs};
use latfloor::record::{Hypervisor, Quantity, Record};
use latfloor::term::units::some_of;
use latfloor::term::warning::Warning;
use std::collections::BTreeSet;

/// `--check` does not pass an unclear change beyond this ratio and the threshold. A tail moves by
/// more between identical runs.
const SUSPECT_RATIO: f64 = 1.5;
const SUSPECT_TAIL_RATIO: f64 = 3.0;

fn looks_far_slower(case: &CaseChange, threshold_percent: f64) -> bool {
    let limits = [
        (Quantity::Floor, SUSPECT_RATIO),
        (Quantity::P50, SUSPECT_RATIO),
        (Quantity::P99, SUSPECT_TAIL_RATIO),
        (Quantity::TimeLost, SUSPECT_TAIL_RATIO),
    ];
    limits.into_iter().any(|(quantity, limit)| {
        case.of(quantity).is_some_and(|change| {
            let is_explained = matches!(change.note, Some(Note::Neighbour | Note::Distance));
            let is_large = change.ratio.or(change.low) > Some(limit + threshold_percent / 100.0);
            change.verdict == Verdict::Unclear && is_large && !is_explained
        })
    })
}

pub fn boots(side: &[Record]) -> usize {
    let ids: BTreeSet<&String> = side.iter().map(|record| &record.host.boot_id).collect();
    ids.len()
}

fn titles_where(cases: &[CaseChange], holds: impl Fn(&Change) -> bool) -> Vec<String> {
    let chosen = cases.iter().filter(|case| holds(&case.usual));
    chosen.map(CaseChange::title).collect()
}

pub fn about_cases(comparison: &mut Comparison) {
    let obstacles = &mut comparison.obstacles;
    let cases = titles_where(&comparison.cases, Change::has_too_few);
    if !cases.is_empty() {
        obstacles.push(format!(
            "A verdict needs {FEWEST_ROUNDS} rounds a side, and {} had fewer",
            some_of(&cases)
        ));
        comparison.warnings.push(
            Warning::FewRounds {
                fewest: FEWEST_ROUNDS,
                cases,
            }
            .into(),
        );
    }

    let cases = titles_where(&comparison.cases, |change| change.note == Some(Note::Zero));
    if !cases.is_empty() {
        obstacles.push(format!(
            "{} took no time at all in some rounds",
            some_of(&cases)
        ));
    }

    let suspects = comparison
        .cases
        .iter()
        .filter(|case| looks_far_slower(case, comparison.threshold_percent));
    let suspects: Vec<String> = suspects.map(CaseChange::title).collect();
    if !suspects.is_empty() {
        obstacles.push(format!(
            "B looks far slower in {}, but it takes more rounds or boots to tell",
            some_of(&suspects)
        ));
    }
    if comparison.cases.is_empty() {
        obstacles.push("the sides have no measured case in common".into());
    }
}

fn was_throttled(side: &[Record]) -> bool {
    side.iter()
        .any(|record| record.activity.throttled_periods > Some(0))
}

/// A stray period or two moves nothing, since the stretches that they hit are left out.
fn is_throttled_unevenly(a: &[Record], b: &[Record]) -> bool {
    let [a, b] = [a, b].map(|side| {
        let periods = side
            .iter()
            .filter_map(|record| record.activity.throttled_periods);
        periods.sum::<u64>() as f64 / side.len() as f64
    });
    a.max(b) > 2.0 * a.min(b) + 2.0
}

pub fn about_sides(comparison: &mut Comparison, a: &[Record], b: &[Record], interleaved: bool) {
    let mut warnings = Vec::new();
    if runs::share_a_run(a, b) {
        warnings.push(Warning::RunOnBothSides);
        comparison.obstacles.push("one run is on both sides".into());
    }
    if is_throttled_unevenly(a, b) {
        comparison
            .obstacles
            .push("a CPU quota throttled one side far more than the other".into());
    }
    if !interleaved && boots(a).min(boots(b)) < FEWEST_BOOTS {
        warnings.push(Warning::OneBoot {
            a: boots(a),
            b: boots(b),
            fewest: FEWEST_BOOTS,
        });
    }
    for (side, records) in [("A", a), ("B", b)] {
        if records.iter().any(|record| record.partial) {
            warnings.push(Warning::PartialSide(side));
        }
        if was_throttled(records) {
            warnings.push(Warning::Throttled { side });
        }
    }
    if a.iter()
        .chain(b)
        .any(|record| record.host.runs_on() == Hypervisor::Emulator)
    {
        warnings.push(Warning::Emulated);
    }
    comparison
        .warnings
        .extend(warnings.into_iter().map(Into::into));
}
