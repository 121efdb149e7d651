//! Forking, signalling and reaping child processes.

use super::{signals, threads};
use crate::error::{Stop, checked};
use rustix::process::{self, Pid, Signal};
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

static FORK_DEPTH: AtomicU32 = AtomicU32::new(0);

/// How many calls of `fork` lie between the start of the program and this process.
#[inline]
pub fn fork_depth() -> u32 {
    FORK_DEPTH.load(Relaxed)
}

/// Has the kernel signal this process when `parent` ends. Async-signal-safe.
pub fn end_with(parent: Option<Pid>, signal: Signal) {
    let _ = process::set_parent_process_death_signal(Some(signal));
    if process::getppid() != parent {
        exit_now(1);
    }
}

/// Has the kernel kill this process when `parent` ends. Async-signal-safe.
pub fn die_with(parent: Option<Pid>) {
    end_with(parent, Signal::KILL);
}

/// Exits without running destructors or flushing buffers, which in a forked child belong to the
/// parent.
#[inline]
pub fn exit_now(status: i32) -> ! {
    // SAFETY: always safe to call.
    unsafe { libc::_exit(status) }
}

/// Runs `child` in a forked process that can't outlive this one, and that exits with what `child`
/// returns.
///
/// # Panics
/// If a thread that we started is still running: it could hold a lock that the child needs.
pub fn fork(child: impl FnOnce() -> i32) -> io::Result<libc::pid_t> {
    assert!(!threads::any_running(), "start processes before threads");
    let parent = process::getpid();
    // SAFETY: no other thread holds a lock, so the child may do anything. It never returns from
    // here.
    let pid = checked(unsafe { libc::fork() })?;
    if pid == 0 {
        FORK_DEPTH.fetch_add(1, Relaxed);
        die_with(Some(parent));
        exit_now(std::panic::catch_unwind(std::panic::AssertUnwindSafe(child)).unwrap_or(1));
    }
    Ok(pid)
}

/// One `waitpid`, which a signal may interrupt.
pub fn wait_for(pid: libc::pid_t) -> io::Result<ExitStatus> {
    let mut status = 0;
    // SAFETY: `status` is valid for the call.
    checked(unsafe { libc::waitpid(pid, &mut status, 0) })?;
    Ok(ExitStatus::from_raw(status))
}

/// Waits for a child that has ended, or is about to.
pub fn reap(pid: libc::pid_t) -> io::Result<ExitStatus> {
    loop {
        match wait_for(pid) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            other => return other,
        }
    }
}

pub fn send_signal(pid: libc::pid_t, signal: libc::c_int) {
    // SAFETY: no pointers. Callers name a child of theirs that is not yet reaped, so the id is
    // still its own.
    unsafe { libc::kill(pid, signal) };
}

/// Completes "the process ...".
pub fn describe_end(status: ExitStatus) -> String {
    match status.signal() {
        Some(signal) => format!("was killed by {}", signals::name(signal)),
        None => format!("exited with status {}", status.code().unwrap_or(-1)),
    }
}

/// Why a process that was to measure a case gave no result.
pub fn explain_silence(status: ExitStatus) -> Stop {
    if status.signal() == Some(libc::SIGSYS) {
        Stop::unsupported(
            "a seccomp filter kills the process for a call that it needs; allow the call",
        )
    } else if status.signal() == Some(libc::SIGXCPU) {
        Stop::unsupported("it reached the limit on CPU time; raise that (ulimit -t)")
    } else {
        Stop::Failed(format!(
            "the process {} and gave no result",
            describe_end(status)
        ))
    }
}
