//! Other processes: how they descend from each other, and how much CPU time they have used. None of this needs privileges.

use super::files::Root;
use super::tasks::{self, Stat};

/// With more new PIDs than this, listing `/proc` is quicker than trying each.
pub const MOST_PIDS_TRIED: u32 = 500;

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

/// `None` if the process has gone.
pub fn descends_from(root: &Root, pid: u32, ancestor: u32) -> Option<bool> {
    let parent = parent_of(root, pid)?;
    Some(pid == ancestor || descends_from(root, parent, ancestor) == Some(true))
}

/// Whether `/proc` numbers processes as this one's PID namespace does.
pub fn is_our_namespace(root: &Root) -> bool {
    let own_number = std::fs::read_link(root.path("proc/self"));
    own_number.is_ok_and(|link| link.as_os_str() == std::process::id().to_string().as_str())
}

/// The PID that was given out last, to a process or a thread.
pub fn last_pid(root: &Root) -> Option<u32> {
    last_pid_in(&root.text("proc/loadavg")?)
}

pub fn last_pid_in(loadavg: &str) -> Option<u32> {
    loadavg.rsplit(' ').next()?.parse().ok()
}

pub fn cpu_time_of_reaped_children_ns() -> u64 {
    // SAFETY: all zeros is a valid `rusage`.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: `usage` is valid for the call.
    unsafe { libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage) };
    let reaped = [usage.ru_utime, usage.ru_stime]
        .map(|time| (time.tv_sec * 1_000_000 + time.tv_usec) as u64 * 1000);

    reaped.iter().sum()
}

/// The processes and their descendants, but not this one, which may be among them.
pub fn family(root: &Root, pids: impl IntoIterator<Item = u32>) -> Vec<u32> {
    let with_parent = |pid| Some((pid, parent_of(root, pid)?));
    let mut others = Vec::from_iter(tasks::other_processes(root).filter_map(with_parent));

    let mut family = Vec::from_iter(pids);
    others.retain(|(pid, _)| !family.contains(pid));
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
    Some(Totals {
        cpu_ns: cpu_time_ns(pid)? + stat.ticks_of_children * tasks::ns_per_tick(),
        faults: stat.faults + stat.faults_of_children,
        faults_of_children: stat.faults_of_children,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_processs_cpu_time_grows_while_it_runs() {
        let before = cpu_time_ns(std::process::id()).unwrap();
        while cpu_time_ns(std::process::id()).unwrap() == before {}
        assert_eq!(cpu_time_ns(0x0fff_fff0), None);
    }
}
