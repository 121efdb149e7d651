//! Records for tests.

use latfloor::record::{Case, FORMAT, Record, Round, Summary};

pub const REAL: &str = include_str!("../tests/fixtures/format-1.json");

pub fn real() -> Record {
    serde_json::from_str(REAL).unwrap()
}

/// A case whose rounds have these medians.
pub fn case(id: &str, medians: &[f64]) -> Case {
    let summary = |p50| Summary {
        p50,
        ..Summary::default()
    };
    let round = |(number, ns): (u32, &f64)| Round {
        number: Some(number),
        samples: 50,
        ns: summary(Some(*ns)),
        start_ms: 0,
    };
    let ns = Some(summary(crate::compare::statistics::median(
        medians.iter().copied(),
    )));
    Case {
        id: id.into(),
        batch: 1,
        ns,
        rounds: (1..).zip(medians).map(round).collect(),
        ..Case::default()
    }
}

pub fn record(cases: impl IntoIterator<Item = Case>) -> Record {
    Record {
        format: FORMAT,
        cases: cases.into_iter().collect(),
        ..Record::default()
    }
}
