//! What a watch's log adds up to. It takes one line at a time, and keeps little of each, because a week
//! of a large machine is hundreds of megabytes. Times are in nanoseconds since 1970.

pub mod charts;
pub mod coincidence;
pub mod events;
pub mod spans;
#[cfg(test)]
mod tests;
pub mod view;

use crate::refusal::Checked;
use crate::store::date;
use latfloor::harness::causes::period;
use latfloor::record::watch::{Header, Interval, Line, Missed, Source, Stall, StallCause, Storm};
use latfloor::record::{CauseKind, Culprit};
use latfloor::statistics::order::median;
use latfloor::statistics::sorting::Sorting;
use spans::Spans;
use std::collections::{BTreeMap, BTreeSet, HashSet};

const WORST_KEPT: usize = 10;
const MOST_CULPRITS: usize = 2000;
const STARTS_KEPT: usize = 256;
const MISSED_KEPT: usize = 20;
/// A log's times are rounded to the millisecond, and a clock is slewed by up to half of one a second.
const SLACK_BETWEEN_INTERVALS_NS: i64 = 50_000_000;
/// Only damage gives a longer stall or interval than a year.
const LONGEST_NS: u64 = 366 * 86_400 * 1_000_000_000;

/// Everything that one program in one cgroup, or one other cause, took.
#[derive(Debug)]
pub struct CulpritTotal {
    pub source: Source,
    /// Its latest appearance, with the time of all.
    pub cause: StallCause,
    /// The stalls in which it was the largest cause.
    pub stalls: u64,
    pub longest_ns: u64,
    pub has_several_pids: bool,
    starts: Vec<i64>,
}

impl CulpritTotal {
    pub fn period_ns(&self) -> Option<f64> {
        let mut starts = self.starts.clone();
        starts.sort_unstable();
        period::of(&starts)
    }
}

/// One stall or one storm on one CPU, or on the disk.
#[derive(Debug, Clone, Copy)]
pub struct Mark {
    pub start_ns: i64,
    pub length_ns: i64,
    /// `None` for the disk.
    pub cpu: Option<u16>,
    /// The position of its largest cause among the culprits.
    pub culprit: u16,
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

#[derive(Default)]
pub struct Night {
    /// The latest.
    pub header: Option<Header>,
    pub cpus: BTreeSet<usize>,
    /// These count the stalls in storms too.
    pub stalls: u64,
    pub stalled_ns: u64,
    pub disk_stalls: u64,
    pub stalls_in_storms: u64,
    pub longest_in_storms_ns: u64,
    pub under_memory_pressure: u64,
    /// The longest first.
    pub worst: Vec<Stall>,
    pub culprits: Vec<CulpritTotal>,
    pub marks: Vec<Mark>,
    pub percentiles: Vec<Percentiles>,
    /// The first few, of `missed_count`.
    pub missed: Vec<Missed>,
    pub missed_count: u64,
    pub damaged_lines: u64,

