//! Many records side by side, with the hosts that stand out.

use latfloor::record::order::{median, quantile};
use latfloor::record::{Case, Floor, Implementation, Record, rounded};
use latfloor::term::summary;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;

/// With fewer, there is no crowd to stand out from.
pub const FEWEST_HOSTS: usize = 3;
/// An outlier is this many robust standard deviations from the median, and this ratio too.
const DEVIATIONS: f64 = 3.5;
const RATIO: f64 = 1.25;
const DEVIATIONS_PER_MAD: f64 = 1.4826;

/// What the fleet keeps of a case.
struct Measured {
    id: String,
    settings: String,
    p50: f64,
    floors: Vec<Floor>,
}

impl Measured {
    fn of(case: &Case) -> Option<Self> {
        let without_rounds = |floor: &Floor| Floor {
            rounds: Vec::new(),
            ..*floor
        };
        Some(Self {
            id: case.id.clone(),
            settings: case.settings_text(),
            p50: case.figures()?.p50?,
            floors: case.floors().into_iter().map(without_rounds).collect(),
        })
    }

    fn floor_at(&self, distance_ns: Option<f64>) -> Option<&Floor> {
        self.floors.iter().find(|floor| floor.is_at(distance_ns))
    }
}

#[derive(Serialize)]
pub struct Member {
    /// The record's label, or else its file's name: a record holds no host name.
    pub name: String,
    #[serde(skip)]
    pub was_renamed: bool,
    pub file: String,
    pub machine: String,
    /// What was done to the run on purpose, which may be why it stands out.
    pub conditions: Vec<String>,
    pub p50: BTreeMap<String, f64>,
    /// In the cases that the fleet compares by their floors.
    pub floor: BTreeMap<String, f64>,
    pub failed: Vec<String>,
    /// The ratio to the fleet's median, in the cases where this host stands out.
    pub outliers: BTreeMap<String, f64>,
    /// In the record's order.
    #[serde(skip)]
    cases: Vec<Measured>,
}

impl Member {
    pub fn new(path: &Path, record: Record) -> Self {
        let ours = || {
            record
                .cases
                .iter()
                .filter(|case| case.implementation == Implementation::Rust)
        };

        let load = record
            .run
            .as_ref()
            .and_then(|run| run.load.as_ref())
            .map(|load| format!("beside a {load} load"));
        let mitigated = summary::mitigated(&record.host).map(|on| format!("with {on} mitigated"));
        Self {
            name: record.label.clone().unwrap_or_else(|| stem(path)),
            was_renamed: false,
            file: path.to_string_lossy().into(),
            machine: summary::machine(&record.host),
            conditions: load.into_iter().chain(mitigated).collect(),
            p50: BTreeMap::new(),
            floor: BTreeMap::new(),
            failed: ours()
                .filter(|case| case.had_trouble())
                .map(|case| case.id.clone())
                .collect(),
            outliers: BTreeMap::new(),
            cases: ours().filter_map(Measured::of).collect(),
        }
    }

    pub fn setting(&self) -> String {
        [&self.machine]
            .into_iter()
            .chain(&self.conditions)
            .cloned()
            .collect::<Vec<_>>()
            .join(", ")
    }

    /// The cases in which it stands out, the furthest first.
    pub fn worst(&self) -> Vec<(&String, f64)> {
        let mut outliers: Vec<_> = self
            .outliers
            .iter()
            .map(|(id, ratio)| (id, *ratio))
            .collect();
        outliers.sort_by(|a, b| b.1.ln().abs().total_cmp(&a.1.ln().abs()));
        outliers
    }
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    Floor,
    P50,
}

