//! Many records side by side, with their groups and the hosts that stand out.

mod across;
pub mod brief;
mod charts;
mod grids;
mod groups;
mod member;
mod outliers;
#[cfg(test)]
mod tests;
mod view;

use crate::figure::Figure;
use crate::figure::cases::CaseFigures;
use crate::machine::facts::Facts;
use crate::machine::runs::Machine;
use across::{HostSet, differ, one_run_each, within};
use latfloor::record::{Kind, rounded};
use member::{FiguresByCase, Member};
use outliers::{FEWEST_HOSTS, FleetCase, judge_case};
use serde::Serialize;
use std::cmp::Reverse;

#[derive(Serialize)]
pub struct HostGroup {
    /// The names of its hosts.
    pub hosts: Vec<String>,
    /// The facts that all of its hosts share, and that no host of some other group has.
    pub facts: Facts,
    pub medians: FiguresByCase,
    /// The ratio to the first group, in the cases where the two differ.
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

/// Groups are found by floors only if over this share of the runs have one, because the hosts without a floor may be a
/// group themselves. It is just under four fifths, so that four hosts in five are enough.
const SHARE_WITH_FLOORS: f64 = 0.79;

/// `figures` has each case's title with its figure.
fn describe_group(
    group: &HostSet,
    all: &[HostSet],
    figures: &[(String, Figure)],
    machines: &[Machine],
) -> HostGroup {
    let mut described = HostGroup {
        hosts: group
            .iter()
            .map(|host| machines[*host].name.clone())
            .collect(),
        facts: all
            .iter()
            .flat_map(|other| groups::separating(machines, group, other))
            .collect(),
        medians: FiguresByCase::new(),
        differences: FiguresByCase::new(),
    };
    for (title, figure) in figures {
        let of_most = |group| within(figure, group).filter(|it| 2 * it.runs.len() >= group.len());
        let Some(ours) = of_most(group) else { continue };
        described
            .medians
            .insert(title.clone(), rounded(ours.value()));

        if let Some(first) = of_most(&all[0]).filter(|it| differ(it, &ours, figures.len())) {
            let ratio = rounded(ours.value() / first.value());
            described.differences.insert(title.clone(), ratio);
        }
    }
    described
}

fn place_in_groups(groups: &[HostSet], machines: &[Machine], hosts: &mut [Member]) {
    for (number, group) in (1..).zip(groups) {
        for (turn, &position) in group.iter().enumerate() {
            let host = &mut hosts[position];
            host.turn = turn;
            host.group = (groups.len() > 1).then_some(number);
            if host.stands_out() && group.len() >= FEWEST_HOSTS {
                let alone = HostSet::from([position]);
                host.own_facts = groups::separating(machines, &alone, &(group - &alone));
            }
        }
    }
}

impl Fleet {
    /// `skipped` has the records that were left out.
    pub fn new(mut machines: Vec<Machine>, skipped: Vec<String>) -> Self {
        let mut hosts = Vec::from_iter(machines.iter().map(Member::new));
        let all = CaseFigures::gather(machines.iter_mut().map(|it| std::mem::take(&mut it.cases)));
        let titles = CaseFigures::titles(&all);

        let mut figures = Vec::new();
        for (title, case) in titles.iter().zip(&all) {
            let figure = case
                .floor_or_usual(SHARE_WITH_FLOORS)
                .filter(|_| case.kind == Kind::Latency);
            figures.extend(
                figure
                    .and_then(one_run_each)
                    .map(|figure| (title.clone(), figure)),
            );
        }
        let found = groups::find(&Vec::from_iter(figures.iter().map(|(_, it)| it)), &machines);

        let tests = all.len() * hosts.len();
        let mut cases = Vec::new();
        for (title, case) in titles.iter().zip(&all) {
            cases.push(judge_case(title, case, &found, tests, &mut hosts));
        }
        let several = found.iter().filter(|_| found.len() > 1);
        let groups = several
            .map(|group| describe_group(group, &found, &figures, &machines))
            .collect();
        place_in_groups(&found, &machines, &mut hosts);

        // Put the most unusual hosts first. Among equals, take one from each group in turn.
        hosts.sort_by_cached_key(|host| {
            (
                Reverse((host.is_worse(), host.ratios().count() + host.failed.len())),
                host.turn,
            )
        });
        Self {
            hosts,
            cases,
            groups,
            skipped,
        }
    }
}
