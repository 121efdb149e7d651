//! Ending the user's programs even when latfloor is killed.
//!
//! No process can act on its own SIGKILL, and the kernel tells only its children of its end. So the process that the
//! user started forks, and stays behind as a guard. If the guard is killed, the worker takes that as a request to
//! stop. If the worker is killed, the guard adopts what it had started, and ends that.

use super::child::{Child, Patience, Reach, is_in_foreground};
use crate::error::checked;
use crate::system::children::Descendants;
use crate::system::{process, signals, threads};
use rustix::process::{Signal, getpid, setpgid};
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

static IS_GUARDED: AtomicBool = AtomicBool::new(false);

/// Returns only in the worker. Call it before any thread is started.
pub fn start() -> Result<(), String> {
    if IS_GUARDED.swap(true, Relaxed) {
        return Ok(());
    }
    assert!(!threads::any_running(), "start the guard before threads");
    split().map_err(|error| format!("can't start a process: {}", crate::error::cause(&error)))
}

fn split() -> io::Result<()> {
    let guard = getpid();
    let descendants = Descendants::from_now_on();
    // SAFETY: there is no other thread, so both processes may go on to do anything.
    let worker = checked(unsafe { libc::fork() })?;
    if worker == 0 {
        process::end_with(Some(guard), Signal::TERM);
        // Whoever kills the guard's whole group must leave the worker. At a terminal, both are one job.
        if is_in_foreground().is_none() {
            let _ = setpgid(None, None);
        }
        Descendants::from_now_on();
        return Ok(());
    }

    signals::catch_interruptions();
    // Ctrl-\ reaches both, and ends the worker at once.
    signals::catch(libc::SIGQUIT);
    let for_ever = Patience {
        grace: Duration::MAX,
        ..Patience::of(Duration::MAX)
    };
    let status = Child::new(worker, Reach::Process).wait(for_ever)?.status;
    descendants.end();

    if let Some(signal) = status.signal() {
        signals::restore_default(signal);
        process::send_signal(guard.as_raw_nonzero().get(), signal);
    }
    process::exit_now(status.code().unwrap_or(1))
}

/// Ends whatever the user's programs have left running, such as a server that was set up for them.
pub fn end_leftovers() {
    if IS_GUARDED.load(Relaxed) {
        Descendants::ALL.end();
    }
}
