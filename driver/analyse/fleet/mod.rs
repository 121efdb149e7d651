//! Many records side by side, with their groups and the hosts that stand out.

mod groups;
#[cfg(test)]
mod tests;

use super::digest::{self, Basis, Digest, Levels, Series, Source, Span};
use super::facts::{self, Facts};
use groups::Hosts;
use latfloor::record::order::{median, quantile};
use latfloor::record::{Host, Kind, Record, rounded};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

/// With fewer, there is no crowd to stand out from.
pub const FEWEST_HOSTS: usize = 3;
/// An outlier is this many robust standard deviations from the median, and a least ratio too.
const DEVIATIONS: f64 = 3.5;
const DEVIATIONS_PER_MAD: f64 = 1.4826;
const RATIO_OF_A_FLOOR: f64 = 1.15;
/// For what no witness shields: a figure as found, or a wait for a timer or a device.
const RATIO_UNSHIELDED: f64 = 1.5;
/// A host that lacks the others' floor had a busy neighbour, which may cost this much.
const RATIO_WITHOUT_A_FLOOR: f64 = 2.2;
const RATIO_OF_A_TAIL: f64 = 3.0;

/// By the title of a case.
pub type Figures = BTreeMap<String, f64>;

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
    /// Counted from 1, where the fleet has groups.
    pub group: Option<usize>,
    pub p50: Figures,
    /// In the cases that the fleet compares by their floors.
    pub floor: Figures,
    pub failed: Vec<String>,
    /// The ratio to its group's median, in the cases where this host stands out.
    pub outliers: Figures,
    /// The same for the p99, or the time lost.
    pub tail_outliers: Figures,
    /// For a host that stands out, the facts that no other in its group has.
    pub own_facts: Facts,
    #[serde(skip)]
    source: Source,
    #[serde(skip)]
    facts: Facts,
    #[serde(skip)]
    digests: Vec<Digest>,
}

