//! What a reader should know before trusting a comparison.

use super::values::{FEWEST_BOOTS, FEWEST_ROUNDS};
use super::verdict::{Change, Verdict};
use super::{CaseChange, Comparison};
use latfloor::record::{Hypervisor, Record};
use latfloor::term::units::some_of;
use latfloor::term::warning::Warning;
use std::collections::BTreeSet;

/// `--check` does not pass an unclear case whose whole interval is above this and the threshold.
const SUSPECT_RATIO: f64 = 1.5;

pub fn boots(side: &[Record]) -> usize {
    let ids: BTreeSet<&String> = side.iter().map(|record| &record.host.boot_id).collect();
    ids.len()
}

fn titles_where(cases: &[CaseChange], holds: impl Fn(&Change) -> bool) -> Vec<String> {
    let chosen = cases.iter().filter(|case| holds(case.leading()));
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

    let far_slower = SUSPECT_RATIO + comparison.threshold_percent / 100.0;
    let suspects = titles_where(&comparison.cases, |change| {
        change.verdict == Verdict::Unclear && change.low > Some(far_slower)
    });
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

pub fn about_sides(a: &[Record], b: &[Record], interleaved: bool) -> Vec<Warning> {
    let mut warnings = Vec::new();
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
        if records
            .iter()
            .any(|record| record.activity.throttled_periods > Some(0))
        {
            warnings.push(Warning::Throttled { side });
        }
    }
    if a.iter()
        .chain(b)
        .any(|record| record.host.runs_on() == Hypervisor::Emulator)
    {
        warnings.push(Warning::Emulated);
    }
    warnings
}
