//! Figures of several cases of one run that can be set side by side.

use super::sample::Figure;
use latfloor::record::{Case, Floor, Quantity, Record};

/// A case's figure, and the value that its record gives for it.
pub struct Alike<'a> {
    pub figure: Figure<'a>,
    pub ns: f64,
}

fn is_usable(floor: &Floor, core_to_core_ns: Option<f64>) -> bool {
    let is_on_one_cpu = floor.core_to_core_ns.is_none();
    !floor.is_very_wide() && (is_on_one_cpu || floor.is_at(core_to_core_ns))
}

fn floors_at<'a>(
    record: &'a Record,
    cases: &[&'a Case],
    core_to_core_ns: Option<f64>,
) -> Option<Vec<Alike<'a>>> {
    let floor_of = |case: &&'a Case| {
        let mut floors = case.floors().into_iter();
        let floor = floors.find(|floor| is_usable(floor, core_to_core_ns))?;
        Some(Alike {
            figure: Figure::floor_at(&[(record, case)], floor.core_to_core_ns)?,
            ns: floor.ns,
        })
    };
    cases.iter().map(floor_of).collect()
}

/// The cases' floors, at the lowest core-to-core latency that all of those on two CPUs met. If any
/// lacks such a floor, they are all p50s instead, because a difference between a floor and a p50
/// would mean nothing. `None` if a case has no figure at all.
pub fn alike<'a>(record: &'a Record, cases: &[&'a Case]) -> Option<Vec<Alike<'a>>> {
    let p50_of = |case: &&'a Case| {
        Some(Alike {
            figure: Figure::by_round(&[(record, case)], Quantity::P50)?,
            ns: case.figures()?.p50?,
        })
    };

    let floors = cases.iter().flat_map(|case| case.floors());
    let mut latencies = floors.map(|floor| floor.core_to_core_ns);
    latencies
        .find_map(|latency| floors_at(record, cases, latency))
        .or_else(|| cases.iter().map(p50_of).collect())
}
