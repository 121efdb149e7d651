//! Following a service: some processes, with their threads and their children. It only reads `/proc` and the cgroups'
//! files, which takes no privilege and does nothing to the service.

mod controls;
mod family;
mod process;
mod timeline;

pub use family::name_of;
pub use timeline::{Pause, State};

use super::cause::{Named, StallCause, add_cause, total_ns};
use super::delay::{Delay, OfService};
use crate::clock::{monotonic_ns, read_ns};
use crate::record::{CauseKind, Culprit};
use crate::system::files::Root;
use crate::system::processes;
use controls::Controls;
use family::Family;
use process::{Moment, Step};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, VecDeque};

/// The time between two looks is this multiple of what reading the threads costs, within the bounds. Waking for a look
/// and explaining what it finds cost about twice as much again.
const PAUSE_FOR_COST: i64 = 400;
const LEAST_PAUSE_NS: i64 = 5_000_000;
const MOST_PAUSE_NS: i64 = 25_000_000;
const HURRY_FOR_NS: i64 = 500_000_000;
const CGROUPS_FOUND_EVERY_NS: i64 = 1_000_000_000;
/// A thread that loses less than this between two looks only adds to the totals.
const LEAST_PAUSE_TOLD_NS: i64 = 1_000_000;
const STEPS_KEPT: usize = 4096;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Victim {
    /// The process's.
    pub name: String,
    pub pid: u32,
    pub thread: u32,
}

/// Where a service's time went, added up over its threads. Its sleeps are left out.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TimeSpent {
    pub running_ns: i64,
    pub waiting_ns: i64,
    pub throttled_ns: i64,
    pub blocked_ns: i64,
    pub stopped_ns: i64,
    /// The part of `running_ns` whose waits were not read, since its threads ended before the next look.
    pub unseen_ns: i64,
}

impl TimeSpent {
    pub fn add(&mut self, more: Self) {
        self.running_ns = self.running_ns.saturating_add(more.running_ns);
        self.waiting_ns = self.waiting_ns.saturating_add(more.waiting_ns);
        self.throttled_ns = self.throttled_ns.saturating_add(more.throttled_ns);
        self.blocked_ns = self.blocked_ns.saturating_add(more.blocked_ns);
        self.stopped_ns = self.stopped_ns.saturating_add(more.stopped_ns);
        self.unseen_ns = self.unseen_ns.saturating_add(more.unseen_ns);
    }

    /// The unseen share of the running, if it is enough to matter. The CPU time of children comes in whole ticks.
    pub fn unseen_share(&self) -> Option<f64> {
        const TWO_TICKS_NS: i64 = 20_000_000;
        let share = self.unseen_ns as f64 / self.running_ns as f64;
        (self.unseen_ns > TWO_TICKS_NS && share > 0.1).then_some(share.min(1.0))
    }
}

/// A pause of one of the service's threads, with the evidence that the service itself gives.
pub struct Setback {
    pub victim: Victim,
    pub pause: Pause,
    pub evidence: OfService,
}

impl Setback {
    /// Whether the service's own threads can't have filled half of it.
    fn is_behind_others(&self) -> bool {
        2 * total_ns(&self.evidence.own) < self.pause.lost_ns
    }
}

pub struct Service {
    root: Root,
    family: Family,
    /// By what `/proc` says of a process's cgroups.
    controls: BTreeMap<String, Controls>,
    next_search_ns: i64,
    looked_ns: i64,
    /// The usual CPU time of a look.
    cost_ns: i64,
    /// Looks are more frequent while a thread can't run, and after one has waited for another program.
    hurry_until_ns: i64,
    /// The latest in which a thread ran, the oldest first.
    steps: VecDeque<Step>,
    /// The CPU time of the members that have ended, until their parents' totals show it.
    unreaped_ns: i64,
    /// About how much CPU time children have used in the last second or two that no look saw, since they lived so briefly.
    pub unseen_children_ns: i64,
    pub spent: TimeSpent,
    /// For each thread, the time that it has lost and its turns on a CPU, until the caller takes them.
    by_thread: BTreeMap<u32, (i64, i64)>,
    /// The processes that the user named and that have ended, until the caller takes them.
    pub ended: Vec<Named>,
}

