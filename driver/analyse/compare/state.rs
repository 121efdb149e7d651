//! What the machine's own state accounts for, between separate runs.

use super::comparison::Comparison;
use super::drift::Drift;
use super::floors;
use super::obstacle::Obstacle;
use super::values::SamplingUnit;
use super::verdict::{Change, Note, Verdict};
use latfloor::record::Quantity;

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
            // If the frequency explains the floor, it also explains a p50 that moved the same way.
            if taken.contains(&case.usual.verdict) {
                case.usual.explain_away(Note::Frequency);
            }
        } else {
            for change in case.tail.iter_mut().chain([&mut case.usual]) {
                taken.extend(
                    case.floors
                        .as_ref()
                        .and_then(|floors| floors.discount_core_to_core(change)),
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
            maybe_slower.push(case.name.clone());
        }
    }

    let has_floors = comparison
        .changes_in(Quantity::Floor)
        .any(Change::was_tested);
    let by_rounds = comparison
        .cases
        .iter()
        .any(|case| case.usual.unit == SamplingUnit::Rounds);
    if let Some(drift) = drift.filter(|_| drift_took_a_verdict || by_rounds && !has_floors) {
        comparison
            .warnings
            .extend(drift.warning(drift_took_a_verdict));
    }
    if !maybe_slower.is_empty() {
        comparison
            .obstacles
            .push(Obstacle::MachineWasSlower(maybe_slower));
    }
}
