//! Finding the warnings and obstacles that follow from a comparison as a whole.

use super::case::CaseChange;
use super::comparison::Comparison;
use super::inputs::{ComparedCase, SideName, count_boots};
use super::obstacle::Obstacle;
use super::runs;
use super::values::FEWEST_BOOTS;
use super::verdict::{Note, Verdict};
use super::warning::ComparisonWarning;
use latfloor::record::{Hypervisor, Quantity, Record};

/// `--check` fails for an unclear change whose ratio exceeds this plus the threshold. The limit is
/// higher for a tail, which varies more between identical runs.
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
            let is_explained = matches!(change.note, Some(Note::Neighbour | Note::CoreToCoreMoved));
            let is_large = change.ratio.or(change.low) > Some(limit + threshold_percent / 100.0);
            change.verdict == Verdict::Unclear && is_large && !is_explained
        })
    })
}

fn names_where(cases: &[CaseChange], holds: impl Fn(&CaseChange) -> bool) -> Vec<ComparedCase> {
    let chosen = cases.iter().filter(|case| holds(case));
    chosen.map(|case| case.name.clone()).collect()
}

pub fn about_cases(comparison: &mut Comparison) {
    let cases = &comparison.cases;
    let obstacles = &mut comparison.obstacles;

    let too_short = names_where(cases, |case| case.usual.has_too_few());
    if !too_short.is_empty() {
        obstacles.push(Obstacle::FewRounds(too_short.clone()));
        comparison
            .warnings
            .push(ComparisonWarning::FewRounds(too_short));
    }

    let with_zeros = names_where(cases, |case| case.usual.note == Some(Note::Zero));
    if !with_zeros.is_empty() {
        obstacles.push(Obstacle::ZeroTimes(with_zeros));
    }

    let suspects = names_where(cases, |case| {
        looks_far_slower(case, comparison.threshold_percent)
    });
    if !suspects.is_empty() {
        obstacles.push(Obstacle::LooksFarSlower(suspects));
    }

    if cases.is_empty() {
        obstacles.push(Obstacle::NoCaseInCommon);
    } else if cases.iter().all(CaseChange::was_revised) {
        obstacles.push(Obstacle::EveryCaseRevised);
    }
}

fn was_throttled(side: &[Record]) -> bool {
    side.iter()
        .any(|record| record.activity.throttled_periods > Some(0))
}

/// One or two throttled periods are tolerated, since the slices that they hit are left out of the
/// floors.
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
    let warnings = &mut comparison.warnings;
    if runs::share_a_run(a, b) {
        warnings.push(ComparisonWarning::RunOnBothSides);
        comparison.obstacles.push(Obstacle::RunOnBothSides);
    }
    if is_throttled_unevenly(a, b) {
        comparison.obstacles.push(Obstacle::ThrottledUnevenly);
    }
    if !interleaved && count_boots(a).min(count_boots(b)) < FEWEST_BOOTS {
        warnings.push(ComparisonWarning::OneBoot {
            a: count_boots(a),
            b: count_boots(b),
        });
    }
    for (side, records) in [(SideName::A, a), (SideName::B, b)] {
        if records.iter().any(|record| record.partial) {
            warnings.push(ComparisonWarning::Partial(side));
        }
        if was_throttled(records) {
            warnings.push(ComparisonWarning::Throttled(side));
        }
    }
    if a.iter()
        .chain(b)
        .any(|record| record.host.runs_on() == Hypervisor::Emulator)
    {
        warnings.push(ComparisonWarning::Emulated);
    }
}
