//! Counting what a command does. It runs twice: once undisturbed for its times, switches and faults, and once
//! for its system calls and processes, because counting those slows it.

use super::ptrace::{self, Traced};
use super::tracepoints::{Counter, Event, Scope};
use crate::analyse::cost::{Activity, Counts, Unknown};
use crate::refusal::Checked;
use latfloor::error::cause;
use latfloor::harness::usage::Usage;
use latfloor::system::children::{self, Descendants};
use latfloor::system::{inherited, process, signals};
use rustix::fs::{FileType, SeekFrom, fstat, seek};
use rustix::stdio::stdin;
use std::ffi::OsString;
use std::io;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Instant;

pub struct Counted<'a> {
    pub words: &'a [OsString],
    /// The words of a command to run before each of the two runs.
    pub prepare: Option<Vec<String>>,
}

/// Where standard input begins, if it is a file, which can be given to both runs.
pub fn start_of_input() -> Option<u64> {
    let is_file = FileType::from_raw_mode(fstat(stdin()).ok()?.st_mode) == FileType::RegularFile;
    seek(stdin(), SeekFrom::Current(0)).ok().filter(|_| is_file)
}

fn finish(mut command: Command) -> io::Result<(ExitStatus, Usage)> {
    let (_, status, usage) = children::wait_with_usage(command.spawn()?.id() as libc::pid_t)?;
    Ok((status, Usage::of_rusage(&usage)))
}

fn trace(command: Command) -> io::Result<Traced> {
    let open = |event| Counter::open(event, &Scope::NextCommand);
    let Some((syscalls, processes)) =
        open(Event::SystemCall).and_then(|first| Some((first, open(Event::NewProcess)?)))
    else {
        return ptrace::run(command);
    };
    let (status, usage) = finish(command)?;
    let (syscalls, processes) = syscalls
        .read()
        .zip(processes.read())
        .ok_or(io::ErrorKind::InvalidData)?;
    Ok(Traced {
        status,
        usage,
        syscalls,
        processes,
    })
}

/// Whether two runs did the same work, as far as their page faults and CPU time tell. Counting only adds time.
fn are_alike(first: Usage, second: Usage) -> bool {
    const BY_CHANCE: i64 = 30;
    /// The same work can take several times the CPU time when its files must come from the disk.
    const FOR_COLD_CACHES: i64 = 6;
    const NS_BY_CHANCE: i64 = 3_000_000;
    second.cpu_ns() + NS_BY_CHANCE >= first.cpu_ns() / FOR_COLD_CACHES
        && (first.page_faults - second.page_faults).abs()
            <= BY_CHANCE + first.page_faults.max(second.page_faults) / 5
}

impl Counted<'_> {
    /// Prepares a run, and returns the command that makes it.
    fn prepared(&self, input: Option<u64>) -> Checked<Command> {
        if let Some([program, arguments @ ..]) = self.prepare.as_deref() {
            let status = Command::new(program)
                .args(arguments)
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .status();
            let status = status.map_err(|error| {
                format!("can't start the command of --prepare: {}", cause(&error))
            })?;
            if !status.success() {
                return Err(format!(
                    "the command of --prepare {}",
                    process::describe_end(status)
                ));
            }
        }

        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).stdout(Stdio::null());
        if input
            .and_then(|start| seek(stdin(), SeekFrom::Start(start)).ok())
            .is_none()
        {
            command.stdin(Stdio::null());
        }
        Ok(command)
    }

    pub fn count(&self) -> Checked<Activity> {
        let name = self.words[0].to_string_lossy();
        let input = start_of_input();
        signals::catch_interruptions();
        inherited::restore_for_another_program();
        let descendants = Descendants::from_now_on();

        let command = self.prepared(input)?;
        let began = Instant::now();
        let ending = finish(command);
        let wall = began.elapsed();
        let leftovers = descendants.end();
        let (status, usage) =
            ending.map_err(|error| format!("can't start {name}: {}", cause(&error)))?;
        if !status.success() {
            return Err(format!(
                "{name} {}, so nothing was counted",
                process::describe_end(status)
            ));
        }

        let mut command = self.prepared(input)?;
        command.stderr(Stdio::null());
        let traced = match trace(command) {
            Err(error) => Err(Unknown::TracingRefused(cause(&error))),
            Ok(traced) if traced.status.success() && are_alike(usage, traced.usage) => Ok(traced),
            Ok(_) => Err(Unknown::SecondRunDiffered),
        };
        // What was prepared may be a server, which is no part of the command.
        let usage = if self.prepare.is_none() {
            usage.with_leftovers(&leftovers)
        } else {
            usage
        };

        Ok(Activity {
            cpu_ns: usage.cpu_ns() as f64,
            wall_ns: wall.as_nanos() as f64,
            counts: Counts {
                // Counting began only after the call that started the program.
                syscalls: traced.as_ref().ok().map(|traced| traced.syscalls + 1),
                switches: Some((usage.voluntary_switches + usage.involuntary_switches) as u64),
                faults: Some(usage.page_faults as u64),
                processes: traced.as_ref().ok().map(|traced| traced.processes),
            },
            unknown: traced.err(),
        })
    }
}
