//! Waiting for the user's own programs, and ending whatever they leave behind.

use super::files::Root;
use super::tasks;
use crate::error::checked;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, getpid, waitid};
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

/// One `wait4`, which a signal may interrupt. The usage includes the children that it waited for.
pub fn wait_with_usage(pid: libc::pid_t) -> io::Result<(libc::pid_t, ExitStatus, libc::rusage)> {
    let mut status = 0;
    // SAFETY: all zeros is a valid `rusage`.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are valid for the call.
    let pid = checked(unsafe { libc::wait4(pid, &mut status, libc::__WALL, &mut usage) })?;
    Ok((pid, ExitStatus::from_raw(status), usage))
}

/// Says whether it has ended, and leaves it unreaped. `None` if it is no child of ours.
pub fn has_ended(id: WaitId) -> Option<bool> {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    waitid(id, options).ok().map(|status| status.is_some())
}

/// The kernel confirms each, because the numbers in `/proc` may be those of another namespace.
fn all() -> Vec<Pid> {
    if has_ended(WaitId::All).is_none() {
        return Vec::new();
    }
    let ids = tasks::ids_in(&Root::system(), "proc").filter_map(|id| Pid::from_raw(id as i32));
    ids.filter(|pid| has_ended(WaitId::Pid(*pid)).is_some())
        .collect()
}

#[derive(Default)]
pub struct Leftovers {
    pub were_running: bool,
    /// Of each one, whether it was running or had ended as an orphan.
    pub usages: Vec<libc::rusage>,
}

/// All that this process goes on to start, even daemons. None of them outlives this value.
pub struct Descendants {
    /// A process that came to be by `exec` may have children that are not its own to end.
    earlier: Vec<Pid>,
}

impl Descendants {
    pub fn from_now_on() -> Self {
        let _ = rustix::process::set_child_subreaper(Some(getpid()));
        Self { earlier: all() }
    }

    /// Kills and reaps every child, and then the orphans that this leaves.
    pub fn end(&self) -> Leftovers {
        let mut leftovers = Leftovers::default();
        loop {
            let ended_before = leftovers.usages.len();
            for pid in all().into_iter().filter(|pid| !self.earlier.contains(pid)) {
                leftovers.were_running |= has_ended(WaitId::Pid(pid)) == Some(false);
                // This fails for one that has become another user's.
                if rustix::process::kill_process(pid, Signal::KILL).is_ok() {
                    leftovers.usages.extend(reap_with_usage(pid));
                }
            }
            if leftovers.usages.len() == ended_before {
                return leftovers;
            }
        }
    }
}

impl Drop for Descendants {
    fn drop(&mut self) {
        self.end();
    }
}

fn reap_with_usage(pid: Pid) -> Option<libc::rusage> {
    loop {
        match wait_with_usage(pid.as_raw_nonzero().get()) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            other => return other.ok().map(|(.., usage)| usage),
        }
    }
}
