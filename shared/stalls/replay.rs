//! Splitting a delay among whatever the kernel's events show to have had the CPU. Each event says which task it
//! came in, so the time since the event before it was that task's, or that of a handler on top of it.

use super::cause::{HANDLERS, HELD_BACK, Named, StallCause, UNNAMED_TASK, add_cause};
use super::delay::Holders;
use crate::record::{CauseKind, Culprit};
use crate::system::interrupts::TIMER;
use crate::system::tasks;
use std::collections::BTreeMap;

/// Entering and leaving the kernel, and in a guest the exits that deliver an interrupt, lie outside
/// the tracepoints. Up to this much of a delay is therefore charged to the first thing that began in it.
const DELIVERY_NS: i64 = 50_000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Running {
    Ours,
    Idle,
    /// `id` is the thread's in the first PID namespace, and `pid` the process's in ours.
    Task {
        id: i32,
        pid: Option<u32>,
    },
}

#[derive(Debug, Clone)]
pub enum Event {
    /// The running task leaves the CPU, under the name of the last program that it ran.
    Switch {
        name: String,
        sleeps: bool,
    },
    Enter(Culprit),
    Leave,
    /// An interrupt whose end is not traced.
    Untimed(Culprit),
    /// Any event, kept only for the task in which it came.
    Seen,
}

/// What the events have shown so far of one delay.
#[derive(Default)]
pub struct Replay {
    pub from_ns: i64,
    pub reached_ns: i64,
    /// The interrupts and softirqs under way, the innermost last.
    handlers: Vec<Culprit>,
    /// Whether events are missing before the next one.
    pub has_a_hole: bool,
    /// The PID and the parent of the task in which the next event comes, if that is ending.
    pub ending: Option<(u32, u32)>,

    tasks: BTreeMap<i32, StallCause>,
    holders: Holders,
    /// Time in which our thread seemed to run, or to be about to wake.
    silent_ns: i64,
    /// Time in which the CPU idled although our thread was ready.
    held_ns: i64,
    is_ready: bool,
    first: Option<Culprit>,
    has_untimed: bool,
}

impl Replay {
    /// A thread that spins is always ready. One that sleeps is once its timer's interrupt has come.
    pub fn new(from_ns: i64, spins: bool) -> Self {
        Self {
            from_ns,
            reached_ns: from_ns,
            is_ready: spins,
            ..Self::default()
        }
    }

    /// Whether no event at all fell within the delay.
    pub fn is_silent(&self) -> bool {
        self.reached_ns == self.from_ns
    }

    fn task(&mut self, id: i32) -> &mut StallCause {
        let unnamed = || StallCause::new(CauseKind::Task, UNNAMED_TASK, 0);
        self.tasks.entry(id).or_insert_with(unnamed)
    }

    fn charge(&mut self, until_ns: i64, running: Running) {
        let ns = (until_ns - self.reached_ns).max(0);
        self.reached_ns += ns;
        if std::mem::take(&mut self.has_a_hole) {
            self.handlers.clear();
            let lost = StallCause::new(CauseKind::Unexplained, "events were lost", ns);
            return add_cause(&mut self.holders.causes, lost);
        }
        match (self.handlers.last(), running) {
            _ if ns == 0 => {}
            (Some(handler), _) => add_cause(
                &mut self.holders.causes,
                StallCause::of(handler.clone(), ns),
            ),
            (None, Running::Task { id, .. }) => self.task(id).lost_ns += ns as u64,
            (None, Running::Idle) if self.is_ready => self.held_ns += ns,
            (None, _) => self.silent_ns += ns,
        }
    }

    pub fn step(&mut self, time_ns: i64, running: Running, event: Event) {
        if matches!(event, Event::Leave) && self.handlers.is_empty() {
            self.handlers
                .push(Culprit::new(CauseKind::Interrupt, HANDLERS));
        }
        self.charge(time_ns, running);
        let ending = self.ending.take();
        let is_within = time_ns >= self.from_ns;
        if let (Running::Task { id, pid }, true) = (running, is_within) {
            let task = self.task(id);
            task.pid = task.pid.or(pid).or(ending.map(|(pid, _)| pid));
            if let Some((_, pid)) = ending {
                task.parent = Some(Named {
                    pid,
                    ..Named::default()
                });
            }
            if let Event::Switch { name, .. } = &event {
                task.culprit = tasks::culprit(name, tasks::is_known_kernel_name(name));
            }
        }

        if let (Event::Enter(culprit) | Event::Untimed(culprit), true) = (&event, is_within) {
            self.first.get_or_insert_with(|| culprit.clone());
            self.is_ready |= culprit.name == TIMER;
        }
        match event {
            Event::Switch { sleeps, .. } => {
                // Under PREEMPT_RT a softirq can be switched away from.
                self.handlers.clear();
                self.holders.gave_way = sleeps && matches!(running, Running::Task { .. });
            }
            Event::Enter(handler) => self.handlers.push(handler),
            Event::Seen => {}
            Event::Leave => _ = self.handlers.pop(),
            Event::Untimed(_) => self.has_untimed |= is_within && running == Running::Ours,
        }
    }

