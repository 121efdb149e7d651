//! What the witnesses say moved the figures, and what they leave unexplained.

use super::evidence::{Slowdown, SlowedCase};
use super::finding::Finding;
use crate::figure::lookup::{round_spread, spread};
use latfloor::floor::THROTTLED;
use latfloor::record::{Case, Implementation, Record};
use latfloor::statistics::order::median;
use latfloor::statistics::sorting::Sorting;

/// A state of the hardware that lasted for a smaller share of the time than this hardly moves a
/// median.
const WORTH_A_FINDING: f64 = 0.05;

fn probes_cases(record: &Record) -> impl Iterator<Item = &Case> {
    let cases = record.cases.iter();
    cases.filter(|case| case.implementation == Implementation::Rust && case.figures().is_some())
}

fn cost(record: &Record, other: impl Fn(&Case) -> Option<f64>) -> Option<Slowdown> {
    let slowed = |case: &Case| {
        let floor = Some(case.floor.as_ref()?.ns).filter(|ns| *ns > 0.0)?;
        Some(SlowedCase {
            case: case.id.clone(),
            floor,
            other: other(case)?,
        })
    };
    let slowed_cases: Vec<SlowedCase> = probes_cases(record).filter_map(slowed).collect();
    let factor = |slowed: &SlowedCase| slowed.other / slowed.floor;
    let worst = slowed_cases
        .iter()
        .max_by(|a, b| factor(a).total_cmp(&factor(b)))?;
    Some(Slowdown {
        typical: median(slowed_cases.iter().map(factor))?,
        typical_ns: median(
            slowed_cases
                .iter()
                .map(|slowed| slowed.other - slowed.floor),
        )?,
        worst: worst.clone(),
    })
}

fn has_load(record: &Record) -> bool {
    record.run.as_ref().is_some_and(|run| run.load.is_some())
}

pub fn neighbour(record: &Record) -> Option<Finding> {
    let seen = record.witnesses.as_ref()?;
    let Some(share) = seen.shared else {
        let has_floor = record.cases.iter().any(|case| case.floor.is_some());
        return (!has_floor).then_some(Finding::NoEmptyCore {
            beside_load: has_load(record),
        });
    };
    let well_seen = |case: &Case| {
        case.shared()
            .filter(|shared| shared.share >= 0.02)
            .map(|shared| shared.ns)
    };
    (share.max(seen.peer_shared.unwrap_or(0.0)) >= WORTH_A_FINDING).then(|| Finding::Neighbour {
        share,
        peer_share: seen.peer_shared,
        cost: cost(record, well_seen),
        beside_load: has_load(record),
    })
}

pub fn frequency(record: &Record) -> Option<Finding> {
    let [low, _, high] = record.witnesses.as_ref()?.ghz;
    let mut floors = record.cases.iter().filter_map(|case| case.floor.as_ref());
    let has_cycles = floors.any(|floor| floor.cycles.is_some());
    (low < THROTTLED * high).then_some(Finding::Frequency {
        low,
        high,
        has_cycles,
    })
}

pub fn core_to_core_latency(record: &Record) -> Option<Finding> {
    let mut latencies = record.witnesses.as_ref()?.core_to_core.clone();
    latencies.retain(|latency| latency.share >= WORTH_A_FINDING);
    let farthest = |case: &Case| Some(case.other_floors.last()?.ns);
    (latencies.len() > 1).then(|| Finding::CoreToCoreLatency {
        latencies,
        cost: cost(record, farthest),
    })
}

pub fn hidden_siblings(record: &Record) -> Option<Finding> {
    let share = record.witnesses.as_ref()?.siblings?;
    // An intermittent neighbour can look like a sibling for a few per cent of the time.
    (share >= 0.15 && !record.placement?.peer_is_sibling)
        .then_some(Finding::HiddenSiblings { share })
}

/// How far a case moved between rounds that the witnesses can't tell apart.
fn unexplained_spread(case: &Case, record: &Record) -> Option<f64> {
    let is_shared = |share: Option<f64>| share.is_none_or(|share| share >= WORTH_A_FINDING);
    match (&case.floor, &record.witnesses) {
        (Some(floor), _) => spread(&Vec::from_iter(floor.rounds.iter().map(|round| round.ns))),
        (None, Some(seen)) if is_shared(seen.shared) || !case.kind.makes_samples() => None,
        (None, _) => round_spread(case),
    }
}

pub fn noise(record: &Record) -> Option<Finding> {
    let mut spreads = Vec::new();
    for case in probes_cases(record).filter(|_| !has_load(record)) {
        spreads.extend(unexplained_spread(case, record).map(|spread| (spread, &case.id)));
    }
    let cases = spreads.len();
    spreads.retain(|(spread, _)| *spread > 0.1);
    spreads.order_by(|(a, _), (b, _)| b.total_cmp(a));

    let noisy: Vec<String> = spreads.into_iter().map(|(_, id)| id.clone()).collect();
    let witnessed = record.witnesses.is_some();
    (!noisy.is_empty() && noisy.len() * 4 >= cases).then_some(Finding::NoisyRun {
        noisy,
        cases,
        witnessed,
    })
}
