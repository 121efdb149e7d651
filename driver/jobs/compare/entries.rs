//! One case in the records of one side.

use super::inputs::{CaseSettings, Presence};
use crate::figure::sample::{Figure, Measured};
use latfloor::record::{Case, Record, Status};
use std::collections::{BTreeSet, HashMap};

/// One case in each of a side's records that has it.
#[derive(Default)]
pub struct Entries<'a>(Vec<(&'a Record, &'a Case)>);

impl<'a> Entries<'a> {
    pub fn measured(&self) -> Vec<Measured<'a>> {
        self.0
            .iter()
            .copied()
            .filter(|(_, case)| case.status == Status::Ok)
            .collect()
    }

    pub fn failure(&self) -> Option<&Case> {
        self.0
            .iter()
            .map(|(_, case)| *case)
            .find(|case| case.status == Status::Failed)
    }

    pub fn has_result(&self) -> bool {
        let measured = self.measured();
        measured
            .first()
            .is_some_and(|(_, case)| Figure::by_round(&measured, case.kind.usual()).is_some())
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

    pub fn settings(&self) -> BTreeSet<CaseSettings> {
        self.measured()
            .iter()
            .map(|(_, case)| CaseSettings::of(case))
            .collect()
    }

    pub fn revisions(&self) -> BTreeSet<u32> {
        self.measured()
            .iter()
            .map(|(_, case)| case.revision)
            .collect()
    }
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
