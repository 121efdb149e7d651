//! Joining the pieces of one stall, in time and across CPUs. Times are on `CLOCK_MONOTONIC`.

use super::lines::StallCause;
use latfloor::statistics::sorting::Sorting;
use latfloor::system::cpus;

/// A stall that goes on for longer is reported in parts, so that it is heard of while it lasts.
const LONGEST_HELD_NS: i64 = 5_000_000_000;
/// How long a stall is held for a CPU that is in a stall of its own, which may turn out to be the same.
const LONGEST_WAIT_FOR_OTHERS_NS: i64 = 200_000_000;
const MOST_CAUSES: usize = 5;
const LEAST_SHARE: f64 = 0.02;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Piece {
    pub from_ns: i64,
    pub to_ns: i64,
    pub cpus: Vec<usize>,
    pub causes: Vec<StallCause>,
    pub memory_pressure: bool,
    /// For a finished stall, whether all of its CPUs were in it at one moment.
    pub was_at_once: bool,
}

/// Adds to the same cause's time, or else lists it. The largest stays first.
pub fn add_cause(causes: &mut Vec<StallCause>, new: StallCause) {
    match causes.iter_mut().find(|known| known.is_same_as(&new)) {
        Some(known) => {
            known.lost_ns += new.lost_ns;
            known.inferred &= new.inferred;
            // The later name is that of the program that the task went on to run.
            known.culprit = new.culprit;
            known.cgroup = known.cgroup.take().or(new.cgroup);
            known.parent = known.parent.take().or(new.parent);
        }
        None => causes.push(new),
    }
    causes.order_by_number(|cause| -(cause.lost_ns as f64));
}

pub fn keep_largest(causes: &mut Vec<StallCause>) {
    let all_ns: u64 = causes.iter().map(|cause| cause.lost_ns).sum();
    causes.retain(|cause| cause.lost_ns as f64 > LEAST_SHARE * all_ns as f64);
    causes.truncate(MOST_CAUSES);
}

impl Piece {
    pub fn length_ns(&self) -> i64 {
        self.to_ns - self.from_ns
    }

    /// Negative if there is a gap between the two.
    fn overlap_ns(&self, other: &Self) -> i64 {
        self.to_ns.min(other.to_ns) - self.from_ns.max(other.from_ns)
    }

    fn absorb(&mut self, other: Self) {
        self.from_ns = self.from_ns.min(other.from_ns);
        self.to_ns = self.to_ns.max(other.to_ns);
        self.cpus = cpus::union(&self.cpus, &other.cpus);
        self.memory_pressure |= other.memory_pressure;
        for cause in other.causes {
            add_cause(&mut self.causes, cause);
        }
    }
}

pub struct Merger {
    /// Pieces that are at most this far apart belong together.
    join_ns: i64,
    /// Each is of one CPU.
    open: Vec<Piece>,
}

