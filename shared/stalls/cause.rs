//! One cause's part in a delay, and who a process is. None of this needs privileges.

use crate::record::{CauseKind, Culprit};
use crate::statistics::sorting::Sorting;
use crate::system::files::Root;
use crate::system::tasks::{self, Stat};
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

pub const UNNAMED_TASK: &str = "a task that could not be named";
pub const HANDLERS: &str = "interrupt handlers";
/// The name of time in which the CPU idled, although the thread was ready.
pub const HELD_BACK: &str = "a hidden quota, a freezer or the host";
/// The name of time in which a thread was late, and yet was not in the run queue.
pub const BELOW_THE_TASKS: &str = "an interrupt, the host or the firmware";
/// A process that is younger than this says less than its parent does.
const SHORT_LIVED_S: f64 = 5.0;

/// A watch's log holds these, so a new field needs a default.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StallCause {
    #[serde(flatten)]
    pub culprit: Culprit,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cgroup: Option<String>,
    /// Given for a task that was started only just before, or has ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<Named>,
    /// Added up over the stall's CPUs.
    pub lost_ns: u64,
    /// For a slow sync, what the task wrote in the seconds before it ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub written_bytes: Option<u64>,
    /// From counters, and not seen at the moment.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub inferred: bool,
    /// Whether it is a part of the service that is followed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub own: bool,
}

/// A process.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Named {
    pub name: String,
    pub pid: u32,
}

impl StallCause {
    pub fn of(culprit: Culprit, ns: i64) -> Self {
        Self {
            culprit,
            lost_ns: ns.max(0) as u64,
            ..Self::default()
        }
    }

    pub fn new(kind: CauseKind, name: &str, ns: i64) -> Self {
        Self::of(Culprit::new(kind, name), ns)
    }

    /// A task's name changes when it starts another program, so its PID decides where there is one.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.pid == other.pid && (self.pid.is_some() || self.culprit == other.culprit)
    }

    /// With what `/proc` now says of its process. One that has ended is taken to have shared its parent's cgroup.
    pub fn identified(mut self, root: &Root) -> Self {
        if let Some((pid, stat)) = self
            .pid
            .zip(self.pid.and_then(|pid| Stat::of_process(root, pid)))
        {
            let started_s = stat.started as f64 / rustix::param::clock_ticks_per_second() as f64;
            let now_s = clock_gettime(ClockId::Boottime).tv_sec as f64;
            self.culprit = tasks::culprit(&stat.name, stat.is_kernels);
            if !stat.is_kernels {
                self.cgroup = cgroup(root, pid);
                self.parent =
                    parent(root, stat.parent).filter(|_| now_s < started_s + SHORT_LIVED_S);
            }
        } else if let Some(Named { pid, .. }) = self.parent.take_if(|known| known.name.is_empty()) {
            self.cgroup = cgroup(root, pid);
            self.parent = parent(root, pid);
        }
        self
    }
}

/// With version 1, the path in the hierarchy that says the most about the process.
fn cgroup(root: &Root, pid: u32) -> Option<String> {
    let memberships = root.text(&format!("proc/{pid}/cgroup"))?;
    let paths = memberships
        .lines()
        .filter_map(|line| line.splitn(3, ':').nth(2));
    let path = paths.max_by_key(|path| path.len())?;

    // Version 1 shows every process that is exiting at the root.
    let is_known = path != "/" || !Stat::of_process(root, pid)?.is_exiting;
    is_known.then(|| path.into())
}

fn parent(root: &Root, pid: u32) -> Option<Named> {
    let name = root.text(&format!("proc/{pid}/comm"))?;
    Some(Named { name, pid })
}

/// Adds to the same cause's time, or else lists it.
pub fn add_cause(causes: &mut Vec<StallCause>, new: StallCause) {
    match causes.iter_mut().rfind(|known| known.is_same_as(&new)) {
        Some(known) => {
            known.lost_ns = known.lost_ns.saturating_add(new.lost_ns);
            known.inferred &= new.inferred;
            // The later name is that of the program that the task went on to run.
            known.culprit = new.culprit;
            known.cgroup = known.cgroup.take().or(new.cgroup);
            known.parent = known.parent.take().or(new.parent);
        }
        None => causes.extend((new.lost_ns > 0).then_some(new)),
    }
}

pub fn total_ns<'a>(causes: impl IntoIterator<Item = &'a StallCause>) -> i64 {
    let times = causes.into_iter().map(|cause| cause.lost_ns as i64);
    times.fold(0, i64::saturating_add)
}

pub fn largest_first(causes: &mut [StallCause]) {
    causes.order_by_number(|cause| -(cause.lost_ns as f64));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_is_named_with_its_cgroup_and_one_that_has_ended_with_its_parents() {
        let (_folder, root) = Root::fake([
            (
                "proc/7/stat",
                &*format!("7 (my (odd) job) S 1{}", " 0".repeat(40)),
            ),
            (
                "proc/6/stat",
                &*format!("6 (over) Z 1 0 0 0 0 4{}", " 0".repeat(40)),
            ),
            ("proc/6/cgroup", "3:cpu:/"),
            ("proc/7/comm", "my (odd) job"),
            ("proc/7/cgroup", "3:cpu:/\n0::/backup.service"),
        ]);
        let identify = |pid, parent: Option<u32>| {
            let traced = StallCause {
                pid: Some(pid),
                parent: parent.map(|pid| Named {
                    pid,
                    ..Named::default()
                }),
                ..StallCause::new(CauseKind::Task, "traced", 5)
            };
            let cause = traced.identified(&root);
            let parent = cause.parent.unwrap_or_default().name;
            format!(
                "{} in {} by {parent}",
                cause.culprit.name,
                cause.cgroup.unwrap_or_default()
            )
        };
        assert_eq!(identify(7, None), "my (odd) job in /backup.service by ");
        assert_eq!(
            identify(8, Some(7)),
            "traced in /backup.service by my (odd) job"
        );
        assert_eq!(identify(6, None), "over in  by ");
        assert_eq!(identify(8, Some(9)), "traced in  by ");
    }
}
