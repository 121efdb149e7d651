//! Reading the threads of one followed process. Only those that have run of late are read each time. The process's CPU
//! clock is cheap, and tells when another has run.

use super::timeline::{Pause, Reading, State, Timeline};
use crate::clock::monotonic_ns;
use crate::system::files::Root;
use crate::system::kept_file::KeptFile;
use crate::system::schedstat::Schedstat;
use crate::system::tasks::{self, Stat, ns_per_tick};
use std::collections::BTreeMap;

/// A thread that has slept for this long is no longer read each time.
const BUSY_FOR_NS: i64 = 1_000_000_000;

struct Thread {
    schedstat: Schedstat,
    /// Open while it is read each time.
    stat: Option<KeptFile>,
    busy_until_ns: i64,
    timeline: Timeline,
    /// The function of the kernel in which it was last found blocked, if that may be read.
    blocked_in: Option<String>,
}

/// What one thread did between two readings.
#[derive(Clone)]
pub struct Step {
    pub pid: u32,
    pub thread: u32,
    pub since_ns: i64,
    pub before: Reading,
    pub after: Reading,
    pub pauses: Vec<Pause>,
    /// Whether it is known to be unable to run.
    pub is_held: bool,
    pub blocked_in: Option<String>,
}

impl Step {
    pub fn ran_ns(&self) -> i64 {
        self.after.times.ran_ns - self.before.times.ran_ns
    }
}

/// What is known of a process at the start of a look.
#[derive(Clone, Copy)]
pub struct Moment {
    /// When the look before began.
    pub since_ns: i64,
    /// The process's CPU time. `None` if it has gone.
    pub ran_ns: Option<i64>,
    pub is_frozen: bool,
}

#[derive(Default)]
pub struct Process {
    pid: u32,
    pub name: String,
    /// Whether the user gave its PID.
    pub was_named: bool,
    /// What `/proc` says of its cgroups.
    pub cgroups: String,
    pub ran_ns: i64,
    /// The CPU time of the children that it has waited for.
    pub reaped_ns: i64,
    threads: BTreeMap<u32, Thread>,
    /// The CPU time of the threads that are not followed, as those that have ended.
    ran_elsewhere_ns: i64,
}

/// After `vfork` or `posix_spawn` a thread sleeps uninterruptibly for as long as its child shares its memory. That
/// time is the child's, which is followed too.
fn awaits_child(root: &Root, children_path: &str, thread: &Stat) -> bool {
    let children = root.text(children_path).unwrap_or_default();
    let youngest = children.rsplit(' ').next().and_then(|pid| pid.parse().ok());
    youngest
        .and_then(|pid| Stat::of_process(root, pid))
        .is_some_and(|child| child.memory == thread.memory)
}

impl Process {
    pub fn new(pid: u32, name: String, was_named: bool) -> Self {
        Self {
            pid,
            name,
            was_named,
            ..Self::default()
        }
    }

    pub fn has_ended(&self) -> bool {
        self.threads.is_empty()
    }

    /// `born_after_ns` is for a new thread, all of whose waits are recent. Returns false if it is there, but its
    /// counters can't be read.
    pub fn add_thread(&mut self, root: &Root, id: u32, born_after_ns: Option<i64>) -> bool {
        if self.threads.contains_key(&id) {
            return true;
        }
        let schedstat = Schedstat::of(self.pid as i32, id as i32);
        let Some((times, schedstat)) = schedstat.as_ref().and_then(Schedstat::read).zip(schedstat)
        else {
            return !root.path(&format!("proc/{id}")).exists();
        };
        let mut first = Reading {
            at_ns: born_after_ns.unwrap_or_else(monotonic_ns),
            ..Reading::default()
        };
        if born_after_ns.is_none() {
            first.times = times;
        }
        let thread = Thread {
            schedstat,
            stat: None,
            // It is read at least once, for it may be blocked already.
            busy_until_ns: i64::MAX,
            timeline: Timeline::new(first),
            blocked_in: None,
        };
        self.threads.insert(id, thread);
        // Some of that was this thread's, so it is found afresh.
        self.ran_elsewhere_ns = i64::MIN;
        true
    }

    /// For each thread that is waiting, since when and for which CPU.
    pub fn waiting(&self) -> impl Iterator<Item = (i64, usize)> {
        let timelines = self.threads.values().map(|thread| &thread.timeline);
        timelines.filter_map(|it| Some((it.waiting_since_ns()?, it.last.cpu)))
    }

    /// What there is so far of each state in which a thread can't run.
    pub fn cut(&mut self, now_ns: i64) -> Vec<Step> {
        let pid = self.pid;
        let cut = |(id, thread): (&u32, &mut Thread)| thread.cut(pid, *id, now_ns, false);
        self.threads.iter_mut().map(cut).collect()
    }

