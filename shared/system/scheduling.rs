//! The calling thread's scheduling policy, priority and timer slack.

use rustix::process;
use std::io;

/// The kernel's default. Asking for 0 would give what the parent had, which may be anything.
pub const DEFAULT_TIMER_SLACK_NS: u64 = 50_000;

#[derive(Debug, Clone, Copy, PartialEq, strum::Display, strum::FromRepr)]
#[strum(serialize_all = "lowercase")]
#[repr(i32)]
pub enum Policy {
    Other = libc::SCHED_OTHER,
    Fifo = libc::SCHED_FIFO,
    Rr = libc::SCHED_RR,
    Batch = libc::SCHED_BATCH,
    Idle = libc::SCHED_IDLE,
    Deadline = libc::SCHED_DEADLINE,
    Unknown = -1,
}

impl Policy {
    pub fn current() -> Self {
        // SAFETY: no pointers.
        let policy = unsafe { libc::sched_getscheduler(0) };
        Self::from_repr(policy & !libc::SCHED_RESET_ON_FORK).unwrap_or(Self::Unknown)
    }

    pub fn is_real_time(self) -> bool {
        matches!(self, Self::Fifo | Self::Rr | Self::Deadline)
    }

    pub fn delays_wake_ups(self) -> bool {
        matches!(self, Self::Batch | Self::Idle)
    }

    /// Why a case may not run under this policy, if it may not.
    pub fn refusal(self, case_blocks: bool) -> Option<String> {
        (self.is_real_time() && !case_blocks).then(|| {
            format!(
                "it never sleeps, and could freeze its CPU under the real-time policy {self}; \
                 drop chrt"
            )
        })
    }
}

/// Puts the calling thread under a policy that is not a real-time one, where that is allowed.
pub fn use_policy(policy: Policy) {
    set_policy(0, policy);
}

fn set_policy(thread: libc::pid_t, policy: Policy) {
    let priority = libc::sched_param { sched_priority: 0 };
    // SAFETY: `priority` is valid for the call.
    unsafe { libc::sched_setscheduler(thread, policy as i32, &priority) };
}

/// Gives another thread of this process the caller's CPUs, and the normal policy where that is allowed.
pub fn set_free(thread: libc::pid_t) {
    if let Ok(mask) = rustix::thread::sched_getaffinity(None) {
        let _ = rustix::thread::sched_setaffinity(process::Pid::from_raw(thread), &mask);
    }
    set_policy(thread, Policy::Other);
}

/// Since Linux 6.12, a thread with the shortest slice takes its CPU as soon as it wakes.
pub fn ask_for_short_slices() {
    if Policy::current() != Policy::Other {
        return;
    }
    let attributes = libc::sched_attr {
        size: size_of::<libc::sched_attr>() as u32,
        sched_policy: libc::SCHED_OTHER as u32,
        sched_flags: 0,
        sched_nice: nice().unwrap_or(0),
        sched_priority: 0,
        sched_runtime: 100_000,
        sched_deadline: 0,
        sched_period: 0,
    };
    // SAFETY: `attributes` is valid for the size that it states.
    unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &attributes, 0) };
}

pub fn nice() -> Option<i32> {
    process::getpriority_process(None).ok()
}

/// Sets the calling thread's timer slack, and returns what the kernel made of it.
pub fn set_timer_slack(ns: u64) -> io::Result<u64> {
    rustix::thread::set_current_timer_slack(ns.try_into().ok())?;
    Ok(rustix::thread::current_timer_slack()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn real_time_policies_admit_only_cases_that_block() {
        for policy in [Policy::Fifo, Policy::Rr, Policy::Deadline] {
            assert_eq!(policy.refusal(true), None);
            assert!(policy.refusal(false).unwrap().contains(&policy.to_string()));
        }
        assert_eq!(Policy::Other.refusal(false), None);
    }
}