#[derive(Serialize)]
pub struct Column {
    /// The case's id, with its settings if the records differ in them.
    pub id: String,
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
pub struct Fleet {
    pub hosts: Vec<Member>,
    pub cases: Vec<Column>,
    /// The files that were left out, and why.
    pub skipped: Vec<String>,
}

/// For each case, each of its settings with the hosts that used them and their figures.
type Groups = Vec<(String, BTreeMap<String, Vec<(usize, Measured)>>)>;

fn group(hosts: &mut [Member]) -> Groups {
    let mut groups = Groups::new();
    let mut positions = HashMap::new();
    for (host, member) in hosts.iter_mut().enumerate() {
        for case in std::mem::take(&mut member.cases) {
            let position = *positions.entry(case.id.clone()).or_insert(groups.len());
            if position == groups.len() {
                groups.push((case.id.clone(), BTreeMap::new()));
            }
            let (_, by_settings) = &mut groups[position];
            by_settings
                .entry(case.settings.clone())
                .or_default()
                .push((host, case));
        }
    }
    groups
}

/// A floor at the distance that most hosts have one for, if over half of them do.
fn common_floor(cases: &[(usize, Measured)]) -> Option<&Floor> {
    let mut candidates: Vec<&Floor> = cases.iter().flat_map(|(_, case)| &case.floors).collect();
    candidates.sort_by_key(|floor| floor.distance_ns.map(|ns| ns as u64));
    candidates.dedup_by_key(|floor| floor.distance_ns.map(|ns| (ns.ln() * 10.0) as i64));

    let hosts_at = |floor: &Floor| {
        cases
            .iter()
            .filter(|(_, case)| case.floor_at(floor.distance_ns).is_some())
            .count()
    };
    let best = candidates
        .into_iter()
        .min_by_key(|floor| Reverse(hosts_at(floor)))?;
    (2 * hosts_at(best) > cases.len()).then_some(best)
}

fn column(id: String, cases: &[(usize, Measured)], hosts: &mut [Member]) -> Column {
    let common = common_floor(cases);
    let mut figures = Vec::new();
    let mut distances = Vec::new();
    for (host, case) in cases {
        hosts[*host].p50.insert(id.clone(), case.p50);
        let Some(common) = common else {
            figures.push((*host, case.p50));
            continue;
        };
        if let Some(floor) = case.floor_at(common.distance_ns) {
            hosts[*host].floor.insert(id.clone(), floor.ns);
            figures.push((*host, floor.ns));
            distances.extend(floor.distance_ns);
        }
    }

    let at = |share| quantile(figures.iter().map(|(_, ns)| *ns), share).unwrap_or(0.0);
    let middle = at(0.5);
    let straying = |ns: f64| (ns.max(1e-3) / middle.max(1e-3)).ln().abs();
    let usual = median(figures.iter().map(|(_, ns)| straying(*ns))).unwrap_or(0.0);
    let limit = RATIO.ln().max(DEVIATIONS * DEVIATIONS_PER_MAD * usual);
    let mut outliers = 0;
    for &(host, ns) in &figures {
        if figures.len() >= FEWEST_HOSTS && straying(ns) > limit {
            hosts[host]
                .outliers
                .insert(id.clone(), rounded(ns / middle.max(1e-3)));
            outliers += 1;
        }
    }
    Column {
        id,
        basis: if common.is_some() {
            Basis::Floor
        } else {
            Basis::P50
        },
        distance_ns: median(distances).map(rounded),
        hosts: figures.len(),
        min: at(0.0),
        median: rounded(middle),
        max: at(1.0),
        outliers,
    }
}

fn stem(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let stem = Path::new(name.trim_end_matches(".gz")).file_stem();
    stem.unwrap_or_default().to_string_lossy().into()
}

/// Renames the hosts that share a name. A folder may name a user, so it is never part of one.
fn tell_apart(hosts: &mut [Member]) {
    let by_file = |host: &Member, _| match stem(Path::new(&host.file)) {
        stem if stem == host.name => stem,
        stem => format!("{stem} ({})", host.name),
    };
    let by_number = |host: &Member, position: usize| format!("{} #{}", host.name, position + 1);
    let renamings: [fn(&Member, usize) -> String; 2] = [by_file, by_number];
    for rename in renamings {
        let mut uses = HashMap::<String, usize>::new();
        for host in hosts.iter() {
            *uses.entry(host.name.clone()).or_default() += 1;
        }
        for (position, host) in hosts.iter_mut().enumerate() {
            if uses[&host.name] > 1 {
                host.name = rename(host, position);
                host.was_renamed = true;
            }
        }
    }
}

impl Fleet {
    pub fn new(mut hosts: Vec<Member>, skipped: Vec<String>) -> Self {
        tell_apart(&mut hosts);
        let mut cases = Vec::new();
        for (id, by_settings) in group(&mut hosts) {
            for (settings, figures) in &by_settings {
                let id = if by_settings.len() > 1 {
                    format!("{id} {settings}")
                } else {
                    id.clone()
                };
                cases.push(column(id, figures, &mut hosts));
            }
        }
        hosts.sort_by_key(|host| Reverse(host.outliers.len() + host.failed.len()));
        Self {
            hosts,
            cases,
            skipped,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::specimen::{beside_neighbour, case, record};

    fn outliers(medians: &[f64], odd_settings_at: Option<usize>) -> Vec<String> {
        let member = |(index, ns): (usize, &f64)| {
            let mut case = case("a/b", &[*ns]);
            case.settings
                .extend((odd_settings_at == Some(index)).then(|| ("size".into(), 9000.into())));
            Member::new(Path::new(&format!("host{index}.json")), record([case]))
        };
        let fleet = Fleet::new(medians.iter().enumerate().map(member).collect(), Vec::new());
        fleet
            .hosts
            .into_iter()
            .filter(|host| !host.outliers.is_empty())
            .map(|host| host.name)
            .collect()
    }

    #[test]
    fn a_load_or_a_mitigation_is_shown_beside_the_machine() {
        let mut loaded = record([]);
        assert!(
            Member::new(Path::new("quiet"), loaded.clone())
                .conditions
                .is_empty()
        );
        loaded.run.get_or_insert_default().load = Some("cpu".into());
        loaded
            .host
            .process
            .speculation
            .insert("store-bypass".into(), "on".into());
        let setting = Member::new(Path::new("loaded"), loaded).setting();
        assert!(
            setting.ends_with(", beside a cpu load, with store-bypass mitigated"),
            "{setting}"
        );
    }

    #[test]
    fn a_host_stands_out_only_beyond_the_fleets_own_scatter() {
        assert_eq!(
            outliers(&[100.0, 102.0, 300.0, 98.0, 101.0, 30.0], None),
            ["host2", "host5"]
        );
        assert!(outliers(&[100.0, 100.0, 100.0, 110.0], None).is_empty());
        assert!(outliers(&[50.0, 100.0, 200.0, 300.0, 80.0], None).is_empty());
        assert!(outliers(&[100.0, 900.0], None).is_empty());
        assert!(outliers(&[100.0, 102.0, 300.0, 98.0], Some(2)).is_empty());
    }

    #[test]
    fn a_busy_neighbour_makes_no_outlier_and_a_slow_floor_does() {
        let hosts = [
            (100.0, 0.1),
            (101.0, 0.9),
            (99.0, 0.1),
            (140.0, 0.1),
            (100.0, 0.2),
        ];
        let member = |(ns, shared)| {
            Member::new(
                Path::new(&format!("{ns}-{shared}.json")),
                record([beside_neighbour(ns, shared)]),
            )
        };
        let fleet = Fleet::new(hosts.map(member).into(), Vec::new());
        assert_eq!(fleet.cases[0].outliers, 1);
        assert_eq!(fleet.hosts[0].name, "140-0.1");
    }
}
