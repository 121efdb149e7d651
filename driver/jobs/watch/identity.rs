//! Who a process is, and on which CPUs it has been. None of this needs privileges.

use super::lines::{Parent, StallCause};
use latfloor::system::files::Root;
use latfloor::system::tasks::{self, Stat};
use rustix::time::{ClockId, clock_gettime};

/// A process that is younger than this says less than its parent does.
const SHORT_LIVED_S: f64 = 5.0;
/// A process with more threads than this is taken to have had one on every CPU.
const MOST_THREADS_READ: usize = 200;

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
        let files = [
            ("proc/7/stat", stat("S", 0)),
            (
                "proc/7/cgroup",
                "3:cpu:/\n0::/system.slice/backup.service".into(),
            ),
            ("proc/7/task/7/stat", stat("S", 0)),
            ("proc/7/task/8/stat", stat("R", 2)),
        ];
        let folder = tempfile::tempdir().unwrap();
        let root = Root::at(folder.path().into());
        for (path, text) in files {
            std::fs::create_dir_all(root.path(path).parent().unwrap()).unwrap();
            std::fs::write(root.path(path), text).unwrap();
        }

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
}