    /// `end_ns` is when our thread ran again. Without it, the time after the last event is left out.
    /// `below_kernel` is blamed for time in which the kernel saw nothing happen.
    pub fn finish(mut self, end_ns: Option<i64>, below_kernel: &Culprit) -> Holders {
        if let Some(end_ns) = end_ns {
            self.handlers.clear();
            self.charge(end_ns, Running::Ours);
        }
        // The way from a timer's interrupt out of the idle loop is a part of every wake.
        if self.held_ns <= DELIVERY_NS {
            self.silent_ns += std::mem::take(&mut self.held_ns);
        }

        let first_task = self.tasks.values().next().filter(|_| self.first.is_none());
        let silent = match self
            .first
            .map(|first| StallCause::of(first, 0))
            .or(first_task.cloned())
        {
            Some(first) if self.silent_ns <= DELIVERY_NS => first,
            _ if self.has_untimed => StallCause::new(
                CauseKind::Unexplained,
                "an untimed interrupt, or the host",
                0,
            ),
            _ => StallCause::of(below_kernel.clone(), 0),
        };
        let silent = StallCause {
            lost_ns: self.silent_ns as u64,
            ..silent
        };
        let held = StallCause::new(CauseKind::Unexplained, HELD_BACK, self.held_ns);
        for cause in self.tasks.into_values().chain([silent, held]) {
            add_cause(&mut self.holders.causes, cause);
        }
        self.holders
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Event::{Leave, Untimed};
    use Running::{Idle, Ours};

    const HOG: Running = Running::Task {
        id: 7,
        pid: Some(7),
    };

    fn enter(name: &str) -> Event {
        Event::Enter(Culprit::new(CauseKind::Interrupt, name))
    }

    fn switch(name: &str) -> Event {
        Event::Switch {
            name: name.into(),
            sleeps: true,
        }
    }

    /// Of a delay from 1,000 µs to `to`, all in microseconds. Events are lost before one at `hole`.
    fn split_as(spins: bool, hole: i64, to: i64, events: Vec<(i64, Running, Event)>) -> String {
        let mut replay = Replay::new(1_000_000, spins);
        for (us, running, event) in events {
            replay.has_a_hole = us == hole;
            replay.step(us * 1000, running, event);
        }
        let holders = replay.finish(Some(to * 1000), &Culprit::new(CauseKind::Host, "host"));
        let causes = holders.causes.iter();
        Vec::from_iter(causes.map(|it| format!("{} {}", it.culprit.name, it.lost_ns / 1000)))
            .join(", ")
    }

    fn split(to: i64, events: Vec<(i64, Running, Event)>) -> String {
        split_as(true, 0, to, events)
    }

    #[test]
    fn nested_handlers_and_tasks_each_get_their_own_time() {
        let events = vec![
            (1005, Ours, enter("tick")),
            (1010, Ours, Leave),
            (1010, Ours, switch("ours")),
            (2000, HOG, enter("softirq")),
            (2010, HOG, enter("disk")),
            (2030, HOG, Leave),
            (2100, HOG, Leave),
            (4010, HOG, switch("hog")),
        ];
        assert_eq!(
            split(4012, events),
            "tick 12, softirq 80, disk 20, hog 2900"
        );
    }

    #[test]
    fn a_delay_with_no_event_in_it_is_the_hosts_even_if_a_tick_ends_it() {
        assert_eq!(
            split(1020, vec![(500, Ours, enter("tick")), (510, Ours, Leave)]),
            "host 20"
        );
        assert_eq!(
            split(4000, vec![(3990, Ours, enter("tick")), (3995, Ours, Leave)]),
            "tick 5, host 2995"
        );
        let call = Untimed(Culprit::new(CauseKind::Interrupt, "call"));
        assert_eq!(split(1008, vec![(1003, Ours, call)]), "call 8");
    }

    #[test]
    fn a_handler_that_began_long_before_is_not_taken_for_the_host() {
        assert_eq!(
            split(4000, vec![(4000, Idle, Leave)]),
            "interrupt handlers 3000"
        );
    }

    #[test]
    fn lost_events_cost_only_their_own_part_of_the_delay() {
        let events = vec![
            (3000, HOG, enter("tick")),
            (3000, HOG, Leave),
            (4000, HOG, switch("hog")),
        ];
        assert_eq!(
            split_as(false, 4000, 4000, events),
            "events were lost 1000, hog 2000"
        );
    }

    #[test]
    fn a_late_timer_is_the_hosts_and_a_sleeper_left_waiting_is_held_back() {
        let woken_at = |us| {
            vec![
                (us, Idle, enter(TIMER)),
                (us + 5, Idle, Leave),
                (9000, Idle, switch("idle")),
            ]
        };
        assert_eq!(
            split_as(false, 0, 9000, woken_at(8990)),
            "timer tick 5, host 7995"
        );
        assert_eq!(
            split_as(false, 0, 9000, woken_at(1010)),
            format!("timer tick 15, {HELD_BACK} 7985")
        );
    }

    #[test]
    fn a_softirq_that_is_preempted_is_not_charged_for_the_task() {
        let events = vec![
            (1000, Ours, enter("softirq")),
            (1010, Ours, switch("ours")),
            (4000, HOG, switch("hog")),
        ];
        assert_eq!(split(4000, events), "softirq 10, hog 2990");
    }
}
