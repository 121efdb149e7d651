//! Joining the delays of several CPUs that are one stall. Times are on `CLOCK_MONOTONIC`.

use super::lane::Part;
use super::lines::Priority;
use latfloor::record::CauseKind;
use latfloor::stalls::cause::{StallCause, UNNAMED_TASK, add_cause, largest_first, total_ns};
use latfloor::stalls::evidence::Explanation;
use latfloor::stalls::service::Victim;
use latfloor::statistics::sorting::Sorting;
use latfloor::system::cpus;

/// A task that keeps moving between CPUs is reported after this long at the latest.
const LONGEST_HELD_NS: i64 = 4_000_000_000;
/// How long a stall is held for a CPU that is in a delay of its own, which may turn out to be the same.
const LONGEST_WAIT_FOR_OTHERS_NS: i64 = 200_000_000;
/// Beyond the other thread's sleep, the most time from a task leaving one CPU until it is noticed on the next.
const LONGEST_MOVE_NS: i64 = 3_000_000;
const MOST_CAUSES: usize = 5;
const LEAST_SHARE: f64 = 0.02;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Piece {
    pub from_ns: i64,
    pub to_ns: i64,
    /// The time in between in which some thread was late.
    pub late_ns: i64,
    pub cpus: Vec<usize>,
    pub causes: Vec<StallCause>,
    pub memory_pressure: bool,
    pub is_over: bool,
    pub is_continued: bool,
    /// For a finished stall, whether all of its CPUs were in it at one moment.
    pub was_at_once: bool,
    /// `None` for a thread of the watch's own.
    pub victim: Option<Victim>,
}

pub fn keep_largest(causes: &mut Vec<StallCause>) {
    let all_ns = total_ns(&*causes);
    largest_first(causes);
    causes.retain(|cause| cause.lost_ns as f64 > LEAST_SHARE * all_ns as f64);
    causes.truncate(MOST_CAUSES);
}

/// A stop or a freeze holds all threads, though one that was awake when it came can't tell.
fn share_a_stop(causes: &mut Vec<StallCause>) {
    let is_unexplained = |cause: &StallCause| cause.culprit.kind == CauseKind::Unexplained;
    let unexplained_ns = total_ns(causes.iter().filter(|cause| is_unexplained(cause)));
    let is_a_stop = |cause: &&mut StallCause| cause.culprit.kind == CauseKind::Stopped;
    if let Some(stop) = causes.iter_mut().find(is_a_stop) {
        stop.lost_ns += unexplained_ns as u64;
        causes.retain(|cause| !is_unexplained(cause));
    }
}

impl Piece {
    pub fn new(part: &Part, cpus: Vec<usize>, explanation: Explanation) -> Self {
        Self {
            from_ns: part.delay.from_ns,
            to_ns: part.delay.to_ns,
            late_ns: total_ns(&explanation.causes),
            cpus,
            causes: explanation.causes,
            memory_pressure: explanation.memory_pressure,
            is_over: part.is_over,
            is_continued: part.is_continued,
            was_at_once: false,
            victim: None,
        }
    }

    pub fn span_ns(&self) -> i64 {
        self.to_ns - self.from_ns
    }

    /// Negative if there is a gap between the two.
    pub fn overlap_ns(&self, other: &Self) -> i64 {
        self.to_ns.min(other.to_ns) - self.from_ns.max(other.from_ns)
    }

    /// Time in which both were late counts once.
    pub fn absorb(&mut self, later: Self) {
        let beyond_ns = (later.to_ns - self.to_ns).clamp(0, later.span_ns());
        let added_ns = later.late_ns as f64 * beyond_ns as f64 / later.span_ns() as f64;
        self.late_ns = later.late_ns.max(self.late_ns + added_ns as i64);
        self.from_ns = self.from_ns.min(later.from_ns);
        self.to_ns = self.to_ns.max(later.to_ns);
        self.cpus = cpus::union(&self.cpus, &later.cpus);
        self.memory_pressure |= later.memory_pressure;
        self.is_over &= later.is_over;
        self.is_continued |= later.is_continued;
        for cause in later.causes {
            add_cause(&mut self.causes, cause);
        }
    }
}

pub struct Merger {
    join_ns: i64,
    /// At idle priority the watch stands for whatever takes the CPU. Otherwise it stands for a service, whose stall
    /// is over once it has had a turn and slept.
    follows_tasks: bool,
    /// Each is of one CPU.
    open: Vec<Piece>,
}

