//! One case across a fleet, and the hosts that stand out in it.

use super::across::{HostSet, differ, one_run_each, within};
use super::member::Member;
use crate::figure::Figure;
use crate::figure::cases::CaseFigures;
use crate::figure::thresholds::USUAL_THRESHOLD_PERCENT;
use crate::machine::runs::MOST_RUNS_OF_A_SIDE;
use latfloor::record::{Kind, Quantity, rounded};
use latfloor::statistics::order::{quantile, thinned};
use serde::Serialize;

/// With fewer hosts than this, none can be called an outlier.
pub const FEWEST_HOSTS: usize = 3;

#[derive(Serialize)]
pub struct FleetCase {
    /// The case's id, with its settings if the records differ in them.
    pub id: String,
    #[serde(skip)]
    pub kind: Kind,
    pub basis: Quantity,
    #[serde(rename = "distance_ns", skip_serializing_if = "Option::is_none")]
    pub core_to_core_ns: Option<f64>,
    pub hosts: usize,
    pub min: f64,
    pub median: f64,
    pub max: f64,
    pub outliers: usize,
}

/// The hosts of a group that differ from the rest, each with its ratio to the median.
fn outliers(figure: Option<&Figure>, group: &HostSet, tests: usize) -> Vec<(usize, f64)> {
    let figure = figure.and_then(|figure| within(figure, group));
    let Some(figure) = figure.filter(|figure| figure.runs.len() >= FEWEST_HOSTS) else {
        return Vec::new();
    };
    let median = figure.value().max(1e-3);

    let mut found = Vec::new();
    for run in &figure.runs {
        let ratio = run.value.max(1e-3) / median;
        // Most hosts are within the threshold of the median, and a large fleet is quick only if they are not tested.
        if ratio.max(ratio.recip()) < 1.0 + USUAL_THRESHOLD_PERCENT / 100.0 {
            continue;
        }
        let rest = thinned(&figure.runs, MOST_RUNS_OF_A_SIDE);
        let rest = figure.of_runs(rest.filter(|other| other.position != run.position));
        let sides = rest.zip(figure.of_runs([run]));
        if sides.is_some_and(|(rest, own)| differ(&rest, &own, tests)) {
            found.push((run.position, rounded(ratio)));
        }
    }
    found
}

/// Summarises one case, and records in each host its figure and whether it is an outlier. `tests` is the number of
/// cases times that of hosts.
pub fn judge_case(
    title: &str,
    case: &CaseFigures,
    groups: &[HostSet],
    tests: usize,
    hosts: &mut [Member],
) -> FleetCase {
    let main = case.floor_or_usual(0.5);
    let floors = main
        .filter(|it| it.quantity == Quantity::Floor)
        .and_then(one_run_each);
    let p50s = case.get(Quantity::P50).and_then(one_run_each);
    for run in p50s.iter().flat_map(|figure| &figure.runs) {
        hosts[run.position].p50.insert(title.into(), run.value);
    }
    for run in floors.iter().flat_map(|figure| &figure.runs) {
        hosts[run.position].floor.insert(title.into(), run.value);
    }

    // The length of an interruption means nothing without their number, so only the time lost is judged.
    let (judged_p50s, tails) = match case.kind {
        Kind::Latency => (p50s.as_ref(), case.get(Quantity::P99)),
        Kind::Interruptions => (None, case.get(Quantity::TimeLost)),
    };
    let tails = tails.and_then(one_run_each);

    let mut count = 0;
    for group in groups {
        let has_floor = |host: &usize| hosts[*host].floor.contains_key(title);
        let mut found = outliers(judged_p50s, group, tests);
        if group.iter().copied().filter(has_floor).count() >= FEWEST_HOSTS {
            found.retain(|(host, _)| !has_floor(host));
        }
        found.extend(outliers(floors.as_ref(), group, tests));
        count += found.len();
        for (host, ratio) in found {
            hosts[host].outliers.insert(title.into(), ratio);
        }
        for (host, ratio) in outliers(tails.as_ref(), group, tests) {
            hosts[host].tail_outliers.insert(title.into(), ratio);
        }
    }

    let shown = floors.as_ref().or(p50s.as_ref());
    let runs = shown.map_or(&[][..], |figure| &figure.runs);
    let at = |share| quantile(runs.iter().map(|run| run.value), share).unwrap_or(0.0);
    FleetCase {
        id: title.into(),
        kind: case.kind,
        basis: shown.map_or(Quantity::P50, |figure| figure.quantity),
        core_to_core_ns: floors
            .as_ref()
            .and_then(Figure::core_to_core_ns)
            .map(rounded),
        hosts: runs.len(),
        min: at(0.0),
        median: rounded(at(0.5)),
        max: at(1.0),
        outliers: count,
    }
}
