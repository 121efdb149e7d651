//! Having the kernel count events. Its tracepoints take privileges.

use latfloor::error::checked;
use latfloor::system::{perf, sandbox};
use perf_event_open_sys::bindings::{self as abi, perf_event_attr};
use perf_event_open_sys::ioctls;
use std::os::fd::AsRawFd;

#[derive(Clone, Copy, PartialEq)]
pub enum Event {
    SystemCall,
    Switch,
    NewProcess,
    /// Unlike the count in `/proc` and in `rusage`, it leaves out pages that were mapped in bulk, as by `MAP_POPULATE`.
    Fault,
}

pub enum Scope {
    /// The programs that this process goes on to start.
    NextCommand,
    /// These threads, and all that they go on to start.
    Threads(Vec<u32>),
    Cpus(Vec<usize>),
}

impl Event {
    fn find(self) -> Option<perf_event_attr> {
        match self {
            Self::SystemCall => perf::tracepoint("raw_syscalls/sys_enter"),
            Self::Switch => perf::tracepoint("sched/sched_switch"),
            Self::NewProcess => perf::tracepoint("task/task_newtask"),
            // An ordinary user could count faults in user code only, which leaves out those of a `read`.
            Self::Fault => Some(perf::event(
                abi::PERF_TYPE_SOFTWARE,
                abi::PERF_COUNT_SW_PAGE_FAULTS.into(),
            )),
        }
    }
}

/// One event, added up over all of a scope.
pub struct Counter(Vec<perf::Counter>);

impl Counter {
    /// `None` where it is not allowed.
    pub fn open(event: Event, scope: &Scope) -> Option<Self> {
        // A filter may kill whoever asks.
        if sandbox::has_seccomp() {
            return None;
        }
        let mut attributes = event.find()?;
        attributes.set_inherit((!matches!(scope, Scope::Cpus(_))).into());
        let targets = match scope {
            Scope::NextCommand => {
                attributes.set_disabled(1);
                attributes.set_enable_on_exec(1);
                vec![(0, None)]
            }
            Scope::Threads(ids) => ids.iter().map(|id| (*id as libc::pid_t, None)).collect(),
            Scope::Cpus(cpus) => cpus.iter().map(|cpu| (-1, Some(*cpu))).collect(),
        };

        let mut counters = Vec::new();
        for (pid, cpu) in targets {
            let counter = match perf::Counter::open(attributes, pid, cpu) {
                // The thread has ended since it was listed.
                Err(error) if error.raw_os_error() == Some(libc::ESRCH) => continue,
                other => other.ok()?,
            };
            if event == Event::NewProcess {
                // The flag is CLONE_THREAD.
                let filter = c"!(clone_flags & 65536)".as_ptr().cast_mut();
                // SAFETY: the request takes a C string, which it only reads.
                checked(unsafe { ioctls::SET_FILTER(counter.0.as_raw_fd(), filter) }).ok()?;
            }
            counters.push(counter);
        }
        (!counters.is_empty()).then_some(Self(counters))
    }

    pub fn read(&self) -> Option<u64> {
        self.0.iter().map(perf::Counter::read).sum()
    }
}
