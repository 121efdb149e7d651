//! From stretches to floors. The states are found from all of a record's stretches together, since
//! one round may never meet an empty core.

mod edge;
mod states;
#[cfg(test)]
mod tests;

pub use super::witness::work::least_width;
pub use states::{States, THROTTLED};

use crate::record::distribution::Distribution;
use crate::record::order::{TRIM, median, trimmed_mean};
use crate::record::{
    Case, Floor, Population, Populations, Record, Round, RoundFloor, Status, Stretch, encoding,
    rounded,
};
use crate::term::no_floor::NoFloor;
use states::{Filed, Filer, share_of};

/// A round has a floor with this many quiet stretches, and a case with this many such rounds, or
/// with all that it had.
const FEWEST_STRETCHES: usize = 3;
const FEWEST_ROUNDS: usize = 2;

fn stretches_in<'a>(rounds: impl IntoIterator<Item = &'a Round>) -> Vec<&'a Stretch> {
    rounds
        .into_iter()
        .flat_map(|round| &round.stretches)
        .collect()
}

fn all_rounds(case: &Case) -> impl Iterator<Item = &Round> {
    case.rounds.iter().chain(&case.chosen_rounds)
}

pub fn stretches_of<'a>(cases: impl IntoIterator<Item = &'a Case>) -> Vec<&'a Stretch> {
    stretches_in(cases.into_iter().flat_map(all_rounds))
}

/// How many rounds have given the case a floor, at the distance that most have.
pub fn rounds_with_floor(case: &Case, states: &States) -> usize {
    let filer = Filer::new(states, &stretches_of([case]));
    let count = |state| round_floors(case, &filer, state).len();
    quiet_states(states).map(count).max().unwrap_or(0)
}

/// Nearest first.
fn quiet_states(states: &States) -> impl Iterator<Item = Filed> {
    (0..states.distances.len())
        .map(Some)
        .chain([None])
        .map(Filed::Alone)
}

