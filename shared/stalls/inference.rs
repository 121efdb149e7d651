//! Naming causes without the privilege to trace.
//!
//! Which task made the thread wait, and who took the rest, is inferred from how the kernel's counters
//! grew over the whole search.

use super::lost_time::LostTime;
use super::periodic_waits::{self, Candidate};
use super::waits::{short_gaps, unseen_task};
use crate::record::{Cause, CauseKind, Culprit};
use crate::system::activity::steal_between;
use crate::system::cgroup::Throttling;
use crate::system::files::Root;
use crate::system::interrupts;
use crate::system::proc_stat::ProcStat;
use crate::system::tasks::{self, Task};
use std::collections::BTreeMap;

/// The kernel's counters at one moment.
#[derive(Default)]
pub struct KernelCounters {
    tasks: BTreeMap<u32, Task>,
    interrupts: String,
    softirqs: String,
    stat: ProcStat,
    throttled_ms: Option<f64>,
}

impl KernelCounters {
    pub fn read() -> Self {
        let root = Root::system();
        let text = |file| root.text(file).unwrap_or_default();

        Self {
            tasks: tasks::others(&root),
            interrupts: text("proc/interrupts"),
            softirqs: text("proc/softirqs"),
            stat: ProcStat::read(&root),
            throttled_ms: Throttling::find(&root).and_then(|counters| counters.ms(&root)),
        }
    }
}

pub struct CounterChanges<'a> {
    pub before: &'a KernelCounters,
    pub after: &'a KernelCounters,
    pub elapsed_ms: f64,
    pub cpus_watched: usize,
    /// Whether our threads spin, and so wait for all that another task runs.
    pub spins: bool,
}

/// What a counter says that a culprit may have taken.
struct Attribution {
    culprit: Culprit,
    ns: f64,
    /// `None` for its share of the gaps.
    count: Option<u64>,
}

impl Attribution {
    fn of_quota(ns: f64) -> Self {
        Self {
            culprit: Culprit::new(CauseKind::Throttled, "CPU quota"),
            ns,
            count: None,
        }
    }
}

/// Moves time from `unnamed` to the attributions. If they add up to more than it holds, all are cut
/// in proportion.
fn share_out(unnamed: &mut Cause, attributions: Vec<Attribution>) -> Vec<Cause> {
    let attributed: f64 = attributions.iter().map(|attribution| attribution.ns).sum();
    let is_all_attributed = attributed > unnamed.lost_ns;
    let scale = if is_all_attributed {
        unnamed.lost_ns / attributed
    } else {
        1.0
    };
    let whole = unnamed.clone();

    let mut causes = Vec::new();
    for Attribution { culprit, ns, count } in attributions
        .into_iter()
        .filter(|attribution| attribution.ns > 0.0)
    {
        let lost_ns = (ns * scale).floor();
        let gaps = (whole.count as f64 * lost_ns / whole.lost_ns).ceil() as u64;
        unnamed.lost_ns -= lost_ns;
        unnamed.count = unnamed.count.saturating_sub(gaps).max(1);
        causes.push(Cause {
            culprit,
            count: count.unwrap_or(gaps),
            lost_ns,
            period_ns: None,
            inferred: true,
            ..whole.clone()
        });
    }
    // What rounding leaves over must not show as a cause.
    if is_all_attributed {
        unnamed.lost_ns = 0.0;
    }
    causes
}