impl Merger {
    /// A thread that gets the CPU in the middle of a stall sleeps for one interval, and is then late again.
    pub fn new(interval_ns: i64, threshold_ns: i64) -> Self {
        Self {
            join_ns: 2 * interval_ns + threshold_ns,
            open: Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub fn add(&mut self, piece: Piece) {
        let mut open = self.open.iter_mut();
        match open.find(|open| open.cpus == piece.cpus && open.overlap_ns(&piece) >= -self.join_ns)
        {
            Some(open) => open.absorb(piece),
            None => {
                let mut first = Piece {
                    causes: Vec::new(),
                    ..piece.clone()
                };
                first.absorb(piece);
                self.open.push(first);
            }
        }
    }

    /// Two stalls on different CPUs overlap by chance too, so they must also have one cause, or begin and end
    /// together.
    fn are_one(&self, a: &Piece, b: &Piece) -> bool {
        let have_one_cause = a
            .causes
            .first()
            .zip(b.causes.first())
            .is_some_and(|(a, b)| a.is_same_as(b));
        let moved = have_one_cause && a.causes[0].pid.is_some() && a.overlap_ns(b) >= -self.join_ns;
        let coincide = 5 * a.overlap_ns(b) >= 4 * a.length_ns().max(b.length_ns());
        moved || coincide || have_one_cause && a.overlap_ns(b) > 0
    }

    /// Takes the first open piece, with all that belong to the same stall.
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
        group
    }

    /// Takes the stalls that can get no further piece. `reported` has each CPU, and the time until which its
    /// thread has reported.
    pub fn take_finished(&mut self, now_ns: i64, reported: &[(usize, i64)]) -> Vec<Piece> {
        let mut finished = Vec::new();
        let mut unfinished = Vec::new();
        while !self.open.is_empty() {
            let group = self.take_group();
            let mut whole = group[0].clone();
            for piece in &group[1..] {
                whole.absorb(piece.clone());
            }

            let may_report_more = |(cpu, until_ns): &(usize, i64)| {
                let is_awaited =
                    whole.cpus.contains(cpu) || now_ns - whole.to_ns < LONGEST_WAIT_FOR_OTHERS_NS;
                is_awaited && *until_ns <= whole.to_ns + self.join_ns
            };
            let is_overdue =
                now_ns - whole.from_ns > LONGEST_HELD_NS && now_ns - whole.to_ns > self.join_ns;
            if reported.iter().any(may_report_more) && !is_overdue {
                unfinished.extend(group);
                continue;
            }

            keep_largest(&mut whole.causes);
            let last_start = group.iter().map(|piece| piece.from_ns).max();
            let first_end = group.iter().map(|piece| piece.to_ns).min();
            whole.was_at_once = last_start < first_end;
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
        let cause = StallCause {
            pid: Some(pid),
            lost_ns: ((to_ms - from_ms) * MS) as u64,
            ..StallCause::default()
        };
        Piece {
            from_ns: from_ms * MS,
            to_ns: to_ms * MS,
            cpus: vec![cpu],
            causes: vec![cause],
            ..Piece::default()
        }
    }

    fn merger(pieces: impl IntoIterator<Item = Piece>) -> Merger {
        let mut merger = Merger::new(MS, 2 * MS);
        for piece in pieces {
            merger.add(piece);
        }
        merger
    }

    fn stalls(pieces: impl IntoIterator<Item = Piece>) -> Vec<String> {
        let describe = |piece: Piece| {
            format!(
                "{}-{} on {:?}, {}",
                piece.from_ns / MS,
                piece.to_ns / MS,
                piece.cpus,
                piece.was_at_once
            )
        };
        merger(pieces)
            .take_finished(1000 * MS, &[])
            .into_iter()
            .map(describe)
            .collect()
    }

    #[test]
    fn a_burst_in_pieces_is_one_stall_and_the_next_is_another() {
        let pieces = [piece(1, 0, 8, 7), piece(1, 9, 20, 7), piece(1, 40, 60, 7)];
        assert_eq!(stalls(pieces), ["0-20 on [1], true", "40-60 on [1], true"]);
    }

    #[test]
    fn cpus_are_merged_for_one_cause_or_one_moment_and_not_by_chance() {
        assert_eq!(
            stalls([piece(0, 0, 10, 7), piece(1, 11, 20, 7)]),
            ["0-20 on [0, 1], false"]
        );
        assert_eq!(
            stalls([piece(0, 0, 50, 7), piece(1, 1, 50, 8)]),
            ["0-50 on [0, 1], true"]
        );
        assert_eq!(stalls([piece(0, 0, 20, 7), piece(1, 15, 19, 8)]).len(), 2);
    }

    #[test]
    fn a_stall_is_held_while_its_thread_may_be_in_a_further_piece_but_not_for_ever() {
        let is_finished = |now_ms, reported_ms: [i64; 2]| {
            let reported = [(0, reported_ms[0] * MS), (1, reported_ms[1] * MS)];
            !merger([piece(0, 0, 20, 7)])
                .take_finished(now_ms * MS, &reported)
                .is_empty()
        };
        assert!(
            is_finished(30, [30, 30])
                && !is_finished(900, [21, 900])
                && is_finished(6000, [21, 6000])
        );
        assert!(!is_finished(30, [30, 5]) && is_finished(300, [300, 5]));
    }
}
