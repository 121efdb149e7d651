//! Naming the tasks behind a delay from a census, which says how long each ran between two looks, but not when.
//! A task is blamed only for time that it must have had.

use super::cause::{StallCause, add_cause};
use super::delay::{Delay, Holders};
use std::sync::Arc;

/// Many a process runs for a few milliseconds between two looks, so a shorter delay would fit one by chance.
const LEAST_DELAY_TO_FIT_NS: i64 = 8_000_000;
/// The CPU time of a running task shows up to a tick late.
const LONGEST_LAG_NS: i64 = 4_000_000;
/// A smaller part of a delay is within that error.
const LEAST_SHARE: f64 = 0.1;

/// The CPU time that one thread gained until a look.
#[derive(Debug, Clone)]
pub struct Run {
    pub task: Arc<StallCause>,
    /// Where it ran last.
    pub cpu: usize,
    /// Another CPU that it is known to have been on meanwhile.
    pub moved_from: Option<usize>,
    pub since_ns: i64,
    pub ran_ns: i64,
    pub is_runnable: bool,
}

#[derive(Debug, Clone)]
pub struct Look {
    pub from_ns: i64,
    pub to_ns: i64,
    /// False if a task may have run that is not among `runs`.
    pub saw_all: bool,
    pub runs: Vec<Run>,
}

fn overlap_ns(delay: &Delay, from_ns: i64, to_ns: i64) -> i64 {
    (to_ns.min(delay.to_ns) - from_ns.max(delay.from_ns)).max(0)
}

/// Two things can show that a task ran within the delay. Its CPU time may be too long to have fitted outside.
/// Or the thread is known to have waited for some task, and the others' times are too short.
/// `own_ns` is the part that is known to have gone to tasks that the census leaves out.
pub fn holders<'a>(looks: impl Iterator<Item = &'a Look>, delay: &Delay, own_ns: i64) -> Holders {
    let looks =
        Vec::from_iter(looks.filter(|look| overlap_ns(delay, look.from_ns, look.to_ns) > 0));
    let waited_ns = delay.waited_ns.filter(|ns| 2 * ns > delay.late_ns);
    let room_ns = waited_ns.unwrap_or(delay.late_ns) - own_ns;
    let was_here = |run: &&Run| run.cpu == delay.cpu || run.moved_from == Some(delay.cpu);

    let mut candidates = Vec::new();
    for run in looks.iter().flat_map(|look| &look.runs).filter(was_here) {
        add_cause(
            &mut candidates,
            StallCause {
                lost_ns: run.ran_ns as u64,
                ..(*run.task).clone()
            },
        );
    }

    let mut holders = Holders::default();
    let least_ns = (LEAST_SHARE * room_ns as f64) as i64;
    for candidate in candidates
        .into_iter()
        .filter(|it| it.lost_ns as i64 > least_ns)
    {
        let fits = (0.75..1.25).contains(&(candidate.lost_ns as f64 / room_ns as f64));
        let mut proven_ns = 0;
        let mut left_by_others_ns = room_ns;
        let mut is_runnable = false;
        for look in &looks {
            let must_be_a_seen_task = match waited_ns {
                Some(_) => look.saw_all || fits,
                None => fits && room_ns >= LEAST_DELAY_TO_FIT_NS,
            };
            let mut others_ns = 0;
            for run in look.runs.iter().filter(was_here) {
                if run.task.pid != candidate.pid {
                    others_ns += run.ran_ns;
                    continue;
                }
                let inside_ns = overlap_ns(delay, run.since_ns, look.to_ns);
                let outside_ns = look.to_ns - run.since_ns - inside_ns;
                let doubt_ns = if must_be_a_seen_task { 0 } else { outside_ns };
                let lag_ns = run.moved_from.map_or(inside_ns.min(LONGEST_LAG_NS), |_| 0);
                proven_ns += (run.ran_ns - doubt_ns).clamp(0, inside_ns + lag_ns);
                is_runnable = run.is_runnable;
            }
            left_by_others_ns -= others_ns.min(overlap_ns(delay, look.from_ns, look.to_ns));
        }

        let ns = proven_ns.min(left_by_others_ns);
        if ns > least_ns {
            holders.gave_way |= !is_runnable;
            holders.causes.push(StallCause {
                lost_ns: ns as u64,
                inferred: true,
                ..candidate
            });
        }
    }
    holders
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: i64 = 1_000_000;

    /// A look's end, whether it saw all, and each run's PID, CPU and time. All times are in milliseconds.
    type Scripted<'a> = (i64, bool, &'a [(u32, usize, i64)]);

    /// For a delay on CPU 1 from 400 to 420 ms.
    fn blamed(waited_ms: Option<i64>, script: &[Scripted]) -> Vec<(u32, u64)> {
        let mut looks: Vec<Look> = Vec::new();
        for &(to_ms, saw_all, runs) in script {
            let from_ns = looks.last().map_or(0, |look| look.to_ns);
            let run = |&(pid, cpu, ms): &(u32, usize, i64)| Run {
                task: StallCause {
                    pid: Some(pid),
                    ..StallCause::default()
                }
                .into(),
                cpu,
                moved_from: None,
                since_ns: from_ns,
                ran_ns: ms * MS,
                is_runnable: false,
            };
            looks.push(Look {
                from_ns,
                to_ns: to_ms * MS,
                saw_all,
                runs: runs.iter().map(run).collect(),
            });
        }
        let delay = Delay {
            waited_ns: waited_ms.map(|ms| ms * MS),
            ..Delay::new(1, 400 * MS, 420 * MS)
        };
        let causes = holders(looks.iter(), &delay, 0).causes.into_iter();
        causes
            .map(|cause| (cause.pid.unwrap(), cause.lost_ns / MS as u64))
            .collect()
    }

    #[test]
    fn a_wait_goes_to_the_only_task_on_that_cpu_that_can_have_filled_it() {
        assert_eq!(
            blamed(
                Some(20),
                &[(420, true, &[(7, 1, 21), (8, 0, 400), (9, 1, 1)])]
            ),
            [(7, 19)]
        );
        assert_eq!(
            blamed(Some(20), &[(420, true, &[(7, 1, 21), (8, 1, 19)])]),
            []
        );
        assert_eq!(
            blamed(Some(20), &[(420, true, &[(7, 1, 12), (8, 1, 8)])]),
            [(7, 12), (8, 8)]
        );
    }

    #[test]
    fn beside_unseen_tasks_only_time_within_the_delay_counts() {
        assert_eq!(blamed(Some(20), &[(420, false, &[(7, 1, 60)])]), []);
        let caught: [Scripted; 2] = [
            (405, false, &[(7, 1, 5), (8, 1, 60)]),
            (420, false, &[(7, 1, 15)]),
        ];
        assert_eq!(blamed(Some(20), &caught), [(7, 15)]);
    }

    #[test]
    fn without_a_wait_a_task_must_have_been_caught_or_fit_the_delay() {
        assert_eq!(blamed(Some(0), &[(420, true, &[(7, 1, 8)])]), []);
        assert_eq!(blamed(None, &[(420, true, &[(7, 1, 19)])]), [(7, 19)]);
        assert_eq!(
            blamed(
                None,
                &[(410, true, &[(7, 1, 300)]), (420, true, &[(7, 1, 10)])]
            ),
            [(7, 10)]
        );
    }
}
