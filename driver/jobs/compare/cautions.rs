//! Finding the warnings and obstacles that follow from a comparison as a whole.

use super::case::CaseChange;
use super::comparison::Comparison;
use super::inputs::{ComparedCase, SideName, count_boots};
use super::obstacle::Obstacle;
use super::warning::ComparisonWarning;
use crate::figure::runs;
use crate::figure::thresholds::FEWEST_RUNS;
use crate::figure::verdict::Note;
use crate::store::selection::is_users_own;
use latfloor::record::{Hypervisor, Record};

fn names_where(cases: &[CaseChange], holds: impl Fn(&CaseChange) -> bool) -> Vec<ComparedCase> {
    let chosen = cases.iter().filter(|case| case.gates && holds(case));
    chosen.map(|case| case.name.clone()).collect()
}

pub fn about_cases(comparison: &mut Comparison) {
    for case in &mut comparison.cases {
        let means = case.check_means(comparison.is_versus);
        let obstacle = means.map(|means| Obstacle::UnevenRuns(case.name.clone(), means));
        comparison.obstacles.extend(obstacle);
    }
    let cases = &comparison.cases;
    let obstacles = &mut comparison.obstacles;

    let too_short = names_where(cases, |case| case.usual.has_too_few());
    if !too_short.is_empty() {
        obstacles.push(Obstacle::FewRounds(too_short.clone()));
        comparison
            .warnings
            .push(ComparisonWarning::FewRounds(too_short));
    }

    let with_zeros = names_where(cases, |case| {
        case.changes()
            .any(|(_, change)| change.note == Some(Note::Zero))
    });
    if !with_zeros.is_empty() {
        obstacles.push(Obstacle::ZeroTimes(with_zeros));
    }

    let missed = names_where(cases, CaseChange::may_hide_regression);
    if !missed.is_empty() {
        obstacles.push(Obstacle::MissedCache(missed));
    }

    let suspects = names_where(cases, CaseChange::looks_far_slower);
    if !suspects.is_empty() {
        obstacles.push(Obstacle::LooksFarSlower(suspects));
    }

    let gating = || cases.iter().filter(|case| case.gates);
    if gating().next().is_none() {
        obstacles.push(Obstacle::NoCaseInCommon);
    } else if gating().all(CaseChange::was_revised) {
        obstacles.push(Obstacle::EveryCaseRevised);
    } else if obstacles.is_empty() && !gating().any(|case| case.leading().was_judged()) {
        obstacles.push(Obstacle::NothingJudged);
    }
}

fn was_throttled(side: &[Record]) -> bool {
    side.iter().any(|record| record.activity.was_throttled())
}

/// One or two throttled periods are tolerated, since the slices that they hit are left out of the
/// floors.
fn is_throttled_unevenly(a: &[Record], b: &[Record]) -> bool {
    let [a, b] = [a, b].map(|side| {
        // A quota that can't be seen gives only the time. Its usual period is 100 ms.
        let periods = side.iter().map(|record| {
            let from_time = (record.activity.throttled_ms.unwrap_or(0.0) / 100.0) as u64;
            record.activity.throttled_periods.unwrap_or(from_time)
        });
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
    if !interleaved && count_boots(a).min(count_boots(b)) < FEWEST_RUNS {
        warnings.push(ComparisonWarning::OneBoot {
            a: count_boots(a),
            b: count_boots(b),
        });
    }
    for (side, records) in [(SideName::A, a), (SideName::B, b)] {
        if records.iter().any(|record| record.partial) {
            warnings.push(ComparisonWarning::Partial(side));
        }
        let saved = records.iter().take(1).flat_map(|record| &record.warnings);
        for warning in saved.filter(|warning| warning.case.as_deref().is_some_and(is_users_own)) {
            let message = warning.message.clone();
            warnings.push(ComparisonWarning::OwnCase { side, message });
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
