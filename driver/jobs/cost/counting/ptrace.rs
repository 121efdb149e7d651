//! Counting a command's system calls and new processes by stopping it at each. This takes no privileges,
//! and slows it many times over.

use latfloor::system::children::{self, GRACE, Report};
use latfloor::system::process;
use latfloor::system::supervisor::child::{Child, Ending, Owner, Patience};
use nix::sys::ptrace::{self, Options};
use nix::unistd::Pid;
use std::collections::HashMap;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::time::{Duration, Instant};

const AT_SYSTEM_CALL: libc::c_int = libc::SIGTRAP | 0x80;

#[derive(Default)]
struct Tracer {
    /// A thread stops as it enters a call and again as it leaves it. This has each that is inside one.
    is_inside: HashMap<libc::pid_t, bool>,
    has_begun: bool,
    syscalls: u64,
    processes: u64,
}

fn follow_everything(thread: libc::pid_t) -> nix::Result<()> {
    let options = Options::PTRACE_O_TRACESYSGOOD
        | Options::PTRACE_O_TRACEFORK
        | Options::PTRACE_O_TRACEVFORK
        | Options::PTRACE_O_TRACECLONE
        | Options::PTRACE_O_TRACEEXEC
        | Options::PTRACE_O_EXITKILL;
    ptrace::setoptions(Pid::from_raw(thread), options)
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
                self.has_begun = follow_everything(thread).is_ok()
            }
            (AT_SYSTEM_CALL, _) => {
                *inside = !*inside;
                self.syscalls += u64::from(*inside);
            }
            (_, libc::PTRACE_EVENT_FORK | libc::PTRACE_EVENT_VFORK) => self.processes += 1,
            // Any thread that calls exec takes the id of the process's first.
            (_, libc::PTRACE_EVENT_EXEC) => {
                *inside = true;
                let former = ptrace::getevent(Pid::from_raw(thread)).unwrap_or(0) as libc::pid_t;
                if former != thread {
                    self.is_inside.remove(&former);
                }
            }
            (_, 1..) => {}
            (libc::SIGSTOP, _) if is_new => {}
            _ => passed_on = signal,
        }
        // nix can't pass on a real-time signal, and glibc cancels threads with one. The thread may have been killed
        // meanwhile, so a failure means nothing.
        // SAFETY: the request takes no pointer.
        unsafe { libc::ptrace(libc::PTRACE_SYSCALL, thread, 0usize, passed_on as usize) };
    }

    /// What the command has left running can clean up only while it is still traced, so the supervisor can't be left
    /// to end it.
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
}

/// Returns how the command ended, and its numbers of system calls and of new processes.
pub fn run(command: Command, owner: Owner, patience: Patience) -> io::Result<(Ending, [u64; 2])> {
    let mut tracer = Tracer::default();
    // SAFETY: `ptrace` is async-signal-safe.
    let mut child = unsafe { Child::start_after(command, owner, || Ok(ptrace::traceme()?)) }?;
    let ending = child.wait_tracing(patience, Some(&mut |report| tracer.take(report)))?;

    let counts = [tracer.syscalls, tracer.processes];
    tracer.end_leftovers();
    if !tracer.has_begun {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    Ok((ending, counts))
}
