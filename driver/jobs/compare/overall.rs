//! What the steady cases say together: their overall ratio, and the frequency that they ran at.

use super::case::{CaseChange, Floors};
use crate::figure::change::Change;
use crate::figure::thresholds::FAILING_FREQUENCY_RATIO;
use latfloor::record::rounded;
use latfloor::statistics::order::median;
use serde::Serialize;

/// The geometric mean of the changes in the steady cases' floors.
#[derive(Debug, Serialize)]
pub struct Overall {
    pub ratio: f64,
    /// The 95 % interval. The cases share their runs, so it takes them to err all together, and is
    /// no narrower for there being many.
    pub low: f64,
    pub high: f64,
    pub cases: usize,
}

#[derive(Debug, Serialize)]
pub struct FrequencyChange {
    pub a_ghz: f64,
    pub b_ghz: f64,
    pub ratio: f64,
    pub regressed: bool,
}

fn steady_floors(cases: &[CaseChange]) -> Vec<&Floors> {
    let steady = cases.iter().filter(|case| case.gates() && case.is_steady);
    let floors = steady.filter_map(|case| case.floors.as_ref());
    floors.filter(|floor| floor.change.was_tested()).collect()
}

impl Overall {
    pub fn of(cases: &[CaseChange]) -> Option<Self> {
        let floors = steady_floors(cases);
        let mean = |ratio: fn(&Change) -> Option<f64>| {
            let sum: Option<f64> = floors
                .iter()
                .map(|floor| Some(ratio(&floor.change)?.ln()))
                .sum();
            Some((sum? / floors.len() as f64).exp())
                .filter(|mean| mean.is_finite())
                .map(rounded)
        };
        Some(Self {
            ratio: mean(|floor| floor.ratio)?,
            low: mean(|floor| floor.low)?,
            high: mean(|floor| floor.high)?,
            cases: floors.len(),
        })
    }
}

impl FrequencyChange {
    /// `None` unless floors could be judged in cycles. A change of frequency is otherwise part of theirs.
    pub fn of(cases: &[CaseChange]) -> Option<Self> {
        let floors = steady_floors(cases);
        let ghz = |side: usize| median(floors.iter().filter_map(|floor| Some(floor.ghz?[side])));
        let [a_ghz, b_ghz] = [ghz(0)?, ghz(1)?];

        let ratio = rounded(b_ghz / a_ghz);
        ratio.is_finite().then(|| Self {
            a_ghz: rounded(a_ghz),
            b_ghz: rounded(b_ghz),
            ratio,
            regressed: ratio <= FAILING_FREQUENCY_RATIO,
        })
    }
}
