//! Many records side by side, with their groups and the hosts that stand out.

mod groups;
#[cfg(test)]
mod tests;

use super::digest::{self, BoundedValue, Digest};
use super::facts::{self, Facts};
use super::origin::RecordOrigin;
use super::series::{Series, SeriesBasis, SeriesFigures};
use groups::HostSet;
use latfloor::record::{Host, Kind, Record, rounded};
use latfloor::statistics::order::{median, quantile};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

/// With fewer hosts than this, none can be called an outlier.
pub const FEWEST_HOSTS: usize = 3;
/// An outlier is at least this many standard deviations from the median, where the standard
/// deviation is estimated from the median absolute deviation (MAD). It must also differ by one of
/// the ratios below.
const LEAST_STANDARD_DEVIATIONS: f64 = 3.5;
const STANDARD_DEVIATIONS_PER_MAD: f64 = 1.4826;
const RATIO_OF_A_FLOOR: f64 = 1.15;
/// For figures that include the effects of the host: a p50 of all samples, or a wait for a timer or
/// a device.
const RATIO_OF_A_P50_OR_WAIT: f64 = 1.5;
/// A host that lacks a floor which the others have probably had a busy neighbour, and that alone
/// can slow it this much.
const RATIO_WITHOUT_A_FLOOR: f64 = 2.2;
const RATIO_OF_A_TAIL: f64 = 3.0;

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
    /// The files that were left out, and why.
    pub skipped: Vec<String>,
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
    least_ratio: f64,
) -> Vec<(usize, f64)> {
    let (hosts, values) = within(values, group);
    let Some(typical) = BoundedValue::typical(&values).filter(|_| values.len() >= FEWEST_HOSTS)
    else {
        return Vec::new();
    };
    let residual = |bounded: &BoundedValue| bounded.log() - typical.log();
    let mad = median(values.iter().map(|bounded| residual(bounded).abs())).unwrap_or(0.0);
    let limit = least_ratio
        .ln()
        .max(LEAST_STANDARD_DEVIATIONS * STANDARD_DEVIATIONS_PER_MAD * mad);

    let far = hosts.into_iter().zip(values).filter(|(_, bounded)| {
        residual(bounded).abs() > limit && bounded.is_separated_from(typical)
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
    let least_ratio = match case.kind {
        // The length of an interruption means nothing without their number, so only the time lost
        // is judged.
        Kind::Interruptions => f64::INFINITY,
        Kind::Latency if figures.basis == SeriesBasis::Floor && !case.waits => RATIO_OF_A_FLOOR,
        Kind::Latency => RATIO_OF_A_P50_OR_WAIT,
    };
    let tails = series.tails();
    let p50s = series.p50s();
    let mut count = 0;
    for group in groups {
        let mut without_floor =
            outliers(&p50s.values, group, least_ratio.max(RATIO_WITHOUT_A_FLOOR));
        let (judged, _) = within(&figures.values, group);
        without_floor.retain(|(host, _)| judged.len() < FEWEST_HOSTS || !judged.contains(host));
        for (host, ratio) in outliers(&figures.values, group, least_ratio)
            .into_iter()
            .chain(without_floor)
        {
            hosts[host].outliers.insert(id.clone(), ratio);
            count += 1;
        }
        for (host, ratio) in outliers(&tails, group, RATIO_OF_A_TAIL) {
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
    pub fn new(mut hosts: Vec<Member>, skipped: Vec<String>) -> Self {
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
