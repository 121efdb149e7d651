//! From slices and their witnesses to floors. The hardware's states are found from all of a
//! record's slices together, since one round may never meet an empty core.

mod empty_core;
pub mod interval;
pub mod reason;
#[cfg(test)]
mod simulated_tests;
mod states;
#[cfg(test)]
mod tests;
mod width;

pub use empty_core::CoreKind;
pub use states::{HardwareStates, THROTTLED};
pub use width::LEAST_USE;

use crate::record::distribution::Distribution;
use crate::record::{
    Case, Floor, Population, Populations, Record, Round, RoundFloor, Slice, Status, encoding,
    rounded,
};
use crate::statistics::order::{TRIM, median, trimmed_mean};
use crate::statistics::sorting::Sorting;
use reason::NoFloor;
use states::{SliceClass, SliceClassifier, share_of};

/// A round needs this many quiet slices to give a floor. A case needs this many such rounds, unless
/// it had fewer rounds in all.
const FEWEST_SLICES: usize = 3;
const FEWEST_ROUNDS: usize = 2;

fn slices_in<'a>(rounds: impl IntoIterator<Item = &'a Round>) -> Vec<&'a Slice> {
    rounds.into_iter().flat_map(|round| &round.slices).collect()
}

fn all_rounds(case: &Case) -> impl Iterator<Item = &Round> {
    case.rounds.iter().chain(&case.floor_rounds)
}

pub fn slices_of<'a>(cases: impl IntoIterator<Item = &'a Case>) -> Vec<&'a Slice> {
    slices_in(cases.into_iter().flat_map(all_rounds))
}

/// How many rounds have given the case a floor, at the core-to-core latency that has the most.
pub fn rounds_with_floor(case: &Case, states: &HardwareStates) -> usize {
    let classifier = SliceClassifier::new(states, &slices_of([case]));
    let count = |state| round_floors(case, &classifier, state).len();
    quiet_states(states).map(count).max().unwrap_or(0)
}

/// Whether a round would gain by going on until more of its slices are quiet. It would not while
/// another task is on its CPU.
pub fn lacks_quiet_slices(slices: &[&Slice], kind: CoreKind, wanted: usize) -> bool {
    let states = HardwareStates::seen_in(slices, kind);
    let classifier = SliceClassifier::new(&states, slices);
    let count = |class| {
        slices
            .iter()
            .filter(|slice| classifier.classify(slice) == class)
            .count()
    };
    !is_crowded(slices) && quiet_states(&states).all(|class| count(class) < wanted)
}

/// The classes of slices that a floor can rest on, with the lowest core-to-core latency first.
fn quiet_states(states: &HardwareStates) -> impl Iterator<Item = SliceClass> {
    (0..states.core_to_core.len())
        .map(Some)
        .chain([None])
        .map(SliceClass::Alone)
}

fn cycles(slice: &Slice) -> f64 {
    slice.ns * f64::from(slice.before.ghz + slice.after.ghz) / 2.0
}

/// The geometric mean, trimmed as a comparison trims it.
fn typical(values: impl Iterator<Item = f64>) -> f64 {
    let logs: Vec<f64> = values.map(f64::ln).collect();
    rounded(trimmed_mean(&logs, TRIM).exp())
}

/// Four digits, for the cases that take a fraction of a nanosecond.
fn finely_rounded(value: f64) -> f64 {
    if value < 10.0 {
        rounded(value * 10.0) / 10.0
    } else {
        rounded(value)
    }
}

/// Whether another task ran in over a fifth of the time. Such a task is in the run queue for the
/// rest of the time as well, which slows every switch and keeps the CPU awake.
fn is_crowded(slices: &[&Slice]) -> bool {
    share_of(slices, |slice| slice.crowded) > Some(0.2)
}

fn round_floor(
    round: &Round,
    is_quiet: impl Fn(&Slice) -> bool,
    waits: bool,
) -> Option<RoundFloor> {
    let quiet: Vec<&Slice> = round
        .slices
        .iter()
        .filter(|slice| is_quiet(slice))
        .collect();
    let ns = median(quiet.iter().map(|slice| slice.ns))?;
    let cycles = median(quiet.iter().map(|slice| cycles(slice))).filter(|_| !waits);
    let floor = RoundFloor {
        number: round.number?,
        ns: finely_rounded(ns),
        cycles: cycles.map(finely_rounded),
    };
    let is_crowded = is_crowded(&Vec::from_iter(&round.slices));
    (quiet.len() >= FEWEST_SLICES && !is_crowded && floor.ns > 0.0).then_some(floor)
}

fn round_floors(case: &Case, classifier: &SliceClassifier, state: SliceClass) -> Vec<RoundFloor> {
    let is_quiet = |slice: &Slice| classifier.classify(slice) == state;
    let floors = all_rounds(case).filter_map(|round| round_floor(round, is_quiet, case.waits));
    let mut floors: Vec<RoundFloor> = floors.collect();
    floors.order_by_number(|floor| floor.number.into());
    floors
}

fn floor_in(case: &Case, classifier: &SliceClassifier, state: SliceClass) -> Option<Floor> {
    let is_quiet = |slice: &Slice| classifier.classify(slice) == state;
    let rounds = round_floors(case, classifier, state);
    if rounds.is_empty() || rounds.len() < FEWEST_ROUNDS.min(case.rounds.len()) {
        return None;
    }

    let slices = slices_of([case]);
    let quiet: Vec<&&Slice> = slices.iter().filter(|slice| is_quiet(slice)).collect();
    let core_to_core = quiet
        .iter()
        .filter_map(|slice| Some(f64::from(slice.after.peer?.core_to_core_ns)));
    let mut floor = Floor {
        ns: typical(rounds.iter().map(|round| round.ns)),
        cycles: (!case.waits).then(|| typical(rounds.iter().filter_map(|round| round.cycles))),
        share: share_of(&slices, is_quiet)?,
        core_to_core_ns: median(core_to_core).map(rounded),
        rounds,
        ..Floor::default()
    };
    if floor.rounds.len() == 1 {
        let times = Vec::from_iter(quiet.iter().map(|slice| slice.ns));
        let cycles = Vec::from_iter(quiet.iter().map(|slice| cycles(slice)));
        interval::add_interval_within_round(&mut floor, &times, &cycles);
    } else {
        interval::add_interval(&mut floor);
    }
    Some(floor)
}