    positions: BTreeMap<(Source, CauseKind, String, Option<String>), u16>,
    stall_spans: Vec<(i64, i64)>,
    storm_spans: Vec<(i64, i64)>,
    watched_spans: Vec<(i64, i64)>,
    /// The time until which the watch that is being read is known to have run.
    reached_ns: Option<i64>,
    /// What has been read, by its start and its length, so that a file that is given twice counts once.
    seen: HashSet<(i64, u64)>,
}

fn span(start: &str, length_ns: u64) -> Checked<(i64, i64)> {
    let start_ns = date::ns_since_1970(start);
    let start_ns = start_ns.ok_or_else(|| format!("'{start}' is not a time"))?;
    let end_ns = start_ns
        .checked_add(length_ns as i64)
        .filter(|_| length_ns <= LONGEST_NS);
    Ok((start_ns, end_ns.ok_or("its length is impossible")?))
}

impl Night {
    /// The position of a cause among the culprits, which it joins if it is new.
    fn position_of(&mut self, source: Source, cause: &StallCause) -> usize {
        let key = |cause: &StallCause| {
            (
                source,
                cause.culprit.kind,
                cause.culprit.name.clone(),
                cause.cgroup.clone(),
            )
        };
        if let Some(position) = self.positions.get(&key(cause)) {
            return usize::from(*position);
        }
        let others = StallCause {
            culprit: Culprit::new(cause.culprit.kind, "many others"),
            ..StallCause::default()
        };
        let cause = if self.culprits.len() < MOST_CULPRITS {
            cause
        } else {
            &others
        };

        let position = *self
            .positions
            .entry(key(cause))
            .or_insert(self.culprits.len() as u16);
        if usize::from(position) == self.culprits.len() {
            self.culprits.push(CulpritTotal {
                source,
                cause: StallCause {
                    lost_ns: 0,
                    ..cause.clone()
                },
                stalls: 0,
                longest_ns: 0,
                has_several_pids: false,
                starts: Vec::new(),
            });
        }
        position.into()
    }

    /// Returns the position of the largest cause.
    fn add_causes(&mut self, source: Source, causes: &[StallCause]) -> usize {
        for cause in causes {
            let position = self.position_of(source, cause);
            let total = &mut self.culprits[position];
            total.has_several_pids |= total.cause.pid != cause.pid;
            total.cause.lost_ns = total.cause.lost_ns.saturating_add(cause.lost_ns);
            total.cause.inferred &= cause.inferred;
        }
        let unknown = StallCause {
            culprit: Culprit::new(CauseKind::Unexplained, "no cause given"),
            ..StallCause::default()
        };
        self.position_of(source, causes.first().unwrap_or(&unknown))
    }

    fn add_marks(&mut self, start_ns: i64, length_ns: u64, cpus: &[usize], culprit: usize) {
        self.cpus.extend(cpus);
        let mark = |cpu| Mark {
            start_ns,
            length_ns: length_ns as i64,
            cpu,
            culprit: culprit as u16,
        };
        self.marks
            .extend(cpus.iter().map(|cpu| mark(Some(*cpu as u16))));
        self.marks.extend(cpus.is_empty().then(|| mark(None)));
    }

    /// A watch that was killed has no last interval, so its stalls vouch for that time.
    fn reach(&mut self, (from_ns, to_ns): (i64, i64)) {
        const LONGEST_INTERVAL_NS: i64 = 61_000_000_000;
        let reached_ns = self
            .reached_ns
            .filter(|ns| (0..LONGEST_INTERVAL_NS).contains(&(from_ns - ns)));
        let from_ns = reached_ns.unwrap_or(from_ns);
        match self.watched_spans.last_mut() {
            Some((start, end)) if (*start..=*end).contains(&from_ns) => *end = to_ns.max(*end),
            _ => self.watched_spans.push((from_ns, to_ns)),
        }
        self.reached_ns = Some(to_ns);
    }

    fn add_stall(&mut self, stall: Stall) -> Checked {
        let span @ (start_ns, _) = span(&stall.start, stall.length_ns)?;
        if !self.seen.insert((
            start_ns,
            stall.length_ns + stall.cpus.first().map_or(0, |cpu| *cpu as u64 % 4096),
        )) {
            return Ok(());
        }
        self.stalls += 1;
        self.stalled_ns = self.stalled_ns.saturating_add(stall.length_ns);
        self.disk_stalls += u64::from(stall.source == Source::Disk);
        self.under_memory_pressure += u64::from(stall.memory_pressure);
        self.stall_spans.push(span);
        self.reach(span);

        let main = self.add_causes(stall.source, &stall.causes);
        let total = &mut self.culprits[main];
        total.stalls += 1;
        total.longest_ns = total.longest_ns.max(stall.length_ns);
        if total.starts.len() < STARTS_KEPT {
            total.starts.push(start_ns);
        }
        self.add_marks(start_ns, stall.length_ns, &stall.cpus, main);

        let rank = self
            .worst
            .partition_point(|other| other.length_ns >= stall.length_ns);
        self.worst.insert(rank, stall);
        self.worst.truncate(WORST_KEPT);
        Ok(())
    }

