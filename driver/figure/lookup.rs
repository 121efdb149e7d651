//! Taking figures out of a record, to do arithmetic with.

use super::Figure;
use super::cases::CaseFigures;
use latfloor::record::{Case, Implementation, Quantity, Record};
use latfloor::statistics::order::quantile;

/// The cases that watch a CPU for stalls, with the one that sees the most first.
pub const WATCHERS: [&str; 4] = [
    "jitter/gaps",
    "sleep/default",
    "sleep/tight",
    "sleep/periodic",
];

/// The cases that stand for a whole run, each with its name in everyday words.
pub const HEADLINES: [(&str, &str); 7] = [
    ("getpid/syscall", "System call"),
    ("yield/process", "Process switch"),
    ("wake/idle", "Waking an idle CPU"),
    ("sleep/default", "Oversleep of a timer"),
    ("exec/main", "Process start"),
    ("tcp/blocking", "TCP round trip, loopback"),
    ("fsync/append", "Append and sync to disk"),
];

pub fn is_headline(id: &str) -> bool {
    HEADLINES.iter().any(|(headline, _)| *headline == id)
}

pub fn measured<'a>(record: &'a Record, id: &str) -> Option<&'a Case> {
    record
        .case(id, Implementation::Rust)
        .filter(|case| case.figures().is_some())
}

/// The cases' floors, at the lowest core-to-core latency that all of those on two CPUs met. If any
/// lacks such a floor, they are all p50s instead, because a difference between a floor and a p50
/// would mean nothing. `None` if a case has no figure at all.
pub fn side_by_side(record: &Record, cases: &[&Case]) -> Option<Vec<Figure>> {
    let cases = Vec::from_iter(cases.iter().map(|case| CaseFigures::of_run(record, case)));
    let floors_at = |core_to_core_ns| {
        let floor_of = |case: &CaseFigures| {
            let floor = case.floor_at(None).or(case.floor_at(core_to_core_ns));
            floor.filter(|floor| floor.is_firm()).cloned()
        };
        cases.iter().map(floor_of).collect()
    };
    let p50_of = |case: &CaseFigures| case.get(Quantity::P50).cloned();

    let mut floors = cases.iter().flat_map(CaseFigures::floors);
    floors
        .find_map(|floor| floors_at(floor.core_to_core_ns()))
        .or_else(|| cases.iter().map(p50_of).collect())
}

/// The times of these cases side by side, and whether they are floors or p50s. `None` unless all of them are valid.
pub fn alike<const COUNT: usize>(
    record: &Record,
    ids: [&str; COUNT],
) -> Option<([f64; COUNT], Quantity)> {
    let cases: Option<Vec<&Case>> = ids.iter().map(|id| measured(record, id)).collect();
    let figures = side_by_side(record, &cases?)?;
    let valid = figures.iter().filter(|figure| figure.is_valid());
    let times = Vec::from_iter(valid.map(Figure::value).filter(|ns| *ns > 0.0));
    Some((times.try_into().ok()?, figures.first()?.quantity))
}

/// Half the interquartile range, as a share of the median.
pub fn spread(values: &[f64]) -> Option<f64> {
    let [low, middle, high] =
        [0.25, 0.5, 0.75].map(|share| quantile(values.iter().copied(), share));
    Some((high? - low?) / 2.0 / middle?).filter(|spread| values.len() >= 3 && spread.is_finite())
}

/// How much a case's median varies between rounds.
pub fn round_spread(case: &Case) -> Option<f64> {
    let medians = case.rounds.iter().filter_map(|round| round.ns.p50);
    spread(&Vec::from_iter(medians))
}
