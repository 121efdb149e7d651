//! Counting a command's system calls and new processes by stopping it at each. This takes no privileges,
//! and slows it many times over.

use latfloor::error::checked;
use latfloor::system::children::{self, GRACE, Report};
use latfloor::system::process;
use latfloor::system::supervisor::child::{Child, Ending, Owner, Patience};
use std::collections::HashMap;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::time::{Duration, Instant};

const OPTIONS: libc::c_int = libc::PTRACE_O_TRACESYSGOOD
    | libc::PTRACE_O_TRACEFORK
    | libc::PTRACE_O_TRACEVFORK
    | libc::PTRACE_O_TRACECLONE
    | libc::PTRACE_O_TRACEEXEC
    | libc::PTRACE_O_EXITKILL;
const AT_SYSTEM_CALL: libc::c_int = libc::SIGTRAP | 0x80;

#[derive(Default)]
pub struct Tracer {
    /// A thread stops as it enters a call and again as it leaves it. This has each that is inside one.
    is_inside: HashMap<libc::pid_t, bool>,
    has_begun: bool,
    pub syscalls: u64,
    pub processes: u64,
}

fn request(request: libc::c_uint, thread: libc::pid_t, data: libc::c_int) -> io::Result<()> {
    // SAFETY: none of the requests that are made here takes a pointer.
    checked(unsafe { libc::ptrace(request, thread, 0usize, data as usize) }).map(drop)
}

impl Tracer {
    /// Counts a stop, and lets its thread go on.
    fn take(&mut self, report: &Report) {
        let thread = report.pid;
        let Some(signal) = report.status.stopped_signal() else {
            self.is_inside.remove(&thread);
            return;
        };

        let is_new = !self.is_inside.contains_key(&thread);
        let inside = self.is_inside.entry(thread).or_default();
        let mut passed_on = 0;
        match (signal, report.status.into_raw() >> 16) {
            // The first stop is at the end of the call that started the program.
            (libc::SIGTRAP, _) if !self.has_begun => {
                self.has_begun = request(libc::PTRACE_SETOPTIONS, thread, OPTIONS).is_ok()
            }
            (AT_SYSTEM_CALL, _) => {
                *inside = !*inside;
                self.syscalls += u64::from(*inside);
            }
            (_, libc::PTRACE_EVENT_FORK | libc::PTRACE_EVENT_VFORK) => self.processes += 1,
            // Any thread that calls exec takes the id of the process's first.
            (_, libc::PTRACE_EVENT_EXEC) => {
                *inside = true;
                let mut former: libc::c_ulong = 0;
                // SAFETY: the request writes one word.
                unsafe { libc::ptrace(libc::PTRACE_GETEVENTMSG, thread, 0usize, &mut former) };
                if former as libc::pid_t != thread {
                    self.is_inside.remove(&(former as libc::pid_t));
                }
            }
            (_, 1..) => {}
            (libc::SIGSTOP, _) if is_new => {}
            _ => passed_on = signal,
        }
        // It may have been killed meanwhile.
        let _ = request(libc::PTRACE_SYSCALL, thread, passed_on);
    }

    /// What the command has left running can clean up only while it is still traced.
    fn end_leftovers(&mut self) {
        let signal_all = |tracer: &Self, signal| {
            for thread in tracer.is_inside.keys() {
                process::send_signal(*thread, signal);
            }
        };
        signal_all(self, libc::SIGTERM);
        let asked = Instant::now();
        while !self.is_inside.is_empty() && asked.elapsed() < GRACE {
            match children::next_report(-1) {
                Ok(Some(report)) => self.take(&report),
                Ok(None) => std::thread::sleep(Duration::from_micros(100)),
                Err(_) => break,
            }
        }
        signal_all(self, libc::SIGKILL);
    }

    pub fn run(
        &mut self,
        command: Command,
        owner: Owner,
        patience: Patience,
    ) -> io::Result<Ending> {
        // SAFETY: `ptrace` is async-signal-safe.
        let mut child =
            unsafe { Child::start_after(command, owner, || request(libc::PTRACE_TRACEME, 0, 0)) }?;
        let ending = child.wait_tracing(patience, Some(&mut |report| self.take(report)))?;

        let counts = (self.syscalls, self.processes);
        self.end_leftovers();
        (self.syscalls, self.processes) = counts;
        if self.has_begun {
            Ok(ending)
        } else {
            Err(io::ErrorKind::PermissionDenied.into())
        }
    }
}
