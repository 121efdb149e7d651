//! One case's part of a record.

use super::Matrix;
use super::{CauseReport, Culprit, DiskActivity, Floor, Kind, Population, Populations, Stalls};
use crate::error::Stop;
use crate::statistics::sorting::Sorting;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub const CPU_TIME_KEYS: [&str; 2] = ["user_ns", "system_ns"];
/// Unlike the other keys of `usage`, this is the greatest of all runs, and not their mean.
pub const PEAK_MEMORY_KEY: &str = "peak_memory_bytes";
/// The number of hexadecimal digits in a digest. Sixteen bits tell two commands apart, and can't confirm a guess at a
/// password in one.
pub const DIGEST_DIGITS: usize = 4;
/// The settings of a command that are digests of what the user typed.
const DIGESTS: [&str; 2] = ["arguments", "prepare"];

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Implementation {
    #[default]
    Rust,
    C,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    #[default]
    Ok,
    Unsupported,
    Failed,
}

/// The probe of a case's id, or of a filter, which may be a probe alone.
pub fn probe_of(id: &str) -> &str {
    id.split_once('/').map_or(id, |(probe, _)| probe)
}

fn one() -> u64 {
    1
}

fn is_zero(number: &u32) -> bool {
    *number == 0
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Case {
    pub id: String,
    #[serde(rename = "impl")]
    pub implementation: Implementation,
    pub status: Status,
    #[serde(default, skip_serializing_if = "Kind::is_default")]
    pub kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(default)]
    pub about: String,
    #[serde(default)]
    pub per: String,
    #[serde(default = "one")]
    pub batch: u64,
    /// Raised whenever a case's timed code changes enough to move its figure.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub revision: u32,
    #[serde(default)]
    pub cpus: Vec<usize>,
    #[serde(default)]
    pub samples: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ns: Option<Summary>,
    pub floor: Option<Floor>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub floor_reason: Option<String>,
    /// The floors at the other core-to-core latencies that were seen, lowest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_floors: Vec<Floor>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub populations: Option<Populations>,
    /// Whether it waits for a timer or a device, so that cycles say nothing of it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub waits: bool,
    /// Whether it depends only on what the witnesses see. `None` in the records of older releases.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steady: Option<bool>,
    /// What else a case that is not steady depends on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub varies_with: Option<String>,
    #[serde(default)]
    pub rounds: Vec<Round>,
    /// The slowest sample of the rounds that count for the floor only, and of any wait for an empty core.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub floor_rounds_max_ns: Option<f64>,
    /// The first run of the user's command, or the slowest first call of their function in any round.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_ns: Option<f64>,
    /// The slowest sample of the user's function during its warm-ups.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warm_up_max_ns: Option<f64>,
    /// The attempts that gave no result, where others did.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lost: Vec<Loss>,
    #[serde(default)]
    pub settings: BTreeMap<String, serde_json::Value>,
    /// Totals that the case counted, such as missed deadlines.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub counts: BTreeMap<String, u64>,
    /// What one operation used, peers included.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub usage: BTreeMap<String, f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stalls: Option<Stalls>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disk: Option<DiskActivity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matrix: Option<Matrix>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub load: Option<CaseLoad>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub histogram: Option<String>,
}

impl Case {
    pub fn probe(&self) -> &str {
        probe_of(&self.id)
    }

    pub fn floor_ns(&self) -> Option<f64> {
        self.floor.as_ref().map(|floor| floor.ns)
    }

    /// The figures, unless the case failed or is unsupported.
    pub fn figures(&self) -> Option<&Summary> {
        self.ns.as_ref().filter(|_| self.status == Status::Ok)
    }

    /// All of its floors, in the order of their core-to-core latency.
    pub fn floors(&self) -> Vec<&Floor> {
        let mut floors: Vec<&Floor> = self.floor.iter().chain(&self.other_floors).collect();
        floors.retain(|_| self.status == Status::Ok);
        floors.order_by_number(|floor| floor.core_to_core_ns.unwrap_or(0.0));
        floors
    }

    /// Whether each sample is a whole run of a program.
    pub fn is_of_runs(&self) -> bool {
        self.rounds.iter().any(|round| round.cpu_ns.is_some())
    }

    /// Its slices beside a neighbour.
    pub fn shared(&self) -> Option<&Population> {
        self.populations.as_ref()?.shared.as_ref()
    }

    pub fn cause_report(&self) -> Option<&CauseReport> {
        self.stalls.as_ref()?.cause_report.as_ref()
    }

