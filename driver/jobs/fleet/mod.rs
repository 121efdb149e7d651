//! Many records side by side, with their groups and the hosts that stand out.

pub mod charts;
mod groups;
#[cfg(test)]
mod tests;
pub mod view;

use crate::figure::digest::{self, BoundedValue, Digest};
use crate::figure::runs::fingerprint;
use crate::figure::series::{Series, SeriesBasis, SeriesFigures};
use crate::figure::thresholds::{LEAST_SHARE_OF_A_NEIGHBOUR, Repeatability};
use crate::machine::facts;
use crate::machine::facts::Facts;
use crate::store::origin::{ExcludedRun, Exclusion, RecordOrigin};
use groups::HostSet;
use latfloor::record::{Host, Kind, Record, rounded};
use latfloor::statistics::order::{median, quantile};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::path::Path;

/// With fewer hosts than this, none can be called an outlier.
pub const FEWEST_HOSTS: usize = 3;
/// An outlier is at least this many standard deviations from the median, where the standard
/// deviation is estimated from the median absolute deviation (MAD). It must also differ by a least
/// ratio.
const LEAST_STANDARD_DEVIATIONS: f64 = 3.5;
const STANDARD_DEVIATIONS_PER_MAD: f64 = 1.4826;
/// Hosts are compared in time, so this allows for their frequencies too. Other figures must differ
/// by more than two runs of one machine can.
const RATIO_OF_A_STEADY_FLOOR: f64 = 1.15;

/// A figure for each case, keyed by the title of its series.
pub type FiguresByCase = BTreeMap<String, f64>;

#[derive(Serialize)]
pub struct Member {
    pub name: String,
    #[serde(skip)]
    pub was_renamed: bool,
    pub file: String,
    #[serde(skip)]
    pub host: Host,
    /// The background load of the run, which may be why the host stands out.
    #[serde(skip)]
    pub load: Option<String>,
    /// The number of its group, counted from 1, if the fleet has groups.
    pub group: Option<usize>,
    pub p50: FiguresByCase,
    /// Its floors, in the cases that the fleet compares by floor.
    pub floor: FiguresByCase,
    pub failed: Vec<String>,
    /// The ratio to its group's median, in the cases where this host stands out.
    pub outliers: FiguresByCase,
    /// The ratio to its group's median, where its p99 or its time lost stands out.
    pub tail_outliers: FiguresByCase,
    /// For a host that stands out, the facts that no other in its group has.
    pub own_facts: Facts,
    #[serde(skip)]
    origin: RecordOrigin,
    #[serde(skip)]
    fingerprint: u64,
    #[serde(skip)]
    facts: Facts,
    #[serde(skip)]
    digests: Vec<Digest>,
}

impl Member {
    pub fn new(path: &Path, record: Record) -> Self {
        let origin = RecordOrigin::of(path, &record);
        Self {
            name: origin.name(),
            was_renamed: false,
            file: path.to_string_lossy().into(),
            group: None,
            p50: FiguresByCase::new(),
            floor: FiguresByCase::new(),
            failed: digest::failed(&record),
            outliers: FiguresByCase::new(),
            tail_outliers: FiguresByCase::new(),
            own_facts: Facts::new(),
            origin,
            fingerprint: fingerprint(&record),
            facts: facts::of(&record),
            digests: Digest::all(&record),
            load: record.run.and_then(|run| run.load),
            host: record.host,
        }
    }

    fn ratios(&self) -> impl Iterator<Item = f64> {
        self.outliers
            .values()
            .chain(self.tail_outliers.values())
            .copied()
    }

    pub fn stands_out(&self) -> bool {
        self.is_worse() || self.ratios().next().is_some()
    }

    pub fn is_worse(&self) -> bool {
        !self.failed.is_empty() || self.ratios().any(|ratio| ratio > 1.0)
    }
}

#[derive(Serialize)]
pub struct FleetCase {
    /// The case's id, with its settings if the records differ in them.
    pub id: String,
    #[serde(skip)]
    pub kind: Kind,
    pub basis: SeriesBasis,
    #[serde(rename = "distance_ns", skip_serializing_if = "Option::is_none")]
    pub core_to_core_ns: Option<f64>,
    pub hosts: usize,
    pub min: f64,
    pub median: f64,
    pub max: f64,
    pub outliers: usize,
}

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
    /// What the reader said of each file that it could not read.
    #[serde(skip)]
    pub unreadable: Vec<String>,
    #[serde(skip)]
    pub excluded: Vec<ExcludedRun>,
}

