//! Splitting a gap among whatever the kernel's events show to have had the CPU.

use super::lost_time::charge;
use crate::record::{CauseKind, Culprit, Part};
use crate::system::interrupts::TIMER;

/// Entering and leaving the kernel, and in a guest the exits that deliver an interrupt, lie outside
/// the tracepoints. Up to this much of a gap is therefore charged to the first thing that began in
/// it.
const DELIVERY_NS: f64 = 50_000.0;

#[derive(Debug, Clone)]
pub enum Event {
    /// The CPU goes to this task, or with `None` to our thread.
    Switch(Option<Culprit>),
    Idle,
    Enter(Culprit),
    Leave,
    /// An interrupt whose end is not traced.
    Untimed(Culprit),
    Lost,
}

#[derive(Debug, Clone, Default)]
enum Owner {
    #[default]
    Ours,
    Idle,
    Task(Culprit),
}

/// Who is to blame where the kernel's events blame nobody.
pub struct FallbackCauses {
    /// For time in which our thread seemed to run, or to be about to wake.
    pub below_kernel: Culprit,
    /// For time in which our thread was ready to run, and was kept off an idle CPU.
    pub held_back: Culprit,
    /// Whether our thread is always ready to run. One that sleeps is ready only once its timer's
    /// interrupt has come.
    pub spins: bool,
}

#[derive(Default)]
pub struct Replay {
    owner: Owner,
    /// The interrupts and softirqs under way, the innermost last.
    handlers: Vec<Culprit>,
}

impl Replay {
    pub fn apply(&mut self, event: Event) {
        // Under PREEMPT_RT a softirq can be switched away from.
        if matches!(event, Event::Switch(_) | Event::Idle) {
            self.handlers.clear();
        }
        match event {
            Event::Switch(task) => self.owner = task.map_or(Owner::Ours, Owner::Task),
            Event::Idle => self.owner = Owner::Idle,
            Event::Enter(handler) => self.handlers.push(handler),
            Event::Leave => _ = self.handlers.pop(),
            Event::Untimed(_) => {}
            Event::Lost => *self = Self::default(),
        }
    }

    /// Our thread is running, so no handler is, whatever events went missing.
    pub fn settle(&mut self) {
        *self = Self::default();
    }

