//! From a side's records to each case's values: rounds, pairs of rounds, or boots.

use super::verdict::{FEWEST_BOOTS, Unit, Values};
use latfloor::record::{Case, Record, Status, Summary};
use latfloor::term::units::plural;
use std::collections::{BTreeMap, BTreeSet, HashMap};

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

    pub fn state(&self) -> String {
        match self.0.first() {
            None => "absent".into(),
            Some(_) if self.values(P50).is_some() => "measured".into(),
            Some((_, case)) => self.failure().unwrap_or(case).excuse(),
        }
    }

    /// The percentile of each round. `None` unless most rounds were long enough: the rest are the
    /// slow ones.
    fn rounds(&self, pick: Pick) -> Option<Vec<(&'a Record, Option<u32>, f64)>> {
        let rounds = || {
            self.measured()
                .flat_map(|(record, case)| case.rounds.iter().map(|round| (*record, round)))
        };
        let values: Vec<_> = rounds()
            .filter_map(|(record, round)| Some((record, round.number, pick(&round.ns)?)))
            .collect();
        (!values.is_empty() && values.len() * 5 >= rounds().count() * 4).then_some(values)
    }

    pub fn values(&self, pick: Pick) -> Option<Values> {
        let rounds = self.rounds(pick)?;
        let mut boots = BTreeMap::<&str, Vec<f64>>::new();
        for (record, _, ns) in rounds.iter() {
            boots.entry(&record.host.boot_id).or_default().push(*ns);
        }
        Some(if boots.len() >= FEWEST_BOOTS {
            Values {
                ns: boots
                    .into_values()
                    .map(|ns| {
                        Values {
                            ns,
                            unit: Unit::Rounds,
                        }
                        .typical()
                    })
                    .collect(),
                unit: Unit::Boots,
            }
        } else {
            Values {
                ns: rounds.into_iter().map(|(_, _, ns)| ns).collect(),
                unit: Unit::Rounds,
            }
        })
    }

    pub fn paired_with(&self, other: &Self, pick: Pick) -> Option<(Values, Values)> {
        let by_round = |entries: &Self| -> Option<BTreeMap<_, f64>> {
            entries
                .rounds(pick)?
                .into_iter()
                .map(|(record, number, ns)| Some(((pairing(record)?, number?), ns)))
                .collect()
        };
        let ours = by_round(self)?;
        let theirs = by_round(other)?;
        let (a, b): (Vec<f64>, Vec<f64>) = ours
            .iter()
            .filter_map(|(round, ns)| Some((*ns, *theirs.get(round)?)))
            .unzip();
        (!a.is_empty()).then_some((
            Values {
                ns: a,
                unit: Unit::PairedRounds,
            },
            Values {
                ns: b,
                unit: Unit::PairedRounds,
            },
        ))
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

pub type Pick = fn(&Summary) -> Option<f64>;
pub const P50: Pick = |ns| ns.p50;
pub const P99: Pick = |ns| ns.p99;

pub fn pairing(record: &Record) -> Option<&str> {
    record.run.as_ref()?.pairing.as_deref()
}

/// Every case of either side, in the order first seen.
pub fn gather<'a>(sides: [&'a [Record]; 2]) -> Vec<(&'a Case, [Entries<'a>; 2])> {
    let mut cases = Vec::<(&Case, [Entries; 2])>::new();
    let mut positions = HashMap::new();
    for (side, records) in sides.into_iter().enumerate() {
        for (record, case) in records
            .iter()
            .flat_map(|record| record.cases.iter().map(move |case| (record, case)))
        {
            let position = *positions
                .entry((&case.id, case.implementation))
                .or_insert(cases.len());
            if position == cases.len() {
                cases.push((case, Default::default()));
            }
            cases[position].1[side].0.push((record, case));
        }
    }
    cases
}
