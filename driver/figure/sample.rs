//! One quantity of one case, by round and by run, in the records of one side.

use super::amounts::{self, Amount};
use super::case;
use super::runs::pairing;
use super::split::Amounts;
use super::thresholds::{FEWEST_RUNS, Repeatability};
use super::values::{SamplingUnit, Values};
use latfloor::record::{Case, Floor, Quantity, Record, Round};
use latfloor::statistics::order::median;
use latfloor::statistics::sorting::Sorting;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// A floor is interpolated between the clock's steps, and resolves about this fraction of a step.
const PART_OF_A_STEP: f64 = 0.25;

/// A case that has figures, and the record that it is in.
pub type Measured<'a> = (&'a Record, &'a Case);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Unit {
    Nanoseconds,
    Cycles,
}

struct RoundValue {
    number: Option<u32>,
    ns: f64,
    cycles: Option<f64>,
}

impl RoundValue {
    fn value_in(&self, unit: Unit) -> f64 {
        self.cycles
            .filter(|_| unit == Unit::Cycles)
            .unwrap_or(self.ns)
    }
}

struct RunValues<'a> {
    record: &'a Record,
    case: &'a Case,
    rounds: Vec<RoundValue>,
    core_to_core_ns: Option<f64>,
}

pub struct Figure<'a> {
    pub quantity: Quantity,
    /// False if the case missed its cache in every run. The runs that missed it are otherwise left
    /// out.
    pub is_valid: bool,
    runs: Vec<RunValues<'a>>,
}

fn core_to_core_of_rounds(case: &Case) -> Option<f64> {
    median(case.rounds.iter().filter_map(|round| round.core_to_core_ns))
}

impl<'a> Figure<'a> {
    /// `None` if no run has a value.
    fn new(quantity: Quantity, runs: impl Iterator<Item = RunValues<'a>>) -> Option<Self> {
        let (missed, valid): (Vec<_>, Vec<_>) = runs
            .filter(|run| !run.rounds.is_empty())
            .partition(|run| case::missed_its_cache(run.record, run.case));
        let is_valid = !valid.is_empty();
        let runs = if is_valid { valid } else { missed };
        (!runs.is_empty()).then_some(Self {
            quantity,
            is_valid,
            runs,
        })
    }

    /// The floor at one core-to-core latency.
    pub fn floor_at(measured: &[Measured<'a>], core_to_core_ns: Option<f64>) -> Option<Self> {
        let of_run = |&(record, case): &Measured<'a>| {
            let floor = case
                .floors()
                .into_iter()
                .find(|floor| floor.is_at(core_to_core_ns))?;
            let rounds = floor.rounds.iter().map(|round| RoundValue {
                number: Some(round.number),
                ns: round.ns,
                cycles: round.cycles.filter(|cycles| *cycles > 0.0),
            });
            Some(RunValues {
                record,
                case,
                rounds: rounds.collect(),
                core_to_core_ns: floor.core_to_core_ns,
            })
        };
        Self::new(Quantity::Floor, measured.iter().filter_map(of_run))
    }