impl Service {
    /// The error says why one of the processes can't be followed.
    pub fn follow(pids: &[u32]) -> Result<Self, String> {
        let root = Root::system();
        let looked_ns = monotonic_ns();
        Ok(Self {
            family: Family::new(&root, pids, looked_ns)?,
            root,
            controls: BTreeMap::new(),
            next_search_ns: 0,
            looked_ns,
            cost_ns: 0,
            hurry_until_ns: 0,
            steps: VecDeque::new(),
            unreaped_ns: 0,
            unseen_children_ns: 0,
            spent: TimeSpent::default(),
            by_thread: BTreeMap::new(),
            ended: Vec::new(),
        })
    }

    pub fn has_ended(&self) -> bool {
        self.family.members.is_empty()
    }

    /// With those that have only just ended.
    pub fn pids(&self) -> impl Iterator<Item = u32> {
        self.family
            .members
            .keys()
            .chain(self.family.departed.keys())
            .copied()
    }

    /// Each is a process that has ended, and its parent. A parent mostly ends after its children.
    pub fn note_exits(&mut self, exits: Vec<(u32, u32)>) {
        for (pid, parent) in exits.into_iter().rev() {
            self.family.note_exit(pid, parent, self.looked_ns);
        }
    }

    pub fn name_of(&self, pid: u32) -> Option<&str> {
        Some(&self.family.members.get(&pid)?.name)
    }

    /// How often threads other than the one that lost the most time have had a CPU since the last call.
    pub fn take_other_turns(&mut self) -> u64 {
        let threads = Vec::from_iter(std::mem::take(&mut self.by_thread).into_values());
        let all: i64 = threads.iter().map(|(_, turns)| turns).sum();
        (all - threads.iter().max().map_or(0, |(_, turns)| *turns)) as u64
    }

    pub fn looked_ns(&self) -> i64 {
        self.looked_ns
    }

