//! From the evidence about one delay to its causes.

use super::counters::Growth;
use super::identity;
use super::lines::StallCause;
use super::message::Delay;
use latfloor::record::{CauseKind, Culprit};
use latfloor::stalls::live::{TracedCause, TracedPart, TracedTask};
use latfloor::system::files::Root;

const RECLAIMING_THREADS: [&str; 2] = ["kswapd", "kcompactd"];
/// Looking a task up costs time, and a smaller part of a delay is not worth it.
const LEAST_SHARE_NAMED: f64 = 0.02;

pub fn cause(kind: CauseKind, name: &str, ns: f64, inferred: bool) -> StallCause {
    StallCause {
        lost_ns: ns as u64,
        inferred,
        ..StallCause::of(Culprit::new(kind, name))
    }
}

/// A cause that kept the thread from being ready at all. Whatever had the CPU meanwhile is then not to blame.
pub fn held_back(delay: &Delay, growth: Growth) -> Option<StallCause> {
    let length_ns = delay.length_ns() as f64;
    let waited = delay.waited_ns as f64 > length_ns / 2.0;
    if growth.throttled_ns >= length_ns / 2.0 {
        Some(cause(CauseKind::Throttled, "CPU quota", length_ns, true))
    } else if delay.faulted && !waited {
        Some(cause(
            CauseKind::Memory,
            "paging in from disk",
            length_ns,
            true,
        ))
    } else if delay.was_stopped && !waited {
        Some(cause(
            CauseKind::Stopped,
            "stopped or frozen",
            length_ns,
            false,
        ))
    } else {
        None
    }
}

fn identify(root: &Root, task: &TracedTask) -> StallCause {
    let alive = task.pid.and_then(|pid| identity::identify(root, pid));
    alive.unwrap_or_else(|| identity::identify_absent(root, &task.name, task.pid, task.parent))
}

/// `may_look_up` is false while the collector has no time to read `/proc`.
pub fn from_trace(parts: &[TracedPart], may_look_up: bool) -> Vec<StallCause> {
    let root = Root::system();
    let all_ns: f64 = parts.iter().map(|part| part.ns).sum();
    let of_part = |part: &TracedPart| {
        let cause = match &part.cause {
            TracedCause::Other(culprit) => StallCause::of(culprit.clone()),
            TracedCause::Task(task) if may_look_up && part.ns >= LEAST_SHARE_NAMED * all_ns => {
                identify(&root, task)
            }
            TracedCause::Task(task) => identity::identify_absent(&root, &task.name, task.pid, None),
        };
        StallCause {
            lost_ns: part.ns as u64,
            ..cause
        }
    };
    parts.iter().map(of_part).collect()
}

/// `tasks` are those that the census has named for the wait.
pub fn from_counters(delay: &Delay, growth: Growth, mut tasks: Vec<StallCause>) -> Vec<StallCause> {
    let named_ns: u64 = tasks.iter().map(|task| task.lost_ns).sum();
    let unnamed_ns = (delay.waited_ns as f64 - named_ns as f64).max(0.0);
    let absent_ns = (delay.length_ns() - delay.waited_ns) as f64;
    let rest_ns = unnamed_ns + absent_ns;

    // These two counters move in steps of 10 ms, so they say nothing of a much shorter time.
    let explains_the_rest = |ns: f64| rest_ns >= 5e6 && ns >= rest_ns / 2.0;
    if explains_the_rest(growth.stolen_ns) {
        tasks.push(cause(CauseKind::Host, "the host", rest_ns, true));
    } else if explains_the_rest(growth.in_interrupts_ns) {
        tasks.push(cause(
            CauseKind::Interrupt,
            "interrupt handlers",
            rest_ns,
            true,
        ));
    } else {
        tasks.push(cause(
            CauseKind::Task,
            "a task that could not be named",
            unnamed_ns,
            false,
        ));
        tasks.push(cause(
            CauseKind::Unexplained,
            "an interrupt, the host or the firmware",
            absent_ns,
            true,
        ));
    }
    tasks
}

pub fn is_under_memory_pressure(delay: &Delay, growth: Growth, causes: &[StallCause]) -> bool {
    let reclaims = |cause: &StallCause| {
        let culprit = &cause.culprit;
        !culprit.program
            && RECLAIMING_THREADS
                .iter()
                .any(|name| culprit.name.starts_with(name))
    };
    growth.reclaims > 0
        || growth.memory_pressure_ns >= delay.length_ns() as f64 / 4.0
        || causes.iter().any(reclaims)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn delay(waited_ms: i64) -> Delay {
        Delay {
            to_ns: 40_000_000,
            waited_ns: waited_ms * 1_000_000,
            ..Delay::default()
        }
    }

    #[test]
    fn a_quota_a_stop_and_paging_are_told_apart() {
        let kind = |delay: Delay, throttled_ns| {
            let growth = Growth {
                throttled_ns,
                ..Growth::default()
            };
            held_back(&delay, growth).map(|cause| cause.culprit.kind)
        };
        assert_eq!(kind(delay(40), 39e6), Some(CauseKind::Throttled));
        assert_eq!(
            kind(
                Delay {
                    was_stopped: true,
                    ..delay(0)
                },
                0.0
            ),
            Some(CauseKind::Stopped)
        );
        assert_eq!(
            kind(
                Delay {
                    faulted: true,
                    ..delay(0)
                },
                0.0
            ),
            Some(CauseKind::Memory)
        );
        assert_eq!(kind(delay(40), 1e6), None);
    }

    #[test]
    fn the_host_or_an_interrupt_is_named_only_by_its_own_counter() {
        let largest = |waited_ms, growth| {
            let causes = from_counters(&delay(waited_ms), growth, Vec::new());
            causes
                .iter()
                .max_by_key(|cause| cause.lost_ns)
                .unwrap()
                .culprit
                .kind
        };
        let none = Growth::default();
        assert_eq!(
            largest(
                0,
                Growth {
                    stolen_ns: 30e6,
                    ..none
                }
            ),
            CauseKind::Host
        );
        assert_eq!(
            largest(
                38,
                Growth {
                    in_interrupts_ns: 40e6,
                    ..none
                }
            ),
            CauseKind::Interrupt
        );
        assert_eq!(
            [largest(0, none), largest(38, none)],
            [CauseKind::Unexplained, CauseKind::Task]
        );
    }

    #[test]
    fn reclaim_marks_a_delay_whoever_caused_it() {
        let by = |name| [cause(CauseKind::Task, name, 4e7, false)];
        let none = Growth::default();
        assert!(is_under_memory_pressure(&delay(40), none, &by("kswapd0")));
        assert!(is_under_memory_pressure(
            &delay(40),
            Growth {
                reclaims: 2,
                ..none
            },
            &by("kworker")
        ));
        assert!(!is_under_memory_pressure(&delay(40), none, &by("kworker")));
    }
}
