//! Whether a fleet falls into groups, by its figures, and which facts set them apart.

use crate::analyse::digest::{Levels, Span};
use crate::analyse::facts::Facts;
use latfloor::record::UNKNOWN;
use latfloor::record::order::median;
use std::collections::{BTreeMap, BTreeSet};

/// Stands for the value of a fact that a host lacks, as `UNKNOWN` does for one that was not read.
const NOT_SET: &str = "not set";

const LEAST_GAP: f64 = 1.1;
/// A gap must be this many times as wide as the usual one between two hosts.
const GAP_OVER_USUAL: f64 = 4.0;
/// One or two cases can have two modes on the same machine.
const CASES_THAT_AGREE: usize = 3;

/// Positions in the fleet.
pub type Hosts = BTreeSet<usize>;

/// The hosts below a gap in one case, and those above.
type Cut = [Hosts; 2];

fn cut(levels: &Levels, hosts: &Hosts) -> Option<Cut> {
    let mut members: Vec<(usize, Span)> = levels
        .spans
        .iter()
        .copied()
        .filter(|(host, _)| hosts.contains(host))
        .collect();
    members.sort_by(|(_, a), (_, b)| a.value.total_cmp(&b.value));
    let spans: Vec<Span> = members.iter().map(|(_, span)| *span).collect();
    let gap = |position: usize| spans[position].log() - spans[position - 1].log();
    let least = LEAST_GAP
        .ln()
        .max(GAP_OVER_USUAL * median((1..spans.len()).map(gap))?);

    let weight =
        |position: &usize| gap(*position) * ((*position).min(spans.len() - position) as f64).sqrt();
    let wide = (2..spans.len() - 1).filter(|position| gap(*position) >= least);
    let position = wide.max_by(|a, b| weight(a).total_cmp(&weight(b)))?;
    let is_clear =
        Span::typical(&spans[..position])?.is_clear_of(Span::typical(&spans[position..])?);

    let side = |members: &[(usize, Span)]| members.iter().map(|(host, _)| *host).collect();
    is_clear.then(|| [side(&members[..position]), side(&members[position..])])
}

/// `other`, with its sides in the order of `cut`'s, if the two part their hosts alike.
fn aligned<'a>(cut: &Cut, other: &'a Cut) -> Option<[&'a Hosts; 2]> {
    let agrees = |[first, second]: &[&Hosts; 2]| {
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
pub fn separating(facts: &[&Facts], ours: &Hosts, theirs: &Hosts) -> Facts {
    let value = |host: &usize, key: &str| facts[*host].get(key).map_or(NOT_SET, String::as_str);
    let keys: BTreeSet<&String> = ours
        .first()
        .into_iter()
        .chain(theirs.first())
        .flat_map(|host| facts[*host].keys())
        .collect();

    let mut found = BTreeMap::new();
    for key in keys {
        let own = ours.first().map_or(UNKNOWN, |host| value(host, key));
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

fn split(cases: &[Levels], facts: &[&Facts], hosts: &Hosts) -> Option<Cut> {
    let cuts: Vec<Cut> = cases
        .iter()
        .filter_map(|levels| cut(levels, hosts))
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
    let (voters, silent): (Hosts, Hosts) = hosts
        .iter()
        .partition(|host| votes(0, host) + votes(1, host) > 0);
    let (mut first, mut second): (Hosts, Hosts) = voters
        .iter()
        .partition(|host| votes(0, host) >= votes(1, host));
    let smaller = first.len().min(second.len());

    let has_a_fact = !separating(facts, &first, &second).is_empty()
        || !separating(facts, &second, &first).is_empty();
    // Without one, a few odd hosts are outliers.
    let speaks_for_itself =
        agreeing.len() >= CASES_THAT_AGREE.min(cases.len()) && 4 * smaller > hosts.len();
    if smaller < 2 || !(has_a_fact || speaks_for_itself) {
        return None;
    }

    // One that lacks it in all of them goes where it spoils the fewest facts.
    for host in silent {
        let kept = |side: &Hosts, other: &Hosts| {
            let joined = side | &Hosts::from([host]);
            let count =
                separating(facts, &joined, other).len() + separating(facts, other, &joined).len();
            (count, side.len())
        };
        if kept(&first, &second) >= kept(&second, &first) {
            first.insert(host);
        } else {
            second.insert(host);
        }
    }
    Some([first, second])
}

/// The largest first. A fleet without groups is one.
pub fn find(cases: &[Levels], facts: &[&Facts]) -> Vec<Hosts> {
    let mut open = vec![Hosts::from_iter(0..facts.len())];
    let mut groups = Vec::new();
    while let Some(hosts) = open.pop() {
        match split(cases, facts, &hosts) {
            Some(parts) => open.extend(parts),
            None => groups.push(hosts),
        }
    }
    groups.sort_by_key(|hosts| (std::cmp::Reverse(hosts.len()), hosts.first().copied()));
    groups
}
