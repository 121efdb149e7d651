//! The record: what a probe prints with `--json`, and what the driver saves. `docs/record.md`
//! describes each key.
//!
//! Saved records must open in every later release. Add keys with a default; anything else needs a
//! new `FORMAT`, a migration in the reader and a fixture.

mod case;
pub mod distribution;
pub mod encoding;
mod host;

pub use case::{
    CPU_TIME_KEYS, Case, CaseLoad, CpuStalls, Implementation, Round, STALL_NS, Stall, Stalls,
    Status, Summary,
};
pub use host::{Host, Process};
use serde::{Deserialize, Serialize};

pub const FORMAT: u32 = 1;
pub const UNKNOWN: &str = "unknown";

/// To three decimals: a picosecond, where the value is in nanoseconds.
pub fn rounded(value: f64) -> f64 {
    (value * 1e3).round() / 1e3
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
    pub activity: Activity,
    pub probes: Vec<ProbeInfo>,
    pub cases: Vec<Case>,
    pub warnings: Vec<Warning>,
}

impl Record {
    /// An empty record that starts now.
    pub fn begin() -> Self {
        let now = std::time::SystemTime::now().max(std::time::UNIX_EPOCH);
        Self {
            format: FORMAT,
            started: Some(humantime::format_rfc3339_seconds(now).to_string()),
            ..Self::default()
        }
    }

    pub fn case(&self, id: &str, implementation: Implementation) -> Option<&Case> {
        self.cases
            .iter()
            .find(|case| case.id == id && case.implementation == implementation)
    }

    /// Adds the warnings that are new. Rounds repeat theirs with other figures, so the first of
    /// each kind stands.
    pub fn warn(&mut self, warnings: impl IntoIterator<Item = Warning>) {
        for warning in warnings {
            if !self
                .warnings
                .iter()
                .any(|known| known.code == warning.code && known.case == warning.case)
            {
                self.warnings.push(warning);
            }
        }
    }

    /// Adds the warnings that follow from the finished cases and the clock.
    pub fn add_closing_warnings(&mut self) {
        let few = self
            .cases
            .iter()
            .filter(|case| case.ns.is_some_and(|ns| ns.p99.is_none()) && !case.counts_events());
        let few: Vec<String> = few.map(Case::title).collect();
        if !few.is_empty() {
            let message = format!(
                "Too few samples for a p99 in {}. Give a longer --time.",
                crate::term::units::some_of(&few)
            );
            self.warn([Warning::new("few-samples", message)]);
        }
        if self.partial {
            self.warn([Warning::new(
                "partial",
                "The run was interrupted, so this record is partial. Run it again for all.",
            )]);
        }
        self.warn(crate::clock::trust::warnings(&self.clock));
    }

    /// One line of JSON.
    pub fn to_json(&self) -> String {
        // Only a map whose keys are not text can fail to serialise.
        serde_json::to_string(self).unwrap_or_default() + "\n"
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

impl Build {
    pub fn this() -> Self {
        Self {
            version: env!("CARGO_PKG_VERSION").into(),
            compiler: env!("LATFLOOR_COMPILER").into(),
            target: env!("LATFLOOR_TARGET").into(),
            profile: env!("LATFLOOR_PROFILE").into(),
            linkage: if cfg!(target_feature = "crt-static") {
                "static"
            } else {
                "dynamic"
            }
            .into(),
            references: None,
        }
    }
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
    /// Records with the same value were interleaved, so their rounds pair up by number.
    pub pairing: Option<String>,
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

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProbeInfo {
    pub name: String,
    pub subject: String,
    pub about: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Warning {
    pub code: String,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub case: Option<String>,
}

impl Warning {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self {
            code: code.into(),
            message: message.into(),
            case: None,
        }
    }

    pub fn about(case: &str, code: &str, message: &str) -> Self {
        Self {
            code: code.into(),
            message: format!("{case}: {message}"),
            case: Some(case.into()),
        }
    }

    /// `pause_ns` is how much slower the slowest turn of the sampling loop was than the others.
    pub fn paused(case: &str, pause_ns: f64) -> Option<Self> {
        const WORTH_A_WARNING_NS: f64 = 5e8;
        let pause = crate::term::units::time(pause_ns);
        let message = format!(
            "the probe stood still for {pause}: it was stopped, throttled or its VM was paused. \
             That shows in max if it fell inside a sample, divided by any batch. Run again if \
             you did not mean it."
        );
        (pause_ns > WORTH_A_WARNING_NS).then(|| Self::about(case, "paused", &message))
    }
}
