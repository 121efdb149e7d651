//! Gathering the evidence for delays as they come, within a budget of CPU time.

use super::blame;
use super::cause::{StallCause, UNNAMED_TASK, add_cause, largest_first, total_ns};
use super::census::Census;
use super::counters::Counters;
use super::delay::{Delay, Holders};
use super::explain::{explain, is_under_memory_pressure};
use crate::clock::monotonic_ns;
use crate::record::{CauseKind, Method};
use crate::system::files::Root;
use crate::system::processes;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// How old the counters may be when a delay begins. The census costs more, and may be twice as old.
pub const REFRESHED_EVERY_NS: i64 = 500_000_000;
/// The CPU time that may be saved up for a burst of stalls. The lower half is kept for the long ones.
const MOST_SAVED_NS: f64 = 1e8;
const LONG_DELAY_NS: i64 = 8_000_000;
/// No shorter delay is a quota's or shows as steal, and no shorter wait is worth a census.
const LEAST_FOR_COUNTERS_NS: i64 = 1_000_000;
const LEAST_FOR_CENSUS_NS: i64 = 100_000;
/// Only so many of a delay's tasks are looked up. The others are added up by name.
const MOST_IDENTIFIED: usize = 8;
const OWN_WORK_KEPT: usize = 256;

/// A stretch of the gatherer's own work, which another thread on that CPU has to wait for like any other.
pub struct OwnWork {
    pub cpu: usize,
    pub from_ns: i64,
    pub to_ns: i64,
    pub ran_ns: i64,
}

pub struct Explanation {
    /// The largest first. They add up to the delay, less what this process and its descendants took.
    pub causes: Vec<StallCause>,
    pub memory_pressure: bool,
}

pub struct Evidence {
    root: Root,
    cpus: Vec<usize>,
    counters: Counters,
    /// `None` with tracepoints.
    census: Option<Census>,
    /// False if `/proc` is that of another PID namespace, whose numbers mean other processes.
    may_look_up: bool,
    /// Under PREEMPT_RT a thread runs the timers, and a real-time task can hold that up.
    hides_waits: bool,
    /// The CPU time that it may still use. Without any, it leaves tasks unnamed.
    allowance_ns: f64,
    own_work: VecDeque<OwnWork>,
    /// The processes of a service that is followed.
    followed: BTreeSet<u32>,
    /// The causes that have been looked up since the last refresh, by PID and name. The same few come again and again.
    identities: BTreeMap<(u32, String), StallCause>,
}

/// Whether what a service tells of its thread's delay leaves little to find out.
fn is_plain(delay: &Delay) -> bool {
    delay.of_service.as_ref().is_some_and(|service| {
        let known_ns = service.throttled_ns.max(total_ns(&service.own));
        delay.waited_ns.is_none() || 4 * known_ns >= 3 * delay.late_ns
    })
}

impl Evidence {
    pub fn new(cpus: &[usize], method: Method) -> Self {
        let root = Root::system();
        let may_look_up = processes::is_our_namespace(&root);
        let mut evidence = Self {
            cpus: cpus.into(),
            counters: Counters::default(),
            census: (method == Method::Schedstat && may_look_up).then(|| Census::new(&root)),
            root,
            may_look_up,
            hides_waits: rustix::system::uname()
                .version()
                .to_string_lossy()
                .contains("PREEMPT_RT"),
            allowance_ns: MOST_SAVED_NS,
            own_work: VecDeque::new(),
            followed: BTreeSet::new(),
            identities: BTreeMap::new(),
        };
        evidence.refresh(monotonic_ns());
        evidence
    }

    /// Gives it more CPU time to spend.
    pub fn allow(&mut self, ns: f64) {
        self.allowance_ns = (self.allowance_ns + ns).clamp(-MOST_SAVED_NS, MOST_SAVED_NS);
    }

    /// The caller reports all the time that it spends here, and on what it does with the answers.
    pub fn pay_for(&mut self, work: OwnWork) {
        self.allowance_ns -= work.ran_ns as f64;
        if self.own_work.len() == OWN_WORK_KEPT {
            self.own_work.pop_front();
        }
        self.own_work.push_back(work);
    }

    /// Says which command of this process's is running. The delays that it causes are left out.
    pub fn note_command(&mut self, pid: Option<u32>) {
        self.counters.command = pid;
    }

    pub fn note_service(&mut self, pids: impl Iterator<Item = u32>) {
        self.followed = pids.collect();
        if let Some(census) = &mut self.census {
            census.left_out.clone_from(&self.followed);
        }
    }

    fn has_time_for(&self, delay_ns: i64) -> bool {
        self.allowance_ns
            > if delay_ns < LONG_DELAY_NS {
                MOST_SAVED_NS / 2.0
            } else {
                0.0
            }
    }

    /// To be called often between delays.
    pub fn refresh(&mut self, now_ns: i64) {
        self.identities.clear();
        if now_ns - self.counters.read_at_ns() >= REFRESHED_EVERY_NS {
            self.counters.read(&self.root, &self.cpus);
        }
        let has_time = self.has_time_for(0);
        if let Some(census) = &mut self.census
            && has_time
            && now_ns - census.looked_at_ns() >= 2 * REFRESHED_EVERY_NS
        {
            census.look(&self.root, false);
        }
    }

    /// Looks who is running while a thread is held up, less often the longer that has lasted.
    pub fn catch_in_the_act(&mut self, since_ns: i64, now_ns: i64) {
        let lasted_ns = now_ns - since_ns;
        // A look at the end names more than any of these does.
        let has_time = self.has_time_for(lasted_ns) && self.allowance_ns > MOST_SAVED_NS / 4.0;
        if let Some(census) = &mut self.census
            && has_time
            && now_ns - census.looked_at_ns() > (lasted_ns / 3).max(3_000_000)
        {
            census.look(&self.root, true);
        }
    }

