//! Many records side by side, with their groups and the hosts that stand out.

mod charts;
mod grids;
mod groups;
mod member;
mod outliers;
#[cfg(test)]
mod tests;
mod view;

use crate::figure::digest::BoundedValue;
use crate::figure::series::{Series, SeriesFigures};
use crate::machine::facts::Facts;
use crate::store::origin::RecordOrigin;
use groups::{HostSet, within};
use latfloor::record::{Kind, rounded};
use member::FiguresByCase;
pub use member::Member;
use outliers::{FEWEST_HOSTS, FleetCase, judge_case};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::HashSet;

#[derive(Serialize)]
pub struct HostGroup {
    /// The names of its hosts.
    pub hosts: Vec<String>,
    /// The facts that all of its hosts share, and that no host of some other group has.
    pub facts: Facts,
    pub medians: FiguresByCase,
    /// The ratio to the first group, in the cases where the ranges of the two do not overlap.
    pub differences: FiguresByCase,
}

#[derive(Serialize)]
pub struct Fleet {
    pub hosts: Vec<Member>,
    pub cases: Vec<FleetCase>,
    /// The groups, largest first. The list is empty unless there are several.
    pub groups: Vec<HostGroup>,
    /// The name of each record that was left out, and why.
    pub skipped: Vec<String>,
}

/// Leaves out the records that would count as hosts without telling of one.
fn real_hosts(members: Vec<Member>, skipped: &mut Vec<String>) -> Vec<Member> {
    let mut seen = HashSet::new();
    let mut hosts = Vec::new();
    for member in members {
        let reason = if member.digests.is_empty() && member.failed.is_empty() {
            "it measured no case"
        } else if !seen.insert(member.fingerprint) {
            "it is a copy of another"
        } else {
            hosts.push(member);
            continue;
        };
        skipped.push(format!("{}: {reason}", member.name));
    }
    hosts
}

/// The floors if at least four fifths of the hosts have one, and otherwise the p50s, because the
/// hosts without a floor may be a group themselves.
fn for_nearly_all(series: &Series) -> SeriesFigures {
    Some(series.figures())
        .filter(|figures| 5 * figures.values.len() >= 4 * series.digests.len())
        .unwrap_or_else(|| series.p50s())
}

fn describe_group(
    group: &HostSet,
    all: &[HostSet],
    cases: &[Series],
    hosts: &[Member],
) -> HostGroup {
    let facts: Vec<&Facts> = hosts.iter().map(|host| &host.facts).collect();
    let mut described = HostGroup {
        hosts: group.iter().map(|host| hosts[*host].name.clone()).collect(),
        facts: all
            .iter()
            .flat_map(|other| groups::separating(&facts, group, other))
            .collect(),
        medians: FiguresByCase::new(),
        differences: FiguresByCase::new(),
    };
    let typical = |figures: &SeriesFigures, group: &HostSet| {
        let (members, values) = within(&figures.values, group);
        BoundedValue::typical(&values).filter(|_| 2 * members.len() >= group.len())
    };
    for series in cases {
        let figures = for_nearly_all(series);
        let [ours, first] = [group, &all[0]].map(|group| typical(&figures, group));
        described
            .medians
            .extend(ours.map(|bounded| (series.title.clone(), rounded(bounded.value))));
        let apart = ours.zip(first).filter(|(ours, first)| {
            series.first().kind == Kind::Latency && ours.is_separated_from(*first)
        });
        described.differences.extend(apart.map(|(ours, first)| {
            (
                series.title.clone(),
                rounded((ours.log() - first.log()).exp()),
            )
        }));
    }
    described
}

fn place_in_groups(groups: &[HostSet], hosts: &mut [Member]) {
    let all_facts: Vec<Facts> = hosts
        .iter_mut()
        .map(|host| std::mem::take(&mut host.facts))
        .collect();
    let facts: Vec<&Facts> = all_facts.iter().collect();
    for (number, group) in (1..).zip(groups) {
        for &position in group {
            let host = &mut hosts[position];
            host.group = (groups.len() > 1).then_some(number);
            if host.stands_out() && group.len() >= FEWEST_HOSTS {
                let alone = HostSet::from([position]);
                host.own_facts = groups::separating(&facts, &alone, &(group - &alone));
            }
        }
    }
}

impl Fleet {
    /// `skipped` has the files that could not be read.
    pub fn new(members: Vec<Member>, mut skipped: Vec<String>) -> Self {
        let mut hosts = real_hosts(members, &mut skipped);

        let names = RecordOrigin::names(hosts.iter().map(|host| &host.origin));
        for (host, name) in hosts.iter_mut().zip(names) {
            host.was_renamed = host.name != name;
            host.name = name;
        }

        let all = Series::gather(
            hosts
                .iter_mut()
                .map(|host| std::mem::take(&mut host.digests)),
        );
        let latencies = all
            .iter()
            .filter(|series| series.first().kind == Kind::Latency);
        let for_groups: Vec<SeriesFigures> = latencies.map(for_nearly_all).collect();
        let found = groups::find(
            &for_groups,
            &Vec::from_iter(hosts.iter().map(|host| &host.facts)),
        );

        let mut cases = Vec::new();
        for series in &all {
            cases.push(judge_case(series, &found, &mut hosts));
        }
        let several = found.iter().filter(|_| found.len() > 1);
        let groups = several
            .map(|group| describe_group(group, &found, &all, &hosts))
            .collect();
        place_in_groups(&found, &mut hosts);

        // Put the most unusual hosts first. Among equals, take one from each group in turn.
        let turn = |position: usize| {
            found
                .iter()
                .find_map(|group| group.iter().position(|host| *host == position))
        };
        let mut hosts: Vec<(usize, Member)> = hosts.into_iter().enumerate().collect();
        hosts.sort_by_cached_key(|(position, host)| {
            (
                Reverse((host.is_worse(), host.ratios().count() + host.failed.len())),
                turn(*position),
            )
        });
        let hosts = hosts.into_iter().map(|(_, host)| host).collect();
        Self {
            hosts,
            cases,
            groups,
            skipped,
        }
    }
}
