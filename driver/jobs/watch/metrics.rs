//! Counters for Prometheus. Their labels are only the source and the kind of cause, so the number of series is
//! fixed, and no program's name leaves the machine.

use super::lines::{Source, Stall};
use crate::output::metrics::Family;
use crate::refusal::{Checked, cannot};
use crate::store::save;
use latfloor::record::CauseKind;
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant, UNIX_EPOCH};
use strum::VariantArray;

const WRITTEN_EVERY: Duration = Duration::from_secs(5);
const BUCKETS_S: [f64; 12] = [
    0.001,
    0.002,
    0.005,
    0.01,
    0.02,
    0.05,
    0.1,
    0.2,
    0.5,
    1.0,
    5.0,
    f64::INFINITY,
];

#[derive(Default)]
struct SourceTotals {
    /// By the kind of a stall's largest cause.
    stalls: BTreeMap<CauseKind, u64>,
    lost_ns: BTreeMap<CauseKind, u64>,
    /// How many were at most each of `BUCKETS_S` long.
    within: [u64; BUCKETS_S.len()],
    length_ns: u64,
}

/// Their file, for node_exporter, is replaced whole, by a thread that may block.
pub struct Metrics {
    sources: BTreeMap<Source, SourceTotals>,
    pub missed: u64,
    path: PathBuf,
    began: Instant,
    due: Instant,
    writing: Option<JoinHandle<io::Result<()>>>,
}

fn lone(name: &'static str, kind: &'static str, help: &'static str, value: u64) -> Family {
    let mut family = Family::new(name, kind, help);
    family.add("", &[], Some(value as f64));
    family
}

/// Refuses a file that node_exporter would skip, or that is another exporter's.
pub fn check_file(path: &Path) -> Checked {
    let is_ours = |line: &str| line.starts_with('#') || line.starts_with("latfloor_watch_");
    let is_replaceable = || {
        path.is_file()
            && std::fs::read_to_string(path).is_ok_and(|text| {
                text.is_empty() || text.contains("latfloor_watch_") && text.lines().all(is_ours)
            })
    };
    if path.extension().is_none_or(|end| end != "prom") {
        return Err(format!(
            "node_exporter would skip {}; give a name that ends in .prom",
            path.display()
        ));
    }
    if path.exists() && !is_replaceable() {
        return Err(format!(
            "{} holds something other than a watch's metrics; name another file",
            path.display()
        ));
    }
    Ok(())
}

impl Metrics {
    pub fn new(path: PathBuf, sources: &[Source]) -> Self {
        Self {
            sources: sources
                .iter()
                .map(|source| (*source, SourceTotals::default()))
                .collect(),
            missed: 0,
            path,
            began: Instant::now(),
            due: Instant::now(),
            writing: None,
        }
    }

    /// A stall that lasts is counted at its first part, and its length at its last. `whole` is all of it so far.
    pub fn add(&mut self, stall: &Stall, whole: &Stall) {
        let totals = self.sources.entry(stall.source).or_default();
        let main = stall.causes.first().map(|cause| cause.culprit.kind);
        *totals.stalls.entry(main.unwrap_or_default()).or_default() += u64::from(!whole.continued);
        for cause in &stall.causes {
            *totals.lost_ns.entry(cause.culprit.kind).or_default() += cause.lost_ns;
        }
        if !whole.ongoing {
            for (count, limit_s) in totals.within.iter_mut().zip(BUCKETS_S) {
                *count += u64::from(whole.length_ns as f64 / 1e9 <= limit_s);
            }
            totals.length_ns += whole.length_ns;
        }
    }

    fn text(&self) -> io::Result<String> {
        let mut stalls = Family::new(
            "watch_stalls_total",
            "counter",
            "Stalls, by the kind of their largest cause.",
        );
        let mut lost = Family::new(
            "watch_lost_seconds_total",
            "counter",
            "The time that each kind of cause took, added up over the CPUs.",
        );
        let mut lengths = Family::new(
            "watch_stall_duration_seconds",
            "histogram",
            "How long the stalls were.",
        );
        for (source, totals) in &self.sources {
            let source = source.to_string();
            for kind in CauseKind::VARIANTS {
                let name = kind.to_string();
                let labels = [("source", &*source), ("kind", &name)];
                stalls.add(
                    "",
                    &labels,
                    Some(*totals.stalls.get(kind).unwrap_or(&0) as f64),
                );
                lost.add(
                    "",
                    &labels,
                    Some(*totals.lost_ns.get(kind).unwrap_or(&0) as f64 / 1e9),
                );
            }
            for (count, limit_s) in totals.within.iter().zip(BUCKETS_S) {
                let limit = limit_s.to_string().replace("inf", "+Inf");
                lengths.add(
                    "_bucket",
                    &[("source", &source), ("le", &limit)],
                    Some(*count as f64),
                );
            }
            lengths.add(
                "_sum",
                &[("source", &source)],
                Some(totals.length_ns as f64 / 1e9),
            );
            lengths.add(
                "_count",
                &[("source", &source)],
                totals.within.last().map(|all| *all as f64),
            );
        }

        let families = [
            stalls,
            lost,
            lengths,
            lone(
                "watch_watched_seconds_total",
                "counter",
                "How long this watch has run.",
                self.began.elapsed().as_secs(),
            ),
            lone(
                "watch_missed_total",
                "counter",
                "Times that it missed something, such as a suspend.",
                self.missed,
            ),
            lone(
                "watch_updated_timestamp_seconds",
                "gauge",
                "When it last wrote this file.",
                UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
            ),
        ];
        let mut bytes = Vec::new();
        for family in families {
            family.write(&mut bytes)?;
        }
        Ok(String::from_utf8_lossy(&bytes).into())
    }

    /// A write that fails is simply tried again, and shows as a timestamp that stands still.
    pub fn update_file(&mut self) {
        if Instant::now() >= self.due && self.writing.as_ref().is_none_or(JoinHandle::is_finished) {
            self.due = Instant::now() + WRITTEN_EVERY;
            let text = self.text();
            let path = self.path.clone();
            self.writing = Builder::new()
                .spawn(move || save::replace(&path, &text?))
                .ok();
        }
    }

    pub fn finish(mut self) -> Result<(), String> {
        let _ = self.writing.take().map(JoinHandle::join);
        let written = self
            .text()
            .and_then(|text| save::replace(&self.path, &text));
        written.map_err(cannot("write", &self.path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::jobs::watch::lines::StallCause;
    use latfloor::record::Culprit;

    #[test]
    fn the_series_are_the_same_whoever_stalls() {
        let mut metrics = Metrics::new(PathBuf::new(), &[Source::Cpu]);
        let before = metrics.text().unwrap();
        for number in 0..100 {
            let culprit = Culprit::new(CauseKind::Task, &format!("secret-{number}"));
            let cause = StallCause {
                culprit,
                lost_ns: 20_000_000,
                ..StallCause::default()
            };
            let stall = Stall {
                length_ns: 20_000_000,
                causes: vec![cause],
                ..Stall::default()
            };
            metrics.add(&stall, &stall);
        }

        let after = metrics.text().unwrap();
        assert!(after.lines().count() == before.lines().count() && !after.contains("secret"));
        for sample in [
            r#"kind="task"} 100"#,
            r#"kind="task"} 2"#,
            r#"le="0.01"} 0"#,
            r#"le="0.02"} 100"#,
        ] {
            assert!(after.lines().any(|line| line.ends_with(sample)), "{sample}");
        }
    }
}
