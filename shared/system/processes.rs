//! Other processes: who they are, and how much CPU time they have used. None of this needs privileges.

use super::files::Root;
use super::tasks::{self, Stat};
use crate::record::watch::{Parent, StallCause};
use rustix::time::{ClockId, clock_gettime};

/// A process that is younger than this says less than its parent does.
const SHORT_LIVED_S: f64 = 5.0;
/// A process with more threads than this is taken to have had one on every CPU.
const MOST_THREADS_READ: usize = 200;

/// The CPU time of all of a process's threads, in nanoseconds. This is far cheaper than its files in `/proc`.
pub fn cpu_time_ns(pid: u32) -> Option<u64> {
    // This is how glibc's clock_getcpuclockid makes the id.
    const SCHEDULERS_CLOCK: libc::clockid_t = 2;
    let clock = !(pid as libc::clockid_t) << 3 | SCHEDULERS_CLOCK;
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is valid for the call.
    let failed = unsafe { libc::clock_gettime(clock, &mut time) } != 0;
    (!failed).then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

pub fn parent_of(root: &Root, pid: u32) -> Option<u32> {
    Some(Stat::of_process(root, pid)?.parent)
}

/// The process and its descendants, but not this one, which may be among them.
pub fn family(root: &Root, pid: u32) -> Vec<u32> {
    let with_parent = |pid| Some((pid, parent_of(root, pid)?));
    let others = Vec::from_iter(tasks::other_processes(root).filter_map(with_parent));

    let mut family = vec![pid];
    let mut next = 0;
    while let Some(&member) = family.get(next) {
        let children = others.iter().filter(|(_, parent)| *parent == member);
        family.extend(children.map(|(child, _)| *child));
        next += 1;
    }
    family
}

/// What a process has used, with the children that it has waited for.
#[derive(Debug, Clone, Copy)]
pub struct Totals {
    pub cpu_ns: u64,
    pub faults: u64,
    /// The part of the faults that were those children's.
    pub faults_of_children: u64,
}

pub fn totals(root: &Root, pid: u32) -> Option<Totals> {
    let stat = Stat::of_process(root, pid)?;
    let ns_per_tick = 1_000_000_000 / rustix::param::clock_ticks_per_second();
    Some(Totals {
        cpu_ns: cpu_time_ns(pid)? + stat.ticks_of_children * ns_per_tick,
        faults: stat.faults + stat.faults_of_children,
        faults_of_children: stat.faults_of_children,
    })
}

/// Whether a thread of the process last ran on the CPU, and whether such a thread is running or ready to.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum Presence {
    Elsewhere,
    WasThere,
    Running,
}

pub fn presence(root: &Root, pid: u32, cpu: usize) -> Presence {
    let folder = format!("proc/{pid}/task");
    let threads = root
        .path(&folder)
        .read_dir()
        .into_iter()
        .flatten()
        .flatten();

    let mut found = Presence::Elsewhere;
    for (position, thread) in threads.enumerate() {
        if position == MOST_THREADS_READ {
            return Presence::WasThere;
        }
        let stat = Stat::read(root, &format!("{folder}/{}", thread.file_name().display()));
        if let Some(stat) = stat.filter(|stat| stat.cpu == cpu) {
            if stat.is_runnable {
                return Presence::Running;
            }
            found = Presence::WasThere;
        }
    }
    found
}

/// The path of the process's cgroup. With version 1, that of the hierarchy that says the most about it.
fn cgroup(root: &Root, pid: u32) -> Option<String> {
    let memberships = root.text(&format!("proc/{pid}/cgroup"))?;
    let paths = memberships
        .lines()
        .filter_map(|line| line.splitn(3, ':').nth(2));
    paths.max_by_key(|path| path.len()).map(String::from)
}

fn parent(root: &Root, pid: u32) -> Option<Parent> {
    let name = root.text(&format!("proc/{pid}/comm"))?;
    Some(Parent { name, pid })
}

/// A process as the cause of a stall, with no time yet. `None` if it has gone.
pub fn identify(root: &Root, pid: u32) -> Option<StallCause> {
    let stat = Stat::of_process(root, pid)?;
    let started_s = stat.started as f64 / rustix::param::clock_ticks_per_second() as f64;
    let is_young = (clock_gettime(ClockId::Boottime).tv_sec as f64) < started_s + SHORT_LIVED_S;

    Some(StallCause {
        culprit: tasks::culprit(&stat.name, stat.is_kernels),
        pid: Some(pid),
        cgroup: cgroup(root, pid).filter(|_| !stat.is_kernels),
        parent: parent(root, stat.parent).filter(|_| is_young && !stat.is_kernels),
        ..StallCause::default()
    })
}

/// The same for one that has gone, or lies outside our namespace. It is taken to share its parent's cgroup.
pub fn identify_absent(
    root: &Root,
    name: &str,
    pid: Option<u32>,
    parent_pid: Option<u32>,
) -> StallCause {
    StallCause {
        culprit: tasks::culprit(name, tasks::is_known_kernel_name(name)),
        pid,
        cgroup: parent_pid.and_then(|parent| cgroup(root, parent)),
        parent: parent_pid.and_then(|pid| parent(root, pid)),
        ..StallCause::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_is_named_with_its_cgroup_and_found_on_its_threads_cpus() {
        let stat = |state: &str, cpu: usize| {
            format!("7 (my (odd) job) {state} 1{} {cpu} 0", " 0".repeat(34))
        };
        let (_folder, root) = Root::fake([
            ("proc/7/stat", stat("S", 0)),
            (
                "proc/7/cgroup",
                "3:cpu:/\n0::/system.slice/backup.service".into(),
            ),
            ("proc/7/task/7/stat", stat("S", 0)),
            ("proc/7/task/8/stat", stat("R", 2)),
        ]);

        let cause = identify(&root, 7).unwrap();
        assert_eq!(cause.culprit.name, "my (odd) job");
        assert_eq!(
            cause.cgroup.as_deref(),
            Some("/system.slice/backup.service")
        );
        assert_eq!(
            [0, 1, 2].map(|cpu| presence(&root, 7, cpu)),
            [Presence::WasThere, Presence::Elsewhere, Presence::Running]
        );
    }

    #[test]
    fn a_processs_cpu_time_grows_while_it_runs() {
        let before = cpu_time_ns(std::process::id()).unwrap();
        while cpu_time_ns(std::process::id()).unwrap() == before {}
        assert_eq!(cpu_time_ns(0x0fff_fff0), None);
    }
}
