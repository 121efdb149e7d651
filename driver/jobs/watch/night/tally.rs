//! Adding a log up. It takes one line at a time, and keeps little of each, because a week of a large machine is
//! hundreds of megabytes.

use super::losses::{Loss, Share};
use super::matching::Matcher;
use super::mixing::Settings;
use super::spans::Spans;
use super::summary::{CULPRITS_IN_JSON, CulpritTotal, Mark, Night, Percentiles};
use super::verdict::Coverage;
use crate::jobs::watch::lines::{
    Interval, Line, PARTLY_UNSEEN, Source, Stall, StallCause, Storm, Waits,
};
use crate::jobs::watch::parts::Parts;
use crate::jobs::watch::requests::Options;
use crate::refusal::Checked;
use crate::store::date;
use latfloor::record::{CauseKind, Culprit, rounded};
use latfloor::stalls::cause::{UNNAMED_TASK, total_ns};
use latfloor::statistics::order::median;
use latfloor::statistics::sorting::Sorting;
use std::collections::{BTreeMap, BTreeSet, HashSet};

const WORST_KEPT: usize = 10;
/// A program that gets a new cgroup each time, as a job of cron does, is added up by its name beyond this many.
const MOST_CGROUPS: usize = 8;
const MISSED_KEPT: usize = 20;
/// A log's times are rounded to the millisecond, and a clock is slewed by up to half of one a second.
const SLACK_BETWEEN_INTERVALS_NS: i64 = 50_000_000;
/// Only damage gives a longer stall or interval than a year.
const LONGEST_NS: u64 = 366 * 86_400 * 1_000_000_000;

/// The last part is whether it is one of a followed service's own processes.
type CulpritKey = (Source, CauseKind, String, bool);

#[derive(Default)]
pub struct Tally {
    pub night: Night,
    /// Kept only for a file of requests.
    losses: Option<Vec<Loss>>,
    /// That of the watch that is being read, and of all so far.
    source: Source,
    sources: BTreeSet<Source>,
    /// The times in which a watch of a service was itself stopped.
    stops: Vec<(i64, i64)>,
    storm_spans: Vec<(i64, i64)>,
    positions: BTreeMap<CulpritKey, BTreeMap<Option<String>, usize>>,
    /// Those of the stalls that lasted.
    parts: Vec<Stall>,
    /// The last few stalls of the watch that is being read, as in `seen`.
    latest: Vec<(i64, u64)>,
    /// The time before this belongs to an earlier file.
    resumed_ns: Option<i64>,
    settings: Settings,
    /// The sum of the intervals, which is more than the time watched if several watches ran at once.
    intervals_ns: i64,
    /// A clock that is set back makes one watch overlap itself.
    has_stepped: bool,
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

fn span_of(stall: &Stall) -> Checked<(i64, i64)> {
    span(&stall.start, stall.span_ns().max(stall.length_ns))
}

fn no_cause(ns: u64) -> StallCause {
    StallCause::new(CauseKind::Unexplained, "no cause given", ns as i64)
}

impl Tally {
    pub fn new(keeps_losses: bool) -> Self {
        Self {
            losses: keeps_losses.then(Vec::new),
            ..Self::default()
        }
    }

    /// `parts` are the causes, each with its share of the span.
    fn add_loss<'a>(
        &mut self,
        source: Source,
        span: (i64, i64),
        is_unbroken: bool,
        parts: impl Iterator<Item = (&'a StallCause, f64)>,
    ) {
        if self.losses.is_none() {
            return;
        }
        let shares = parts.map(|(cause, share)| Share {
            culprit: self.total_of(source, cause).id,
            is_own: cause.own,
            share: share.min(1.0) as f32,
        });
        let loss = Loss::new(span, is_unbroken, shares.collect());
        self.losses.get_or_insert_default().push(loss);
    }

