//! Counting a command's system calls and new processes by stopping it at each. This takes no privileges,
//! and slows it many times over.

use latfloor::error::checked;
use latfloor::harness::usage::Usage;
use latfloor::system::{children, process};
use std::collections::HashMap;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

const OPTIONS: libc::c_int = libc::PTRACE_O_TRACESYSGOOD
    | libc::PTRACE_O_TRACEFORK
    | libc::PTRACE_O_TRACEVFORK
    | libc::PTRACE_O_TRACECLONE
    | libc::PTRACE_O_TRACEEXEC
    | libc::PTRACE_O_EXITKILL;
const AT_SYSTEM_CALL: libc::c_int = libc::SIGTRAP | 0x80;

pub struct Traced {
    pub status: ExitStatus,
    pub usage: Usage,
    pub syscalls: u64,
    pub processes: u64,
}

fn request(request: libc::c_uint, thread: libc::pid_t, data: libc::c_int) -> io::Result<()> {
    // SAFETY: none of the requests that are made here takes a pointer.
    checked(unsafe { libc::ptrace(request, thread, 0usize, data as usize) }).map(drop)
}

pub fn run(mut command: Command) -> io::Result<Traced> {
    // SAFETY: `ptrace` is async-signal-safe.
    unsafe { command.pre_exec(|| request(libc::PTRACE_TRACEME, 0, 0)) };
    let first = command.spawn()?.id() as libc::pid_t;
    process::reap(first)?;
    request(libc::PTRACE_SETOPTIONS, first, OPTIONS)?;
    request(libc::PTRACE_SYSCALL, first, 0)?;

    // A thread stops as it enters a call and again as it leaves it. This has each that is inside one.
    let mut is_inside = HashMap::from([(first, false)]);
    let mut syscalls = 0;
    let mut processes = 0;
    let mut ending = None;
    while !is_inside.is_empty() {
        let (thread, status, usage) = children::wait_with_usage(-1)?;
        let Some(signal) = status.stopped_signal() else {
            is_inside.remove(&thread);
            if thread == first {
                ending = Some((status, Usage::of_rusage(&usage)));
                for left in is_inside.keys() {
                    process::send_signal(*left, libc::SIGKILL);
                }
            }
            continue;
        };

        let is_new = !is_inside.contains_key(&thread);
        let inside = is_inside.entry(thread).or_default();
        let mut passed_on = 0;
        match (signal, status.into_raw() >> 16) {
            _ if ending.is_some() => process::send_signal(thread, libc::SIGKILL),
            (AT_SYSTEM_CALL, _) => {
                *inside = !*inside;
                syscalls += u64::from(*inside);
            }
            (_, libc::PTRACE_EVENT_FORK | libc::PTRACE_EVENT_VFORK) => processes += 1,
            // Any thread that calls exec takes the id of the process's first.
            (_, libc::PTRACE_EVENT_EXEC) => {
                *inside = true;
                let mut former: libc::c_ulong = 0;
                // SAFETY: the request writes one word.
                unsafe { libc::ptrace(libc::PTRACE_GETEVENTMSG, thread, 0usize, &mut former) };
                if former as libc::pid_t != thread {
                    is_inside.remove(&(former as libc::pid_t));
                }
            }
            (_, 1..) => {}
            (libc::SIGSTOP, _) if is_new => {}
            _ => passed_on = signal,
        }
        // It may have been killed meanwhile.
        let _ = request(libc::PTRACE_SYSCALL, thread, passed_on);
    }

    let (status, usage) = ending.ok_or(io::ErrorKind::NotFound)?;
    Ok(Traced {
        status,
        usage,
        syscalls,
        processes,
    })
}
