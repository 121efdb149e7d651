//! The other tasks on the machine, as far as `/proc` shows them.

use super::files::Root;
use crate::record::{CauseKind, Culprit};
use std::os::unix::fs::MetadataExt;

const KERNEL_THREAD: u64 = 0x0020_0000;
const EXITING: u64 = 0x4;
/// Kernel threads that are known by name, for a thread that has ended or lies outside our
/// namespace.
const KERNEL_NAMES: [&str; 9] = [
    "kworker",
    "ksoftirqd",
    "migration",
    "rcu_preempt",
    "rcu_sched",
    "kcompactd0",
    "khugepaged",
    "kswapd0",
    "jbd2",
];

/// The unit of the times in `/proc`.
pub fn ns_per_tick() -> u64 {
    1_000_000_000 / rustix::param::clock_ticks_per_second()
}

/// The `stat` file of a process or a thread.
pub struct Stat {
    pub name: String,
    /// R for runnable, D for an uninterruptible sleep, and so on.
    pub state: char,
    pub parent: u32,
    pub is_kernels: bool,
    pub is_exiting: bool,
    pub faults: u64,
    /// These two are of the children that it has waited for.
    pub faults_of_children: u64,
    pub ticks_of_children: u64,
    /// In ticks since boot.
    pub started: u64,
    /// The size of its address space in bytes, and the pages of that in memory.
    pub memory: (u64, u64),
    /// Where it last ran.
    pub cpu: usize,
}

impl Stat {
    pub fn read(root: &Root, folder: &str) -> Option<Self> {
        Self::parse(&root.text(&format!("{folder}/stat"))?)
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (name, rest) = text.split_once('(')?.1.rsplit_once(") ")?;
        let fields: Vec<&str> = rest.split(' ').collect();
        // As proc(5) numbers them.
        let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
        Some(Self {
            name: name.into(),
            state: rest.chars().next()?,
            parent: field(4)? as u32,
            is_kernels: field(9)? & KERNEL_THREAD != 0,
            is_exiting: field(9)? & EXITING != 0,
            faults: field(10)? + field(12)?,
            faults_of_children: field(11)? + field(13)?,
            ticks_of_children: field(16)? + field(17)?,
            started: field(22)?,
            memory: (field(23)?, field(24)?),
            cpu: field(39)? as usize,
        })
    }

    pub fn of_process(root: &Root, pid: u32) -> Option<Self> {
        Self::read(root, &format!("proc/{pid}"))
    }
}

/// A kernel thread's name without its CPU, its number or its device. `None` if it may hold a server's
/// name or address, as NFS's `SERVER-manager` and `SERVER-reclaim` do, whose end may be cut off.
pub fn public_name(name: &str) -> Option<&str> {
    const CUT_AT: usize = 15;
    let name = name.split('/').next().unwrap_or(name);
    let may_be_cut = name.len() >= CUT_AT && !name.starts_with("rcu_");
    (!name.contains('-') && !may_be_cut).then_some(name)
}

/// A task as the cause of a delay. Only a kernel thread's name is fit for others to see.
pub fn culprit(name: &str, is_kernels: bool) -> Culprit {
    let public = public_name(name).filter(|_| is_kernels);
    Culprit {
        program: public.is_none(),
        ..Culprit::new(CauseKind::Task, public.unwrap_or(name))
    }
}

pub fn is_known_kernel_name(name: &str) -> bool {
    public_name(name).is_some_and(|name| KERNEL_NAMES.contains(&name))
}

/// The processes or threads that have a folder there.
pub fn ids_in(root: &Root, folder: &str) -> impl Iterator<Item = u32> + use<> {
    let names = root.names_in(folder).into_iter();
    names.filter_map(|name| name.parse().ok())
}

pub fn other_processes(root: &Root) -> impl Iterator<Item = u32> + use<> {
    let own = std::process::id();
    ids_in(root, "proc").filter(move |process| *process != own)
}

/// The kernel gives it as the number of links to the threads' folder, which is far cheaper than listing that.
pub fn thread_count(root: &Root, pid: u32) -> Option<usize> {
    let folder = root.path(&format!("proc/{pid}/task")).metadata().ok()?;
    (folder.nlink() as usize).checked_sub(2)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_kernel_threads_name_keeps_no_device_or_address() {
        let names = [
            "jbd2/vda1-8",
            "kworker/1:2",
            "kdamond.0",
            "10.0.0.7-manage",
            "fd00::7-manager",
            "nas01-reclaim",
            "storagefiler01.",
        ];
        assert_eq!(
            names.map(super::public_name),
            [
                Some("jbd2"),
                Some("kworker"),
                Some("kdamond.0"),
                None,
                None,
                None,
                None
            ]
        );
    }
}
