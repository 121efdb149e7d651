//! The record: what a probe prints with `--json`, and what the driver saves. `docs/record.md`
//! describes each key.
//!
//! Saved records must open in every later release. Add keys with a default; anything else needs a
//! new `FORMAT`, a migration in the reader and a fixture.

mod case;
mod causes;
mod disk;
pub mod distribution;
pub mod encoding;
mod floor;
mod host;
mod kind;
mod matrix;
mod round;
mod stalls;
mod sum;

pub use case::*;
pub use causes::*;
pub use disk::*;
pub use floor::*;
pub use host::*;
pub use kind::*;
pub use matrix::*;
pub use round::*;
pub use stalls::*;
pub use sum::*;

use serde::{Deserialize, Serialize};

pub const FORMAT: u32 = 1;

/// To three decimals: a picosecond, where the value is in nanoseconds.
pub fn rounded(value: f64) -> f64 {
    (value * 1e3).round() / 1e3
}

pub fn json_line(value: &impl Serialize) -> String {
    // Only a map whose keys are not text can fail to serialise.
    serde_json::to_string(value).unwrap_or_default() + "\n"
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub format: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    pub started: Option<String>,
    pub duration_ms: u64,
    pub partial: bool,
    pub build: Option<Build>,
    pub host: Host,
    pub clock: Clock,
    pub placement: Option<Placement>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<Run>,
    /// Present where each case was measured at several values of an option.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sweep: Option<Sweep>,
    pub activity: Activity,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub witnesses: Option<Witnesses>,
    pub probes: Vec<ProbeInfo>,
    pub cases: Vec<Case>,
    pub warnings: Vec<Notice>,
}

impl Record {
    /// The kind of background load that it ran beside.
    pub fn load(&self) -> Option<&str> {
        self.run.as_ref()?.load.as_deref()
    }

    pub fn case(&self, id: &str, implementation: Implementation) -> Option<&Case> {
        self.cases
            .iter()
            .find(|case| case.id == id && case.implementation == implementation)
    }

    /// Adds the warnings that are new. Rounds repeat theirs with other figures, so the first of
    /// each kind stands.
    pub fn warn(&mut self, warnings: impl IntoIterator<Item = Notice>) {
        for warning in warnings {
            if !self.warnings.iter().any(|known| known.is_like(&warning)) {
                self.warnings.push(warning);
            }
        }
    }

    /// The parser is large, and this way it is compiled once, however many callers it has.
    pub fn from_json(text: &str) -> serde_json::Result<Self> {
        serde_json::from_str(text)
    }

    /// One line of JSON.
    pub fn to_json(&self) -> String {
        json_line(self)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Build {
    pub version: String,
    pub compiler: String,
    pub target: String,
    pub profile: String,
    pub linkage: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub references: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Clock {
    pub source: String,
    pub hz: u64,
    pub floor_ns: f64,
    pub step_ns: f64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Placement {
    pub cpu: usize,
    pub peer_cpu: Option<usize>,
    pub isolated: bool,
    pub peer_is_sibling: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peer_node: Option<usize>,
    /// The last-level cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peer_shares_cache: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peer_is_same_type: Option<bool>,
}

impl Placement {
    pub fn cpus(&self) -> Vec<usize> {
        [self.cpu].into_iter().chain(self.peer_cpu).collect()
    }
}

/// How the driver ran the rounds.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub rounds: u32,
    pub load: Option<String>,
    /// The name of the wrapper command, without its folder or arguments.
    pub wrapper: Option<String>,
    /// A digest of the wrapper's arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wrapper_arguments: Option<String>,
    /// A digest of the path of the probes, if they were another build's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probes_folder: Option<String>,
    /// What set this side apart from the other, or the name that the user gave it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub side: Option<String>,
    /// Whether the user's own cases took turns in order to be compared with each other: those of this record, or
    /// the one on each side.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub versus: bool,
    /// Whether it was held to a baseline, which it must then not join.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub gated: bool,
    /// Records with the same value were interleaved, so their rounds pair up by number.
    pub pairing: Option<String>,
    /// Present where the number of rounds was left to the figures.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopping: Option<Stopping>,
    /// How many interim analyses could have stopped the run for its limits. The limits' intervals
    /// are widened to allow for them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub looks: Option<u32>,
}

/// Its record has a case for each value, whose id ends in `@` and the value's text.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sweep {
    /// As `PROBE.OPTION`.
    pub option: String,
    pub unit: SweptUnit,
    /// The smallest first.
    pub values: Vec<SweptValue>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SweptUnit {
    #[default]
    Number,
    Bytes,
    Ns,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SweptValue {
    pub value: u64,
    pub text: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stopping {
    pub reason: StopReason,
    pub precision_percent: f64,
    pub budget_ms: u64,
    /// The cases that still wanted rounds.
    pub unsettled: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StopReason {
    #[default]
    Precision,
    Budget,
    /// The most that a case may have.
    Rounds,
    /// No case has a floor, or would get one from more rounds.
    Floorless,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Activity {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steal_ms: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub throttled_periods: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub throttled_ms: Option<f64>,
}

impl Activity {
    /// The time counts too, because the periods of a quota that can't be seen are not known.
    pub fn was_throttled(&self) -> bool {
        self.throttled_periods > Some(0) || self.throttled_ms >= Some(1.0)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProbeInfo {
    pub name: String,
    pub subject: String,
    pub about: String,
}

/// A warning, a finding or an obstacle. It is text, because a record may come from a release that knows other codes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Notice {
    pub code: String,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub case: Option<String>,
    /// What to try, where it stands apart from the rest of the message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
}

impl Notice {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self {
            code: code.into(),
            message: message.into(),
            ..Self::default()
        }
    }

    pub fn about(self, case: impl Into<String>) -> Self {
        Self {
            case: Some(case.into()),
            ..self
        }
    }

    /// As `about`, with the case named at the start of the message too.
    pub fn under_name_of(self, case: &str) -> Self {
        Self {
            message: format!("{case}: {}", self.message),
            ..self.about(case)
        }
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.code == other.code && self.case == other.case
    }
}
