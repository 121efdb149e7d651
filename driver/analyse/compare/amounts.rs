//! What was lost to interruptions in each round, and whether two sides differ in its rate.
//!
//! Events can be rare or absent, so a logarithm of each round's amount will not do. The test asks
//! how the events of both sides together divide between them.

use super::values::Unit;
use latfloor::record::{Case, Quantity, Round, Stalls};
use statrs::distribution::{Beta, ContinuousCDF};

/// Stalls or nanoseconds, in so many seconds of one CPU.
#[derive(Debug, Clone, Copy, Default)]
pub struct Amount {
    pub total: f64,
    /// How many events made up the total.
    pub events: f64,
    pub seconds: f64,
}

impl Amount {
    pub fn rate(self) -> f64 {
        self.total / self.seconds
    }

    pub fn sum(amounts: &[Self]) -> Self {
        let mut sum = Self::default();
        for amount in amounts {
            sum.total += amount.total;
            sum.events += amount.events;
            sum.seconds += amount.seconds;
        }
        sum
    }
}

/// One side's amounts, one for each unit.
pub struct Amounts {
    pub each: Vec<Amount>,
    pub unit: Unit,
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
        Quantity::Floor | Quantity::P50 | Quantity::P99 => return None,
    };

    let amount = |round: usize| Amount {
        total: totals[round],
        events: if quantity == Quantity::TimeLost {
            rounds[round].samples as f64
        } else {
            totals[round]
        },
        seconds: seconds[round],
    };
    Some((0..rounds.len()).map(amount).collect())
}

/// How much of a side's total counts as one independent event. Events that come in bursts make the
/// units scatter more than chance would, and so count for less.
fn clump(units: &[Amount]) -> f64 {
    let sum = Amount::sum(units);
    if sum.total <= 0.0 {
        return 0.0;
    }
    let mut scatter = 0.0;
    for unit in units {
        let expected = sum.rate() * unit.seconds;
        scatter += (unit.total - expected).powi(2) / expected;
    }
    let one_event = sum.total / sum.events.max(1.0);
    one_event.max(scatter / (units.len() - 1).max(1) as f64)
}

/// Two sides' independent events.
#[derive(Debug, Clone, Copy)]
pub struct Split {
    a: f64,
    b: f64,
    /// The logarithm of B's time over A's.
    exposure: f64,
}

impl Split {
    /// `None` if neither side saw anything.
    pub fn between(a: &[Amount], b: &[Amount]) -> Option<Self> {
        let clump = clump(a).max(clump(b));
        let a = Amount::sum(a);
        let b = Amount::sum(b);
        (clump > 0.0).then(|| Self {
            a: a.total / clump,
            b: b.total / clump,
            exposure: (b.seconds / a.seconds).ln(),
        })
    }

    /// The logarithm of B's rate over A's. Infinite where one side saw nothing.
    pub fn value(self) -> f64 {
        (self.b / self.a).ln() - self.exposure
    }

    /// About how far one of so many units strays from the others, as a logarithm. With few events
    /// chance accounts for most of that, and the test allows for chance already, so it is capped.
    pub fn scatter(self, units: usize) -> f64 {
        (units as f64 * (1.0 / self.a + 1.0 / self.b))
            .sqrt()
            .min(1.0)
    }

    fn swapped(self) -> Self {
        Self {
            a: self.b,
            b: self.a,
            exposure: -self.exposure,
        }
    }

    /// The chance that B gets at least its part, if the true value is this.
    pub fn chance_of_more(self, value: f64) -> f64 {
        let expected_share = 1.0 / (1.0 + (-value - self.exposure).exp());
        Beta::new(self.b, self.a + 1.0).map_or(1.0, |beta| beta.cdf(expected_share))
    }

    pub fn chance_of_fewer(self, value: f64) -> f64 {
        self.swapped().chance_of_more(-value)
    }

    /// The 95 % interval of `value`, after Clopper and Pearson.
    pub fn interval(self) -> (f64, f64) {
        (self.lowest(), -self.swapped().lowest())
    }

    fn lowest(self) -> f64 {
        if self.b == 0.0 {
            return f64::NEG_INFINITY;
        }
        let mut low = -40.0;
        let mut high = 40.0;
        while high - low > 1e-9 {
            let middle = (low + high) / 2.0;
            if self.chance_of_more(middle) < 0.025 {
                low = middle;
            } else {
                high = middle;
            }
        }
        low
    }

    /// As it would be with `factor` times as many units.
    pub fn scaled(self, factor: f64) -> Self {
        Self {
            a: self.a * factor,
            b: self.b * factor,
            ..self
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stalls(counts: &[u8]) -> Vec<Amount> {
        let amount = |count: &u8| Amount {
            total: f64::from(*count),
            events: f64::from(*count),
            seconds: 1.0,
        };
        counts.iter().map(amount).collect()
    }

    #[test]
    fn evenly_spread_events_get_the_exact_binomial_test() {
        let split = Split::between(&stalls(&[0; 10]), &stalls(&[1; 10])).unwrap();
        assert!((split.chance_of_more(0.0) * 1024.0 - 1.0).abs() < 1e-9);
        assert_eq!(split.chance_of_fewer(0.0), 1.0);

        // All ten fall to B one time in forty if its true share is this.
        let share = 0.025f64.powf(0.1);
        let (low, high) = split.interval();
        assert!((low.exp() - share / (1.0 - share)).abs() < 1e-6);
        assert_eq!(high, f64::INFINITY);
    }

    #[test]
    fn one_burst_counts_as_one_event() {
        let burst = stalls(&[0, 0, 0, 200, 0, 0, 0, 0, 0, 0]);
        let split = Split::between(&stalls(&[0; 10]), &burst).unwrap();
        assert!((split.chance_of_more(0.0) - 0.5).abs() < 1e-9);
    }
}
