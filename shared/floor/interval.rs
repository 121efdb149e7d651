//! The interval of a floor, from its rounds.

use crate::record::Floor;
use crate::statistics::estimate::{Estimate, USUAL_RISK};
use crate::statistics::order::{TRIM, median};

/// The fewest rounds that make three batches, and so guard against the host's drift.
pub const FEWEST_ROUNDS_TO_SETTLE: usize = 6;

/// Where a process's memory lies moves a floor by about this much, however well its rounds agree.
const LEAST_UNCERTAINTY: f64 = 0.0025;

/// The half-width by the method of batch means. The host's state lasts longer than a round, so
/// consecutive rounds are correlated, and an interval that takes them as independent is too narrow.
/// The medians of a few long batches of rounds are much less correlated.
fn half_width_over_batches(logs: &[f64], batches: usize, risk: f64) -> Option<f64> {
    let batch =
        |index: usize| &logs[index * logs.len() / batches..(index + 1) * logs.len() / batches];
    let medians: Vec<f64> = (0..batches)
        .filter_map(|index| median(batch(index).iter().copied()))
        .collect();

    let half_width = Estimate::of(&medians, 0.0)?.half_width(risk);
    (batches >= 3).then_some(half_width)
}

/// The confidence interval of the trimmed geometric mean of the rounds' values, which are given in
/// the order in which they were measured.
pub fn log_interval(values: Vec<f64>, risk: f64) -> Option<(f64, f64)> {
    let logs: Vec<f64> = values.into_iter().map(f64::ln).collect();
    let estimate = Estimate::of(&logs, TRIM)?;
    let half_width = estimate
        .half_width(risk)
        .max(half_width_over_batches(&logs, (logs.len() / 2).min(4), risk).unwrap_or(0.0))
        .max(LEAST_UNCERTAINTY);

    let high = (estimate.value + half_width).exp();
    high.is_finite()
        .then(|| ((estimate.value - half_width).exp(), high))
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
    (floor.low, floor.high) = log_interval(times, USUAL_RISK).map(outwards).unzip();
    (floor.cycles_low, floor.cycles_high) = log_interval(cycles, USUAL_RISK).map(outwards).unzip();
}

/// Other processes would differ by more than one process can show, so its interval is never narrower
/// than this.
const LEAST_UNCERTAINTY_WITHIN_ROUND: f64 = 0.01;

/// The interval around `centre`, from the medians of a few batches of consecutive slices.
fn interval_within_round(centre: f64, values: &[f64]) -> Option<(f64, f64)> {
    let logs = Vec::from_iter(values.iter().map(|value| value.ln()));
    let batches = logs.len().min(6);
    let half_width =
        half_width_over_batches(&logs, batches, USUAL_RISK)?.max(LEAST_UNCERTAINTY_WITHIN_ROUND);
    let factor = Some(half_width.exp()).filter(|factor| factor.is_finite())?;
    Some(outwards((centre / factor, centre * factor)))
}

/// For a floor that rests on one round. The values are those of its quiet slices, in their order.
pub fn add_interval_within_round(floor: &mut Floor, times: &[f64], cycles: &[f64]) {
    (floor.low, floor.high) = interval_within_round(floor.ns, times).unzip();
    let in_cycles = floor
        .cycles
        .and_then(|centre| interval_within_round(centre, cycles));
    (floor.cycles_low, floor.cycles_high) = in_cycles.unzip();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_holds_the_truth_when_the_host_changes_slowly() {
        let mut random = fastrand::Rng::with_seed(14);
        let mut held = 0;
        for _ in 0..1000 {
            let mut rounds = Vec::new();
            for _period in 0..4 {
                let host = 100.0 + 10.0 * (random.f64() - random.f64());
                rounds.extend((0..5).map(|_| host + random.f64() - random.f64()));
            }
            let (low, high) = log_interval(rounds, USUAL_RISK).unwrap();
            held += i32::from((low..high).contains(&100.0));
        }
        assert!((910..980).contains(&held), "{held}");
    }
}
