//! This process: the state that its parent left it, and forking.

use crate::error::checked;
use crate::record::Warning;
use crate::signals;
use rustix::process::{self, Pid, Resource, Rlimit, Signal};
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

/// The kernel's default. Asking for 0 would give what the parent had, which may be anything.
pub const DEFAULT_TIMER_SLACK_NS: u64 = 50_000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Policy(pub libc::c_int);

impl Policy {
    pub fn current() -> Self {
        // SAFETY: no pointers.
        let policy = unsafe { libc::sched_getscheduler(0) };
        Self(if policy < 0 {
            policy
        } else {
            policy & !libc::SCHED_RESET_ON_FORK
        })
    }

    pub fn is_real_time(self) -> bool {
        matches!(
            self.0,
            libc::SCHED_FIFO | libc::SCHED_RR | libc::SCHED_DEADLINE
        )
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            libc::SCHED_OTHER => "other",
            libc::SCHED_FIFO => "fifo",
            libc::SCHED_RR => "rr",
            libc::SCHED_BATCH => "batch",
            libc::SCHED_IDLE => "idle",
            libc::SCHED_DEADLINE => "deadline",
            _ => "unknown",
        }
    }

    /// Why a case may not run under this policy, if it may not.
    pub fn refusal(self, case_blocks: bool) -> Option<String> {
        (self.is_real_time() && !case_blocks).then(|| {
            format!(
                "it never sleeps, and could freeze its CPU under the real-time policy {}; drop \
                 chrt",
                self.name()
            )
        })
    }
}

/// Puts the calling thread under the ordinary scheduling policy, where that is allowed.
pub fn use_ordinary_policy() {
    // SAFETY: the parameter is valid for the call.
    unsafe {
        libc::sched_setscheduler(
            0,
            libc::SCHED_OTHER,
            &libc::sched_param { sched_priority: 0 },
        )
    };
}

pub fn nice() -> Option<i32> {
    process::getpriority_process(None).ok()
}

/// Sets the calling thread's timer slack, and returns what the kernel made of it.
pub fn set_timer_slack(ns: u64) -> io::Result<u64> {
    rustix::thread::set_current_timer_slack(ns.try_into().ok())?;
    Ok(rustix::thread::current_timer_slack()?)
}

/// Undoes what a parent may have left behind. Rust's runtime has already reopened any closed
/// standard stream.
pub fn reset_inherited_state() {
    // Ignoring a signal discards a pending one, which would otherwise arrive as soon as it is
    // unblocked.
    for signal in [libc::SIGALRM, libc::SIGCHLD, libc::SIGUSR1, libc::SIGUSR2] {
        signals::ignore(signal);
        signals::restore_default(signal);
    }
    signals::ignore(libc::SIGXFSZ);
    signals::block_only(&[]);
    // The cases that depend on the slack set it again and check it.
    let _ = set_timer_slack(DEFAULT_TIMER_SLACK_NS);
    if matches!(Policy::current().0, libc::SCHED_BATCH | libc::SCHED_IDLE) {
        use_ordinary_policy();
    }
    let most_files = process::getrlimit(Resource::Nofile).maximum;
    let _ = process::setrlimit(
        Resource::Nofile,
        Rlimit {
            current: most_files,
            maximum: most_files,
        },
    );
}

/// What `reset_inherited_state` had to leave, or left on purpose.
pub fn inherited_warnings(policy: Policy, nice: Option<i32>) -> Vec<Warning> {
    let mut warnings = Vec::new();
    let name = policy.name();
    if policy.is_real_time() {
        let message = format!(
            "The real-time policy {name} was kept, so only the cases that block ran. Drop chrt \
             for all."
        );
        warnings.push(Warning::new("real-time", message));
    } else if matches!(policy.0, libc::SCHED_BATCH | libc::SCHED_IDLE) {
        let message = format!(
            "The scheduling policy {name} could not be reset, and delays wake-ups. Start from \
             another shell."
        );
        warnings.push(Warning::new("policy", message));
    }
    if let Some(nice @ 1..) = nice {
        let message = format!(
            "The run had nice {nice}, so other tasks went first and lengthen the tails. Run \
             without nice."
        );
        warnings.push(Warning::new("nice", message));
    }
    warnings
}

/// Has the kernel kill this process when `parent` ends. Async-signal-safe.
pub fn die_with(parent: Option<Pid>) {
    let _ = process::set_parent_process_death_signal(Some(Signal::KILL));
    if process::getppid() != parent {
        exit_now(1);
    }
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
/// The caller must have no other thread that could be holding a lock.
pub fn fork(child: impl FnOnce() -> i32) -> io::Result<libc::pid_t> {
    let parent = process::getpid();
    // SAFETY: no other thread holds a lock, so the child may do anything. It never returns from
    // here.
    let pid = checked(unsafe { libc::fork() })?;
    if pid == 0 {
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

/// Waits for a child that has ended or been killed.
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
pub fn explain_silence(status: ExitStatus) -> crate::error::Stop {
    if status.signal() == Some(libc::SIGSYS) {
        crate::error::Stop::unsupported(
            "a seccomp filter kills the process for a call that it needs; allow the call",
        )
    } else {
        crate::error::Stop::Failed(format!(
            "the process {} and gave no result",
            describe_end(status)
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn real_time_policies_admit_only_cases_that_block() {
        for policy in [libc::SCHED_FIFO, libc::SCHED_RR, libc::SCHED_DEADLINE].map(Policy) {
            assert_eq!(policy.refusal(true), None);
            assert!(policy.refusal(false).unwrap().contains(policy.name()));
            assert_eq!(inherited_warnings(policy, Some(0))[0].code, "real-time");
        }
        assert_eq!(Policy(libc::SCHED_OTHER).refusal(false), None);
        assert!(inherited_warnings(Policy(libc::SCHED_OTHER), Some(-5)).is_empty());
    }
}