    /// A floor for each core-to-core latency that the side saw, the lowest first.
    pub fn floors(measured: &[Measured<'a>]) -> Vec<Self> {
        let mut floors: Vec<&Floor> = measured
            .iter()
            .flat_map(|(_, case)| case.floors())
            .collect();
        floors.order_by_key(|floor| floor.core_to_core_ns.map(|ns| ns as u64));
        floors.dedup_by(|farther, nearer| farther.is_at(nearer.core_to_core_ns));

        let at_each = floors
            .iter()
            .map(|floor| Self::floor_at(measured, floor.core_to_core_ns));
        at_each.flatten().collect()
    }

    /// A percentile or a rate in each round. `None` unless four rounds in five have it, since
    /// leaving out many would bias it.
    pub fn by_round(measured: &[Measured<'a>], quantity: Quantity) -> Option<Self> {
        let of_run = |&(record, case): &Measured<'a>| {
            let amounts = amounts::per_round(case, quantity).unwrap_or_default();
            let of_round = |(index, round): (usize, &Round)| {
                let ns = match quantity {
                    Quantity::P50 => round.ns.p50?,
                    Quantity::CpuTime => round.cpu_ns?,
                    // A side that has become much slower may have too few samples for a p99 just
                    // because of that. Its slowest sample is then the nearest thing.
                    Quantity::P99 => round.ns.p99.or(round.ns.max)?,
                    _ => amounts.get(index)?.rate(),
                };
                Some(RoundValue {
                    number: round.number,
                    ns,
                    cycles: None,
                })
            };
            let rounds = case
                .rounds
                .iter()
                .enumerate()
                .filter_map(of_round)
                .collect();
            RunValues {
                record,
                case,
                rounds,
                core_to_core_ns: core_to_core_of_rounds(case),
            }
        };

        let runs: Vec<RunValues> = measured.iter().map(of_run).collect();
        let with_value: usize = runs.iter().map(|run| run.rounds.len()).sum();
        let all: usize = runs.iter().map(|run| run.case.rounds.len()).sum();
        Self::new(quantity, runs.into_iter()).filter(|_| 5 * with_value >= 4 * all)
    }

    fn rounds(&self) -> impl Iterator<Item = &RoundValue> {
        self.runs.iter().flat_map(|run| &run.rounds)
    }

    pub fn repeatability(&self) -> Repeatability {
        let is_steady = self.runs.iter().all(|run| case::is_steady(run.case));
        Repeatability::of(self.quantity, is_steady)
    }

    pub fn has_cycles(&self) -> bool {
        self.rounds().all(|round| round.cycles.is_some())
    }

    pub fn core_to_core_ns(&self) -> Option<f64> {
        median(self.runs.iter().filter_map(|run| run.core_to_core_ns))
    }

    pub fn share_beside_neighbour(&self) -> Option<f64> {
        let shares = self
            .runs
            .iter()
            .map(|run| case::share_beside_neighbour(run.record, run.case));
        Some(shares.sum::<Option<f64>>()? / self.runs.len() as f64)
    }

    /// The smallest difference that the clock can show in this figure.
    pub fn step_ns(&self) -> f64 {
        let steps = self
            .runs
            .iter()
            .map(|run| run.record.clock.step_ns / run.case.batch as f64);
        let part = if self.quantity == Quantity::Floor {
            PART_OF_A_STEP
        } else {
            1.0
        };
        part * steps.fold(0.0, f64::max)
    }

    /// The largest unit of which there are enough: boots, runs, or else rounds.
    pub fn sampling_unit(&self) -> SamplingUnit {
        let boots: BTreeSet<&str> = self
            .runs
            .iter()
            .map(|run| &*run.record.host.boot_id)
            .collect();
        if boots.len() >= FEWEST_RUNS {
            SamplingUnit::Boots
        } else if self.runs.len() >= FEWEST_RUNS {
            SamplingUnit::Runs
        } else {
            SamplingUnit::Rounds
        }
    }

    /// Gathers what `of_run` gives for each round into one list for each sampling unit.
    fn by_unit<T>(&self, unit: SamplingUnit, of_run: impl Fn(&RunValues) -> Vec<T>) -> Vec<Vec<T>> {
        let mut units = BTreeMap::<(&str, usize, usize), Vec<T>>::new();
        for (position, run) in self.runs.iter().enumerate() {
            for (round, value) in of_run(run).into_iter().enumerate() {
                let key = match unit {
                    SamplingUnit::Boots => (&*run.record.host.boot_id, 0, 0),
                    SamplingUnit::Runs => ("", position, 0),
                    SamplingUnit::Rounds | SamplingUnit::PairedRounds => ("", position, round),
                };
                units.entry(key).or_default().push(value);
            }
        }
        units.into_values().collect()
    }

    pub fn values(&self, sampling_unit: SamplingUnit, unit: Unit) -> Values {
        let of_run = |run: &RunValues| {
            run.rounds
                .iter()
                .map(|round| round.value_in(unit))
                .collect()
        };
        let typical = |each: Vec<f64>| match each[..] {
            [only] => only,
            _ => Values {
                each,
                unit: SamplingUnit::Rounds,
            }
            .typical(),
        };
        let units = self.by_unit(sampling_unit, of_run);
        Values {
            each: units.into_iter().map(typical).collect(),
            unit: sampling_unit,
        }
    }

    /// As `values`, for a rate. It is made of totals, because a rare long stall is what it measures.
    pub fn amounts(&self, unit: SamplingUnit) -> Amounts {
        let of_run =
            |run: &RunValues| amounts::per_round(run.case, self.quantity).unwrap_or_default();
        let units = self.by_unit(unit, of_run);
        Amounts {
            each: units.iter().map(|rounds| Amount::sum(rounds)).collect(),
            unit,
        }
    }

    /// The times of the rounds that both sides of an interleaved run have, in matching order.
    pub fn paired_with(&self, other: &Self) -> Option<[Values; 2]> {
        let mut theirs = HashMap::new();
        for run in &other.runs {
            for round in &run.rounds {
                theirs.insert((pairing(run.record)?, round.number?), round.ns);
            }
        }

        let mut a = Vec::new();
        let mut b = Vec::new();
        for run in &self.runs {
            for round in &run.rounds {
                if let Some(ns) = theirs.get(&(pairing(run.record)?, round.number?)) {
                    a.push(round.ns);
                    b.push(*ns);
                }
            }
        }
        (!a.is_empty()).then(|| {
            [a, b].map(|each| Values {
                each,
                unit: SamplingUnit::PairedRounds,
            })
        })
    }

    pub fn round_count(&self) -> usize {
        self.rounds().count()
    }
}
