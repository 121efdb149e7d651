//! Who ran on which CPU, without tracepoints: from the CPU time that each thread has gained between two looks.
//!
//! A process's CPU clock is cheap to read and its threads' files are not, so only a process that has run is opened.
//! Those that have slept for long are read only as often as their number allows.

use super::blame::{Look, Run};
use super::cause::StallCause;
use super::counters::KEPT_FOR_NS;
use crate::clock::{monotonic_ns, read_ns};
use crate::system::files::Root;
use crate::system::tasks::{self, Stat};
use crate::system::{processes, schedstat::Schedstat};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

/// A process that has run within this time is read at every look.
const BUSY_FOR_NS: i64 = 60_000_000_000;
/// Less CPU time than this is left to be booked with more.
const LEAST_RUN_NS: u64 = 100_000;
const MOST_THREADS_READ: usize = 1000;
/// The pause after a look at all processes, as a multiple of what it cost.
const PAUSE_IN_A_DELAY: i64 = 100;
const PAUSE_OTHERWISE: i64 = 1000;

#[derive(Clone, Copy, Default)]
struct Thread {
    ran_ns: u64,
    /// The CPU that it was on or queued for at the last look, if it was runnable.
    running_on: Option<usize>,
}

#[derive(Default)]
struct Account {
    ran_ns: u64,
    read_at_ns: i64,
    busy_until_ns: i64,
    /// `None` until they have been read. It is empty for a new process, all of whose time is recent.
    threads: Option<BTreeMap<u32, Thread>>,
    /// Kept because it may have ended by the time that it is blamed, with the name that it was read under.
    identity: Option<(String, Arc<StallCause>)>,
}

impl Account {
    /// Books the process's new CPU time to the CPUs of its threads, and returns how much of it could not be.
    fn book(&mut self, root: &Root, pid: u32, ran_ns: u64, runs: &mut Vec<Run>) -> u64 {
        let mut left_ns = ran_ns - std::mem::replace(&mut self.ran_ns, ran_ns);
        let count = tasks::thread_count(root, pid).unwrap_or(0);
        let earlier = self.threads.take();
        let times = match count {
            1 if earlier.as_ref().is_none_or(|all| all.len() <= 1) => vec![(pid, None)],
            1..=MOST_THREADS_READ => {
                let time = |id| {
                    Some((
                        id,
                        Some(Schedstat::of(pid as i32, id as i32)?.read()?.ran_ns as u64),
                    ))
                };
                Vec::from_iter(tasks::ids_in(root, &format!("proc/{pid}/task")).filter_map(time))
            }
            _ => return left_ns,
        };

        let threads = self.threads.insert(BTreeMap::new());
        for (id, total_ns) in times {
            let before = earlier
                .as_ref()
                .map(|all| all.get(&id).copied().unwrap_or_default());
            let grown_ns = match total_ns {
                Some(total_ns) => before.map_or(0, |before| total_ns.saturating_sub(before.ran_ns)),
                None => left_ns,
            };
            let thread = threads.entry(id).or_default();
            thread.ran_ns = total_ns.unwrap_or(ran_ns);
            let stat = || Stat::read(root, &format!("proc/{pid}/task/{id}"));
            let Some(stat) = (grown_ns > 0).then(stat).flatten() else {
                continue;
            };

            thread.running_on = (stat.state == 'R').then_some(stat.cpu);
            self.identity
                .take_if(|(name, _)| id == pid && *name != stat.name);
            let (_, identity) = self.identity.get_or_insert_with(|| {
                let culprit = tasks::culprit(&stat.name, stat.is_kernels);
                let cause = StallCause {
                    pid: Some(pid),
                    ..StallCause::of(culprit, 0)
                };
                (stat.name, cause.identified(root).into())
            });
            left_ns = left_ns.saturating_sub(grown_ns);
            runs.push(Run {
                task: identity.clone(),
                cpu: stat.cpu,
                moved_from: before
                    .and_then(|it| it.running_on)
                    .filter(|cpu| *cpu != stat.cpu),
                since_ns: self.read_at_ns,
                ran_ns: grown_ns as i64,
                is_runnable: stat.state == 'R',
            });
        }
        left_ns
    }

    /// A thread that was running may have gone on until its end, but is not taken to have more than doubled its time.
    fn last_runs(self, now_ns: i64) -> impl Iterator<Item = Run> {
        let threads = self.threads.unwrap_or_default().into_values();
        threads.filter_map(move |thread| {
            Some(Run {
                task: self.identity.as_ref()?.1.clone(),
                cpu: thread.running_on?,
                moved_from: None,
                since_ns: self.read_at_ns,
                ran_ns: (now_ns - self.read_at_ns).min(thread.ran_ns as i64),
                is_runnable: false,
            })
        })
    }
}

