//! Which processes and threads belong to a service: those that the user named, and all that they have started.

use super::process::Process;
use crate::system::files::{Root, field};
use crate::system::kept_file::KeptFile;
use crate::system::processes;
use crate::system::schedstat::Schedstat;
use crate::system::tasks::{Stat, ns_per_tick};
use std::collections::BTreeMap;

/// A task that was slow to appear under its ID is found by the next listing.
const LISTED_EVERY_NS: i64 = 60_000_000_000;
const REMEMBERED_FOR_NS: i64 = 300_000_000;

pub struct Family {
    pub members: BTreeMap<u32, Process>,
    /// The members that have just ended, each with the time of that. They may still turn up as the cause of a wait.
    pub departed: BTreeMap<u32, i64>,
    /// Whether some thread's counters could not be opened.
    pub is_incomplete: bool,
    /// It ends in the ID that was given out last.
    loadavg: Option<KeptFile>,
    last_id: u32,
    /// The IDs that were given out, but not yet in use, at the last look.
    unborn: Vec<u32>,
    next_listing_ns: i64,
}

/// The process that a thread belongs to, and that process's parent.
fn lineage(root: &Root, id: u32) -> Option<(u32, u32)> {
    let status = root.text(&format!("proc/{id}/status"))?;
    let number = |key| field(&status, key)?.parse().ok();
    number("Tgid").zip(number("PPid"))
}

/// The process's name, or why it can't be followed.
pub fn name_of(root: &Root, pid: u32) -> Result<String, String> {
    if !processes::is_our_namespace(root) {
        return Err(
            "/proc is that of another PID namespace, so its numbers mean other processes".into(),
        );
    }
    let stat = Stat::of_process(root, pid).filter(|_| pid != std::process::id());
    match stat.zip(lineage(root, pid)) {
        None => Err(format!(
            "there is no process with PID {pid} that you can see"
        )),
        Some((_, (process, _))) if process != pid => Err(format!(
            "{pid} is a thread of the process with PID {process}; give that"
        )),
        Some((stat, _)) => Ok(stat.name),
    }
}

impl Family {
    pub fn new(root: &Root, pids: &[u32], now_ns: i64) -> Result<Self, String> {
        // Before Linux 5.14 the counters are zeros where delay accounting is off.
        let own = Schedstat::of_this_thread().and_then(|file| file.read());
        if own.is_none_or(|times| times.turns == 0) {
            return Err("this kernel does not count a thread's waits for a CPU; it needs CONFIG_SCHED_INFO, and no nodelayacct".into());
        }

        let mut family = Self {
            members: BTreeMap::new(),
            departed: BTreeMap::new(),
            is_incomplete: false,
            loadavg: KeptFile::open(root.path("proc/loadavg")),
            last_id: processes::last_pid(root).unwrap_or(0),
            unborn: Vec::new(),
            next_listing_ns: 0,
        };
        for &pid in pids {
            family
                .members
                .insert(pid, Process::new(pid, name_of(root, pid)?, true));
        }
        family.list(root, now_ns);
        Ok(family)
    }

    fn adopt(&mut self, root: &Root, pid: u32, born_after_ns: Option<i64>) {
        let name = || root.text(&format!("proc/{pid}/comm")).unwrap_or_default();
        let process = self
            .members
            .entry(pid)
            .or_insert_with(|| Process::new(pid, name(), false));
        if process.has_ended() && born_after_ns.is_none() {
            process.ran_ns = processes::cpu_time_ns(pid).unwrap_or(0) as i64;
            let reaped = Stat::of_process(root, pid).map_or(0, |stat| stat.ticks_of_children);
            process.reaped_ns = (reaped * ns_per_tick()) as i64;
        }
        self.is_incomplete |= !process.add_all_threads(root, born_after_ns);
    }

    fn list(&mut self, root: &Root, now_ns: i64) {
        self.next_listing_ns = now_ns + LISTED_EVERY_NS;
        for pid in processes::family(root, self.members.keys().copied()) {
            self.adopt(root, pid, None);
        }
    }

    /// Takes out the members that have ended, and returns them.
    pub fn take_ended(&mut self, now_ns: i64) -> Vec<(u32, Process)> {
        let pids = self
            .members
            .iter()
            .filter(|(_, process)| process.has_ended());
        let pids = Vec::from_iter(pids.map(|(pid, _)| *pid));
        self.departed
            .retain(|_, at_ns| now_ns - *at_ns < REMEMBERED_FOR_NS);
        self.departed.extend(pids.iter().map(|pid| (*pid, now_ns)));
        pids.iter()
            .filter_map(|pid| self.members.remove_entry(pid))
            .collect()
    }

    /// For a process that a trace shows to have ended, which may have lived wholly between two looks.
    pub fn note_exit(&mut self, pid: u32, parent: u32, now_ns: i64) {
        let is_a_child = self.members.contains_key(&parent) || self.departed.contains_key(&parent);
        if is_a_child && pid != std::process::id() {
            self.departed.insert(pid, now_ns);
        }
    }

    /// Adds those that have been started since `since_ns`. Members that have ended must have been taken out, for their
    /// PIDs may be in use again.
    pub fn add_newcomers(&mut self, root: &Root, since_ns: i64, now_ns: i64) {
        let newest = self
            .loadavg
            .as_ref()
            .and_then(|file| file.read(processes::last_pid_in));
        let newest = newest.unwrap_or(self.last_id);
        let last = std::mem::replace(&mut self.last_id, newest);
        if newest.wrapping_sub(last) > processes::MOST_PIDS_TRIED || now_ns >= self.next_listing_ns
        {
            return self.list(root, now_ns);
        }

        for id in std::mem::take(&mut self.unborn)
            .into_iter()
            .chain(last + 1..=newest)
        {
            let Some((pid, parent)) = lineage(root, id) else {
                self.unborn.extend((id > last).then_some(id));
                continue;
            };
            if let Some(process) = self.members.get_mut(&pid) {
                self.is_incomplete |= !process.add_thread(root, id, Some(since_ns));
            } else if self.members.contains_key(&parent) && pid != std::process::id() {
                self.adopt(root, pid, Some(since_ns));
            }
        }
    }
}