    /// Its slowest sample, counting the first, the warm-ups, the rounds for the floor and the search for causes.
    pub fn longest_ns(&self) -> f64 {
        let gaps = self
            .cause_report()
            .into_iter()
            .flat_map(|report| &report.explained);
        let maxima = [
            self.ns.and_then(|ns| ns.max),
            self.floor_rounds_max_ns,
            self.first_ns,
            self.warm_up_max_ns,
        ];
        let all = maxima
            .into_iter()
            .flatten()
            .chain(gaps.map(|gap| gap.length_ns));
        all.fold(0.0, f64::max)
    }

    /// Everyone whom it names as the cause of a delay.
    pub fn culprits_mut(&mut self) -> impl Iterator<Item = &mut Culprit> {
        let reports = self
            .stalls
            .iter_mut()
            .flat_map(|stalls| &mut stalls.cause_report);
        let writers = self.disk.iter_mut().flat_map(|disk| &mut disk.writers);
        reports
            .flat_map(CauseReport::culprits_mut)
            .chain(writers.map(|writer| &mut writer.culprit))
    }

    /// Takes the causes that a search found, and none of the times that it measured.
    pub fn add_causes(&mut self, searched: Option<Stalls>) {
        if let (Some(stalls), Some(searched)) = (&mut self.stalls, searched) {
            stalls.cause_report = searched.cause_report;
        }
    }

    /// Its settings as they are compared. Earlier releases saved more digits of the same digests.
    pub fn comparable_settings(&self) -> BTreeMap<String, serde_json::Value> {
        let mut settings = self.settings.clone();
        for (name, value) in &mut settings {
            let digest = value.as_str().filter(|_| DIGESTS.contains(&name.as_str()));
            if let Some(start) = digest.and_then(|digest| digest.get(..DIGEST_DIGITS)) {
                *value = start.into();
            }
        }
        settings
    }

    pub fn settings_text(&self) -> String {
        Self::text_of(&self.comparable_settings())
    }

    pub fn text_of(settings: &BTreeMap<String, serde_json::Value>) -> String {
        settings
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub fn cpu_ns(&self) -> Option<f64> {
        CPU_TIME_KEYS.iter().map(|key| self.usage.get(*key)).sum()
    }

    /// Puts the reason in place of the figures.
    pub fn stop(&mut self, stop: &Stop) {
        self.status = if matches!(stop, Stop::Unsupported(_)) {
            Status::Unsupported
        } else {
            Status::Failed
        };
        self.reason = Some(stop.reason().into());
        self.ns = None;
        self.first_ns = None;
        self.warm_up_max_ns = None;
    }

    /// Whether any of its work failed, or a round is missing. A round that the machine could not
    /// give is no more trouble than a case that it can't.
    pub fn had_trouble(&self) -> bool {
        let is_trouble = |loss: &Loss| loss.failed || !(loss.recovered || loss.unsupported);
        self.status == Status::Failed || self.lost.iter().any(is_trouble)
    }
}

/// In nanoseconds. A percentile is `None` without the samples for it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub min: Option<f64>,
    pub p50: Option<f64>,
    pub p90: Option<f64>,
    pub p99: Option<f64>,
    pub p999: Option<f64>,
    pub max: Option<f64>,
    pub mean: Option<f64>,
}

impl Summary {
    pub fn values(&self) -> [Option<f64>; 7] {
        [
            self.min, self.p50, self.p90, self.p99, self.p999, self.max, self.mean,
        ]
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Round {
    /// Counted from 1. Interleaved records pair their rounds by it.
    pub number: Option<u32>,
    pub start_ms: u64,
    pub samples: u64,
    pub ns: Summary,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub watch: Option<Watch>,
    /// How long a lone probe went on after this round, waiting for an empty core.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waited_ns: Option<f64>,
    /// The median CPU time of a command's runs, its children's included.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_ns: Option<f64>,
    /// The part of the round in which the measuring core was shared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared: Option<f64>,
    #[serde(rename = "distance_ns", skip_serializing_if = "Option::is_none")]
    pub core_to_core_ns: Option<f64>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Loss {
    pub round: u32,
    pub reason: String,
    /// Whether the work ran and went wrong, as opposed to being refused.
    pub failed: bool,
    /// Whether the machine could not run the case at that moment.
    pub unsupported: bool,
    /// Whether a later attempt gave the round after all.
    pub recovered: bool,
}

impl Loss {
    pub fn of(stop: &Stop, round: u32) -> Self {
        Self {
            round,
            reason: stop.reason().into(),
            failed: stop.is_failure(),
            unsupported: matches!(stop, Stop::Unsupported(_)),
            recovered: false,
        }
    }
}

/// What a round that watched its CPUs saw.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Watch {
    /// How long each CPU was watched.
    pub observed_ns: f64,
    /// Summed over the CPUs.
    pub stalls: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CaseLoad {
    pub cpus: Vec<usize>,
    /// Whether the load ran on a CPU that the case used.
    pub shared: bool,
}