/// The case's floor at each core-to-core latency, lowest first, with the class of the slices that
/// it rests on.
fn floors(case: &Case, classifier: &SliceClassifier) -> Vec<(Floor, SliceClass)> {
    let floor_at = |state| Some((floor_in(case, classifier, state)?, state));
    quiet_states(classifier.states)
        .filter_map(floor_at)
        .collect()
}

/// An empty core sleeps more deeply than a shared one, so waking it can take longer. That is no
/// floor.
fn is_slower_alone(case: &Case, classifier: &SliceClassifier, floor: &Floor) -> bool {
    let slices = slices_of([case]);
    let shared = slices
        .iter()
        .filter(|slice| classifier.classify(slice) == SliceClass::Shared);
    let times: Vec<f64> = shared.map(|slice| slice.ns).collect();
    let is_well_seen = times.len() * 10 >= slices.len();
    case.waits && is_well_seen && median(times).is_some_and(|shared| floor.ns > 1.1 * shared)
}

pub fn nearest_floor(case: &Case, states: &HardwareStates) -> Result<Floor, NoFloor> {
    let classifier = SliceClassifier::new(states, &slices_of([case]));
    match floors(case, &classifier).into_iter().next() {
        Some((floor, _)) if is_slower_alone(case, &classifier, &floor) => Err(NoFloor::Lasting(
            "it was slower with the core to itself, as when a neighbour keeps a core awake",
        )),
        Some((floor, _)) => Ok(floor),
        None => Err(why_none(case, states)),
    }
}

fn population(slices: &[&Slice], belongs: impl Fn(&Slice) -> bool) -> Option<Population> {
    let members = slices.iter().filter(|slice| belongs(slice));
    let times: Vec<f64> = members.map(|slice| slice.ns).collect();
    // Bins 2 % wide are all that a chart needs, and keep the record small.
    let coarse_ps = |ns: &f64| (((ns * 1e3).ln() * 50.0).round() / 50.0).exp() as u64;
    let distribution = Distribution::new(times.iter().map(|ns| (coarse_ps(ns), 1)));
    Some(Population {
        share: share_of(slices, belongs)?,
        histogram: encoding::encode(distribution.bins_ps()),
        ns: rounded(median(times)?),
    })
}

fn why_none(case: &Case, states: &HardwareStates) -> NoFloor {
    let watches_its_cpus = case.stalls.is_some();
    if !case.kind.makes_samples() {
        NoFloor::Lasting("it counts interruptions, and times no operation")
    } else if is_crowded(&slices_of([case])) {
        NoFloor::Crowded
    } else if !slices_of([case]).is_empty() {
        if states.empty_core.is_some() {
            NoFloor::RarelyAlone
        } else {
            NoFloor::NeverEmpty
        }
    } else if case.cpus.len() > 1 && !watches_its_cpus {
        NoFloor::Lasting("the other CPU did not answer when asked whether its core was free")
    } else {
        NoFloor::Lasting("there was no time between its samples to check whether the core was free")
    }
}

fn add_floor(case: &mut Case, states: &HardwareStates) {
    let classifier = SliceClassifier::new(states, &slices_of([&*case]));
    let floors = floors(case, &classifier);
    let state = floors.first().map(|(_, state)| *state);
    match nearest_floor(case, states) {
        Ok(floor) => {
            case.floor = Some(floor);
            case.floor_reason = None;
            case.other_floors = floors.into_iter().skip(1).map(|(floor, _)| floor).collect();
        }
        // If a round has given a reason, that one is more specific, and is kept.
        Err(why) => _ = case.floor_reason.get_or_insert(why.to_string()),
    }

    let slices = slices_in(&case.rounds);
    let populations = Populations {
        alone: population(&slices, |slice| Some(classifier.classify(slice)) == state),
        shared: population(&slices, |slice| {
            classifier.classify(slice) == SliceClass::Shared
        }),
        crowded: population(&slices, |slice| slice.crowded),
    };
    case.populations = Some(populations).filter(|found| *found != Populations::default());

    for round in &mut case.rounds {
        let slices: Vec<&Slice> = round.slices.iter().collect();
        let peers = slices.iter().filter_map(|slice| slice.after.peer);
        round.core_to_core_ns =
            median(peers.map(|peer| f64::from(peer.core_to_core_ns))).map(f64::round);
        round.shared = states.share_of_neighbour(&slices);
    }
}

/// Turns a record's slices into floors, and drops them.
pub fn add_floors(record: &mut Record, kind: CoreKind) {
    let slices = slices_of(&record.cases);
    let states = HardwareStates::seen_in(&slices, kind);
    let regular = slices_in(record.cases.iter().flat_map(|case| &case.rounds));
    record.witnesses = (!regular.is_empty()).then(|| states.sum_up(&regular));

    for case in &mut record.cases {
        if case.status == Status::Ok {
            add_floor(case, &states);
        }
        for round in &mut case.rounds {
            round.slices = Vec::new();
        }
        case.floor_rounds = Vec::new();
    }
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