    /// Reads the busy threads, or else the others.
    fn read(&mut self, root: &Root, moment: Moment, busy: bool, steps: &mut Vec<Step>) {
        let first = self.threads.keys().next().copied();
        let mut ended = Vec::new();
        for (&id, thread) in &mut self.threads {
            // A stop or a freeze holds all threads, and the first stands for them.
            let is_first = Some(id) == first;
            let is_busy = thread.busy_until_ns > moment.since_ns
                || is_first && (self.was_named || moment.is_frozen);
            if is_busy != busy {
                continue;
            }

            let times = thread.schedstat.read();
            let at_ns = monotonic_ns();
            let before = thread.timeline.last;
            let has_run = times.is_none_or(|it| {
                it.turns != before.times.turns || it.ran_ns != before.times.ran_ns
            });
            if !is_busy && !has_run {
                thread.stat = None;
                continue;
            }

            let path = |file| format!("proc/{}/task/{id}/{file}", self.pid);
            thread.stat = thread
                .stat
                .take()
                .or_else(|| KeptFile::open(root.path(&path("stat"))));
            let stat = match &thread.stat {
                Some(file) => file.read(Stat::parse),
                None => Stat::read(root, &path("")),
            };
            let Some((times, stat)) = times.zip(stat.filter(|it| !matches!(it.state, 'Z' | 'X')))
            else {
                steps.push(thread.cut(self.pid, id, at_ns, true));
                ended.push(id);
                continue;
            };
            let state = match stat.state {
                // Some kernels show a frozen thread as runnable.
                _ if moment.is_frozen && is_first => State::Stopped,
                _ if moment.is_frozen => State::Asleep,
                'R' => State::Ready,
                'D' if !awaits_child(root, &path("children"), &stat) => State::Blocked,
                'T' | 't' if is_first => State::Stopped,
                _ => State::Asleep,
            };
            self.reaped_ns = (stat.ticks_of_children * ns_per_tick()) as i64;
            if id == self.pid {
                self.name = stat.name;
            }
            if has_run || state != State::Asleep {
                thread.busy_until_ns = at_ns + BUSY_FOR_NS;
            } else if thread.busy_until_ns == i64::MAX {
                thread.busy_until_ns = 0;
                thread.stat = None;
            }

            let since_ns = moment.since_ns.max(before.at_ns);
            let after = Reading {
                at_ns,
                times,
                state,
                cpu: stat.cpu,
            };
            steps.push(Step {
                pid: self.pid,
                thread: id,
                since_ns,
                before,
                after,
                pauses: thread.timeline.advance(after, since_ns),
                is_held: thread.timeline.is_held(),
                blocked_in: thread.blocked_in.clone(),
            });
            if state == State::Blocked && (has_run || before.state != state) {
                thread.blocked_in = root.text(&path("wchan")).filter(|name| name != "0");
            }
        }
        for id in ended {
            self.threads.remove(&id);
        }
    }

    pub fn look(&mut self, root: &Root, moment: Moment, steps: &mut Vec<Step>) {
        // The clock was read first, so it is ahead of the threads only if one has run that was not read.
        let unaccounted_ns = |process: &Self| {
            let times = process
                .threads
                .values()
                .map(|thread| thread.timeline.last.times.ran_ns);
            moment.ran_ns.unwrap_or(0) - times.sum::<i64>()
        };
        // A clock that has gone back is that of another process.
        let is_same = moment.ran_ns >= Some(self.ran_ns);

        self.read(root, moment, true, steps);
        if !is_same || unaccounted_ns(self) > self.ran_elsewhere_ns {
            self.read(root, moment, false, steps);
            self.ran_elsewhere_ns = self.ran_elsewhere_ns.max(unaccounted_ns(self));
        }
        // A process that has ended may have left its PID, and so its clock, to another.
        self.ran_ns = moment
            .ran_ns
            .filter(|_| !self.has_ended())
            .unwrap_or(self.ran_ns);
    }

    /// Returns false if the counters of some can't be read.
    pub fn add_all_threads(&mut self, root: &Root, born_after_ns: Option<i64>) -> bool {
        let mut has_all = true;
        for id in tasks::ids_in(root, &format!("proc/{}/task", self.pid)) {
            has_all &= self.add_thread(root, id, born_after_ns);
        }
        has_all
    }
}

impl Thread {
    fn cut(&mut self, pid: u32, id: u32, now_ns: i64, is_over: bool) -> Step {
        Step {
            pid,
            thread: id,
            since_ns: now_ns,
            before: self.timeline.last,
            after: self.timeline.last,
            pauses: Vec::from_iter(self.timeline.cut(now_ns, is_over)),
            is_held: false,
            blocked_in: self.blocked_in.clone(),
        }
    }
}
