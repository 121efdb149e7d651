//! From the setbacks of a followed service to its stalls.

use super::clocks::{missed, missed_of};
use super::lane::{Lane, Part};
use super::lines::{Line, PARTLY_UNSEEN};
use super::merging::{Piece, keep_largest};
use super::waits::ShortWaits;
use latfloor::record::{CauseKind, Culprit};
use latfloor::stalls::cause::{
    BELOW_THE_TASKS, HELD_BACK, StallCause, UNNAMED_TASK, add_cause, total_ns,
};
use latfloor::stalls::delay::Delay;
use latfloor::stalls::evidence::Evidence;
use latfloor::stalls::history;
use latfloor::stalls::service::{Service, Setback, State, TimeSpent, Victim};
use latfloor::system::cpus;
use std::collections::BTreeMap;

/// Threads that one cause held together come free within this time.
const TOGETHER_NS: i64 = 15_000_000;
/// A piece of the same stall may be found that much later, and wait two of the rarest looks for its trace.
const HELD_FOR_NS: i64 = TOGETHER_NS + 50_000_000;

pub struct Following {
    pub service: Service,
    pub waits: ShortWaits,
    threshold_ns: i64,
    /// A trace shows a thread's turn only once that is under way, so these wait for the next look.
    awaiting_trace: Vec<Setback>,
    /// The delays of the watch's own threads, until the next look shows who else was on their CPUs.
    pub awaiting_look: Vec<Part>,
    /// Stalls that other threads may turn out to have shared.
    open: Vec<Piece>,
    has_told_of_blind_spot: bool,
}

/// Gives a wait its exact time and the tasks that had the CPU, as far as the traces show them.
fn trace(setback: &mut Setback, delay: &mut Delay, lanes: &BTreeMap<usize, Lane>) {
    let thread = setback.victim.thread;
    let history_of = |cpu: usize| {
        let trace = lanes.get(&cpu)?.trace.as_ref()?;
        Some((trace.history.as_ref()?, &trace.below_kernel))
    };
    let mut is_placed = setback.pause.ending.is_none();
    if let Some(ending) = setback.pause.ending {
        let since_ns = ending.0 - delay.late_ns;
        let turns = lanes
            .keys()
            .filter_map(|cpu| Some(history_of(*cpu)?.0.turns(*cpu, thread, since_ns)));
        let turns = turns.flatten().collect();
        if let Some(turn) =
            history::turn_after_wait(turns, ending, delay.late_ns, setback.pause.is_unbroken)
        {
            is_placed = true;
            setback.pause.is_unbroken = true;
            delay.from_ns = turn.from_ns - delay.late_ns;
            delay.to_ns = turn.from_ns;
            if !setback.pause.was_seen_waiting {
                delay.cpu = turn.cpu;
            }
        }
    }
    delay.traced = history_of(delay.cpu).map(|(history, below_kernel)| {
        history.holders(thread, delay.from_ns, delay.to_ns, below_kernel)
    });
    // The CPU may have idled just before the wait or after it.
    if let Some(holders) = delay.traced.as_mut().filter(|_| !is_placed) {
        holders
            .causes
            .retain(|cause| cause.culprit.name != HELD_BACK);
    }
}

/// Whether a cause takes a CPU from whatever runs on it.
fn takes_the_cpu(cause: &StallCause) -> bool {
    let Culprit { kind, name, .. } = &cause.culprit;
    matches!(
        kind,
        CauseKind::Host | CauseKind::Interrupt | CauseKind::Softirq
    ) || name == BELOW_THE_TASKS
}

fn is_of_a_lost_cpu(piece: &Piece) -> bool {
    piece.causes.first().is_some_and(takes_the_cpu)
}

/// A wait that a lost CPU fills is that same stall, though it seems to be behind whichever task had the CPU just then.
fn are_one(a: &Piece, b: &Piece) -> bool {
    let has_same_cause = a
        .causes
        .first()
        .zip(b.causes.first())
        .is_some_and(|(a, b)| a.is_same_as(b));
    let are_together = if is_of_a_lost_cpu(a) || is_of_a_lost_cpu(b) {
        2 * a.overlap_ns(b) > a.span_ns().max(b.span_ns()) && (has_same_cause || a.cpus == b.cpus)
    } else {
        has_same_cause
            && a.victim != b.victim
            && (a.to_ns - b.to_ns).abs() < TOGETHER_NS
            && 2 * a.overlap_ns(b) > a.span_ns().min(b.span_ns())
    };
    are_together && (a.is_over, a.is_continued) == (b.is_over, b.is_continued)
}

