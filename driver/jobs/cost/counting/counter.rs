//! Having the kernel count events. Its tracepoints take privileges.

use latfloor::error::checked;
use latfloor::system::perf::{Attributes, TRACEPOINT};
use latfloor::system::{sandbox, tracefs};
use std::ffi::CStr;
use std::os::fd::{AsRawFd, OwnedFd};

// From <linux/perf_event.h>.
const SOFTWARE: u32 = 1;
const PAGE_FAULTS: u64 = 2;
const DISABLED: u64 = 1;
const INHERIT: u64 = 1 << 1;
const ENABLE_ON_EXEC: u64 = 1 << 12;
const SET_FILTER: libc::c_ulong = 0x4008_2406;

#[derive(Clone, Copy)]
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
    /// Its kind and number for `perf_event_open`, and the filter that it needs.
    fn find(self) -> Option<(u32, u64, Option<&'static CStr>)> {
        let (name, filter) = match self {
            Self::Fault => return Some((SOFTWARE, PAGE_FAULTS, None)),
            Self::SystemCall => ("raw_syscalls/sys_enter", None),
            Self::Switch => ("sched/sched_switch", None),
            // The flag is CLONE_THREAD.
            Self::NewProcess => ("task/task_newtask", Some(c"!(clone_flags & 65536)")),
        };
        let format = tracefs::read_events(&[format!("{name}/format")])?.pop()??;
        Some((TRACEPOINT, tracefs::id(&format)?.into(), filter))
    }
}

pub struct Counter(Vec<OwnedFd>);

impl Counter {
    /// `None` where it is not allowed.
    pub fn open(event: Event, scope: &Scope) -> Option<Self> {
        // A filter may kill whoever asks.
        if sandbox::has_seccomp() {
            return None;
        }
        let (kind, config, filter) = event.find()?;

        let (flags, targets): (u64, Vec<(libc::pid_t, Option<usize>)>) = match scope {
            Scope::NextCommand => (DISABLED | INHERIT | ENABLE_ON_EXEC, vec![(0, None)]),
            Scope::Threads(ids) => (
                INHERIT,
                ids.iter().map(|id| (*id as libc::pid_t, None)).collect(),
            ),
            Scope::Cpus(cpus) => (0, cpus.iter().map(|cpu| (-1, Some(*cpu))).collect()),
        };

        let mut counters = Vec::new();
        for (pid, cpu) in targets {
            // An ordinary user could count faults in user code only, which leaves out those of a `read`.
            let attributes = Attributes {
                kind,
                config,
                flags,
                ..Attributes::default()
            };
            let counter = match attributes.open_for(pid, cpu) {
                // The thread has ended since it was listed.
                Err(error) if error.raw_os_error() == Some(libc::ESRCH) => continue,
                other => other.ok()?,
            };
            if let Some(filter) = filter {
                // SAFETY: the request takes a C string.
                checked(unsafe { libc::ioctl(counter.as_raw_fd(), SET_FILTER, filter.as_ptr()) })
                    .ok()?;
            }
            counters.push(counter);
        }
        (!counters.is_empty()).then_some(Self(counters))
    }

    pub fn read(&self) -> Option<u64> {
        let read_one = |counter| {
            let mut bytes = [0; 8];
            rustix::io::read(counter, &mut bytes).ok()?;
            Some(u64::from_ne_bytes(bytes))
        };
        self.0.iter().map(read_one).sum()
    }
}
