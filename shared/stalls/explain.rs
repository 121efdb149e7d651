//! The one function that explains a delay, from the evidence of that same time.

use super::cause::{
    BELOW_THE_TASKS, HANDLERS, HELD_BACK, StallCause, UNNAMED_TASK, add_cause, largest_first,
    total_ns,
};
use super::counters::{Growth, STEP_NS};
use super::delay::{Delay, Holders};
use crate::record::CauseKind::{
    self, Blocked, Host, Interrupt, Memory, Stopped, Task, Throttled, Unexplained,
};

/// So much of a wait may be missing from the thread's own count.
const UNCOUNTED_WAIT_NS: i64 = 1_000_000;
const RECLAIMING_THREADS: [&str; 2] = ["kswapd", "kcompactd"];

/// A delay's time that is still to be given to a cause.
struct Shares {
    left_ns: i64,
    causes: Vec<StallCause>,
}

impl Shares {
    fn give(&mut self, mut cause: StallCause) {
        cause.lost_ns = cause.lost_ns.min(self.left_ns as u64);
        self.left_ns -= cause.lost_ns as i64;
        add_cause(&mut self.causes, cause);
    }

    fn infer(&mut self, kind: CauseKind, name: &str, ns: i64) {
        self.give(StallCause {
            inferred: true,
            ..StallCause::new(kind, name, ns)
        });
    }

    /// For a coarse counter, which must have grown by much of the `ns` that it may explain. It says nothing of
    /// a time that is much shorter than its step.
    fn infer_from_steps(&mut self, kind: CauseKind, name: &str, grown_ns: i64, ns: i64) {
        if ns >= STEP_NS / 2 && grown_ns >= ns / 2 {
            self.infer(kind, name, ns.min(grown_ns + STEP_NS));
        }
    }
}

/// The causes add up to the delay, and the largest comes first. `holders` are from a trace or else from a census.
/// `hides_waits` says that a task can keep a timer from waking the thread, which then counts no wait.
pub fn explain(
    delay: &Delay,
    mut holders: Holders,
    growth: Growth,
    hides_waits: bool,
) -> Vec<StallCause> {
    let mut shares = Shares {
        left_ns: delay.late_ns,
        causes: Vec::new(),
    };

    // These keep the thread from being ready, so whatever had the CPU meanwhile is not to blame.
    if delay.is_a_stop() {
        shares.give(StallCause::new(
            Stopped,
            "stopped or frozen",
            delay.stopped_ns,
        ));
    }
    if let Some(function) = delay
        .of_service
        .as_ref()
        .and_then(|it| it.blocked_in.as_ref())
    {
        let place = if function.is_empty() { "" } else { " in " };
        let name = format!("an uninterruptible sleep{place}{function}");
        shares.give(StallCause::new(Blocked, &name, delay.late_ns));
    }
    if 2 * delay.paging_ns > delay.late_ns {
        shares.infer(Memory, "paging in from disk", delay.paging_ns);
    }

    // The quota's counter covers all CPUs and more time than the delay. A task that filled the delay and ended it
    // by going to sleep is better evidence, unless the counter is a service's, which is read just before and after.
    let tasks_ns = total_ns(
        holders
            .causes
            .iter()
            .filter(|cause| cause.culprit.kind == Task),
    );
    let is_a_tasks =
        delay.of_service.is_none() && holders.gave_way && 4 * tasks_ns >= 3 * delay.late_ns;
    if 2 * growth.throttled_ns >= delay.late_ns && !is_a_tasks {
        shares.infer(Throttled, "CPU quota", growth.throttled_ns);
    }

    // A CPU that idled for much of the delay shows that the thread was held back, even if no counter does.
    let is_idle = |cause: &StallCause| cause.culprit.name == HELD_BACK;
    let idle_ns = total_ns(holders.causes.iter().filter(|cause| is_idle(cause)));
    if shares.left_ns == delay.late_ns && 5 * idle_ns >= delay.late_ns {
        shares.give(StallCause::new(Unexplained, HELD_BACK, idle_ns + tasks_ns));
        holders.causes.retain(|cause| cause.culprit.kind != Task);
    }
    if shares.left_ns < delay.late_ns {
        holders.causes.retain(|cause| !is_idle(cause));
    }

    // A task also seems to have the CPU while the host has taken that, but the thread is then not woken to wait for it.
    let queued_ns = delay
        .waited_ns
        .filter(|ns| !hides_waits && tasks_ns > ns + UNCOUNTED_WAIT_NS + tasks_ns / 10);
    let tasks_scale = queued_ns.map_or(1.0, |ns| ns as f64 / tasks_ns as f64);
    let scale = shares.left_ns as f64 / total_ns(&holders.causes) as f64;
    for cause in holders.causes {
        let most = if cause.culprit.kind == Task {
            tasks_scale
        } else {
            1.0
        };
        let lost_ns = (cause.lost_ns as f64 * scale.min(most)).ceil() as u64;
        shares.give(StallCause { lost_ns, ..cause });
    }

    // Interrupts also delay a thread that is in the run queue. Steal is no evidence about that time.
    shares.infer_from_steps(Interrupt, HANDLERS, growth.in_interrupts_ns, shares.left_ns);
    let queued_ns = delay.waited_ns.unwrap_or(0) - (delay.late_ns - shares.left_ns);
    shares.give(StallCause::new(Task, UNNAMED_TASK, queued_ns));
    if delay.waited_ns.is_some() {
        shares.infer_from_steps(Host, "the host", growth.stolen_ns, shares.left_ns);
    }

    let suspects = match delay.waited_ns {
        Some(_) if !hides_waits => BELOW_THE_TASKS,
        _ => "a task, an interrupt or the host",
    };
    shares.infer(Unexplained, suspects, shares.left_ns);
    largest_first(&mut shares.causes);
    shares.causes
}