    fn add_storm(&mut self, storm: &Storm) -> Checked {
        let span @ (start_ns, _) = span(&storm.start, storm.length_ns)?;
        if !self.seen.insert((start_ns, !storm.length_ns)) {
            return Ok(());
        }
        self.stalls = self.stalls.saturating_add(storm.stalls);
        self.stalls_in_storms = self.stalls_in_storms.saturating_add(storm.stalls);
        self.stalled_ns = self.stalled_ns.saturating_add(storm.stalled_ns);
        self.longest_in_storms_ns = self.longest_in_storms_ns.max(storm.longest_ns);
        self.storm_spans.push(span);
        self.reach(span);

        let main = self.add_causes(Source::Cpu, &storm.causes);
        self.add_marks(
            start_ns,
            storm.longest_ns.min(LONGEST_NS),
            &storm.cpus,
            main,
        );
        Ok(())
    }

    fn add_interval(&mut self, interval: &Interval) -> Checked {
        let span @ (start_ns, end_ns) = span(&interval.start, interval.length_ns)?;
        self.watched_spans.push(span);
        self.reached_ns = Some(end_ns);

        let measured = || interval.cpus.iter().filter(|cpu| cpu.samples > 0);
        if let Some(p50_ns) = median(measured().map(|cpu| cpu.p50_ns as f64)) {
            self.percentiles.push(Percentiles {
                start_ns,
                p50_ns,
                p99_ns: measured().map(|cpu| cpu.p99_ns).max().unwrap_or(0) as f64,
                max_ns: measured().map(|cpu| cpu.max_ns).max().unwrap_or(0) as f64,
            });
        }
        Ok(())
    }

    pub fn add(&mut self, line: Line) -> Checked {
        match line {
            Line::Watch(header) => {
                self.reached_ns = Some(span(&header.started, 0)?.0);
                self.cpus.extend(&header.cpus);
                if self
                    .header
                    .as_ref()
                    .is_none_or(|latest| latest.started <= header.started)
                {
                    self.header = Some(*header);
                }
            }
            Line::Stall(stall) => self.add_stall(stall)?,
            Line::Storm(storm) => self.add_storm(&storm)?,
            Line::Interval(interval) => self.add_interval(&interval)?,
            Line::Missed(missed) => {
                // The time since the last line may be what was missed.
                self.reached_ns = None;
                self.missed_count += 1;
                self.missed
                    .extend((self.missed.len() < MISSED_KEPT).then_some(missed));
            }
        }
        Ok(())
    }

    pub fn watched(&self) -> Spans {
        Spans::union(self.watched_spans.clone(), SLACK_BETWEEN_INTERVALS_NS)
    }

    /// The positions of the culprits, with the one that took the most time first.
    pub fn ranking(&self) -> Vec<usize> {
        let mut positions = Vec::from_iter(0..self.culprits.len());
        positions.retain(|position| self.culprits[*position].cause.lost_ns > 0);
        positions.order_by_number(|position| -(self.culprits[*position].cause.lost_ns as f64));
        positions
    }

    /// A culprit's share of all the time that was taken.
    pub fn share_of(&self, culprit: &CulpritTotal) -> f64 {
        let all_ns: f64 = self
            .culprits
            .iter()
            .map(|each| each.cause.lost_ns as f64)
            .sum();
        culprit.cause.lost_ns as f64 / all_ns.max(1.0)
    }

    /// The causes whose names would be shown.
    pub fn causes_mut(&mut self) -> impl Iterator<Item = &mut StallCause> {
        let in_worst = self.worst.iter_mut().flat_map(|stall| &mut stall.causes);
        in_worst.chain(self.culprits.iter_mut().map(|total| &mut total.cause))
    }
}
