//! Taking figures out of a record, to do arithmetic with.

use latfloor::record::{Case, Implementation, Record};
use latfloor::statistics::order::quantile;

/// The cases that watch a CPU for stalls, with the one that sees the most first.
pub const WATCHERS: [&str; 4] = [
    "jitter/gaps",
    "sleep/default",
    "sleep/tight",
    "sleep/periodic",
];

pub fn measured<'a>(record: &'a Record, id: &str) -> Option<&'a Case> {
    record
        .case(id, Implementation::Rust)
        .filter(|case| case.figures().is_some())
}

/// The cases' floors. If any lacks a floor or has a very uncertain one, these are their p50s
/// instead, because a difference between a floor and a p50 would mean nothing.
pub fn alike<const COUNT: usize>(record: &Record, ids: [&str; COUNT]) -> Option<[f64; COUNT]> {
    let all = |figure: fn(&Case) -> Option<f64>| {
        let figures = ids
            .iter()
            .map(|id| figure(measured(record, id)?).filter(|ns| *ns > 0.0));
        figures.collect::<Option<Vec<f64>>>()?.try_into().ok()
    };
    all(|case| case.floor.as_ref()?.firm_ns()).or_else(|| all(|case| case.ns?.p50))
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