    fn holders_by_census(&mut self, delay: &Delay) -> Holders {
        let overlap_ns =
            |work: &OwnWork| work.to_ns.min(delay.to_ns) - work.from_ns.max(delay.from_ns);
        let latest = self
            .own_work
            .iter()
            .rev()
            .take_while(|work| work.to_ns > delay.from_ns);
        let here = latest.filter(|work| work.cpu == delay.cpu);
        let own_ns = here
            .map(|work| overlap_ns(work).clamp(0, work.ran_ns))
            .sum();

        let mut known = vec![StallCause {
            pid: Some(std::process::id()),
            ..StallCause::new(CauseKind::Task, "", own_ns)
        }];
        known.extend(delay.of_service.iter().flat_map(|it| it.own.clone()));

        let mut holders = Holders::default();
        let has_time = self.has_time_for(delay.late_ns) && !is_plain(delay);
        let is_worth_it =
            delay.waited_ns > Some(LEAST_FOR_CENSUS_NS) || delay.late_ns > LEAST_FOR_COUNTERS_NS;
        if let Some(census) = self.census.as_mut().filter(|_| is_worth_it) {
            if has_time && census.looked_at_ns() < delay.to_ns {
                census.look(&self.root, true);
            }
            let known_ns = total_ns(&known);
            if known_ns < delay.late_ns {
                holders = blame::holders(census.looks.iter(), delay, known_ns);
            }
        }
        holders.causes.extend(known);
        holders
    }

    /// Takes out the time of this process and its descendants. `children_ns` is what those used at about that
    /// time, which also covers tasks that have gone without a trace of where they came from.
    fn leave_out_own(&self, causes: &mut [StallCause], mut children_ns: i64) {
        let own_pid = std::process::id();
        for cause in causes
            .iter_mut()
            .filter(|cause| cause.culprit.kind == CauseKind::Task)
        {
            let descends = |pid| {
                processes::descends_from(&self.root, pid, own_pid).filter(|_| self.may_look_up)
            };
            let of_parent = || descends(cause.parent.as_ref()?.pid);
            let is_younger = |pid| self.counters.command.is_some_and(|command| pid > command);
            let is_own = match cause.pid {
                Some(pid) if pid == own_pid => Some(true),
                Some(pid) => descends(pid)
                    .or_else(of_parent)
                    .or(is_younger(pid).then_some(true)),
                None => (cause.culprit.name != UNNAMED_TASK).then_some(false),
            };
            let own_ns = match is_own {
                Some(is_own) => cause.lost_ns * u64::from(is_own),
                None => cause.lost_ns.min(children_ns.max(0) as u64),
            };
            if cause.pid != Some(own_pid) {
                children_ns -= own_ns as i64;
            }
            cause.lost_ns -= own_ns;
        }
    }

    fn identify(&mut self, cause: StallCause) -> StallCause {
        let Some(pid) = cause.pid else { return cause };
        let known = self.identities.entry((pid, cause.culprit.name.clone()));
        StallCause {
            lost_ns: cause.lost_ns,
            inferred: cause.inferred,
            ..known
                .or_insert_with(|| cause.identified(&self.root))
                .clone()
        }
    }

    /// For a delay that has just ended, or is still going on.
    pub fn explain(&mut self, mut delay: Delay) -> Explanation {
        let holders = delay
            .traced
            .take()
            .unwrap_or_else(|| self.holders_by_census(&delay));
        let has_time = self.has_time_for(delay.late_ns);
        // A long delay needs the counters in any case, or a quota's time would go to whatever ran meanwhile.
        // A service has counters of its own for that.
        let needs_counters = match (&delay.of_service, has_time) {
            (None, true) => delay.late_ns > LEAST_FOR_COUNTERS_NS,
            (None, false) | (Some(_), true) => delay.late_ns > LONG_DELAY_NS && !is_plain(&delay),
            (Some(_), false) => false,
        };
        if needs_counters && self.counters.read_at_ns() < delay.to_ns {
            self.counters.read(&self.root, &self.cpus);
        }
        let mut growth = self
            .counters
            .growth(&delay)
            .filter(|_| needs_counters)
            .unwrap_or_default();
        if let Some(service) = &delay.of_service {
            growth.throttled_ns = service.throttled_ns;
        }

        let mut explained = explain(&delay, holders, growth, self.hides_waits);
        // A service that waits for this process waits all the same.
        if delay.of_service.is_none() {
            self.leave_out_own(&mut explained, growth.children_ns);
        }
        largest_first(&mut explained);

        let least_ns = total_ns(&explained) as u64 / 50;
        let is_crowded = explained.len() > MOST_IDENTIFIED;
        let mut causes = Vec::new();
        for (rank, mut cause) in explained.into_iter().enumerate() {
            let parent = cause.parent.as_ref().map(|parent| parent.pid);
            cause.own = cause
                .pid
                .iter()
                .chain(&parent)
                .any(|pid| self.followed.contains(pid));
            if cause.own {
                // It goes without a name.
            } else if is_crowded && (rank >= MOST_IDENTIFIED || cause.lost_ns < least_ns) {
                cause = StallCause {
                    pid: None,
                    cgroup: None,
                    parent: None,
                    ..cause
                };
            } else if (has_time || cause.culprit.name.is_empty())
                && self.may_look_up
                && cause.lost_ns > 0
            {
                cause = self.identify(cause);
            }
            cause.parent.take_if(|parent| parent.name.is_empty());
            add_cause(&mut causes, cause);
        }
        largest_first(&mut causes);
        Explanation {
            memory_pressure: is_under_memory_pressure(&delay, growth, &causes),
            causes,
        }
    }
}
