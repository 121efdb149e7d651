//! Who took the time from a case that watches its CPUs.

use serde::{Deserialize, Serialize};

/// What the search for causes found. It runs after the rounds, so its gaps are not the published
/// ones.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CauseReport {
    pub method: Method,
    /// How long each CPU was watched.
    #[serde(default)]
    pub causes_observed_ns: f64,
    /// The largest first.
    #[serde(default)]
    pub causes: Vec<Cause>,
    /// The longest gaps, longest first.
    #[serde(default)]
    pub explained: Vec<Gap>,
    #[serde(default)]
    pub lost_events: u64,
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Method {
    Tracepoints,
    Schedstat,
}

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum CauseKind {
    Task,
    Interrupt,
    Softirq,
    Throttled,
    Host,
    /// These three are found only by a watch. `Blocked` is an uninterruptible sleep.
    Stopped,
    Blocked,
    Memory,
    #[default]
    Unexplained,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Culprit {
    pub kind: CauseKind,
    pub name: String,
    /// Whether it is a program, whose name is not for others to see.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub program: bool,
}

impl Culprit {
    pub fn new(kind: CauseKind, name: &str) -> Self {
        Self {
            kind,
            name: name.into(),
            program: false,
        }
    }

    /// A task that stands for several, or for one unseen, has a phrase for a name.
    pub fn is_kernel_thread(&self) -> bool {
        self.kind == CauseKind::Task && !self.program && !self.name.contains(' ')
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cause {
    #[serde(flatten)]
    pub culprit: Culprit,
    pub cpu: usize,
    pub count: u64,
    pub lost_ns: f64,
    pub period_ns: Option<f64>,
    /// From counters, and not seen at the moment.
    pub inferred: bool,
    /// For function call interrupts, the task that sent most of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sender: Option<Culprit>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Gap {
    pub cpu: usize,
    /// When it began, from the start of the search.
    pub observed_s: f64,
    pub length_ns: f64,
    /// The largest first.
    pub parts: Vec<Part>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Part {
    #[serde(flatten)]
    pub culprit: Culprit,
    pub ns: f64,
}

impl CauseReport {
    pub fn culprits_mut(&mut self) -> impl Iterator<Item = &mut Culprit> {
        let parts = self.explained.iter_mut().flat_map(|gap| &mut gap.parts);
        let causes = self
            .causes
            .iter_mut()
            .flat_map(|cause| [&mut cause.culprit].into_iter().chain(&mut cause.sender));
        causes.chain(parts.map(|part| &mut part.culprit))
    }
}