#[derive(Default)]
pub struct Census {
    accounts: BTreeMap<u32, Account>,
    /// Whether `/proc` hides some tasks, as in a container.
    is_partial: bool,
    last_pid: u32,
    /// When all processes were last read, and what that cost.
    all_read_ns: i64,
    cost_of_all_ns: i64,
    /// A followed service, which tells of its own threads.
    pub left_out: BTreeSet<u32>,
    /// The oldest first.
    pub looks: VecDeque<Look>,
}

impl Census {
    pub fn new(root: &Root) -> Self {
        let kthreadd = Stat::of_process(root, 2);
        Self {
            is_partial: !kthreadd.is_some_and(|it| it.is_kernels),
            ..Self::default()
        }
    }

    pub fn looked_at_ns(&self) -> i64 {
        self.looks.back().map_or(0, |look| look.to_ns)
    }

    /// The processes to read, in order, with 0 for any that may have come and gone unseen.
    fn pids_to_read(&mut self, root: &Root, wants_all: bool, now_ns: i64) -> Vec<u32> {
        let newest = processes::last_pid(root).unwrap_or(self.last_pid);
        let last = std::mem::replace(&mut self.last_pid, newest);
        let are_few = newest.wrapping_sub(last) <= processes::MOST_PIDS_TRIED;

        let known = self.accounts.iter();
        let wanted = known.filter(|(_, account)| wants_all || account.busy_until_ns > now_ns);
        let mut pids = Vec::from_iter(wanted.map(|(pid, _)| *pid));
        pids.extend(if are_few { last + 1..=newest } else { 0..=0 });
        if wants_all || !are_few {
            pids.extend(tasks::other_processes(root));
        }
        self.accounts.retain(|pid, _| !self.left_out.contains(pid));
        pids.retain(|pid| *pid != std::process::id() && !self.left_out.contains(pid));
        pids.sort_unstable();
        pids.dedup();
        pids
    }

    pub fn look(&mut self, root: &Root, is_for_a_delay: bool) {
        let from_ns = self.looked_at_ns();
        let now_ns = monotonic_ns();
        let pause = if is_for_a_delay {
            PAUSE_IN_A_DELAY
        } else {
            PAUSE_OTHERWISE
        };
        let reads_all = now_ns - self.all_read_ns >= pause * self.cost_of_all_ns;

        // The clocks come first, so that they are all of nearly one moment.
        let cost_before_ns = read_ns(libc::CLOCK_THREAD_CPUTIME_ID);
        let pids = self.pids_to_read(root, reads_all, now_ns).into_iter();
        let clock = |pid| (pid, processes::cpu_time_ns(pid).filter(|_| pid != 0));
        let clocks = Vec::from_iter(pids.map(clock));
        let to_ns = monotonic_ns();
        if reads_all {
            self.all_read_ns = to_ns;
            self.cost_of_all_ns = read_ns(libc::CLOCK_THREAD_CPUTIME_ID) - cost_before_ns;
        }

        let mut look = Look {
            from_ns,
            to_ns,
            saw_all: reads_all && !self.is_partial,
            runs: Vec::new(),
        };
        for (pid, ran_ns) in clocks {
            // A clock that has gone back is that of a new process with the same PID.
            let is_same = |account: &Account| ran_ns >= Some(account.ran_ns);
            if !self.accounts.get(&pid).is_some_and(is_same) {
                let ended = self.accounts.remove(&pid);
                look.saw_all &= ran_ns.is_some();
                look.runs
                    .extend(ended.into_iter().flat_map(|it| it.last_runs(to_ns)));
            }
            let Some(ran_ns) = ran_ns else { continue };

            let is_first_look = self.looks.is_empty();
            let account = self.accounts.entry(pid).or_insert_with(|| Account {
                ran_ns: if is_first_look { ran_ns } else { 0 },
                read_at_ns: from_ns,
                busy_until_ns: if is_first_look {
                    0
                } else {
                    to_ns + KEPT_FOR_NS
                },
                threads: (!is_first_look).then(BTreeMap::new),
                identity: None,
            });
            if ran_ns - account.ran_ns >= LEAST_RUN_NS {
                look.saw_all &= account.book(root, pid, ran_ns, &mut look.runs) < 5 * LEAST_RUN_NS;
                account.busy_until_ns = to_ns + BUSY_FOR_NS;
            }
            account.read_at_ns = to_ns;
        }

        self.looks.retain(|kept| kept.to_ns > from_ns - KEPT_FOR_NS);
        self.looks.push_back(look);
    }
}
