//! Finding, reaping and ending the processes that descend from this one.

use super::files::Root;
use super::{process, processes, tasks};
use crate::error::checked;
use libc::{c_int, pid_t};
use rustix::process::{Pid, WaitId, WaitIdOptions, getpid, waitid};
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// How long a program has to clean up, between the request to end and being killed.
pub const GRACE: Duration = Duration::from_secs(5);

/// The process that adopts orphans. A forked child does not, and can tell by its own id.
static ADOPTER: AtomicI32 = AtomicI32::new(0);

/// A child has ended or stopped.
pub struct Report {
    pub pid: pid_t,
    pub status: ExitStatus,
    /// It includes the children that it waited for.
    pub usage: libc::rusage,
}

/// One `wait4` that does not wait. `pid` is -1 for any child.
pub fn next_report(pid: pid_t) -> io::Result<Option<Report>> {
    let options = libc::__WALL | libc::WNOHANG | libc::WUNTRACED;
    let mut status = 0;
    // SAFETY: all zeros is a valid `rusage`.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are valid for the call.
    let pid = checked(unsafe { libc::wait4(pid, &mut status, options, &mut usage) })?;
    Ok((pid != 0).then(|| Report {
        pid,
        status: ExitStatus::from_raw(status),
        usage,
    }))
}

/// It leaves the child unreaped.
fn has_child(id: WaitId) -> bool {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    waitid(id, options).is_ok()
}

/// The kernel confirms each, because the numbers in `/proc` may be those of another namespace.
fn all() -> Vec<pid_t> {
    if !has_child(WaitId::All) {
        return Vec::new();
    }
    let is_child = |id: &pid_t| Pid::from_raw(*id).is_some_and(|pid| has_child(WaitId::Pid(pid)));
    let ids = tasks::ids_in(&Root::system(), "proc").map(|id| id as pid_t);
    ids.filter(is_child).collect()
}

pub fn adopts_orphans() -> bool {
    ADOPTER.load(Relaxed) == getpid().as_raw_nonzero().get()
}

/// Signals some children and all that descend from them.
pub fn signal_families(children: &[pid_t], signal: c_int) {
    let root = Root::system();
    for child in children {
        let family = if processes::is_our_namespace(&root) {
            processes::family(&root, [*child as u32])
        } else {
            vec![*child as u32]
        };
        for member in family {
            process::send_signal(member as pid_t, signal);
        }
    }
}

/// All that this process goes on to start, even daemons, which it adopts when their parents end.
pub struct Descendants {
    earlier: Vec<pid_t>,
}

impl Descendants {
    /// Those of a process that has started every child that it has.
    pub const ALL: Self = Self {
        earlier: Vec::new(),
    };

    pub fn from_now_on() -> Self {
        let _ = rustix::process::set_child_subreaper(Some(getpid()));
        ADOPTER.store(getpid().as_raw_nonzero().get(), Relaxed);
        Self { earlier: all() }
    }

    /// Those that are this process's children by now, and not yet reaped.
    pub fn children(&self) -> Vec<pid_t> {
        let mut children = all();
        children.retain(|pid| !self.earlier.contains(pid));
        children
    }

    /// Asks them all to end, kills those that have not done so within the grace, and reaps them.
    pub fn end(&self) {
        let children = self.children();
        signal_families(&children, libc::SIGTERM);
        signal_families(&children, libc::SIGCONT);

        let asked = Instant::now();
        // One that has become another user's can't be killed, so this wait has an end too.
        while asked.elapsed() < GRACE + Duration::from_secs(1) {
            let children = self.children();
            if children.is_empty() {
                return;
            }
            for child in children {
                if asked.elapsed() > GRACE {
                    process::send_signal(child, libc::SIGKILL);
                }
                let _ = next_report(child);
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}