    /// `events` are all since the last gap, with their times.
    pub fn split(
        &mut self,
        (from, to): (i64, i64),
        events: impl IntoIterator<Item = (i64, Event)>,
        fallbacks: &FallbackCauses,
    ) -> Vec<Part> {
        let mut parts = Vec::new();
        let mut first = None;
        let mut unattributed = 0.0;
        let mut went_idle = false;
        let mut idle_since_timer = 0.0;
        let mut is_whole = true;
        let mut has_untimed = false;
        let mut has_timer = false;

        let mut reached = from;
        for (time, event) in events
            .into_iter()
            .map(|(time, event)| (time, Some(event)))
            .chain([(to, None)])
        {
            let until = time.clamp(reached, to);
            let ns = (until - reached) as f64;
            reached = until;
            match (self.handlers.last(), &self.owner) {
                (Some(culprit), _) | (None, Owner::Task(culprit)) => {
                    charge(&mut parts, culprit, ns)
                }
                (None, Owner::Idle) => {
                    unattributed += ns;
                    went_idle |= ns > 0.0;
                    idle_since_timer += if has_timer { ns } else { 0.0 };
                }
                (None, Owner::Ours) => unattributed += ns,
            }

            let Some(event) = event else { break };
            has_untimed |= matches!(event, Event::Untimed(_)) && (from..=to).contains(&time);
            has_timer |=
                matches!(&event, Event::Enter(handler) if handler.name == TIMER) && time >= from;
            match &event {
                Event::Lost => is_whole = false,
                Event::Enter(culprit) | Event::Untimed(culprit) | Event::Switch(Some(culprit))
                    if (from..=to).contains(&time) =>
                {
                    first.get_or_insert_with(|| culprit.clone());
                }
                _ => {}
            }
            self.apply(event);
        }

        let all_to = |culprit: &Culprit| {
            vec![Part {
                culprit: culprit.clone(),
                ns: (to - from) as f64,
            }]
        };
        if !is_whole {
            return all_to(&Culprit::new(CauseKind::Unexplained, "events were lost"));
        }
        // The CPU was idle while our thread was ready, so we were held back, and whatever else ran
        // in the gap is not to blame.
        if fallbacks.spins && went_idle || idle_since_timer > (to - from) as f64 / 2.0 {
            return all_to(&fallbacks.held_back);
        }
        let untimed = Culprit::new(CauseKind::Unexplained, "an untimed interrupt, or the host");
        let culprit = match &first {
            Some(first) if unattributed <= DELIVERY_NS => first,
            _ if has_untimed && !went_idle => &untimed,
            _ => &fallbacks.below_kernel,
        };
        charge(&mut parts, culprit, unattributed);
        parts
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Event::{Enter, Idle, Leave, Lost, Switch, Untimed};

    fn named(name: &str) -> Culprit {
        Culprit::new(CauseKind::Task, name)
    }

    fn split(to: i64, events: Vec<(i64, Event)>) -> String {
        split_as(true, to, events)
    }

    /// Of a gap from 1,000 µs to `to`, all in microseconds.
    fn split_as(spins: bool, to: i64, events: Vec<(i64, Event)>) -> String {
        let fallbacks = FallbackCauses {
            below_kernel: named("host"),
            held_back: named("quota"),
            spins,
        };
        let events = events.into_iter().map(|(us, event)| (us * 1000, event));
        let parts = Replay::default().split((1_000_000, to * 1000), events, &fallbacks);
        let parts = parts.iter().filter(|part| part.ns > 0.0);
        Vec::from_iter(parts.map(|part| format!("{} {}", part.culprit.name, part.ns / 1e3)))
            .join(", ")
    }

    #[test]
    fn nested_handlers_and_tasks_each_get_their_own_time() {
        let events = vec![
            (1005, Enter(named("tick"))),
            (1010, Leave),
            (1010, Switch(Some(named("hog")))),
            (2000, Enter(named("softirq"))),
            (2010, Enter(named("disk"))),
            (2030, Leave),
            (2100, Leave),
            (4010, Switch(None)),
        ];
        assert_eq!(
            split(4012, events),
            "tick 12, hog 2900, softirq 80, disk 20"
        );
    }

    #[test]
    fn a_gap_with_no_event_in_it_is_the_hosts_even_if_a_tick_ends_it() {
        assert_eq!(
            split(1020, vec![(500, Enter(named("tick"))), (510, Leave)]),
            "host 20"
        );
        assert_eq!(
            split(4000, vec![(3990, Enter(named("tick"))), (3995, Leave)]),
            "tick 5, host 2995"
        );
        assert_eq!(split(1008, vec![(1003, Untimed(named("call")))]), "call 8");
    }

    #[test]
    fn nobody_is_blamed_for_a_quota_or_on_broken_evidence() {
        assert_eq!(
            split(
                9000,
                vec![
                    (1000, Switch(Some(named("hog")))),
                    (2000, Idle),
                    (9000, Switch(None))
                ]
            ),
            "quota 8000"
        );
        assert_eq!(
            split(2000, vec![(1000, Switch(Some(named("hog")))), (1500, Lost)]),
            "events were lost 1000"
        );
    }

    #[test]
    fn a_late_timer_is_the_hosts_and_a_sleeper_left_waiting_is_held_back() {
        let woken_at = |us| {
            vec![
                (500, Idle),
                (us, Enter(named(TIMER))),
                (us + 5, Leave),
                (9000, Switch(None)),
            ]
        };
        assert_eq!(
            split_as(false, 9000, woken_at(8990)),
            "timer tick 5, host 7995"
        );
        assert_eq!(split_as(false, 9000, woken_at(1010)), "quota 8000");
    }

    #[test]
    fn a_softirq_that_is_preempted_is_not_charged_for_the_task() {
        let events = vec![
            (1000, Enter(named("softirq"))),
            (1010, Switch(Some(named("hog")))),
            (4000, Switch(None)),
        ];
        assert_eq!(split(4000, events), "softirq 10, hog 2990");
    }
}
