//! Whether a fleet falls into groups, by its figures, and which facts set them apart.

use super::across::{HostSet, differ, within};
use crate::figure::Figure;
use crate::machine::facts::Facts;
use crate::machine::runs::Machine;
use latfloor::record::UNKNOWN;
use latfloor::statistics::order::median;
use latfloor::statistics::sorting::Sorting;

/// Stands for the value of a fact that a host lacks, as `UNKNOWN` does for one that was not read.
const NOT_SET: &str = "not set";

/// A gap must be this many times the median gap between hosts that are adjacent in sorted order.
const GAP_OVER_USUAL: f64 = 4.0;
/// This many cases must split the hosts the same way, because one or two can be bimodal on
/// identical machines.
const CASES_THAT_AGREE: usize = 3;

/// The hosts below a gap in one case, and those above.
type Cut = [HostSet; 2];

/// Proposes the widest gap, and asks the test whether the hosts on its two sides differ.
fn cut(figure: &Figure, hosts: &HostSet, tests: usize) -> Option<Cut> {
    let mut runs = within(figure, hosts)?.runs;
    runs.order_by_number(|run| run.value);
    let gap = |position: usize| (runs[position].value / runs[position - 1].value).ln();
    let least = GAP_OVER_USUAL * median((1..runs.len()).map(gap))?;

    let weight =
        |position: &usize| gap(*position) * ((*position).min(runs.len() - position) as f64).sqrt();
    let wide = (2..runs.len() - 1).filter(|position| gap(*position) > least);
    let position = wide.max_by(|a, b| weight(a).total_cmp(&weight(b)))?;

    let sides = [&runs[..position], &runs[position..]];
    differ(
        &figure.of_runs(sides[0])?,
        &figure.of_runs(sides[1])?,
        tests,
    )
    .then(|| sides.map(|runs| runs.iter().map(|run| run.position).collect()))
}

/// If two cuts divide their hosts the same way, returns the sides of `other` in the order of
/// `cut`'s.
fn aligned<'a>(cut: &Cut, other: &'a Cut) -> Option<[&'a HostSet; 2]> {
    let agrees = |[first, second]: &[&HostSet; 2]| {
        cut[0].is_disjoint(second)
            && cut[1].is_disjoint(first)
            && !cut[0].is_disjoint(first)
            && !cut[1].is_disjoint(second)
    };
    [[&other[0], &other[1]], [&other[1], &other[0]]]
        .into_iter()
        .find(agrees)
}

/// The facts that all of `ours` have in common, and none of `theirs`.
pub fn separating(machines: &[Machine], ours: &HostSet, theirs: &HostSet) -> Facts {
    let value = |host: &usize, key: &str| {
        machines[*host]
            .facts
            .get(key)
            .map_or(NOT_SET, String::as_str)
    };
    let mut found = Facts::new();
    let Some(first) = ours.first() else {
        return found;
    };

    for key in theirs
        .first()
        .into_iter()
        .chain([first])
        .flat_map(|host| machines[*host].facts.keys())
    {
        let own = value(first, key);
        let is_shared = own != UNKNOWN && ours.iter().all(|host| value(host, key) == own);
        if is_shared
            && theirs
                .iter()
                .all(|host| ![own, UNKNOWN].contains(&value(host, key)))
        {
            found.insert(key.clone(), own.into());
        }
    }
    found
}

fn split(cases: &[&Figure], machines: &[Machine], hosts: &HostSet) -> Option<Cut> {
    let cuts: Vec<Cut> = cases
        .iter()
        .filter_map(|figure| cut(figure, hosts, cases.len() * hosts.len()))
        .collect();
    let supporters = cuts
        .iter()
        .map(|cut| Vec::from_iter(cuts.iter().filter_map(|other| aligned(cut, other))));
    let agreeing = supporters.max_by_key(Vec::len)?;

    // A host may lack the figure in some of those cases.
    let votes = |side: usize, host: &usize| {
        agreeing
            .iter()
            .filter(|cut| cut[side].contains(host))
            .count()
    };
    let (voters, undecided): (HostSet, HostSet) = hosts
        .iter()
        .partition(|host| votes(0, host) + votes(1, host) > 0);
    let (mut first, mut second): (HostSet, HostSet) = voters
        .iter()
        .partition(|host| votes(0, host) >= votes(1, host));
    let smaller = first.len().min(second.len());

    let facts_between = |a: &HostSet, b: &HostSet| {
        separating(machines, a, b).len() + separating(machines, b, a).len()
    };
    let has_a_fact = facts_between(&first, &second) > 0;
    // Without a fact that sets them apart, a few unusual hosts are outliers and not a group.
    let is_evident_from_figures =
        agreeing.len() >= CASES_THAT_AGREE.min(cases.len()) && 4 * smaller > hosts.len();
    if smaller < 2 || !(has_a_fact || is_evident_from_figures) {
        return None;
    }

    // A host that lacks the figure in all of those cases joins the side that keeps the most
    // separating facts.
    for host in undecided {
        let kept = |side: &HostSet, other: &HostSet| {
            let joined = side | &HostSet::from([host]);
            (facts_between(&joined, other), side.len())
        };
        if kept(&first, &second) >= kept(&second, &first) {
            first.insert(host);
        } else {
            second.insert(host);
        }
    }
    Some([first, second])
}

/// Returns the groups, largest first. A fleet that does not split is a single group.
pub fn find(cases: &[&Figure], machines: &[Machine]) -> Vec<HostSet> {
    let mut open = vec![HostSet::from_iter(0..machines.len())];
    let mut groups = Vec::new();
    while let Some(hosts) = open.pop() {
        match split(cases, machines, &hosts) {
            Some(parts) => open.extend(parts),
            None => groups.push(hosts),
        }
    }
    groups.order_by_key(|hosts| (std::cmp::Reverse(hosts.len()), hosts.first().copied()));
    groups
}
