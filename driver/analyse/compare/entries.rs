//! From a side's records to each case's values: rounds, pairs of rounds, or boots.

use super::amounts::{self, Amount, Amounts};
use super::values::{FEWEST_BOOTS, Unit, Values};
use latfloor::record::{Case, Quantity, Record, Round, Status};
use latfloor::term::naming::Named;
use latfloor::term::units::plural;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// One round's value of a quantity.
struct Reading<'a> {
    record: &'a Record,
    round: &'a Round,
    value: f64,
}

fn per_round(case: &Case, quantity: Quantity) -> Vec<Option<f64>> {
    let rounds = case.rounds.iter();
    match quantity {
        Quantity::P50 => rounds.map(|round| round.ns.p50).collect(),
        Quantity::P99 => rounds.map(|round| round.ns.p99).collect(),
        Quantity::TimeLost | Quantity::StallRate => {
            let amounts = amounts::per_round(case, quantity).unwrap_or_default();
            amounts.iter().map(|amount| Some(amount.rate())).collect()
        }
    }
}

/// One case in each of a side's records that has it.
#[derive(Default)]
pub struct Entries<'a>(Vec<(&'a Record, &'a Case)>);

impl<'a> Entries<'a> {
    pub fn measured(&self) -> impl Iterator<Item = &(&'a Record, &'a Case)> {
        self.0.iter().filter(|(_, case)| case.status == Status::Ok)
    }

    pub fn failure(&self) -> Option<&Case> {
        self.0
            .iter()
            .map(|(_, case)| *case)
            .find(|case| case.status == Status::Failed)
    }

    pub fn has_result(&self) -> bool {
        let kind = self.measured().next().map(|(_, case)| case.kind);
        kind.is_some_and(|kind| self.values(kind.usual()).is_some())
    }

    pub fn state(&self) -> String {
        match self.0.first() {
            None => "absent".into(),
            Some(_) if self.has_result() => "measured".into(),
            Some((_, case)) => self.failure().unwrap_or(case).excuse(),
        }
    }

    /// `None` unless most rounds have the quantity: those too short for it are the slow ones.
    fn readings(&self, quantity: Quantity) -> Option<Vec<Reading<'a>>> {
        let mut readings = Vec::new();
        let mut rounds = 0;
        for &(record, case) in self.measured() {
            rounds += case.rounds.len();
            for (round, value) in case.rounds.iter().zip(per_round(case, quantity)) {
                readings.extend(value.map(|value| Reading {
                    record,
                    round,
                    value,
                }));
            }
        }
        (!readings.is_empty() && readings.len() * 5 >= rounds * 4).then_some(readings)
    }

    pub fn values(&self, quantity: Quantity) -> Option<Values> {
        let readings = self.readings(quantity)?;
        let of_rounds = |ns| Values {
            ns,
            unit: Unit::Rounds,
        };
        let mut boots = BTreeMap::<&str, Vec<f64>>::new();
        for reading in &readings {
            boots
                .entry(&reading.record.host.boot_id)
                .or_default()
                .push(reading.value);
        }
        if boots.len() < FEWEST_BOOTS {
            return Some(of_rounds(
                readings.iter().map(|reading| reading.value).collect(),
            ));
        }
        let ns = boots.into_values().map(|ns| of_rounds(ns).typical());
        Some(Values {
            ns: ns.collect(),
            unit: Unit::Boots,
        })
    }

    /// As `values`, for a quantity that adds up.
    pub fn amounts(&self, quantity: Quantity, interleaved: bool) -> Option<Amounts> {
        let mut boots = BTreeMap::<&str, Vec<Amount>>::new();
        for (record, case) in self.measured() {
            for amount in amounts::per_round(case, quantity)? {
                boots.entry(&record.host.boot_id).or_default().push(amount);
            }
        }
        if boots.len() >= FEWEST_BOOTS && !interleaved {
            let each = boots.values().map(|rounds| Amount::sum(rounds)).collect();
            return Some(Amounts {
                each,
                unit: Unit::Boots,
            });
        }
        let unit = if interleaved {
            Unit::PairedRounds
        } else {
            Unit::Rounds
        };
        let each: Vec<Amount> = boots.into_values().flatten().collect();
        (!each.is_empty()).then_some(Amounts { each, unit })
    }

    /// The typical value of the rounds that have one, or else zero.
    pub fn typical(&self, quantity: Quantity) -> f64 {
        let rounds = self
            .measured()
            .flat_map(|(_, case)| per_round(case, quantity));
        let values = Values {
            ns: rounds.flatten().collect(),
            unit: Unit::Rounds,
        };
        if values.ns.is_empty() {
            0.0
        } else {
            values.typical()
        }
    }

    pub fn paired_with(&self, other: &Self, quantity: Quantity) -> Option<(Values, Values)> {
        let by_round = |entries: &Self| {
            let mut values = BTreeMap::new();
            for reading in entries.readings(quantity)? {
                values.insert(
                    (pairing(reading.record)?, reading.round.number?),
                    reading.value,
                );
            }
            Some(values)
        };
        let theirs = by_round(other)?;

        let mut a = Values {
            ns: Vec::new(),
            unit: Unit::PairedRounds,
        };
        let mut b = a.clone();
        for (round, ours) in by_round(self)? {
            if let Some(theirs) = theirs.get(&round) {
                a.ns.push(ours);
                b.ns.push(*theirs);
            }
        }
        (!a.ns.is_empty()).then_some((a, b))
    }

    pub fn settings(&self) -> BTreeSet<String> {
        let describe = |(_, case): &(_, &Case)| {
            let settings = case
                .settings
                .iter()
                .map(|(name, value)| format!("{name} {value}, "));
            format!(
                "{}batch {}, {}",
                settings.collect::<String>(),
                case.batch,
                plural(case.cpus.len() as u64, "CPU")
            )
        };
        self.measured().map(describe).collect()
    }

    pub fn step_ns(&self) -> f64 {
        self.measured()
            .map(|(record, case)| record.clock.step_ns / case.batch as f64)
            .fold(0.0, f64::max)
    }
}

pub fn pairing(record: &Record) -> Option<&str> {
    record.run.as_ref()?.pairing.as_deref()
}

/// Every case of either side, in the order first seen.
pub fn gather<'a>(sides: [&'a [Record]; 2]) -> Vec<(&'a Case, [Entries<'a>; 2])> {
    let mut cases = Vec::<(&Case, [Entries; 2])>::new();
    let mut positions = HashMap::new();
    for (side, records) in sides.into_iter().enumerate() {
        for record in records {
            for case in &record.cases {
                let key = (&case.id, case.implementation);
                let position = *positions.entry(key).or_insert(cases.len());
                if position == cases.len() {
                    cases.push((case, Default::default()));
                }
                let (_, entries) = &mut cases[position];
                entries[side].0.push((record, case));
            }
        }
    }
    cases
}
