//! What one record says of one figure.

use super::amounts::{self, Amount};
use super::case;
use super::runs::{hash_of, pairing};
use super::thresholds::{FEWEST_ROUNDS, MOST_SCATTER_OF_A_STEADY_FUNCTION};
use crate::store::date;
use latfloor::record::{Case, Floor, Kind, Quantity, Record, Round, UNKNOWN};
use latfloor::statistics::estimate::Estimate;
use latfloor::statistics::order::{TRIM, around_median, median, sorted};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::time::SystemTime;

/// A floor is interpolated between the clock's steps, and resolves about this fraction of a step.
const PART_OF_A_STEP: f64 = 0.25;
/// So many rounds or fewer may all have drawn a case's slow speed.
const ROUNDS_THAT_MAY_AGREE_BY_CHANCE: usize = 4;

/// A coarse clock can give a time of zero, which has no logarithm.
pub(super) fn log(value: f64) -> f64 {
    value.max(1e-9).ln()
}

/// The typical round of a run. Both numbers are of logarithms.
#[derive(Debug, Clone, Copy, Default)]
pub struct Centre {
    pub value: f64,
    /// Its standard error, as far as the run's own rounds show it.
    pub error: f64,
}

impl Centre {
    fn of(values: impl Iterator<Item = f64>, quantity: Quantity) -> Self {
        // The rounds that lie so many standard errors of rank from the middle give the error of a median. Unlike a
        // variance, that ignores a wild round.
        const REACH: f64 = 1.3;

        let logs = sorted(values.map(log));
        let (below, above) = around_median(&logs, REACH).unwrap_or_default();
        let error = (above - below) / 2.0 / REACH;
        let (value, error) = match (quantity, Estimate::of(&logs, TRIM)) {
            (Quantity::P50 | Quantity::CpuTime, Some(mean)) => (mean.value, mean.variance.sqrt()),
            // The lower of two middle rounds, so that most rounds have a tail at least this long.
            (Quantity::P99, Some(_)) => (logs[(logs.len() - 1) / 2], error),
            _ => (median(logs).unwrap_or_default(), error),
        };
        Self { value, error }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct RoundValue {
    pub number: Option<u32>,
    pub value: f64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(from = "f64", into = "f64")]
pub struct RunValues {
    /// The place of its record, or of its record's machine, among those that are read together.
    pub position: usize,
    /// What the record states: a floor, a percentile of all samples, or a rate.
    pub value: f64,
    pub round_count: usize,
    pub rounds: Arc<[RoundValue]>,
    /// For a rate, what each round saw.
    pub amounts: Arc<[Amount]>,
    pub in_time: Centre,
    pub in_cycles: Option<Centre>,

    pub is_valid: bool,
    pub is_steady: bool,
    /// Set for a floor with a very wide interval, and for a p99 that had too few samples.
    pub is_unsure: bool,
    pub step_ns: f64,
    pub core_to_core_ns: Option<f64>,
    pub share_beside_neighbour: Option<f64>,

    pub started: Option<SystemTime>,
    /// These two are hashes.
    pub boot: Option<u64>,
    pub pairing: u64,
}

/// A reference machine keeps no rounds, and its runs had the usual number.
impl From<f64> for RunValues {
    fn from(value: f64) -> Self {
        Self {
            value,
            in_time: Centre::of([value].into_iter(), Quantity::Floor),
            round_count: FEWEST_ROUNDS,
            is_valid: true,
            ..Self::default()
        }
    }
}

impl From<RunValues> for f64 {
    fn from(run: RunValues) -> Self {
        run.value
    }
}

impl RunValues {
    /// With all that the figures of one case have in common, and no values yet.
    pub(super) fn blank(record: &Record, case: &Case) -> Self {
        let boot = &record.host.boot_id;
        Self {
            is_valid: !case::missed_its_cache(record, case),
            step_ns: record.clock.step_ns / case.batch as f64,
            core_to_core_ns: case::core_to_core_ns(record, case),
            share_beside_neighbour: case::share_beside_neighbour(record, case),
            started: date::started(record),
            boot: (boot != UNKNOWN).then(|| hash_of(boot)),
            pairing: hash_of(&pairing(record)),
            ..Self::default()
        }
    }

    fn with_rounds(&self, value: f64, rounds: Vec<RoundValue>, quantity: Quantity) -> Self {
        Self {
            value,
            in_time: Centre::of(rounds.iter().map(|round| round.value), quantity),
            round_count: rounds.len(),
            rounds: rounds.into(),
            ..self.clone()
        }
    }

    /// Whether the user's function takes much the same number of cycles in every round, and never sleeps.
    fn shows_steady_function(&self, case: &Case) -> bool {
        let sleeps = case.usage.get("voluntary_switches") > Some(&0.01);
        let scatter = |centre: Centre| centre.error * (self.rounds.len() as f64).sqrt();
        let is_even = |cycles| scatter(cycles) <= MOST_SCATTER_OF_A_STEADY_FUNCTION;
        case.probe() == "call"
            && !sleeps
            && self.rounds.len() >= 3
            && self.in_cycles.is_some_and(is_even)
    }

    pub(super) fn of_floor(&self, case: &Case, floor: &Floor) -> Option<Self> {
        floor.rounds.first()?;
        let rounds = floor.rounds.iter().map(|round| RoundValue {
            number: Some(round.number),
            value: round.ns,
        });
        let mut run = self.with_rounds(floor.ns, rounds.collect(), Quantity::Floor);

        let cycles = floor.rounds.iter().map(|round| round.cycles);
        let cycles: Option<Vec<f64>> = cycles.map(|it| it.filter(|it| *it > 0.0)).collect();
        run.in_cycles = cycles.map(|cycles| Centre::of(cycles.into_iter(), Quantity::Floor));
        run.is_steady = case::is_steady(case) || run.shows_steady_function(case);
        run.is_unsure = floor.is_very_wide();
        run.step_ns *= PART_OF_A_STEP;
        run.core_to_core_ns = floor.core_to_core_ns;

        // A neighbour only slows a case. So a floor above the typical round shows that other processes were faster
        // than the few which gave it.
        let typical = median(case.rounds.iter().filter_map(|round| round.ns.p50));
        let excess = typical.map_or(0.0, |typical| run.in_time.value - log(typical));
        if run.rounds.len() <= ROUNDS_THAT_MAY_AGREE_BY_CHANCE && floor.core_to_core_ns.is_none() {
            for centre in run.in_cycles.iter_mut().chain([&mut run.in_time]) {
                centre.error = centre.error.hypot(2.0 * excess.max(0.0));
            }
        }
        Some(run)
    }

    /// `None` unless four rounds in five have the quantity, since leaving out many would bias it.
    pub(super) fn by_round(&self, case: &Case, quantity: Quantity) -> Option<Self> {
        let amounts = amounts::per_round(case, quantity).unwrap_or_default();
        let of_round = |(index, round): (usize, &Round)| {
            let value = match quantity {
                Quantity::P50 => round.ns.p50?,
                Quantity::CpuTime => round.cpu_ns?,
                // A side that has become much slower may have too few samples for a p99 just because of that. Its
                // slowest sample is then the nearest thing.
                Quantity::P99 => round.ns.p99.or(round.ns.max)?,
                _ => amounts.get(index)?.rate(),
            };
            let number = round.number;
            Some(RoundValue { number, value })
        };
        let rounds = Vec::from_iter(case.rounds.iter().enumerate().filter_map(of_round));
        if case.kind == Kind::Latency && 5 * rounds.len() < 4 * case.rounds.len() {
            return None;
        }

        let typical = median(rounds.iter().map(|round| round.value))?;
        let stated = match quantity {
            Quantity::P50 => case.ns.and_then(|ns| ns.p50),
            Quantity::P99 => case.ns.and_then(|ns| ns.p99),
            _ => (!amounts.is_empty()).then(|| Amount::sum(&amounts).rate()),
        };
        Some(Self {
            amounts: amounts.into(),
            is_unsure: quantity == Quantity::P99 && stated.is_none(),
            ..self.with_rounds(stated.unwrap_or(typical), rounds, quantity)
        })
    }
}