    /// Why it may be missing some of the service's stalls.
    pub fn blind_spot(&self) -> Option<&'static str> {
        if self.family.is_incomplete {
            return Some(
                "The watch can't open the files of some of the service's threads, and does not follow those. Raise its limit on open files.",
            );
        }
        let is_out_of_sight = |(cgroups, controls): (&String, &Controls)| {
            cgroups.contains("/..") && controls.is_empty()
        };
        self.controls.iter().any(is_out_of_sight).then_some(
            "The watch can't see the service's cgroups from its own container, and so misses its quota and its freezes. Run it on the host.",
        )
    }

    pub fn next_look_ns(&self) -> i64 {
        let pause_ns = MOST_PAUSE_NS.min(PAUSE_FOR_COST * self.cost_ns);
        // A pause is placed only to within a look, and one wait is mostly followed by more.
        let hurry = if self.looked_ns <= self.hurry_until_ns {
            3
        } else {
            1
        };
        self.looked_ns + LEAST_PAUSE_NS.max(pause_ns / hurry)
    }

    /// Since when a thread has been waiting for a CPU that none of the others had at the last look.
    pub fn waiting_since_ns(&self) -> Option<i64> {
        let latest = self
            .steps
            .iter()
            .rev()
            .take_while(|step| step.after.at_ns >= self.looked_ns);
        let taken = Vec::from_iter(latest.map(|step| step.after.cpu));
        let waiting = self
            .family
            .members
            .values()
            .flat_map(|process| process.waiting());
        waiting
            .filter(|(_, cpu)| !taken.contains(cpu))
            .map(|(since_ns, _)| since_ns)
            .min()
    }

    /// A process may be moved to other cgroups at any time.
    fn find_cgroups(&mut self, now_ns: i64) {
        let mut earlier = BTreeMap::new();
        let is_due = now_ns >= self.next_search_ns;
        if is_due {
            self.next_search_ns = now_ns + CGROUPS_FOUND_EVERY_NS;
            self.unseen_children_ns /= 2;
            earlier = std::mem::take(&mut self.controls);
        }
        for (pid, process) in &mut self.family.members {
            if is_due || process.cgroups.is_empty() {
                process.cgroups = self
                    .root
                    .text(&format!("proc/{pid}/cgroup"))
                    .unwrap_or("none".into());
                self.controls
                    .entry(process.cgroups.clone())
                    .or_insert_with_key(|cgroups| {
                        let mut controls = earlier.remove(cgroups).unwrap_or_default();
                        controls.find(&self.root, *pid);
                        controls
                    });
            }
        }
    }

    fn victim(&self, step: &Step) -> Victim {
        Victim {
            name: self.name_of(step.pid).unwrap_or_default().into(),
            pid: step.pid,
            thread: step.thread,
        }
    }

    /// The steps of threads that ran on that CPU at about that time.
    fn steps_on(&self, cpu: usize, from_ns: i64, to_ns: i64) -> impl Iterator<Item = &Step> {
        let later = self
            .steps
            .iter()
            .rev()
            .take_while(move |step| step.after.at_ns > from_ns);
        later.filter(move |step| step.after.cpu == cpu && step.since_ns < to_ns)
    }

    /// The thread that was running on the CPU, or about to, when that was taken from all threads, as a delay of the watch's own shows.
    /// The look after the delay must have been taken.
    pub fn running_in(&self, delay: &Delay) -> Option<Victim> {
        let was_held = |step: &&Step| {
            let stayed_ready =
                step.before.state == State::Ready && step.after.state == State::Ready;
            let fills_step = 2 * delay.late_ns >= step.after.at_ns - step.since_ns;
            stayed_ready || fills_step
        };
        let step = self
            .steps_on(delay.cpu, delay.to_ns, delay.to_ns)
            .find(was_held)?;
        Some(self.victim(step))
    }

    /// Adds the pause to the totals.
    fn weigh(&mut self, step: &Step, pause: Pause) -> OfService {
        let mut evidence = OfService::default();
        match pause.state {
            State::Asleep => {}
            State::Stopped => self.spent.stopped_ns += pause.lost_ns,
            State::Blocked => {
                self.spent.blocked_ns += pause.lost_ns;
                evidence.blocked_in = Some(step.blocked_in.clone().unwrap_or_default());
            }
            State::Ready if pause.lost_ns < LEAST_PAUSE_TOLD_NS => {
                self.spent.waiting_ns += pause.lost_ns
            }
            State::Ready => {
                let cgroups = self.family.members.get(&step.pid).map(|it| &it.cgroups);
                if let Some(controls) = cgroups.and_then(|it| self.controls.get_mut(it)) {
                    controls.read_quota(self.looked_ns, true);
                    evidence.throttled_ns = controls.throttled_since(pause.from_ns);
                }
                let throttled_ns = evidence.throttled_ns.clamp(0, pause.lost_ns);
                self.spent.throttled_ns += throttled_ns;
                self.spent.waiting_ns += pause.lost_ns - throttled_ns;

                for other in self.steps_on(pause.cpu, pause.from_ns, pause.to_ns) {
                    let ran_ns = if other.thread == step.thread {
                        0
                    } else {
                        other.ran_ns()
                    };
                    let cause = StallCause {
                        pid: Some(other.pid),
                        inferred: true,
                        ..StallCause::of(Culprit::new(CauseKind::Task, ""), ran_ns)
                    };
                    add_cause(&mut evidence.own, cause);
                }
            }
        }
        evidence
    }

    fn setbacks(&mut self, steps: Vec<Step>) -> Vec<Setback> {
        let mut paused = Vec::new();
        for mut step in steps {
            let (lost_ns, turns) = self.by_thread.entry(step.thread).or_default();
            *lost_ns += step.pauses.iter().map(|pause| pause.lost_ns).sum::<i64>();
            *turns += step.after.times.turns - step.before.times.turns;
            if !step.pauses.is_empty() {
                paused.push(step.clone());
            }
            if step.ran_ns() > 0 {
                step.pauses = Vec::new();
                self.steps.push_back(step);
            }
        }
        self.steps
            .drain(..self.steps.len().saturating_sub(STEPS_KEPT));

        let mut setbacks = Vec::new();
        for step in &paused {
            for &pause in &step.pauses {
                let evidence = self.weigh(step, pause);
                if pause.lost_ns >= LEAST_PAUSE_TOLD_NS || pause.is_continued {
                    setbacks.push(Setback {
                        victim: self.victim(step),
                        pause,
                        evidence,
                    });
                }
            }
        }
        setbacks
    }

    /// To be called at `next_look_ns`. Returns the pauses that have ended, and the parts of those that last.
    pub fn look(&mut self) -> Vec<Setback> {
        let now_ns = monotonic_ns();
        let since_ns = std::mem::replace(&mut self.looked_ns, now_ns);
        self.find_cgroups(now_ns);

        let running_before_ns = self.spent.running_ns;
        let cost_before_ns = read_ns(libc::CLOCK_THREAD_CPUTIME_ID);
        let mut steps = Vec::new();
        for (pid, process) in &mut self.family.members {
            let before_ns = process.ran_ns;
            let reaped_before_ns = process.reaped_ns;
            let ran_ns = processes::cpu_time_ns(*pid).map(|ns| ns as i64);
            let controls = self.controls.get_mut(&process.cgroups);
            let is_frozen = controls.is_some_and(|it| it.is_frozen(now_ns));
            process.look(
                &self.root,
                Moment {
                    since_ns,
                    ran_ns,
                    is_frozen,
                },
                &mut steps,
            );
            self.spent.running_ns += process.ran_ns - before_ns;
            self.unreaped_ns -= process.reaped_ns - reaped_before_ns;
        }
        self.cost_ns +=
            (read_ns(libc::CLOCK_THREAD_CPUTIME_ID) - cost_before_ns - self.cost_ns) / 16;

        let seen_ns: i64 = steps.iter().map(Step::ran_ns).sum();
        let is_held = steps.iter().any(|step| step.is_held);
        let setbacks = self.setbacks(steps);
        if setbacks.iter().any(Setback::is_behind_others) {
            self.hurry_until_ns = now_ns + HURRY_FOR_NS;
        }
        self.hurry_until_ns = self.hurry_until_ns.max(if is_held { now_ns } else { 0 });
        for controls in self.controls.values_mut() {
            controls.read_quota(now_ns, false);
        }
        for (pid, process) in self.family.take_ended(now_ns) {
            self.unreaped_ns += process.ran_ns + process.reaped_ns;
            self.ended.extend(process.was_named.then_some(Named {
                name: process.name,
                pid,
            }));
        }
        let unseen_ns = (-self.unreaped_ns).max(0);
        self.unreaped_ns += unseen_ns;
        self.unseen_children_ns += unseen_ns;
        self.spent.running_ns += unseen_ns;
        self.spent.unseen_ns += self.spent.running_ns - running_before_ns - seen_ns;

        self.family.add_newcomers(&self.root, since_ns, now_ns);
        setbacks
    }

    /// What there is so far of the pauses that are still going on.
    pub fn cut(&mut self) -> Vec<Setback> {
        let now_ns = monotonic_ns();
        let steps = self
            .family
            .members
            .values_mut()
            .flat_map(|process| process.cut(now_ns));
        let steps = Vec::from_iter(steps);
        self.setbacks(steps)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use timeline::Reading;

    const MS: i64 = 1_000_000;

    /// Who lost CPU 1 from 10 to 14 ms, beside a thread that ran between looks at 9 ms and `until_ms`.
    fn victim(states: [State; 2], cpu: usize, until_ms: i64) -> Option<u32> {
        let mut service = Service::follow(&[]).unwrap();
        let [before, mut after] = states.map(|state| Reading {
            state,
            cpu,
            at_ns: until_ms * MS,
            ..Reading::default()
        });
        after.times.ran_ns = MS;
        service.setbacks(vec![Step {
            pid: 7,
            thread: 8,
            since_ns: 9 * MS,
            before,
            after,
            pauses: Vec::new(),
            is_held: false,
            blocked_in: None,
        }]);
        service
            .running_in(&Delay::new(1, 10 * MS, 14 * MS))
            .map(|it| it.thread)
    }

    #[test]
    fn a_lost_cpu_is_a_threads_only_if_that_was_running_on_it() {
        use State::{Asleep, Ready};
        assert_eq!(victim([Ready, Ready], 1, 20), Some(8));
        assert_eq!(victim([Asleep, Asleep], 1, 15), Some(8));
        // It may have run at any time between the two looks.
        assert_eq!(victim([Asleep, Asleep], 1, 20), None);
        assert_eq!(victim([Ready, Ready], 0, 20), None);
    }
}
