//! Waiting for the user's own programs, and ending whatever they leave behind.

use super::files::Root;
use super::{process, processes};
use crate::error::checked;
use rustix::process::{Pid, WaitId, WaitIdOptions, WaitOptions, getpid, wait, waitid};
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

/// Makes every descendant that loses its parent a child of this process, even a daemon.
pub fn adopt_orphans() {
    let _ = rustix::process::set_child_subreaper(Some(getpid()));
}

/// One `wait4`, which a signal may interrupt. The usage includes the children that it waited for.
pub fn wait_with_usage(pid: libc::pid_t) -> io::Result<(libc::pid_t, ExitStatus, libc::rusage)> {
    let mut status = 0;
    // SAFETY: all zeros is a valid `rusage`.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are valid for the call.
    let pid = checked(unsafe { libc::wait4(pid, &mut status, libc::__WALL, &mut usage) })?;
    Ok((pid, ExitStatus::from_raw(status), usage))
}

/// Asks the kernel and not `/proc`, whose numbers may be those of another namespace.
fn is_our_child(pid: Pid) -> bool {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    waitid(WaitId::Pid(pid), options).is_ok()
}

/// Kills and reaps every child, and then the orphans that this leaves. Says whether any was still running.
pub fn end_all() -> bool {
    let mut any_was_running = false;
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => continue,
            Ok(None) => any_was_running = true,
            Err(_) => return any_was_running,
        }

        let mut has_ended_one = false;
        let ids = processes::parents(&Root::system()).into_keys();
        for pid in ids
            .filter_map(|id| Pid::from_raw(id as i32))
            .filter(|pid| is_our_child(*pid))
        {
            if rustix::process::kill_process(pid, rustix::process::Signal::KILL).is_ok() {
                has_ended_one |= process::reap(pid.as_raw_nonzero().get()).is_ok();
            }
        }
        // What remains has become another user's, and can't be killed.
        if !has_ended_one {
            return true;
        }
    }
}
