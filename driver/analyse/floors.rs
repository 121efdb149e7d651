//! The interval of a floor, from its rounds.

use super::statistics::Estimate;
use latfloor::record::order::TRIM;
use latfloor::record::{Floor, Record};

/// The 95 % interval of the values' trimmed geometric mean.
pub fn log_interval(values: Vec<f64>) -> Option<(f64, f64)> {
    let logs: Vec<f64> = values.into_iter().map(f64::ln).collect();
    let (low, high) = Estimate::of(&logs, TRIM)?.interval();
    (low.is_finite() && high.is_finite()).then(|| (low.exp(), high.exp()))
}

/// Rounded outwards, so that it holds the rounded floor.
fn outwards((low, high): (f64, f64)) -> (f64, f64) {
    ((low * 1e3).floor() / 1e3, (high * 1e3).ceil() / 1e3)
}

pub fn add_interval(floor: &mut Floor) {
    let times = floor.rounds.iter().map(|round| round.ns).collect();
    let cycles = floor
        .rounds
        .iter()
        .filter_map(|round| round.cycles)
        .collect();
    (floor.low, floor.high) = log_interval(times).map(outwards).unzip();
    (floor.cycles_low, floor.cycles_high) = log_interval(cycles).map(outwards).unzip();
}

pub fn add_intervals(record: &mut Record) {
    for case in &mut record.cases {
        for floor in case.floor.iter_mut().chain(&mut case.other_floors) {
            add_interval(floor);
        }
    }
}