    /// A cause's total, which is begun if the cause is new.
    fn total_of(&mut self, source: Source, cause: &StallCause) -> &mut CulpritTotal {
        let culprits = &mut self.night.culprits;
        let Culprit { kind, name, .. } = cause.culprit.clone();
        let cgroups = self
            .positions
            .entry((source, kind, name, cause.own))
            .or_default();
        let has_room = cgroups.len() < MOST_CGROUPS || cgroups.contains_key(&cause.cgroup);
        let mut cgroup = cause.cgroup.clone().filter(|_| has_room);

        // A task that has just ended has no cgroup any more, so it is taken to have had its program's only one.
        if cgroups.len() == 1 && cgroup.is_none() {
            cgroup = cgroups.keys().next().cloned().flatten();
        } else if cgroups.len() == 1
            && let Some(position) = cgroups.remove(&None)
        {
            cgroups.insert(cgroup.clone(), position);
            culprits[position].cgroup = cgroup.clone();
        }

        let position = *cgroups.entry(cgroup.clone()).or_insert(culprits.len());
        if position == culprits.len() {
            culprits.push(CulpritTotal {
                id: position as u32,
                source,
                kind: cause.culprit.kind,
                name: cause.culprit.name.clone(),
                is_program: cause.culprit.program,
                pid: cause.pid,
                cgroup,
                inferred: cause.inferred,
                own: cause.own,
                ..CulpritTotal::default()
            });
        }
        &mut culprits[position]
    }

    /// Returns the total of the largest cause.
    fn add_causes(&mut self, source: Source, causes: &[StallCause]) -> &mut CulpritTotal {
        for cause in causes {
            let total = self.total_of(source, cause);
            total.pid = total.pid.filter(|pid| cause.pid == Some(*pid));
            total.lost_ns = total.lost_ns.saturating_add(cause.lost_ns);
            total.inferred &= cause.inferred;
        }
        self.total_of(source, causes.first().unwrap_or(&no_cause(0)))
    }