impl Following {
    pub fn new(mut service: Service, threshold_ns: i64) -> Self {
        // What came before the watch's start has no evidence.
        service.look();
        service.spent = TimeSpent::default();
        Self {
            service,
            waits: ShortWaits::default(),
            threshold_ns,
            awaiting_trace: Vec::new(),
            awaiting_look: Vec::new(),
            open: Vec::new(),
            has_told_of_blind_spot: false,
        }
    }

    /// Returns the setbacks that can be explained now.
    pub fn look(&mut self, is_traced: bool) -> Vec<Setback> {
        let found = self.service.look();
        match is_traced {
            true => std::mem::replace(&mut self.awaiting_trace, found),
            false => found,
        }
    }

    /// Brings the traces up to date, and what is known of the service's processes with them.
    pub fn take_in_traces(&mut self, lanes: &mut BTreeMap<usize, Lane>, now_ns: i64) {
        for lane in lanes.values_mut() {
            lane.follow_trace(now_ns);
            if let Some(history) = lane.trace.as_mut().and_then(|trace| trace.history.as_mut()) {
                self.service.note_exits(std::mem::take(&mut history.exits));
            }
        }
    }

    /// The lines for what has become of the service since the last call.
    pub fn news(&mut self) -> Vec<Line> {
        let mut lines = Vec::new();
        for process in std::mem::take(&mut self.service.ended) {
            let message = "A process that the watch followed has ended.".into();
            lines.push(missed_of(Some(process), "process-ended", message));
        }
        if let Some(why) = self
            .service
            .blind_spot()
            .filter(|_| !self.has_told_of_blind_spot)
        {
            self.has_told_of_blind_spot = true;
            lines.push(missed(PARTLY_UNSEEN, why.into()));
        }
        lines
    }

    /// All that is held back, or still going on.
    pub fn cut(&mut self) -> Vec<Setback> {
        let mut setbacks = std::mem::take(&mut self.awaiting_trace);
        setbacks.extend(self.service.cut());
        setbacks
    }

    fn add(&mut self, mut piece: Piece, victim: Victim, is_unbroken: bool) {
        for mut cause in std::mem::take(&mut piece.causes) {
            // The counter of the service's own quota leaves no doubt.
            cause.inferred &= cause.culprit.kind != CauseKind::Throttled;
            let may_be_a_child = cause.culprit.name == UNNAMED_TASK
                && cause.lost_ns as i64 <= self.service.unseen_children_ns;
            if cause.own || may_be_a_child {
                let name = if cause.pid == Some(victim.pid) {
                    "its own threads"
                } else {
                    "its own processes"
                };
                cause = StallCause {
                    own: true,
                    ..StallCause::new(CauseKind::Task, name, cause.lost_ns as i64)
                };
            }
            add_cause(&mut piece.causes, cause);
        }
        keep_largest(&mut piece.causes);
        piece.victim = Some(victim);

        if !piece.is_continued && (!is_unbroken || piece.late_ns <= self.threshold_ns) {
            self.waits.add(piece);
        } else if let Some(same) = self.open.iter_mut().find(|other| are_one(other, &piece)) {
            // The thread that was held longest stands for all. Parts must keep to one, to be put together again.
            let cpus = cpus::union(&same.cpus, &piece.cpus);
            let rank = |piece: &Piece| (is_of_a_lost_cpu(piece), piece.late_ns);
            if rank(&piece) > rank(same) && piece.is_over && !piece.is_continued {
                *same = piece;
            }
            same.cpus = cpus;
        } else {
            self.open.push(piece);
        }
    }

