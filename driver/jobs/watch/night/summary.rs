//! What a log adds up to. The fields that are not skipped are the keys of `report --json`.

use super::coincidence::Coincidence;
use super::spans::Spans;
use crate::jobs::watch::lines::{Header, Missed, Source, Stall, StallCause};
use crate::jobs::watch::view::{Detail, who};
use latfloor::record::{CauseKind, Culprit, rounded};
use latfloor::stalls::period;
use latfloor::term::naming::Aliases;
use serde::{Serialize, Serializer};
use std::collections::BTreeSet;

/// Only these get a share and a period.
pub const CULPRITS_IN_JSON: usize = 20;

/// Everything that one program in one cgroup, or one other cause, took.
#[derive(Debug, Clone, Default, Serialize)]
pub struct CulpritTotal {
    pub source: Source,
    pub kind: CauseKind,
    pub name: String,
    /// `None` if it had several.
    pub pid: Option<u32>,
    pub cgroup: Option<String>,
    pub inferred: bool,
    /// The stalls in which it was the largest cause.
    pub stalls: u64,
    pub lost_ns: u64,
    pub longest_ns: u64,
    /// Of all the time that was taken.
    #[serde(serialize_with = "as_rounded")]
    pub share: f64,
    pub period_ns: Option<f64>,

    #[serde(skip)]
    pub id: u32,
    #[serde(skip)]
    pub is_program: bool,
    #[serde(skip)]
    pub is_in_storms: bool,
    #[serde(skip)]
    pub spans: period::Spans,
}

impl CulpritTotal {
    pub fn title(&self) -> String {
        let culprit = Culprit {
            program: self.is_program,
            ..Culprit::new(self.kind, &self.name)
        };
        let cause = StallCause {
            pid: self.pid,
            cgroup: self.cgroup.clone().filter(|cgroup| cgroup != "/"),
            inferred: self.inferred,
            ..StallCause::of(culprit, 0)
        };
        let name = who(&cause, Detail::Full);
        match self.source {
            Source::Cpu => name,
            Source::Disk => format!("on the disk, {name}"),
        }
    }
}

fn as_rounded<S: Serializer>(share: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(rounded(*share))
}

fn largest<S: Serializer>(culprits: &[CulpritTotal], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(culprits.iter().take(CULPRITS_IN_JSON))
}

/// One stall or one storm on one CPU, or on the disk.
#[derive(Debug, Clone, Copy)]
pub struct Mark {
    pub start_ns: i64,
    pub length_ns: i64,
    /// `None` for the disk.
    pub cpu: Option<u16>,
    /// The `id` of its largest cause.
    pub culprit: u32,
}

/// The delays of all CPUs in one interval.
#[derive(Debug, Clone, Copy)]
pub struct Percentiles {
    pub start_ns: i64,
    /// The typical CPU's p50, and the worst one's p99 and max.
    pub p50_ns: f64,
    pub p99_ns: f64,
    pub max_ns: f64,
}

#[derive(Clone, Default, Serialize)]
pub struct Night {
    /// Whether a page and Markdown name programs, as the terminal and JSON always do.
    #[serde(skip)]
    pub shows_names: bool,
    /// The latest.
    #[serde(rename = "watch")]
    pub header: Option<Header>,
    pub from: Option<String>,
    pub to: Option<String>,
    pub watched_ns: i64,
    /// These count the stalls in storms too.
    pub stalls: u64,
    pub stalled_ns: u64,
    /// `None` for logs that are `mixed`.
    pub stalls_per_hour: Option<f64>,
    /// What sets the watches in the logs apart, if their stalls can't be counted together.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mixed: Vec<String>,
    pub disk_stalls: u64,
    pub stalls_in_storms: u64,
    /// The longest first.
    pub worst: Vec<Stall>,
    /// The one that took the most time first.
    #[serde(serialize_with = "largest")]
    pub culprits: Vec<CulpritTotal>,
    /// The first few, of `missed_count`.
    pub missed: Vec<Missed>,
    pub damaged_lines: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub events: Option<Coincidence>,

    #[serde(skip)]
    pub watched: Spans,
    #[serde(skip)]
    pub missed_count: u64,
    #[serde(skip)]
    pub longest_in_storms_ns: u64,
    #[serde(skip)]
    pub under_memory_pressure: u64,
    #[serde(skip)]
    pub cpus: BTreeSet<usize>,
    #[serde(skip)]
    pub marks: Vec<Mark>,
    #[serde(skip)]
    pub percentiles: Vec<Percentiles>,
}

impl Night {
    /// Takes out all that could identify a program, for a page or Markdown that may be posted.
    pub fn hide_names(&mut self) {
        let mut aliases = Aliases::default();
        for total in &mut self.culprits {
            if total.is_program {
                total.name = aliases.of(&total.name);
            }
            total.pid = None;
            total.cgroup = None;
        }
        for cause in self.worst.iter_mut().flat_map(|stall| &mut stall.causes) {
            if cause.culprit.program {
                cause.culprit.name = aliases.of(&cause.culprit.name);
            }
            cause.pid = None;
            cause.cgroup = None;
            cause.parent = None;
        }
    }
}