/// Leaves out the records that would count as hosts without telling of one.
fn real_hosts(members: Vec<Member>, excluded: &mut Vec<ExcludedRun>) -> Vec<Member> {
    let mut seen = HashSet::new();
    let mut hosts = Vec::new();
    for member in members {
        let reason = if member.digests.is_empty() && member.failed.is_empty() {
            Exclusion::NothingMeasured
        } else if !seen.insert(member.fingerprint) {
            Exclusion::Duplicate
        } else {
            hosts.push(member);
            continue;
        };
        excluded.push(ExcludedRun {
            name: member.name,
            reason,
        });
    }
    hosts
}

fn within(values: &[(usize, BoundedValue)], group: &HostSet) -> (Vec<usize>, Vec<BoundedValue>) {
    values
        .iter()
        .copied()
        .filter(|(host, _)| group.contains(host))
        .unzip()
}

/// The hosts of a group that stand out, each with its ratio to the median.
fn outliers(
    values: &[(usize, BoundedValue)],
    group: &HostSet,
    least_ratio: impl Fn(usize) -> f64,
) -> Vec<(usize, f64)> {
    let (hosts, values) = within(values, group);
    let Some(typical) = BoundedValue::typical(&values).filter(|_| values.len() >= FEWEST_HOSTS)
    else {
        return Vec::new();
    };
    let residual = |bounded: &BoundedValue| bounded.log() - typical.log();
    let mad = median(values.iter().map(|bounded| residual(bounded).abs())).unwrap_or(0.0);
    let limit = |host: usize| {
        least_ratio(host)
            .ln()
            .max(LEAST_STANDARD_DEVIATIONS * STANDARD_DEVIATIONS_PER_MAD * mad)
    };

    let far = hosts.into_iter().zip(values).filter(|(host, bounded)| {
        residual(bounded).abs() > limit(*host) && bounded.is_separated_from(typical)
    });
    far.map(|(host, bounded)| (host, rounded(residual(&bounded).exp())))
        .collect()
}

/// Summarises one case, and records in each host its figure and whether it is an outlier.
fn judge_case(series: &Series, groups: &[HostSet], hosts: &mut [Member]) -> FleetCase {
    let figures = series.figures();
    let id = &series.title;
    for (host, digest) in &series.digests {
        hosts[*host].p50.insert(id.clone(), digest.p50.value);
    }
    for (host, bounded) in figures
        .values
        .iter()
        .filter(|_| figures.basis == SeriesBasis::Floor)
    {
        hosts[*host].floor.insert(id.clone(), bounded.value);
    }

    let case = series.first();
    let has_neighbour = |host: usize| {
        let position = series
            .digests
            .binary_search_by_key(&host, |(host, _)| *host);
        position.is_ok_and(|position| {
            series.digests[position].1.share_beside_neighbour > LEAST_SHARE_OF_A_NEIGHBOUR
        })
    };
    let least_ratio = |host: usize| match series.repeatability(figures.basis) {
        // The length of an interruption means nothing without their number, so only the time lost
        // is judged.
        _ if case.kind == Kind::Interruptions => f64::INFINITY,
        Repeatability::Steady => RATIO_OF_A_STEADY_FLOOR,
        other if has_neighbour(host) => other.ratio_beside_neighbour(),
        other => other.ratio_between_runs(),
    };
    // A host that lacks a floor which the others have probably had a busy neighbour.
    let least_without_floor =
        |host| least_ratio(host).max(Repeatability::Variable.ratio_beside_neighbour());
    let least_of_tail = |_| Repeatability::Tail.ratio_beside_neighbour();

    let tails = series.tails();
    let p50s = series.p50s();
    let mut count = 0;
    for group in groups {
        let mut without_floor = outliers(&p50s.values, group, least_without_floor);
        let (judged, _) = within(&figures.values, group);
        without_floor.retain(|(host, _)| judged.len() < FEWEST_HOSTS || !judged.contains(host));
        for (host, ratio) in outliers(&figures.values, group, least_ratio)
            .into_iter()
            .chain(without_floor)
        {
            hosts[host].outliers.insert(id.clone(), ratio);
            count += 1;
        }
        for (host, ratio) in outliers(&tails, group, least_of_tail) {
            hosts[host].tail_outliers.insert(id.clone(), ratio);
        }
    }

    let at = |share| {
        quantile(
            figures.values.iter().map(|(_, bounded)| bounded.value),
            share,
        )
        .unwrap_or(0.0)
    };
    FleetCase {
        id: id.clone(),
        kind: case.kind,
        basis: figures.basis,
        core_to_core_ns: figures.core_to_core_ns.map(rounded),
        hosts: figures.values.len(),
        min: at(0.0),
        median: rounded(at(0.5)),
        max: at(1.0),
        outliers: count,
    }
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
    pub fn new(members: Vec<Member>, unreadable: Vec<String>) -> Self {
        let mut excluded = Vec::new();
        let mut hosts = real_hosts(members, &mut excluded);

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
            unreadable,
            excluded,
        }
    }
}
