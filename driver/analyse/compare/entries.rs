//! From a side's records to each case's values: rounds, pairs of rounds, or boots.

use super::inputs::{CaseSettings, Presence};
use super::split::Amounts;
use super::values::{FEWEST_BOOTS, SamplingUnit, Values};
use crate::analyse::amounts::{self, Amount};
use latfloor::record::{Case, Quantity, Record, Status};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// One round's value of a quantity.
pub struct RoundValue<'a> {
    pub record: &'a Record,
    pub round: Option<u32>,
    pub value: f64,
}

fn per_round(case: &Case, quantity: Quantity) -> Vec<Option<f64>> {
    let rounds = case.rounds.iter();
    match quantity {
        Quantity::Floor => Vec::new(),
        Quantity::P50 => rounds.map(|round| round.ns.p50).collect(),
        Quantity::P99 => rounds.map(|round| round.ns.p99).collect(),
        Quantity::TimeLost | Quantity::StallRate => {
            let amounts = amounts::per_round(case, quantity).unwrap_or_default();
            amounts.iter().map(|amount| Some(amount.rate())).collect()
        }
    }
}

/// One value for each boot if there are enough boots, and otherwise one for each round.
pub fn values_of(round_values: &[RoundValue]) -> Values {
    let of_rounds = |ns| Values {
        ns,
        unit: SamplingUnit::Rounds,
    };
    let mut boots = BTreeMap::<&str, Vec<f64>>::new();
    for round_value in round_values {
        boots
            .entry(&round_value.record.host.boot_id)
            .or_default()
            .push(round_value.value);
    }
    if boots.len() < FEWEST_BOOTS {
        return of_rounds(
            round_values
                .iter()
                .map(|round_value| round_value.value)
                .collect(),
        );
    }
    let ns = boots.into_values().map(|ns| of_rounds(ns).typical());
    Values {
        ns: ns.collect(),
        unit: SamplingUnit::Boots,
    }
}

/// The values of the rounds that both sides of an interleaved run have, in matching order.
pub fn pairs_of(ours: &[RoundValue], theirs: &[RoundValue]) -> Option<(Values, Values)> {
    let mut by_round = HashMap::new();
    for round_value in theirs {
        by_round.insert(
            (pairing(round_value.record)?, round_value.round?),
            round_value.value,
        );
    }

    let mut a = Values {
        ns: Vec::new(),
        unit: SamplingUnit::PairedRounds,
    };
    let mut b = a.clone();
    for round_value in ours {
        if let Some(theirs) = by_round.get(&(pairing(round_value.record)?, round_value.round?)) {
            a.ns.push(round_value.value);
            b.ns.push(*theirs);
        }
    }
    (!a.ns.is_empty()).then_some((a, b))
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

    pub fn presence(&self) -> Presence {
        match self.0.first() {
            None => Presence::Absent,
            Some(_) if self.has_result() => Presence::Measured,
            Some((_, first)) => {
                let case = self.failure().unwrap_or(first);
                Presence::WithoutFigures(Box::new(case.clone()))
            }
        }
    }

    /// `None` unless four rounds in five have the quantity. The rounds with too few samples for a
    /// percentile are the slow ones, so leaving out many would bias the result.
    fn round_values(&self, quantity: Quantity) -> Option<Vec<RoundValue<'a>>> {
        let mut round_values = Vec::new();
        let mut rounds = 0;
        for &(record, case) in self.measured() {
            rounds += case.rounds.len();
            for (round, value) in case.rounds.iter().zip(per_round(case, quantity)) {
                round_values.extend(value.map(|value| RoundValue {
                    record,
                    round: round.number,
                    value,
                }));
            }
        }
        (!round_values.is_empty() && round_values.len() * 5 >= rounds * 4).then_some(round_values)
    }

    pub fn values(&self, quantity: Quantity) -> Option<Values> {
        Some(values_of(&self.round_values(quantity)?))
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
                unit: SamplingUnit::Boots,
            });
        }
        let unit = if interleaved {
            SamplingUnit::PairedRounds
        } else {
            SamplingUnit::Rounds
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
            unit: SamplingUnit::Rounds,
        };
        if values.ns.is_empty() {
            0.0
        } else {
            values.typical()
        }
    }

    pub fn paired_with(&self, other: &Self, quantity: Quantity) -> Option<(Values, Values)> {
        pairs_of(
            &self.round_values(quantity)?,
            &other.round_values(quantity)?,
        )
    }

    pub fn settings(&self) -> BTreeSet<CaseSettings> {
        self.measured()
            .map(|(_, case)| CaseSettings::of(case))
            .collect()
    }

    pub fn revisions(&self) -> BTreeSet<u32> {
        self.measured().map(|(_, case)| case.revision).collect()
    }

    pub fn step_ns(&self) -> f64 {
        self.measured()
            .map(|(record, case)| record.clock.step_ns / case.batch as f64)
            .fold(0.0, f64::max)
    }
}

/// The id that the records of one interleaved run share.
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
