//! One figure across the hosts of a fleet.

use crate::figure::Figure;
use crate::figure::change::Change;
use crate::figure::thresholds::Criteria;
use latfloor::statistics::sorting::Sorting;
use std::collections::BTreeSet;

/// Positions in the fleet.
pub type HostSet = BTreeSet<usize>;

/// Keeps each host's middle run. However often a host was measured, it is one host among the others.
pub fn one_run_each(figure: &Figure) -> Option<Figure> {
    let mut runs = Vec::from_iter(&figure.runs);
    runs.order_by_number(|run| run.value);
    runs.order_by_key(|run| run.position);
    let hosts = runs.chunk_by(|a, b| a.position == b.position);
    figure.of_runs(hosts.map(|runs| runs[(runs.len() - 1) / 2]))
}

pub fn within(figure: &Figure, hosts: &HostSet) -> Option<Figure> {
    let runs = figure.runs.iter();
    figure.of_runs(runs.filter(|run| hosts.contains(&run.position)))
}

/// `tests` is how many such questions are asked together.
pub fn differ(a: &Figure, b: &Figure, tests: usize) -> bool {
    let change = Change::between(a, b, Criteria::BETWEEN_MACHINES);
    change.verdict_among(tests).is_change()
}