impl CounterChanges<'_> {
    /// Shares `waited_ns` among the tasks on `cpu`. A task that moved between CPUs may have run
    /// elsewhere, so it gets only what those that stayed leave over.
    fn tasks(&self, cpu: usize, waited_ns: f64) -> Vec<Attribution> {
        let mut stayed = BTreeMap::<Culprit, f64>::new();
        let mut moved = BTreeMap::<Culprit, f64>::new();
        for (id, task) in self.after.tasks.iter().filter(|(_, task)| task.cpu == cpu) {
            let earlier = self.before.tasks.get(id);
            let ran_ns =
                task.ran_ns
                    .saturating_sub(earlier.map_or(0, |task| task.ran_ns)) as f64;

            let has_moved = earlier.is_some_and(|task| task.cpu != cpu)
                || self.spins && ran_ns > 1.5 * waited_ns;
            *if has_moved { &mut moved } else { &mut stayed }
                .entry(task.culprit())
                .or_default() += ran_ns;
        }

        let left_ns = (waited_ns - stayed.values().sum::<f64>()).max(0.0);
        let scale = (left_ns / moved.values().sum::<f64>()).min(1.0);
        for (culprit, ns) in moved {
            *stayed.entry(culprit).or_default() += ns * scale;
        }
        stayed
            .into_iter()
            .map(|(culprit, ns)| Attribution {
                culprit,
                ns,
                count: None,
            })
            .collect()
    }

    /// How often the tasks of that name on the CPU slept. `None` if no such task can be seen.
    fn sleeps(&self, culprit: &Culprit, cpu: usize) -> Option<u64> {
        let changes = |(id, task): (&u32, &Task)| {
            let earlier = self.before.tasks.get(id).and_then(|task| task.sleeps);
            Some(task.sleeps?.saturating_sub(earlier.unwrap_or(0)))
        };
        let named = self
            .after
            .tasks
            .iter()
            .filter(|(_, task)| task.cpu == cpu && task.culprit() == *culprit);
        named.filter_map(changes).reduce(|sum, sleeps| sum + sleeps)
    }

    /// One CPU's part of the cgroup's throttled time: in the thread's waits, and in its other gaps.
    /// Some kernels count a throttled thread as waiting in the run queue, and others don't.
    fn throttled_ns(&self, unnamed: &[Cause]) -> [f64; 2] {
        let counters = self.after.throttled_ms.zip(self.before.throttled_ms);
        let all_ns = counters.map_or(0.0, |(after, before)| (after - before) * 1e6);
        let ns = all_ns / self.cpus_watched as f64;
        let is_pause = |cause: &&Cause| ![unseen_task(), short_gaps()].contains(&cause.culprit);
        let paused_ns: f64 = unnamed
            .iter()
            .filter(is_pause)
            .map(|cause| cause.lost_ns)
            .sum();
        if paused_ns >= ns / 2.0 {
            [0.0, ns]
        } else {
            [ns, 0.0]
        }
    }

    fn waits(&self, cpu: usize, waited_ns: f64, throttled_ns: f64) -> Vec<Attribution> {
        let throttled_ns = throttled_ns.min(waited_ns);
        let mut attributions = self.tasks(cpu, waited_ns - throttled_ns);
        attributions.push(Attribution::of_quota(throttled_ns));
        attributions
    }

    fn counts(&self, file: fn(&KernelCounters) -> &str, cpu: usize) -> Vec<(String, u64)> {
        let before = interrupts::of_cpu(file(self.before), cpu);
        let mut counts = Vec::new();
        for (label, line) in interrupts::of_cpu(file(self.after), cpu) {
            let count = line
                .count
                .saturating_sub(before.get(&label).map_or(0, |line| line.count));
            counts.extend((count > 0).then_some((line.name, count)));
        }
        counts
    }

    /// Each interrupt is taken to have made one short gap of the average length.
    fn interrupts(&self, short: &Cause) -> Vec<Attribution> {
        let attribution = |(name, count): (String, u64)| Attribution {
            culprit: Culprit::new(CauseKind::Interrupt, &name),
            ns: count as f64 * short.lost_ns / short.count as f64,
            count: Some(count),
        };
        self.counts(|counters| &counters.interrupts, short.cpu)
            .into_iter()
            .map(attribution)
            .collect()
    }

    fn pauses(&self, cpu: usize, throttled_ns: f64) -> Vec<Attribution> {
        let steal = |counters: &KernelCounters| counters.stat.cpu(cpu)?.steal_ms;
        let stolen = steal_between(steal(self.before), steal(self.after), self.elapsed_ms);
        vec![
            Attribution {
                culprit: Culprit::new(CauseKind::Host, "steal"),
                ns: stolen.unwrap_or(0.0) * 1e6,
                count: None,
            },
            Attribution::of_quota(throttled_ns),
        ]
    }

    /// Gives each period among the waits to its task, with the gaps that it made.
    fn assign_periods(&self, causes: &mut [Cause], waits: &[(i64, f64)], lost_time: &mut LostTime) {
        let candidate = |cause: &Cause| Candidate {
            lost_ns: cause.lost_ns,
            sleeps: self.sleeps(&cause.culprit, lost_time.cpu),
        };
        let candidates = Vec::from_iter(causes.iter().map(candidate));
        let elapsed_ns = self.elapsed_ms * 1e6;
        for periodic in periodic_waits::among(waits) {
            let owner = periodic.owner(&candidates, elapsed_ns);
            let Some(position) = owner.filter(|position| causes[*position].period_ns.is_none())
            else {
                continue;
            };
            let cause = &mut causes[position];
            cause.period_ns = Some(periodic.period_ns);
            if periodic.is_all_of(&candidates[position], elapsed_ns) {
                cause.count = periodic.starts.len() as u64;
            }
            lost_time.rename(&unseen_task(), &cause.culprit, Some(&periodic.starts));
        }
    }

    /// The causes of the lost time, with names for as much of it as the counters support. `waits`
    /// are the start and the length of each wait in the run queue.
    pub fn name(&self, lost_time: &mut LostTime, waits: &[(i64, f64)]) -> Vec<Cause> {
        let cpu = lost_time.cpu;
        let mut causes = Vec::new();
        let all_unnamed = lost_time.causes();
        let [throttled_in_waits, throttled_in_pauses] = self.throttled_ns(&all_unnamed);
        for mut unnamed in all_unnamed {
            let placeholder = unnamed.culprit.clone();
            let whole_ns = unnamed.lost_ns;
            let attributions = match &placeholder {
                task if *task == unseen_task() => self.waits(cpu, whole_ns, throttled_in_waits),
                short if *short == short_gaps() && self.spins => self.interrupts(&unnamed),
                short if *short == short_gaps() => Vec::new(),
                _ => self.pauses(cpu, throttled_in_pauses),
            };
            let mut named = share_out(&mut unnamed, attributions);
            named.push(Cause {
                period_ns: None,
                ..unnamed
            });

            if placeholder.kind == CauseKind::Task {
                self.assign_periods(&mut named, waits, lost_time);
            }
            // The counters don't say when a culprit ran, so single gaps get its name only if it
            // took most of the time.
            if let Some(main) = named.iter().find(|cause| cause.lost_ns > 0.6 * whole_ns) {
                lost_time.rename(&placeholder, &main.culprit, None);
            } else if placeholder.kind == CauseKind::Task {
                let several = Culprit::new(CauseKind::Task, "one of several tasks");
                lost_time.rename(&placeholder, &several, None);
            }
            causes.extend(named.into_iter().filter(|cause| cause.lost_ns > 0.0));
        }

        // Softirqs are counted but not timed, since their time lies within that of the interrupts.
        for (name, count) in self
            .counts(|counters| &counters.softirqs, cpu)
            .into_iter()
            .filter(|_| self.spins)
        {
            causes.push(Cause {
                culprit: Culprit::new(CauseKind::Softirq, &name),
                cpu,
                count,
                inferred: true,
                ..Cause::default()
            });
        }
        causes
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::Part;

    fn blamed(candidates: &[(&str, usize, u64)]) -> Vec<(String, f64, Option<f64>)> {
        blamed_beside(candidates, &[], 0.0)
    }

    /// Ten waits of 3 ms on CPU 1 of two, beside tasks that each ran so many milliseconds on a CPU,
    /// and beside other gaps.
    fn blamed_beside(
        candidates: &[(&str, usize, u64)],
        others: &[Part],
        throttled_ms: f64,
    ) -> Vec<(String, f64, Option<f64>)> {
        let mut lost_time = LostTime::new(1, 0);
        for part in others {
            lost_time.enter(0, vec![part.clone()]);
        }
        let mut waits = Vec::new();
        for start in (0..10).map(|turn| turn * 200_000_000) {
            lost_time.enter(
                start,
                vec![Part {
                    culprit: unseen_task(),
                    ns: 3e6,
                }],
            );
            waits.push((start, 3e6));
        }
        let task = |&(name, cpu, ms): &(&str, usize, u64)| Task {
            name: name.into(),
            is_kernels: false,
            cpu,
            ran_ns: ms * 1_000_000,
            sleeps: None,
        };
        let after = KernelCounters {
            tasks: (0..).zip(candidates.iter().map(task)).collect(),
            throttled_ms: Some(throttled_ms),
            ..KernelCounters::default()
        };

        let changes = CounterChanges {
            before: &KernelCounters {
                throttled_ms: Some(0.0),
                ..KernelCounters::default()
            },
            cpus_watched: 2,
            after: &after,
            elapsed_ms: 2000.0,
            spins: true,
        };
        let causes = changes.name(&mut lost_time, &waits).into_iter();
        causes
            .map(|cause| (cause.culprit.name, cause.lost_ns / 1e6, cause.period_ns))
            .collect()
    }

    #[test]
    fn waits_go_to_the_tasks_that_ran_on_that_cpu() {
        assert_eq!(
            blamed(&[("elsewhere", 0, 900), ("hog", 1, 32), ("visitor", 1, 900)]),
            [("hog".into(), 30.0, Some(2e8))]
        );
    }

    #[test]
    fn a_task_is_blamed_for_no_more_than_it_ran() {
        let causes = blamed(&[("bystander", 1, 2)]);
        assert_eq!(
            causes,
            [
                ("bystander".into(), 2.0, None),
                (unseen_task().name, 28.0, Some(2e8))
            ]
        );
    }

    #[test]
    fn short_gaps_keep_their_time_where_no_interrupt_can_be_counted() {
        let short = Part {
            culprit: short_gaps(),
            ns: 5e6,
        };
        let causes = blamed_beside(&[("hog", 1, 30)], &[short], 0.0);
        assert_eq!(causes[1], (short_gaps().name, 5.0, None));
    }

    #[test]
    fn the_quota_is_charged_once_and_leaves_a_task_its_waits() {
        let pause = Part {
            culprit: Culprit::new(CauseKind::Unexplained, "long gaps"),
            ns: 400e6,
        };
        assert_eq!(
            blamed_beside(&[("hog", 1, 30)], &[pause], 800.0),
            [
                ("hog".into(), 30.0, Some(2e8)),
                ("CPU quota".into(), 400.0, None)
            ]
        );
        let causes = blamed_beside(&[("hog", 1, 10)], &[], 40.0);
        let times = Vec::from_iter(causes.iter().map(|(name, ms, _)| (name.as_str(), *ms)));
        assert_eq!(times, [("hog", 10.0), ("CPU quota", 20.0)]);
    }
}
