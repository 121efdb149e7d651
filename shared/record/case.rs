//! One case's part of a record.

use crate::error::Stop;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub const CPU_TIME_KEYS: [&str; 2] = ["user_ns", "system_ns"];

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Implementation {
    #[default]
    Rust,
    C,
}

impl Implementation {
    pub fn name(self) -> &'static str {
        match self {
            Self::Rust => "rust",
            Self::C => "c",
        }
    }

    /// A case's id, marked if it is the reference's.
    pub fn title(self, id: &str) -> String {
        if self == Self::C {
            format!("{id} (C)")
        } else {
            id.into()
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Ok,
    Unsupported,
    Failed,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Unsupported => "unsupported",
            Self::Failed => "failed",
        }
    }
}

fn one() -> u64 {
    1
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Case {
    pub id: String,
    #[serde(rename = "impl")]
    pub implementation: Implementation,
    pub status: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(default)]
    pub about: String,
    #[serde(default)]
    pub per: String,
    #[serde(default = "one")]
    pub batch: u64,
    #[serde(default)]
    pub cpus: Vec<usize>,
    #[serde(default)]
    pub samples: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ns: Option<Summary>,
    #[serde(default)]
    pub rounds: Vec<Round>,
    #[serde(default)]
    pub settings: BTreeMap<String, serde_json::Value>,
    /// Totals that the case counted, such as missed deadlines.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub counts: BTreeMap<String, u64>,
    /// What one operation used, peers included.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub usage: BTreeMap<String, f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stalls: Option<Stalls>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub load: Option<CaseLoad>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub histogram: Option<String>,
}

impl Case {
    pub fn probe(&self) -> &str {
        self.id.split('/').next().unwrap_or_default()
    }

    pub fn title(&self) -> String {
        self.implementation.title(&self.id)
    }

    /// The figures, if the case has a right to them.
    pub fn figures(&self) -> Option<&Summary> {
        self.ns.as_ref().filter(|_| self.status == Status::Ok)
    }

    pub fn settings_text(&self) -> String {
        self.settings
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub fn cpu_ns(&self) -> Option<f64> {
        CPU_TIME_KEYS.iter().map(|key| self.usage.get(*key)).sum()
    }

    /// Whether its samples are things that happened to it, so that few or none is a result too.
    pub fn counts_events(&self) -> bool {
        self.stalls
            .as_ref()
            .is_some_and(|stalls| stalls.per_cpu.iter().any(|cpu| cpu.lost_ns.is_some()))
    }

    /// Puts the reason in place of the figures.
    pub fn stop(&mut self, stop: &Stop) {
        self.status = if matches!(stop, Stop::Unsupported(_)) {
            Status::Unsupported
        } else {
            Status::Failed
        };
        self.reason = Some(stop.reason().into());
        self.samples = 0;
        self.ns = None;
        self.histogram = None;
        self.stalls = None;
        self.counts.clear();
        self.usage.clear();
    }

    /// What stands in place of the figures.
    pub fn excuse(&self) -> String {
        match (self.status, &self.reason) {
            (Status::Ok, _) => "no samples".into(),
            (status, Some(reason)) => format!("{}: {reason}", status.name()),
            (status, None) => status.name().into(),
        }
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
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CaseLoad {
    pub cpus: Vec<usize>,
    /// Whether the load ran on a CPU that the case used.
    pub shared: bool,
}

/// A delay above this is a stall.
pub const STALL_NS: f64 = 1e6;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stalls {
    pub threshold_ns: f64,
    /// How long each CPU was watched.
    pub observed_ns: f64,
    /// Summed over the CPUs, as are the next two.
    pub count: u64,
    /// The stalls that were checked against the other CPUs: all, unless there were too many to
    /// keep.
    pub examined: u64,
    /// Those of them that every watched CPU had at once. `None` with one CPU.
    pub coincident: Option<u64>,
    pub per_cpu: Vec<CpuStalls>,
    /// The longest samples, stalls or not, longest first.
    pub worst: Vec<Stall>,
}

impl Stalls {
    pub const WORST_KEPT: usize = 64;

    pub fn keep_the_worst(&mut self) {
        self.worst
            .sort_by(|a, b| b.length_ns.total_cmp(&a.length_ns));
        self.worst.truncate(Self::WORST_KEPT);
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CpuStalls {
    pub cpu: usize,
    pub samples: u64,
    pub stalls: u64,
    /// The sum of the samples, where each is time taken from a spinning thread.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lost_ns: Option<f64>,
    pub ns: Summary,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stall {
    pub cpu: usize,
    /// When it began, on `CLOCK_MONOTONIC`.
    pub monotonic_s: f64,
    /// When it began, in the time watched with the rounds laid end to end.
    pub observed_s: f64,
    pub length_ns: f64,
}