pub fn is_under_memory_pressure(delay: &Delay, growth: Growth, causes: &[StallCause]) -> bool {
    // `kcompactd` also wakes twice a second to find that there is nothing to do.
    let reclaims = |cause: &StallCause| {
        let culprit = &cause.culprit;
        !culprit.program
            && 10 * cause.lost_ns as i64 >= delay.late_ns
            && RECLAIMING_THREADS
                .iter()
                .any(|name| culprit.name.starts_with(name))
    };
    growth.reclaims > 0
        || 4 * growth.memory_pressure_ns >= delay.late_ns
        || causes.iter().any(reclaims)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: i64 = 1_000_000;

    fn delay(waited_ms: Option<i64>) -> Delay {
        Delay {
            waited_ns: waited_ms.map(|ms| ms * MS),
            ..Delay::new(0, 0, 40 * MS)
        }
    }

    fn hog(ms: i64, gave_way: bool) -> Holders {
        Holders {
            causes: vec![StallCause::new(Task, "hog", ms * MS)],
            gave_way,
        }
    }

    fn explained(delay: &Delay, holders: Holders, growth: Growth) -> String {
        let causes = explain(delay, holders, growth, false).into_iter();
        Vec::from_iter(causes.map(|it| format!("{} {}", it.culprit.name, it.lost_ns / MS as u64)))
            .join(", ")
    }

    #[test]
    fn whoever_ran_while_the_thread_was_held_back_is_not_blamed() {
        let none = Growth::default();
        let stopped = Delay {
            stopped_ns: 40 * MS,
            ..delay(Some(0))
        };
        assert_eq!(
            explained(&stopped, hog(40, false), none),
            "stopped or frozen 40"
        );
        let paging = Delay {
            paging_ns: 30 * MS,
            ..delay(Some(10))
        };
        assert_eq!(
            explained(&paging, hog(40, false), none),
            "paging in from disk 30, hog 10"
        );
    }

    #[test]
    fn throttling_at_about_that_time_does_not_excuse_a_task_that_ended_the_delay() {
        let growth = Growth {
            throttled_ns: 140 * MS,
            ..Growth::default()
        };
        assert_eq!(
            explained(&delay(Some(40)), hog(40, false), growth),
            "CPU quota 40"
        );
        assert_eq!(
            explained(&delay(Some(40)), hog(5, true), growth),
            "CPU quota 40"
        );
        assert_eq!(explained(&delay(Some(40)), hog(40, true), growth), "hog 40");
    }

    #[test]
    fn the_host_is_named_only_by_its_own_counter_and_never_for_what_may_be_a_wait() {
        let steal = Growth {
            stolen_ns: 30 * MS,
            ..Growth::default()
        };
        let of = |waited_ms, growth| explained(&delay(waited_ms), Holders::default(), growth);
        assert_eq!(of(Some(0), steal), "the host 40");
        assert_eq!(of(Some(40), steal), format!("{UNNAMED_TASK} 40"));
        assert_eq!(of(None, steal), "a task, an interrupt or the host 40");
        assert_eq!(
            of(Some(0), Growth::default()),
            "an interrupt, the host or the firmware 40"
        );

        let storm = Growth {
            in_interrupts_ns: 40 * MS,
            ..Growth::default()
        };
        assert_eq!(of(Some(38), storm), "interrupt handlers 40");
    }

    #[test]
    fn a_task_is_not_blamed_for_a_pause_of_the_host_or_a_hidden_quota() {
        let none = Growth::default();
        let paused = explained(&delay(Some(2)), hog(40, false), none);
        assert_eq!(paused, "an interrupt, the host or the firmware 38, hog 2");
        assert_eq!(
            explain(&delay(Some(2)), hog(40, true), none, true),
            hog(40, true).causes
        );

        let mut holders = hog(25, false);
        holders
            .causes
            .push(StallCause::new(Unexplained, HELD_BACK, 15 * MS));
        assert_eq!(
            explained(&delay(Some(40)), holders, none),
            format!("{HELD_BACK} 40")
        );
    }

    #[test]
    fn the_causes_add_up_to_the_delay_whatever_the_evidence() {
        let mut random = fastrand::Rng::with_seed(32);
        for _ in 0..10_000 {
            let mut ms = || random.i64(-30..60).max(0);
            let delay = Delay {
                stopped_ns: ms() * MS,
                paging_ns: ms() * MS,
                ..delay(Some(ms()))
            };
            let growth = Growth {
                throttled_ns: ms() * MS,
                stolen_ns: ms() * MS,
                in_interrupts_ns: ms() * MS,
                ..Growth::default()
            };
            assert_eq!(
                total_ns(&explain(&delay, hog(ms(), ms() > 0), growth, false)),
                40 * MS
            );
        }
    }

    #[test]
    fn reclaim_marks_a_delay_whoever_caused_it() {
        let is_marked = |name, ms: i64, reclaims| {
            let growth = Growth {
                reclaims,
                ..Growth::default()
            };
            is_under_memory_pressure(
                &delay(None),
                growth,
                &[StallCause::new(Task, name, ms * MS)],
            )
        };
        assert!(is_marked("kswapd0", 10, 0) && is_marked("kworker", 1, 2));
        assert!(!is_marked("kworker", 10, 0) && !is_marked("kcompactd0", 1, 0));
    }
}