impl Member {
    pub fn new(path: &Path, record: Record) -> Self {
        let source = Source::of(path, &record);
        Self {
            name: source.name(),
            was_renamed: false,
            file: path.to_string_lossy().into(),
            group: None,
            p50: Figures::new(),
            floor: Figures::new(),
            failed: digest::failed(&record),
            outliers: Figures::new(),
            tail_outliers: Figures::new(),
            own_facts: Facts::new(),
            source,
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
pub struct Column {
    /// The case's id, with its settings if the records differ in them.
    pub id: String,
    #[serde(skip)]
    pub kind: Kind,
    pub basis: Basis,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub distance_ns: Option<f64>,
    pub hosts: usize,
    pub min: f64,
    pub median: f64,
    pub max: f64,
    pub outliers: usize,
}

#[derive(Serialize)]
pub struct Group {
    /// Their names.
    pub hosts: Vec<String>,
    /// What all of them have, and no host of some other group.
    pub facts: Facts,
    pub medians: Figures,
    /// The ratio to the first group, in the cases where the two are clear of each other.
    pub differences: Figures,
}

#[derive(Serialize)]
pub struct Fleet {
    pub hosts: Vec<Member>,
    pub cases: Vec<Column>,
    /// The largest first. Empty unless there are several.
    pub groups: Vec<Group>,
    /// The files that were left out, and why.
    pub skipped: Vec<String>,
}

fn within(spans: &[(usize, Span)], group: &Hosts) -> (Vec<usize>, Vec<Span>) {
    spans
        .iter()
        .copied()
        .filter(|(host, _)| group.contains(host))
        .unzip()
}

/// Each with its ratio to the median.
fn outliers(spans: &[(usize, Span)], group: &Hosts, least_ratio: f64) -> Vec<(usize, f64)> {
    let (hosts, spans) = within(spans, group);
    let Some(typical) = Span::typical(&spans).filter(|_| spans.len() >= FEWEST_HOSTS) else {
        return Vec::new();
    };
    let straying = |span: &Span| span.log() - typical.log();
    let usual = median(spans.iter().map(|span| straying(span).abs())).unwrap_or(0.0);
    let limit = least_ratio
        .ln()
        .max(DEVIATIONS * DEVIATIONS_PER_MAD * usual);

    let far = hosts
        .into_iter()
        .zip(spans)
        .filter(|(_, span)| straying(span).abs() > limit && span.is_clear_of(typical));
    far.map(|(host, span)| (host, rounded(straying(&span).exp())))
        .collect()
}

/// Enters a case's figures and outliers with each host.
fn column(series: &Series, groups: &[Hosts], hosts: &mut [Member]) -> Column {
    let levels = series.levels();
    let id = &series.title;
    for (host, digest) in &series.digests {
        hosts[*host].p50.insert(id.clone(), digest.p50.value);
    }
    for (host, span) in levels.spans.iter().filter(|_| levels.basis == Basis::Floor) {
        hosts[*host].floor.insert(id.clone(), span.value);
    }

    let case = series.first();
    let least_ratio = match case.kind {
        // How long an interruption is says nothing without how many there are.
        Kind::Interruptions => f64::INFINITY,
        Kind::Latency if levels.basis == Basis::Floor && !case.waits => RATIO_OF_A_FLOOR,
        Kind::Latency => RATIO_UNSHIELDED,
    };
    let tails = series.tails();
    let p50s = series.p50s();
    let mut count = 0;
    for group in groups {
        let mut without_floor =
            outliers(&p50s.spans, group, least_ratio.max(RATIO_WITHOUT_A_FLOOR));
        let (judged, _) = within(&levels.spans, group);
        without_floor.retain(|(host, _)| judged.len() < FEWEST_HOSTS || !judged.contains(host));
        for (host, ratio) in outliers(&levels.spans, group, least_ratio)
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

    let at =
        |share| quantile(levels.spans.iter().map(|(_, span)| span.value), share).unwrap_or(0.0);
    Column {
        id: id.clone(),
        kind: case.kind,
        basis: levels.basis,
        distance_ns: levels.distance_ns.map(rounded),
        hosts: levels.spans.len(),
        min: at(0.0),
        median: rounded(at(0.5)),
        max: at(1.0),
        outliers: count,
    }
}

/// The hosts that lack a floor may be a group themselves.
fn for_nearly_all(series: &Series) -> Levels {
    Some(series.levels())
        .filter(|levels| 5 * levels.spans.len() >= 4 * series.digests.len())
        .unwrap_or_else(|| series.p50s())
}

fn describe_group(group: &Hosts, all: &[Hosts], cases: &[Series], hosts: &[Member]) -> Group {
    let facts: Vec<&Facts> = hosts.iter().map(|host| &host.facts).collect();
    let mut described = Group {
        hosts: group.iter().map(|host| hosts[*host].name.clone()).collect(),
        facts: all
            .iter()
            .flat_map(|other| groups::separating(&facts, group, other))
            .collect(),
        medians: Figures::new(),
        differences: Figures::new(),
    };
    let typical = |levels: &Levels, group: &Hosts| {
        let (members, spans) = within(&levels.spans, group);
        Span::typical(&spans).filter(|_| 2 * members.len() >= group.len())
    };
    for series in cases {
        let levels = for_nearly_all(series);
        let [ours, first] = [group, &all[0]].map(|group| typical(&levels, group));
        described
            .medians
            .extend(ours.map(|span| (series.title.clone(), rounded(span.value))));
        let apart = ours.zip(first).filter(|(ours, first)| {
            series.first().kind == Kind::Latency && ours.is_clear_of(*first)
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

fn place_in_groups(groups: &[Hosts], hosts: &mut [Member]) {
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
                let alone = Hosts::from([position]);
                host.own_facts = groups::separating(&facts, &alone, &(group - &alone));
            }
        }
    }
}

impl Fleet {
    pub fn new(mut hosts: Vec<Member>, skipped: Vec<String>) -> Self {
        let names = Source::names(hosts.iter().map(|host| &host.source));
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
        let for_groups: Vec<Levels> = latencies.map(for_nearly_all).collect();
        let found = groups::find(
            &for_groups,
            &Vec::from_iter(hosts.iter().map(|host| &host.facts)),
        );

        let mut cases = Vec::new();
        for series in &all {
            cases.push(column(series, &found, &mut hosts));
        }
        let several = found.iter().filter(|_| found.len() > 1);
        let groups = several
            .map(|group| describe_group(group, &found, &all, &hosts))
            .collect();
        place_in_groups(&found, &mut hosts);

        // The most unusual first, and then each group's in turn.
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
