//! One case in the records of one side.

use crate::figure::case::was_crowded_out;
use crate::figure::cases::{CaseFigures, Measured};
use latfloor::record::{Case, Record, Status};
use latfloor::term::naming::Named;
use std::collections::{BTreeSet, HashMap};

/// What `presence` says of a side that has figures.
pub const MEASURED: &str = "measured";

#[derive(Default)]
pub struct Entries<'a> {
    /// How many records the side has, with the case or without, but for those in which it was crowded out.
    pub records: usize,
    pub measured: Vec<Measured<'a>>,
    pub failure: Option<&'a Case>,
    first: Option<&'a Case>,
}

impl Entries<'_> {
    /// What the side has for the case, in words.
    pub fn presence(&self) -> String {
        let figures = CaseFigures::of(&self.measured);
        if figures.is_some_and(|case| case.get(case.kind.usual()).is_some()) {
            return MEASURED.into();
        }
        self.failure
            .or(self.first)
            .map_or("absent".into(), Case::excuse)
    }

    pub fn distinct<T: Ord>(&self, fact: fn(&Case) -> T) -> BTreeSet<T> {
        self.measured.iter().map(|(_, case)| fact(case)).collect()
    }
}

/// Every case of either side, in the order first seen.
pub fn gather<'a>(sides: [&'a [Record]; 2]) -> Vec<(&'a Case, [Entries<'a>; 2])> {
    let empty = |side: &[Record]| Entries {
        records: side.len(),
        ..Entries::default()
    };
    let mut cases = Vec::new();
    let mut positions = HashMap::new();
    for (side, records) in sides.into_iter().enumerate() {
        for record in records {
            for case in &record.cases {
                let key = (&case.id, case.implementation);
                let position = *positions.entry(key).or_insert(cases.len());
                if position == cases.len() {
                    cases.push((case, sides.map(empty)));
                }

                let entries = &mut cases[position].1[side];
                entries.first.get_or_insert(case);
                match case.status {
                    Status::Ok => entries.measured.push((record, case)),
                    Status::Failed => _ = entries.failure.get_or_insert(case),
                    _ if was_crowded_out(case) => {
                        entries.records = entries.records.saturating_sub(1)
                    }
                    _ => {}
                }
            }
        }
    }
    cases
}
