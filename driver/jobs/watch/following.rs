//! From the setbacks of a followed service to its stalls.

use super::lane::{Lane, Part};
use super::merging::{Piece, keep_largest};
use super::waits::ShortWaits;
use latfloor::record::{CauseKind, Culprit};
use latfloor::stalls::cause::{BELOW_THE_TASKS, StallCause, total_ns};
use latfloor::stalls::delay::Delay;
use latfloor::stalls::evidence::Evidence;
use latfloor::stalls::history;
use latfloor::stalls::service::{Service, Setback, State, TimeSpent, Victim};
use latfloor::system::{cpus, tasks};
use std::collections::BTreeMap;

const OWN_THREADS: &str = "its own threads";
/// Threads that one cause held together come free within this time.
const TOGETHER_NS: i64 = 15_000_000;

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
}

/// Gives a wait its exact time and the tasks that had the CPU, as far as the traces show them.
fn trace(setback: &mut Setback, delay: &mut Delay, lanes: &BTreeMap<usize, Lane>) {
    let thread = setback.victim.thread;
    let history_of = |cpu: usize| {
        let trace = lanes.get(&cpu)?.trace.as_ref()?;
        Some((trace.history.as_ref()?, &trace.below_kernel))
    };
    if let Some(ending) = setback.pause.ending {
        let since_ns = ending.0 - delay.late_ns;
        let turns = lanes
            .keys()
            .filter_map(|cpu| Some(history_of(*cpu)?.0.turns(*cpu, thread, since_ns)));
        let turns = turns.flatten().collect();
        if let Some(turn) =
            history::turn_after_wait(turns, ending, delay.late_ns, setback.pause.is_unbroken)
        {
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
}

/// Whether a cause takes a CPU from whatever runs on it.
fn takes_the_cpu(cause: &StallCause) -> bool {
    let Culprit { kind, name, .. } = &cause.culprit;
    matches!(
        kind,
        CauseKind::Host | CauseKind::Interrupt | CauseKind::Softirq
    ) || name == BELOW_THE_TASKS
}

fn are_one(a: &Piece, b: &Piece) -> bool {
    let has_same_cause = a
        .causes
        .first()
        .zip(b.causes.first())
        .is_some_and(|(a, b)| a.is_same_as(b));
    has_same_cause
        && a.victim != b.victim
        && (a.is_over, a.is_continued) == (b.is_over, b.is_continued)
        && (a.to_ns - b.to_ns).abs() < TOGETHER_NS
        && 2 * a.overlap_ns(b) > a.span_ns().min(b.span_ns())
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

    /// All that is held back, or still going on.
    pub fn cut(&mut self) -> Vec<Setback> {
        let mut setbacks = std::mem::take(&mut self.awaiting_trace);
        setbacks.extend(self.service.cut());
        setbacks
    }

    fn add(&mut self, mut piece: Piece, victim: Victim, is_unbroken: bool) {
        for cause in &mut piece.causes {
            // The counter of the service's own quota leaves no doubt.
            cause.inferred &= cause.culprit.kind != CauseKind::Throttled;
            if cause.pid == Some(victim.pid) {
                cause.culprit = Culprit::new(CauseKind::Task, OWN_THREADS);
            } else if let Some(name) = cause.pid.and_then(|pid| self.service.name_of(pid)) {
                cause.culprit = tasks::culprit(name, false);
            }
        }
        keep_largest(&mut piece.causes);
        piece.victim = Some(victim);

        if !piece.is_continued && (!is_unbroken || piece.late_ns <= self.threshold_ns) {
            self.waits.add(piece);
        } else if let Some(same) = self.open.iter_mut().find(|other| are_one(other, &piece)) {
            // The thread that was held longest stands for all. Parts must keep to one, to be put together again.
            let cpus = cpus::union(&same.cpus, &piece.cpus);
            if piece.late_ns > same.late_ns && piece.is_over && !piece.is_continued {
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
            .extract_if(.., |piece| now_ns - piece.to_ns > 2 * TOGETHER_NS)
            .collect()
    }
}