    pub fn explain(
        &mut self,
        mut setback: Setback,
        evidence: &mut Evidence,
        lanes: &BTreeMap<usize, Lane>,
    ) {
        let pause = setback.pause;
        let mut delay = Delay {
            late_ns: pause.lost_ns,
            of_service: Some(std::mem::take(&mut setback.evidence)),
            ..Delay::new(pause.cpu, pause.from_ns, pause.to_ns)
        };
        let mut cpus = Vec::new();
        if pause.state == State::Ready {
            delay.waited_ns = Some(pause.lost_ns);
            trace(&mut setback, &mut delay, lanes);
            cpus.push(delay.cpu);
        } else if pause.state == State::Stopped {
            delay.stopped_ns = pause.lost_ns;
        }

        let explanation = evidence.explain(delay.clone());
        let part = Part {
            delay,
            is_over: pause.is_over,
            is_continued: pause.is_continued,
        };
        self.add(
            Piece::new(&part, cpus, explanation),
            setback.victim,
            setback.pause.is_unbroken,
        );
    }

    /// A thread that has its CPU counts no wait when the host or an interrupt takes that, but the watch's thread on
    /// that CPU is late.
    pub fn explain_lost_cpus(&mut self, evidence: &mut Evidence) {
        let looked_ns = self.service.looked_ns();
        let is_seen = |part: &mut Part| part.delay.to_ns < looked_ns;
        for part in Vec::from_iter(self.awaiting_look.extract_if(.., is_seen)) {
            let delay = &part.delay;
            let was_a_tasks = delay.traced.is_none() && delay.waited_ns > Some(delay.late_ns / 2);
            let Some(victim) = self.service.running_in(delay).filter(|_| !was_a_tasks) else {
                continue;
            };
            let mut explanation = evidence.explain(delay.clone());
            explanation.causes.retain(takes_the_cpu);
            if 2 * total_ns(&explanation.causes) > delay.late_ns {
                let whole = Piece {
                    is_over: true,
                    is_continued: false,
                    ..Piece::new(&part, vec![delay.cpu], explanation)
                };
                self.add(whole, victim, true);
            }
        }
    }

    /// The stalls that no further thread can join.
    pub fn take_finished(&mut self, now_ns: i64) -> Vec<Piece> {
        self.open
            .extract_if(.., |piece| now_ns - piece.to_ns > HELD_FOR_NS)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: i64 = 1_000_000;

    /// Each piece is a thread, its cause, and when it began and ended on CPU 1. Each stall is a thread and its cause.
    fn stalls(pieces: &[(u32, CauseKind, i64, i64)]) -> Vec<(u32, CauseKind)> {
        let mut following = Following::new(Service::follow(&[]).unwrap(), 2 * MS);
        for &(thread, kind, from_ms, to_ms) in pieces {
            let late_ns = (to_ms - from_ms) * MS;
            let piece = Piece {
                from_ns: from_ms * MS,
                to_ns: to_ms * MS,
                late_ns,
                cpus: vec![1],
                causes: vec![StallCause::new(kind, "it", late_ns)],
                is_over: true,
                ..Piece::default()
            };
            following.add(
                piece,
                Victim {
                    thread,
                    ..Victim::default()
                },
                true,
            );
        }
        let finished = following.take_finished(i64::MAX).into_iter();
        finished
            .map(|it| (it.victim.unwrap().thread, it.causes[0].culprit.kind))
            .collect()
    }

    #[test]
    fn threads_that_are_held_together_make_one_stall() {
        use CauseKind::{Blocked, Task, Throttled};
        assert_eq!(
            stalls(&[(1, Throttled, 40, 100), (2, Throttled, 30, 103)]),
            [(2, Throttled)]
        );
        assert_eq!(
            stalls(&[(1, Throttled, 40, 100), (2, Blocked, 30, 103)]).len(),
            2
        );
        assert_eq!(
            stalls(&[(1, Task, 0, 4), (2, Task, 4, 8), (1, Task, 8, 12)]).len(),
            3
        );
    }

    #[test]
    fn the_task_that_ran_when_the_host_took_the_cpu_is_not_blamed() {
        use CauseKind::{Host, Task};
        assert_eq!(stalls(&[(1, Task, 0, 410), (1, Host, 1, 400)]), [(1, Host)]);
        assert_eq!(stalls(&[(1, Host, 1, 400), (1, Task, 0, 410)]), [(1, Host)]);
    }
}