impl Merger {
    pub fn new(interval_ns: i64, priority: Priority) -> Self {
        Self {
            join_ns: interval_ns + LONGEST_MOVE_NS,
            follows_tasks: priority == Priority::Idle,
            open: Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub fn add(&mut self, piece: Piece) {
        self.open.push(piece);
    }

    /// Delays overlap by chance too. They are one stall if they begin and end together, or if one process fills most
    /// of both. A task that moves can often be named only where it went to.
    fn are_one(&self, a: &Piece, b: &Piece) -> bool {
        let Some((main, other)) = a.causes.first().zip(b.causes.first()) else {
            return false;
        };
        let overlap_ns = a.overlap_ns(b);
        let share = overlap_ns as f64 / a.span_ns().max(b.span_ns()) as f64;
        let near_ns = self.join_ns.min((a.late_ns + b.late_ns) / 3);
        let are_tasks = [main, other]
            .iter()
            .all(|it| it.pid.is_some() || it.culprit.name == UNNAMED_TASK);

        let are_one = match (main.pid, other.pid) {
            (Some(pid), Some(others)) if pid == others => overlap_ns >= -near_ns,
            (Some(_), None) | (None, Some(_)) if are_tasks && overlap_ns.abs() <= near_ns => true,
            _ => share >= if main.is_same_as(other) { 0.5 } else { 0.8 },
        };
        are_one && a.is_over == b.is_over && (a.cpus != b.cpus || self.follows_tasks)
    }

    /// Takes the first open piece, with all that belong to the same stall, in order.
    fn take_group(&mut self) -> Vec<Piece> {
        let mut group = vec![self.open.remove(0)];
        let mut checked = 0;
        while checked < group.len() {
            let (same, others) = std::mem::take(&mut self.open)
                .into_iter()
                .partition::<Vec<_>, _>(|other| self.are_one(&group[checked], other));
            self.open = others;
            group.extend(same);
            checked += 1;
        }
        group.order_by_key(|piece| piece.from_ns);
        group
    }

    /// Takes the stalls that can get no further piece. None that is still to come begins before `reported_until_ns`.
    pub fn take_finished(&mut self, now_ns: i64, reported_until_ns: i64) -> Vec<Piece> {
        let mut finished = Vec::new();
        let mut unfinished = Vec::new();
        while !self.open.is_empty() {
            let group = self.take_group();
            let to_ns = group.iter().fold(0, |ns, piece| piece.to_ns.max(ns));
            let may_grow = reported_until_ns <= to_ns + self.join_ns
                && now_ns - to_ns < LONGEST_WAIT_FOR_OTHERS_NS
                && now_ns - group[0].from_ns
                    < LONGEST_HELD_NS.max(group[0].span_ns() + LONGEST_WAIT_FOR_OTHERS_NS);
            if may_grow && group[0].is_over {
                unfinished.extend(group);
                continue;
            }

            let last_start_ns = group[group.len() - 1].from_ns;
            let was_at_once = group.iter().all(|piece| piece.to_ns > last_start_ns);
            let mut pieces = group.into_iter();
            let mut whole = Piece {
                was_at_once,
                ..pieces.next().unwrap_or_default()
            };
            pieces.for_each(|piece| whole.absorb(piece));
            share_a_stop(&mut whole.causes);
            keep_largest(&mut whole.causes);
            finished.push(whole);
        }
        self.open = unfinished;
        finished.order_by_key(|whole| whole.from_ns);
        finished
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: i64 = 1_000_000;

    fn piece(cpu: usize, from_ms: i64, to_ms: i64, pid: u32) -> Piece {
        let late_ns = (to_ms - from_ms) * MS;
        Piece {
            from_ns: from_ms * MS,
            to_ns: to_ms * MS,
            late_ns,
            cpus: vec![cpu],
            causes: vec![StallCause {
                pid: Some(pid),
                lost_ns: late_ns as u64,
                ..StallCause::default()
            }],
            is_over: true,
            ..Piece::default()
        }
    }

    fn stalls(pieces: &[Piece], now_ms: i64, reported_ms: i64) -> Vec<String> {
        let mut merger = Merger::new(MS, Priority::Normal);
        merger.open = pieces.into();
        let describe =
            |it: Piece| format!("{} on {:?}, {}", it.late_ns / MS, it.cpus, it.was_at_once);
        merger
            .take_finished(now_ms * MS, reported_ms * MS)
            .into_iter()
            .map(describe)
            .collect()
    }

    #[test]
    fn cpus_are_merged_for_one_cause_or_one_moment_and_no_time_in_between_counts() {
        let merged = |pieces: &[Piece]| stalls(pieces, 1000, 1000);
        assert_eq!(
            merged(&[piece(0, 0, 10, 7), piece(1, 12, 20, 7)]),
            ["18 on [0, 1], false"]
        );
        assert_eq!(
            merged(&[piece(0, 0, 50, 7), piece(1, 1, 51, 8)]),
            ["51 on [0, 1], true"]
        );
        assert_eq!(merged(&[piece(0, 0, 20, 7), piece(1, 15, 19, 8)]).len(), 2);
        assert_eq!(merged(&[piece(1, 0, 8, 7), piece(1, 9, 20, 7)]).len(), 2);
    }

    #[test]
    fn a_freeze_that_one_thread_noticed_explains_the_others_at_that_time() {
        let mut merger = Merger::new(MS, Priority::Normal);
        for (cpu, to_ms, kind) in [
            (0, 50, CauseKind::Unexplained),
            (1, 50, CauseKind::Stopped),
            (2, 5, CauseKind::Unexplained),
        ] {
            merger.add(Piece {
                causes: vec![StallCause::new(kind, "", to_ms * MS)],
                ..piece(cpu, 0, to_ms, 0)
            });
        }

        let stalls = merger.take_finished(1000 * MS, 1000 * MS);
        let causes = stalls.iter().flat_map(|stall| &stall.causes);
        assert_eq!(
            Vec::from_iter(causes.map(|it| (it.culprit.kind, it.lost_ns as i64 / MS))),
            [(CauseKind::Stopped, 100), (CauseKind::Unexplained, 5)]
        );
    }

    #[test]
    fn a_stall_is_held_while_another_cpu_may_be_in_it_too_but_not_for_long() {
        let over = [piece(0, 0, 20, 7)];
        let counts =
            [(30, 30), (30, 5), (300, 5)].map(|(now, reported)| stalls(&over, now, reported).len());
        assert_eq!(counts, [1, 0, 1]);
        let ongoing = Piece {
            is_over: false,
            ..piece(0, 0, 20, 7)
        };
        assert_eq!(stalls(&[ongoing], 20, 5).len(), 1);
    }
}
