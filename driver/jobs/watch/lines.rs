//! The lines of a watch's log. `docs/record.md` describes each key.
//!
//! A saved log must open in every later release. Add keys with a default, and kinds of line freely;
//! anything else needs a new `FORMAT`, a migration in the reader and a fixture.

use latfloor::record::{Host, Method, json_line};
pub use latfloor::stalls::cause::{Named, StallCause};
use latfloor::stalls::service::{TimeSpent, Victim};
use serde::{Deserialize, Serialize};

pub const FORMAT: u32 = 1;
/// The reason of a `Missed` which says that some of a service's stalls can't be seen.
pub const PARTLY_UNSEEN: &str = "partly-unseen";

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Line {
    Watch(Box<Header>),
    Stall(Stall),
    Storm(Storm),
    Waits(Waits),
    Interval(Interval),
    Missed(Missed),
}

impl Line {
    pub fn to_json(&self) -> String {
        json_line(self)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Priority {
    #[default]
    Normal,
    Idle,
}

/// Begins each watch, and each new file that a watch goes on in.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    pub format: u32,
    pub started: String,
    /// In a file that a watch went on in, the time until which the file before it tells.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resumed: Option<String>,
    pub cpus: Vec<usize>,
    /// The isolated CPUs that were not asked for by name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<usize>,
    pub interval_ns: u64,
    pub threshold_ns: u64,
    pub priority: Priority,
    pub spin: bool,
    pub disk: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disk_threshold_ns: Option<u64>,
    pub method: Option<Method>,
    /// The processes of `--pid`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub followed: Vec<Named>,
    pub host: Host,
}

impl Header {
    /// That of the stalls that the watch is mainly for.
    pub fn source(&self) -> Source {
        if self.followed.is_empty() {
            Source::Cpu
        } else {
            Source::Process
        }
    }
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
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Source {
    #[default]
    Cpu,
    Disk,
    Process,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Stall {
    #[serde(default)]
    pub source: Source,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub victim: Option<Victim>,
    pub start: String,
    pub length_ns: u64,
    /// From its start to its end, where the thread's short turns in between make that much longer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub span_ns: Option<u64>,
    /// A stall that lasts comes in parts. These say that another follows, and that another came before.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ongoing: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub continued: bool,
    #[serde(default)]
    pub cpus: Vec<usize>,
    /// Whether it hit every watched CPU at once, where there are several.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub all_cpus: bool,
    /// Whether the kernel was reclaiming or compacting memory meanwhile.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub memory_pressure: bool,
    /// The largest first.
    #[serde(default)]
    pub causes: Vec<StallCause>,
    /// Whether a storm stands for it, so that it is counted but gets no line.
    #[serde(skip)]
    pub is_in_storm: bool,
    /// Its start on `CLOCK_MONOTONIC`, while the watch runs.
    #[serde(skip)]
    pub from_ns: i64,
}

impl Stall {
    pub fn span_ns(&self) -> u64 {
        self.span_ns.unwrap_or(self.length_ns)
    }
}

/// Stands for stalls that came too fast to get a line each.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Storm {
    pub start: String,
    pub length_ns: u64,
    pub stalls: u64,
    /// The sum of their lengths.
    pub stalled_ns: u64,
    pub longest_ns: u64,
    pub cpus: Vec<usize>,
    pub causes: Vec<StallCause>,
}

/// The time that a service lost in a few seconds, other than in stalls that have a line.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Waits {
    pub start: String,
    pub causes: Vec<StallCause>,
    /// Each in microseconds: when it began after `start`, its length, and how much of that each of the causes took.
    pub spans: Vec<Vec<u64>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Interval {
    pub start: String,
    pub length_ns: u64,
    pub cpus: Vec<CpuDelays>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_spent: Option<TimeSpent>,
    /// How often the service's threads had a CPU, but for the one that lost the most time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_turns: Option<u64>,
}

/// How late one CPU's thread was, each time that it woke in an interval.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CpuDelays {
    pub cpu: usize,
    pub samples: u64,
    pub p50_ns: u64,
    pub p99_ns: u64,
    pub max_ns: u64,
    /// An HdrHistogram in nanoseconds, V2 compressed, in base64.
    pub histogram: Option<String>,
}

/// Something that the watch did not see, or could not pass on.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Missed {
    pub time: String,
    /// Text, because the log may come from a release that knows other reasons.
    pub reason: String,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process: Option<Named>,
}