fn cycles(stretch: &Stretch) -> f64 {
    stretch.ns * f64::from(stretch.before.ghz + stretch.after.ghz) / 2.0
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

/// A task that takes this much is in the run queue for the rest of the time as well, which slows
/// every switch and keeps the CPU awake.
fn is_crowded(stretches: &[&Stretch]) -> bool {
    share_of(stretches, |stretch| stretch.crowded) > Some(0.2)
}

fn round_floor(
    round: &Round,
    is_quiet: impl Fn(&Stretch) -> bool,
    waits: bool,
) -> Option<RoundFloor> {
    let quiet: Vec<&Stretch> = round
        .stretches
        .iter()
        .filter(|stretch| is_quiet(stretch))
        .collect();
    let ns = median(quiet.iter().map(|stretch| stretch.ns))?;
    let cycles = median(quiet.iter().map(|stretch| cycles(stretch))).filter(|_| !waits);
    let floor = RoundFloor {
        number: round.number?,
        ns: finely_rounded(ns),
        cycles: cycles.map(finely_rounded),
    };
    let is_crowded = is_crowded(&Vec::from_iter(&round.stretches));
    (quiet.len() >= FEWEST_STRETCHES && !is_crowded && floor.ns > 0.0).then_some(floor)
}

fn round_floors(case: &Case, filer: &Filer, state: Filed) -> Vec<RoundFloor> {
    let is_quiet = |stretch: &Stretch| filer.file(stretch) == state;
    let floors = all_rounds(case).filter_map(|round| round_floor(round, is_quiet, case.waits));
    let mut floors: Vec<RoundFloor> = floors.collect();
    floors.sort_unstable_by_key(|floor| floor.number);
    floors
}

fn floor_in(case: &Case, filer: &Filer, state: Filed) -> Option<Floor> {
    let is_quiet = |stretch: &Stretch| filer.file(stretch) == state;
    let rounds = round_floors(case, filer, state);
    if rounds.is_empty() || rounds.len() < FEWEST_ROUNDS.min(case.rounds.len()) {
        return None;
    }

    let stretches = stretches_of([case]);
    let quiet = stretches.iter().filter(|stretch| is_quiet(stretch));
    let distances = quiet.filter_map(|stretch| Some(f64::from(stretch.after.peer?.distance_ns)));
    Some(Floor {
        ns: typical(rounds.iter().map(|round| round.ns)),
        cycles: (!case.waits).then(|| typical(rounds.iter().filter_map(|round| round.cycles))),
        share: share_of(&stretches, is_quiet)?,
        distance_ns: median(distances).map(rounded),
        rounds,
        ..Floor::default()
    })
}

/// The case's floors and the state of each, nearest first. The intervals are left to the driver.
fn floors(case: &Case, filer: &Filer) -> Vec<(Floor, Filed)> {
    let floor_at = |state| Some((floor_in(case, filer, state)?, state));
    quiet_states(filer.states).filter_map(floor_at).collect()
}

/// An empty core sleeps more deeply than a shared one, so waking it can take longer. That is no
/// floor.
fn is_slower_alone(case: &Case, filer: &Filer, floor: &Floor) -> bool {
    let stretches = stretches_of([case]);
    let shared = stretches
        .iter()
        .filter(|stretch| filer.file(stretch) == Filed::Shared);
    let times: Vec<f64> = shared.map(|stretch| stretch.ns).collect();
    let is_well_seen = times.len() * 10 >= stretches.len();
    case.waits && is_well_seen && median(times).is_some_and(|shared| floor.ns > 1.1 * shared)
}

pub fn nearest_floor(case: &Case, states: &States) -> Result<Floor, NoFloor> {
    let filer = Filer::new(states, &stretches_of([case]));
    match floors(case, &filer).into_iter().next() {
        Some((floor, _)) if is_slower_alone(case, &filer, &floor) => Err(NoFloor::SlowerAlone),
        Some((floor, _)) => Ok(floor),
        None => Err(why_none(case, states)),
    }
}

fn population(stretches: &[&Stretch], belongs: impl Fn(&Stretch) -> bool) -> Option<Population> {
    let members = stretches.iter().filter(|stretch| belongs(stretch));
    let times: Vec<f64> = members.map(|stretch| stretch.ns).collect();
    // Bins 2 % wide are all that a chart needs, and keep the record small.
    let coarse_ps = |ns: &f64| (((ns * 1e3).ln() * 50.0).round() / 50.0).exp() as u64;
    let distribution = Distribution::new(times.iter().map(|ns| (coarse_ps(ns), 1)));
    Some(Population {
        share: share_of(stretches, belongs)?,
        histogram: encoding::encode(distribution.bins_ps()),
        ns: rounded(median(times)?),
    })
}

fn why_none(case: &Case, states: &States) -> NoFloor {
    let watches_its_cpus = case.stalls.is_some();
    if !case.kind.makes_samples() {
        NoFloor::Interruptions
    } else if is_crowded(&stretches_of([case])) {
        NoFloor::Crowded
    } else if !stretches_of([case]).is_empty() {
        if states.edge.is_some() {
            NoFloor::RarelyAlone
        } else {
            NoFloor::NoEdge
        }
    } else if case.cpus.len() > 1 && !watches_its_cpus {
        NoFloor::PeerAbsent
    } else {
        NoFloor::Unwitnessed
    }
}

fn file_case(case: &mut Case, states: &States) {
    let filer = Filer::new(states, &stretches_of([&*case]));
    let floors = floors(case, &filer);
    let state = floors.first().map(|(_, state)| *state);
    match nearest_floor(case, states) {
        Ok(floor) => {
            case.floor = Some(floor);
            case.floor_reason = None;
            case.other_floors = floors.into_iter().skip(1).map(|(floor, _)| floor).collect();
        }
        // A round's own reason is nearer to the cause.
        Err(why) => _ = case.floor_reason.get_or_insert(why.to_string()),
    }

    let stretches = stretches_in(&case.rounds);
    let populations = Populations {
        alone: population(&stretches, |stretch| Some(filer.file(stretch)) == state),
        shared: population(&stretches, |stretch| filer.file(stretch) == Filed::Shared),
        crowded: population(&stretches, |stretch| stretch.crowded),
    };
    case.populations = Some(populations).filter(|found| *found != Populations::default());

    for round in &mut case.rounds {
        let stretches: Vec<&Stretch> = round.stretches.iter().collect();
        let peers = stretches.iter().filter_map(|stretch| stretch.after.peer);
        round.distance_ns = median(peers.map(|peer| f64::from(peer.distance_ns))).map(f64::round);
        round.shared = states.share_of_neighbour(&stretches);
    }
}

/// Turns a record's stretches into floors, and drops them.
pub fn file_stretches(record: &mut Record, least_width: f64) {
    let stretches = stretches_of(&record.cases);
    let states = States::seen_in(&stretches, least_width);
    let as_found = stretches_in(record.cases.iter().flat_map(|case| &case.rounds));
    record.witnesses = (!as_found.is_empty()).then(|| states.sum_up(&as_found));

    for case in &mut record.cases {
        if case.status == Status::Ok {
            file_case(case, &states);
        }
        for round in &mut case.rounds {
            round.stretches = Vec::new();
        }
        case.chosen_rounds = Vec::new();
    }
}
