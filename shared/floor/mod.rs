//! From slices and their witnesses to floors. The hardware's states are found from all of a
//! record's slices together, since one round may never meet an empty core.

mod case;
mod empty_core;
pub mod interval;
pub mod reason;
#[cfg(test)]
mod simulated_tests;
mod states;
#[cfg(test)]
mod tests;
mod width;

pub use case::CaseSlices;
pub use empty_core::{CoreKind, Evidence, ReorderBuffers};
pub use states::{HardwareStates, THROTTLED};

use crate::record::{Case, CaseSum, Floor, Record, Slice, Witnesses};
use case::{fewest_slices, slices_in};
use interval::Pool;
use states::{SliceClassifier, is_crowded};

/// What the slices of all these cases show of the hardware.
pub fn states_in<'a>(
    sums: impl IntoIterator<Item = &'a CaseSum>,
    kind: CoreKind,
) -> HardwareStates {
    let slices = slices_in(sums.into_iter().flat_map(CaseSum::all_rounds));
    HardwareStates::seen_in(&slices, kind)
}

/// So many rounds with a floor make one that a single odd process can't move.
pub const ROUNDS_WANTED: usize = 6;

/// How far the rounds of these cases scatter.
pub fn pool_of<'a>(sums: impl IntoIterator<Item = &'a CaseSum>, states: &HardwareStates) -> Pool {
    let floor_of = |sum: &CaseSum| {
        let floor = CaseSlices::new(sum, states).nearest_floor().ok()?;
        Some((sum.is_steady(), floor))
    };
    Pool::of(&Vec::from_iter(sums.into_iter().filter_map(floor_of)))
}

/// Whether a round would gain by going on until more of its slices are quiet. It would not while
/// another task is on its CPU.
pub fn lacks_quiet_slices(slices: &[&Slice], kind: CoreKind, waits: bool) -> bool {
    let states = HardwareStates::seen_in(slices, kind);
    let classifier = SliceClassifier::new(&states, slices, waits);
    // There is one to spare, since all rounds together may classify a slice otherwise.
    let has_too_few = |class| classifier.select(slices, class).len() <= fewest_slices(class, waits);
    !is_crowded(slices) && states.quiet_classes().all(has_too_few)
}

/// The rounds for a floor are left out, since they seek an empty core.
pub fn witnesses_in<'a>(
    sums: impl IntoIterator<Item = &'a CaseSum>,
    states: &HardwareStates,
) -> Option<Witnesses> {
    let regular = slices_in(sums.into_iter().flat_map(|sum| &sum.regular_rounds));
    (!regular.is_empty()).then(|| states.sum_up(&regular))
}

/// Gives a record its cases, with their floors, and what their witnesses saw. `drift` is the pool's.
pub fn add_cases(record: &mut Record, sums: &[CaseSum], kind: CoreKind, drift: f64) {
    let states = states_in(sums, kind);
    record.witnesses = witnesses_in(sums, &states);
    let mut pool = pool_of(sums, &states);
    pool.drift = drift;
    let case_of = |sum| CaseSlices::new(sum, &states).to_case(&pool);
    record.cases = sums.iter().map(case_of).collect();
}

/// For rounds so short that a case may not have been warm in all of them. Where a steady case's rounds
/// disagree, its floor is too high as often as not, so the reason takes its place.
pub fn withhold_unsettled(record: &mut Record) {
    const WIDEST: f64 = 0.08;
    let is_unsettled = |floor: &Floor| {
        floor
            .uncertainty_in_cycles()
            .is_none_or(|share| share > WIDEST)
    };
    for case in &mut record.cases {
        if case.steady == Some(true) && case.floor.take_if(|floor| is_unsettled(floor)).is_some() {
            case.floor_reason = Some("its short rounds disagreed; run without --quick".into());
        }
    }
}

/// For a case that had one long round and then short ones. If its cost changes as a process goes on, as when it fills
/// a list, then a floor from the short ones says nothing of the samples that stand beside it.
pub fn withhold_if_drifting(case: &mut Case) {
    const FACTOR: f64 = 1.25;
    let populations = case.populations.as_ref();
    let alone_ns = populations.and_then(|all| Some(all.alone.as_ref()?.ns));
    let Some(p50_ns) = case.ns.and_then(|ns| ns.p50) else {
        return;
    };

    // A neighbour can double the time of a long round that never had its core to itself.
    let most_ns = alone_ns.unwrap_or(p50_ns);
    let least_ns = alone_ns.unwrap_or(p50_ns / 2.0);
    let differs = |floor: &mut Floor| FACTOR * floor.ns < least_ns || floor.ns > FACTOR * most_ns;
    if case.floor.take_if(differs).is_some() {
        case.floor_reason = Some(
            "its time in short, fresh processes differed too much from that in the long one; its cost may change \
             as it is called again and again"
                .into(),
        );
    }
}