    fn add_marks(&mut self, start_ns: i64, length_ns: u64, cpus: &[usize], culprit: u32) {
        self.night.cpus.extend(cpus);
        let mark = |cpu| Mark {
            start_ns,
            length_ns: length_ns as i64,
            cpu,
            culprit,
        };
        self.night
            .marks
            .extend(cpus.iter().map(|cpu| mark(Some(*cpu as u16))));
        self.night.marks.extend(cpus.is_empty().then(|| mark(None)));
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

    /// Short stalls in one millisecond can have the very same line, so such lines are told apart by their order.
    fn is_new(&mut self, stall: &Stall, start_ns: i64) -> bool {
        let key = (
            start_ns,
            stall.length_ns + stall.cpus.first().map_or(0, |cpu| *cpu as u64 % 4096),
        );
        self.latest
            .retain(|(ns, _)| ns.abs_diff(start_ns) <= 1_000_000);
        self.latest.truncate(1000);
        let repeats = self.latest.iter().filter(|latest| **latest == key).count() as u64;
        self.latest.push(key);
        self.seen.insert((start_ns, key.1 ^ repeats << 56))
    }

    fn add_line_of_stall(&mut self, stall: Stall) -> Checked {
        let span @ (start_ns, _) = span_of(&stall)?;
        self.reach(span);
        if !self.is_new(&stall, start_ns) {
            return Ok(());
        }

        if stall.ongoing || stall.continued {
            self.parts.push(stall);
        } else {
            self.add_stall(stall, span);
        }
        Ok(())
    }

    fn add_stall(&mut self, stall: Stall, span @ (start_ns, _): (i64, i64)) {
        self.night.stalls += 1;
        self.night.stalled_ns = self.night.stalled_ns.saturating_add(stall.length_ns);
        self.night.disk_stalls += u64::from(stall.source == Source::Disk);
        self.night.under_memory_pressure += u64::from(stall.memory_pressure);

        // A watch of a service tells of its own threads only when they were stopped.
        let is_a_stop = stall
            .causes
            .first()
            .is_some_and(|it| it.culprit.kind == CauseKind::Stopped);
        if self.source == Source::Process && stall.source == Source::Cpu {
            self.stops.push(span);
        }
        if self.source == Source::Cpu || stall.source != Source::Disk {
            let unknown = [no_cause(stall.length_ns)];
            let causes = if total_ns(&stall.causes) > 0 {
                &stall.causes[..]
            } else {
                &unknown
            };
            let scale = stall.length_ns as f64
                / (span.1 - span.0).max(1) as f64
                / total_ns(causes).max(1) as f64;
            let parts = causes
                .iter()
                .map(|cause| (cause, cause.lost_ns as f64 * scale));
            self.add_loss(
                stall.source,
                span,
                is_a_stop || stall.source == Source::Process,
                parts,
            );
        }

        let total = self.add_causes(stall.source, &stall.causes);
        total.stalls += 1;
        total.longest_ns = total.longest_ns.max(stall.length_ns);
        // A stall is whole, so none is a time slice of the one before.
        total.spans.add((start_ns, start_ns));
        let main = total.id;
        self.add_marks(start_ns, stall.length_ns, &stall.cpus, main);

        let rank = self
            .night
            .worst
            .partition_point(|other| other.length_ns >= stall.length_ns);
        self.night.worst.insert(rank, stall);
        self.night.worst.truncate(WORST_KEPT);
    }

    fn add_storm(&mut self, storm: &Storm) -> Checked {
        let span @ (start_ns, _) = span(&storm.start, storm.length_ns)?;
        if !self.seen.insert((start_ns, !storm.length_ns)) {
            return Ok(());
        }
        self.night.stalls = self.night.stalls.saturating_add(storm.stalls);
        self.night.stalls_in_storms = self.night.stalls_in_storms.saturating_add(storm.stalls);
        self.night.stalled_ns = self.night.stalled_ns.saturating_add(storm.stalled_ns);
        self.night.longest_in_storms_ns = self.night.longest_in_storms_ns.max(storm.longest_ns);
        self.reach(span);

        for cause in &storm.causes {
            self.total_of(self.source, cause).is_in_storms = true;
        }
        // The stalls of a service's storm are also among its waits, with their times.
        if self.source == Source::Cpu {
            self.storm_spans.push(span);
            self.add_causes(Source::Cpu, &storm.causes);
        }
        let main = self
            .total_of(self.source, storm.causes.first().unwrap_or(&no_cause(0)))
            .id;
        self.add_marks(
            start_ns,
            storm.longest_ns.min(LONGEST_NS),
            &storm.cpus,
            main,
        );
        Ok(())
    }

    fn add_waits(&mut self, waits: &Waits) -> Checked {
        let (start_ns, _) = span(&waits.start, 0)?;
        if !self.seen.insert((!start_ns, !(waits.spans.len() as u64))) {
            return Ok(());
        }
        self.add_causes(Source::Process, &waits.causes);
        for numbers in &waits.spans {
            let [after_us, length_us, lost_us @ ..] = &numbers[..] else {
                continue;
            };
            let in_ns = |us: &u64| (*us).min(LONGEST_NS / 1000) as i64 * 1000;
            let from_ns = start_ns.saturating_add(in_ns(after_us));
            let span = (from_ns, from_ns.saturating_add(in_ns(length_us)));
            let shares = lost_us
                .iter()
                .map(|us| *us as f64 / (*length_us).max(1) as f64);
            self.add_loss(
                Source::Process,
                span,
                false,
                waits.causes.iter().zip(shares),
            );
            // These lines come late, so they can only add to the time that is known to have been watched.
            if self.reached_ns.is_some_and(|ns| ns < from_ns) {
                self.reach(span);
            }
        }
        Ok(())
    }

    fn add_interval(&mut self, interval: &Interval) -> Checked {
        let (start_ns, end_ns) = span(&interval.start, interval.length_ns)?;
        let from_ns = self
            .resumed_ns
            .take()
            .map_or(start_ns, |ns| ns.clamp(start_ns, end_ns));
        self.watched_spans.push((from_ns, end_ns));
        self.reached_ns = Some(end_ns);
        if self.seen.insert((!start_ns, interval.length_ns)) {
            self.intervals_ns = self.intervals_ns.saturating_add(end_ns - from_ns);
            if let Some(turns) = interval.other_turns {
                self.night.other_turns =
                    Some(turns.saturating_add(self.night.other_turns.unwrap_or(0)));
            }
            if let Some(spent) = interval.time_spent {
                self.night.time_spent.get_or_insert_default().add(spent);
            }
        }

        let measured = || interval.cpus.iter().filter(|cpu| cpu.samples > 0);
        if let Some(p50_ns) = median(measured().map(|cpu| cpu.p50_ns as f64)) {
            self.night.percentiles.push(Percentiles {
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
                let from_ns = span(header.resumed.as_ref().unwrap_or(&header.started), 0)?.0;
                self.reached_ns = Some(from_ns);
                self.resumed_ns = header.resumed.as_ref().map(|_| from_ns);
                self.latest.clear();
                self.source = header.source();
                self.sources.insert(self.source);
                self.night.cpus.extend(&header.cpus);
                self.settings.add(&header);
                if self
                    .night
                    .header
                    .as_ref()
                    .is_none_or(|latest| latest.started <= header.started)
                {
                    self.night.header = Some(*header);
                }
            }
            Line::Stall(stall) => self.add_line_of_stall(stall)?,
            Line::Storm(storm) => self.add_storm(&storm)?,
            Line::Waits(waits) => self.add_waits(&waits)?,
            Line::Interval(interval) => self.add_interval(&interval)?,
            Line::Missed(missed) => {
                // The time since the last line may be what was missed.
                self.reached_ns = None;
                self.has_stepped |= missed.reason == "clock-step";
                if missed.reason == PARTLY_UNSEEN {
                    self.night.coverage = Coverage::Partial;
                }
                self.night.missed_count += 1;
                self.night
                    .missed
                    .extend((self.night.missed.len() < MISSED_KEPT).then_some(missed));
            }
        }
        Ok(())
    }

    /// Puts together the stalls that came in parts, once all files have been read, in whatever order.
    pub fn add_lasting(&mut self) -> Checked {
        let mut in_order = std::mem::take(&mut self.parts);
        in_order.order_by(|a, b| a.start.cmp(&b.start));
        let mut parts = Parts::default();
        let mut wholes = Vec::from_iter(in_order.iter().map(|part| parts.add(part)));
        wholes.retain(|whole| !whole.ongoing);
        wholes.extend(parts.unfinished.into_iter().map(|(stall, _)| stall));
        for mut whole in wholes {
            whole.continued = false;
            let span = span_of(&whole)?;
            self.add_stall(whole, span);
        }
        Ok(())
    }

    pub fn matcher(&mut self, options: &Options) -> Matcher {
        let storms = Spans::union(self.storm_spans.clone(), 0);
        let watched = self.watched().without(&storms);
        let blind = Spans::union(self.stops.clone(), 0);
        let header = self.night.header.clone().unwrap_or_default();
        Matcher::new(
            self.losses.take().unwrap_or_default(),
            watched,
            blind,
            &header,
            options,
        )
    }

    fn watched(&self) -> Spans {
        Spans::union(self.watched_spans.clone(), SLACK_BETWEEN_INTERVALS_NS)
    }

    /// Ranks the culprits, and works out what needs the whole log.
    pub fn finish(self) -> Night {
        let watched = self.watched();
        let mut night = self.night;
        night.from = watched.extent().map(|(from, _)| date::utc(from, 0));
        night.to = watched.extent().map(|(_, to)| date::utc(to, 0));
        night.watched_ns = watched.length_ns();
        night.watched = watched;
        night.mixed.extend(self.settings.differences());
        let overlaps =
            self.intervals_ns as f64 > 1.05 * night.watched_ns as f64 && !self.has_stepped;
        if overlaps || self.sources.len() > 1 {
            night.coverage = Coverage::Mixed;
        }
        if overlaps {
            night
                .mixed
                .push("overlapping times, as on several machines".into());
        }
        let is_countable = night.watched_ns > 0 && night.mixed.is_empty();
        night.stalls_per_hour =
            is_countable.then(|| rounded(night.stalls as f64 / night.watched_ns as f64 * 3.6e12));

        night.culprits.retain(|total| total.lost_ns > 0);
        night
            .culprits
            .order_by_number(|total| -(total.lost_ns as f64));
        let all_ns: f64 = night
            .culprits
            .iter()
            .map(|total| total.lost_ns as f64)
            .sum();
        for total in night.culprits.iter_mut().take(CULPRITS_IN_JSON) {
            total.share = total.lost_ns as f64 / all_ns;
            // A service uses up its quota at another moment of each period.
            total.period_ns = total.spans.period_ns().filter(|_| {
                total.name != UNNAMED_TASK
                    && (total.source, total.kind) != (Source::Process, CauseKind::Throttled)
            });
        }
        night
    }
}
