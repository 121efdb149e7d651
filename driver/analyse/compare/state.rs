//! What the machine's own state accounts for, between separate runs.

use super::drift::Drift;
use super::values::Unit;
use super::verdict::{Change, Note, Verdict};
use super::{Comparison, floors};
use latfloor::record::Quantity;
use latfloor::term::units::some_of;

/// Takes away the verdicts between separate runs that the machine's own state accounts for.
pub fn allow_for(comparison: &mut Comparison, drift: Option<Drift>) {
    let mut drift_took_a_verdict = false;
    let mut maybe_slower = Vec::new();
    for case in &mut comparison.cases {
        let mut taken = Vec::new();
        if let Some(floors) = case
            .floors
            .as_mut()
            .filter(|floors| floors.change.was_tested())
        {
            taken.extend(floors.discount_frequency(comparison.threshold_percent));
            floors.explain_p50(&mut case.usual);
            if let Some(p99) = &mut case.tail {
                floors.explain_p99(p99);
            }
            // What moved the floor moved the p50 as well.
            if taken.contains(&case.usual.verdict) {
                case.usual.excuse(Note::Frequency);
            }
        } else {
            for change in case.tail.iter_mut().chain([&mut case.usual]) {
                taken.extend(
                    case.floors
                        .as_ref()
                        .and_then(|floors| floors.discount_distance(change)),
                );
                taken.extend(
                    case.shared
                        .and_then(|shared| floors::discount_neighbour(change, shared)),
                );
                let drifted = drift.and_then(|drift| drift.discount(change));
                drift_took_a_verdict |= drifted.is_some();
                taken.extend(drifted);
            }
        }
        if taken.contains(&Verdict::Slower) {
            maybe_slower.push(case.title());
        }
    }

    let has_floors = comparison
        .changes_in(Quantity::Floor)
        .any(Change::was_tested);
    let by_rounds = comparison
        .cases
        .iter()
        .any(|case| case.usual.unit == Unit::Rounds);
    if let Some(drift) = drift.filter(|_| drift_took_a_verdict || by_rounds && !has_floors) {
        comparison
            .warnings
            .extend(drift.warning(drift_took_a_verdict).map(Into::into));
    }
    if !maybe_slower.is_empty() {
        comparison.obstacles.push(format!(
            "B is slower in {}, but so was the machine itself",
            some_of(&maybe_slower)
        ));
    }
}
