//! A watch, in other tools' formats.

use super::histograms;
use crate::output::metrics::Family;
use crate::store::date;
use latfloor::record::CauseKind;
use latfloor::record::watch::{Interval, Source, Stall};
use std::collections::BTreeMap;
use std::io;

/// Writes intervals as the lines of an HdrHistogram interval log, with a tag for each CPU.
#[derive(Default)]
pub struct IntervalLog {
    started_s: Option<u64>,
}

impl IntervalLog {
    pub fn lines(&mut self, interval: &Interval) -> String {
        let start_ns = interval
            .start
            .parse()
            .ok()
            .and_then(date::unix_ns)
            .unwrap_or(0);
        let first_s = start_ns as u64 / 1_000_000_000;
        let mut text = if self.started_s.is_none() {
            histograms::log_head(first_s)
        } else {
            String::new()
        };
        let offset_s = start_ns as f64 / 1e9 - *self.started_s.get_or_insert(first_s) as f64;

        for cpu in &interval.cpus {
            let is_base64 = |text: &&String| {
                text.chars()
                    .all(|c| c.is_ascii_alphanumeric() || "+/=".contains(c))
            };
            if let Some(histogram) = cpu.histogram.as_ref().filter(is_base64) {
                text += &format!(
                    "Tag=cpu{},{offset_s:.3},{:.3},{:.6},{histogram}\n",
                    cpu.cpu,
                    interval.length_ns as f64 / 1e9,
                    cpu.max_ns as f64 / 1e6
                );
            }
        }
        text
    }
}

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
const KINDS: [CauseKind; 8] = [
    CauseKind::Task,
    CauseKind::Interrupt,
    CauseKind::Softirq,
    CauseKind::Throttled,
    CauseKind::Host,
    CauseKind::Stopped,
    CauseKind::Memory,
    CauseKind::Unexplained,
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

/// Counters for Prometheus. Their labels are only the source and the kind of cause, so the number of series
/// is fixed, and no program's name leaves the machine.
pub struct WatchMetrics {
    sources: BTreeMap<Source, SourceTotals>,
    pub missed: u64,
}

impl WatchMetrics {
    pub fn new(has_disk: bool) -> Self {
        let sources = [Source::Cpu]
            .into_iter()
            .chain(has_disk.then_some(Source::Disk));
        Self {
            sources: sources
                .map(|source| (source, SourceTotals::default()))
                .collect(),
            missed: 0,
        }
    }

    pub fn add(&mut self, stall: &Stall) {
        let totals = self.sources.entry(stall.source).or_default();
        let main = stall.causes.first().map(|cause| cause.culprit.kind);
        *totals.stalls.entry(main.unwrap_or_default()).or_default() += 1;
        for cause in &stall.causes {
            *totals.lost_ns.entry(cause.culprit.kind).or_default() += cause.lost_ns;
        }
        for (count, limit_s) in totals.within.iter_mut().zip(BUCKETS_S) {
            *count += u64::from(stall.length_ns as f64 / 1e9 <= limit_s);
        }
        totals.length_ns += stall.length_ns;
    }

    pub fn text(&self, watched_s: f64, now_s: f64) -> io::Result<String> {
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
            for kind in KINDS {
                let name = kind.to_string();
                let labels = [("source", &*source), ("kind", &name)];
                stalls.add(
                    "",
                    &labels,
                    Some(*totals.stalls.get(&kind).unwrap_or(&0) as f64),
                );
                lost.add(
                    "",
                    &labels,
                    Some(*totals.lost_ns.get(&kind).unwrap_or(&0) as f64 / 1e9),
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

        let lone = [
            (
                "watch_watched_seconds_total",
                "counter",
                "How long this watch has run.",
                watched_s,
            ),
            (
                "watch_missed_total",
                "counter",
                "Times that it missed something, such as a suspend.",
                self.missed as f64,
            ),
            (
                "watch_updated_timestamp_seconds",
                "gauge",
                "When it last wrote this file.",
                now_s,
            ),
        ];
        let lone = lone.map(|(name, kind, help, value)| {
            let mut family = Family::new(name, kind, help);
            family.add("", &[], Some(value));
            family
        });

        let mut bytes = Vec::new();
        for family in [stalls, lost, lengths].into_iter().chain(lone) {
            family.write(&mut bytes)?;
        }
        Ok(String::from_utf8_lossy(&bytes).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use latfloor::record::Culprit;
    use latfloor::record::watch::StallCause;

    #[test]
    fn the_series_are_the_same_whoever_stalls() {
        let mut metrics = WatchMetrics::new(false);
        let before = metrics.text(0.0, 0.0).unwrap();
        for number in 0..100 {
            let culprit = Culprit::new(CauseKind::Task, &format!("secret-{number}"));
            let cause = StallCause {
                culprit,
                lost_ns: 20_000_000,
                ..StallCause::default()
            };
            metrics.add(&Stall {
                length_ns: 20_000_000,
                causes: vec![cause],
                ..Stall::default()
            });
        }

        let after = metrics.text(0.0, 0.0).unwrap();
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
