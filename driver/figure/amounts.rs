//! What was lost to interruptions in each round.

use latfloor::record::{Case, Quantity, Round, Stalls};

/// The numerator and denominator of a rate: stalls or lost nanoseconds over seconds of one CPU, or
/// slow samples over all samples.
#[derive(Debug, Clone, Copy, Default)]
pub struct Amount {
    pub total: f64,
    /// How many events made up the total.
    pub events: f64,
    pub exposure: f64,
}

impl Amount {
    pub fn rate(self) -> f64 {
        self.total / self.exposure
    }

    pub fn sum(amounts: &[Self]) -> Self {
        let mut sum = Self::default();
        for amount in amounts {
            sum.total += amount.total;
            sum.events += amount.events;
            sum.exposure += amount.exposure;
        }
        sum
    }
}

/// Divides a total in proportion to the weights, or evenly if they are all zero.
fn apportion(total: f64, weights: impl Iterator<Item = f64>) -> Vec<f64> {
    let weights: Vec<f64> = weights.collect();
    let sum: f64 = weights.iter().sum();
    let share = |weight: &f64| {
        if sum > 0.0 {
            weight / sum
        } else {
            1.0 / weights.len() as f64
        }
    };
    weights.iter().map(|weight| total * share(weight)).collect()
}

/// The first release kept no count for a round, but did keep when the worst stalls began.
fn worst_stalls_in(stalls: &Stalls, round: usize, rounds: usize) -> f64 {
    let round_s = stalls.observed_ns / 1e9 / rounds as f64;
    let long = stalls
        .worst
        .iter()
        .filter(|stall| stall.length_ns > stalls.threshold_ns);
    long.filter(|stall| ((stall.observed_s / round_s) as usize).min(rounds - 1) == round)
        .count() as f64
}

/// One amount for each round. `None` if the case watched no CPU, or the quantity is no rate.
pub fn per_round(case: &Case, quantity: Quantity) -> Option<Vec<Amount>> {
    let stalls = case
        .stalls
        .as_ref()
        .filter(|stalls| stalls.observed_ns >= 1.0)?;
    let rounds = &case.rounds;
    let watched = rounds
        .iter()
        .map(|round| round.watch.map_or(1.0, |watch| watch.observed_ns.max(1.0)));
    let seconds = apportion(
        stalls.observed_ns / 1e9 * stalls.per_cpu.len().max(1) as f64,
        watched,
    );

    let totals = match quantity {
        Quantity::TimeLost => {
            let lost = |round: &Round| round.samples as f64 * round.ns.mean.unwrap_or(0.0);
            apportion(stalls.lost_ns()?.max(0.0), rounds.iter().map(lost))
        }
        Quantity::StallRate => {
            let count = |(index, round): (usize, &Round)| match round.watch {
                Some(watch) => watch.stalls as f64,
                None => worst_stalls_in(stalls, index, rounds.len()),
            };
            apportion(stalls.count as f64, rounds.iter().enumerate().map(count))
        }
        Quantity::Floor | Quantity::P50 | Quantity::P99 | Quantity::CpuTime => return None,
    };

    let amount = |round: usize| Amount {
        total: totals[round],
        events: if quantity == Quantity::TimeLost {
            rounds[round].samples as f64
        } else {
            totals[round]
        },
        exposure: seconds[round],
    };
    Some((0..rounds.len()).map(amount).collect())
}

/// The size of one independent event, as a part of the total. It is the mean event or the Pearson
/// estimate of dispersion, whichever is larger: events that come in bursts vary more between units
/// than Poisson counts do, and so carry less information.
pub fn clump(units: &[Amount]) -> f64 {
    let sum = Amount::sum(units);
    if sum.total <= 0.0 {
        return 0.0;
    }
    let mut scatter = 0.0;
    for unit in units {
        let expected = sum.rate() * unit.exposure;
        scatter += (unit.total - expected).powi(2) / expected;
    }
    let one_event = sum.total / sum.events.max(1.0);
    one_event.max(scatter / (units.len() - 1).max(1) as f64)
}
