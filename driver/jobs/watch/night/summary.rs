//! What a log adds up to. The fields that are not skipped are the keys of `report --json`.

use super::spans::Spans;
use super::verdict::{Coverage, Events, Holder};
use crate::jobs::watch::lines::{Header, Missed, Source, Stall, StallCause};
use crate::jobs::watch::requests::Reading;
use crate::jobs::watch::view::{Detail, who};
use latfloor::record::{CauseKind, Culprit, rounded};
use latfloor::stalls::period;
use latfloor::stalls::service::TimeSpent;
use latfloor::statistics::sorting::Sorting;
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
    /// Whether it is a part of the service that was followed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub own: bool,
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
    fn cause(&self) -> StallCause {
        let culprit = Culprit {
            program: self.is_program,
            ..Culprit::new(self.kind, &self.name)
        };
        StallCause {
            own: self.own,
            inferred: self.inferred,
            ..StallCause::of(culprit, 0)
        }
    }

    /// Its name alone.
    pub fn short_title(&self) -> String {
        self.placed(who(&self.cause(), self.source, Detail::Brief))
    }

    pub fn title(&self) -> String {
        let cause = StallCause {
            pid: self.pid,
            cgroup: self.cgroup.clone().filter(|cgroup| cgroup != "/"),
            ..self.cause()
        };
        self.placed(who(&cause, self.source, Detail::Full))
    }

    fn placed(&self, name: String) -> String {
        match self.source {
            Source::Disk => format!("on the disk, {name}"),
            _ => name,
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
    /// That of a service that was followed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_spent: Option<TimeSpent>,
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
    pub events: Option<Events>,

    #[serde(skip)]
    pub watched: Spans,
    #[serde(skip)]
    pub other_turns: Option<u64>,
    #[serde(skip)]
    pub coverage: Coverage,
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
    pub fn total(&self, id: u32) -> Option<&CulpritTotal> {
        self.culprits.iter().find(|total| total.id == id)
    }

    pub fn is_of_a_service(&self) -> bool {
        self.header
            .as_ref()
            .is_some_and(|header| !header.followed.is_empty())
    }

    /// Names the culprits of the requests, one for each name, and gives the verdict.
    pub fn conclude(&mut self, mut events: Events, reading: Reading) {
        for holder in std::mem::take(&mut events.culprits) {
            let CulpritTotal { kind, name, .. } =
                self.total(holder.id).cloned().unwrap_or_default();
            match events
                .culprits
                .iter_mut()
                .find(|it| it.kind == kind && it.name == name)
            {
                Some(same) => {
                    same.events += holder.events;
                    same.lost_ns = same.lost_ns.saturating_add(holder.lost_ns);
                }
                None => events.culprits.push(Holder {
                    kind,
                    name,
                    ..holder
                }),
            }
        }
        events
            .culprits
            .order_by(|a, b| (b.events, b.lost_ns).cmp(&(a.events, a.lost_ns)));
        events.skipped_lines = reading.skipped.iter().map(|(_, lines, _)| lines).sum();
        events.reading = reading;
        // A thread that served a request had a CPU at least once for it.
        events.has_one_thread = self
            .other_turns
            .is_some_and(|turns| turns < events.in_stall / 4);
        events.misses_waits = self
            .time_spent
            .is_some_and(|it| it.unseen_share().is_some());
        let header = self.header.clone().unwrap_or_default();
        (events.verdict, events.reason) = events.judge(&header, self.coverage);
        self.events = Some(events);
    }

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
        let followed = self
            .header
            .iter_mut()
            .flat_map(|header| &mut header.followed);
        let victims = self.worst.iter_mut().flat_map(|stall| &mut stall.victim);
        for name in followed
            .map(|it| &mut it.name)
            .chain(victims.map(|it| &mut it.name))
        {
            *name = "The service".into();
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
