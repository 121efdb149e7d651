//! Counting what a command does. It runs once, unless the user has allowed a second run.

use super::counter::{Counter, Event, Scope};
use super::overhead;
use super::ptrace::Tracer;
use super::replay::Replay;
use crate::jobs::cost::{Activity, Counts, Unknown};
use crate::refusal::Checked;
use latfloor::error::cause;
use latfloor::harness::own_command::show_last_words;
use latfloor::harness::usage::Usage;
use latfloor::system::supervisor::child::{Child, Ending, Owner, Patience, is_in_foreground};
use latfloor::system::supervisor::script::{self, Failure};
use latfloor::system::supervisor::timed::Stopwatch;
use latfloor::system::{inherited, signals};
use latfloor::term;
use std::ffi::OsString;
use std::io;
use std::process::{Command, Stdio};
use std::time::Duration;

pub struct Counted<'a> {
    pub name: &'a str,
    pub words: &'a [OsString],
    /// A shell command to run before each run. It allows a second one.
    pub prepare: Option<&'a str>,
    pub twice: bool,
}

/// The kernel's counters of system calls and of new processes, for the next command.
struct Tracepoints([Counter; 2]);

impl Tracepoints {
    fn open() -> Option<Self> {
        let open = |event| Counter::open(event, &Scope::NextCommand);
        Some(Self([open(Event::SystemCall)?, open(Event::NewProcess)?]))
    }

    fn read(&self) -> Result<[u64; 2], Unknown> {
        let [syscalls, processes] = self.0.each_ref().map(Counter::read);
        let counts = syscalls.zip(processes).map(Into::into);
        counts.ok_or(Unknown::TracingRefused("its counters can't be read".into()))
    }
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

fn owner() -> Owner {
    match is_in_foreground() {
        Some(true) => Owner::UserAtTerminal,
        _ => Owner::User,
    }
}

/// The user is at hand to end a command that takes too long.
fn patience() -> Patience {
    Patience::of(Duration::MAX)
}

impl Counted<'_> {
    /// Prepares a run, and returns the command that makes it.
    fn prepared(&self, input: Stdio) -> Checked<Command> {
        if let Some(prepare) = self.prepare {
            script::run("--prepare", prepare, patience()).map_err(show_last_words)?;
        }
        if signals::interruption().is_some() {
            return Err("interrupted".into());
        }
        let mut command = Command::new(&self.words[0]);
        command
            .args(&self.words[1..])
            .stdin(input)
            .stdout(Stdio::piped());
        Ok(command)
    }

    /// Counts the system calls and new processes of a second run, which is to do what the first did.
    fn count_again(&self, first: Usage, input: Stdio) -> Checked<Result<[u64; 2], Unknown>> {
        let mut command = self.prepared(input)?;
        command.stderr(Stdio::null());

        let traced =
            |tracepoints: Option<Tracepoints>| -> io::Result<(Ending, Result<[u64; 2], Unknown>)> {
                let Some(tracepoints) = tracepoints else {
                    let mut tracer = Tracer::default();
                    let ending = tracer.run(command, owner(), patience())?;
                    return Ok((ending, Ok([tracer.syscalls, tracer.processes])));
                };
                let ending = Child::start(command, owner())?.wait(patience())?;
                Ok((ending, tracepoints.read()))
            };
        Ok(match traced(Tracepoints::open()) {
            Err(error) => Err(Unknown::TracingRefused(cause(&error))),
            Ok((ending, counts))
                if ending.status.success() && are_alike(first, Usage::of_rusage(&ending.usage)) =>
            {
                counts
            }
            Ok(_) => Err(Unknown::SecondRunDiffered),
        })
    }

    pub fn count(&self) -> Checked<Activity> {
        let name = self.name;
        let runs_twice = self.twice || self.prepare.is_some() && Tracepoints::open().is_none();
        let failed = |error| {
            Failure::to_start_program(name, &self.words[0].to_string_lossy(), &error).reason
        };
        let (replay, input) = if runs_twice {
            term::note(&format!(
                "{name} will run twice: once to be timed, and once to have its system calls counted, which slows it. \
                 Its output is thrown away."
            ));
            let kept = Replay::begin();
            let (replay, input) = kept.map_err(|error| {
                format!("can't keep the input for a second run: {}", cause(&error))
            })?;
            (Some(replay), input)
        } else {
            term::note(&format!("{name} will run once. Its output is thrown away."));
            (None, Stdio::inherit())
        };
        signals::catch_interruptions();
        inherited::restore_for_another_program();

        let command = self.prepared(input)?;
        let tracepoints = if runs_twice {
            None
        } else {
            Tracepoints::open()
        };
        let faults = Counter::open(Event::Fault, &Scope::NextCommand);
        let stopwatch = Stopwatch::new().map_err(|stop| stop.reason().to_owned())?;
        let mut child = stopwatch.start(command, owner(), &[]).map_err(failed)?;
        let ending = child.wait(patience()).map_err(failed)?;
        let faults = faults.and_then(|counter| counter.read());
        let counted = tracepoints.map(|tracepoints| tracepoints.read());
        ending
            .check(name, &[0])
            .map_err(|failure| format!("{}, so nothing was counted", failure.reason))?;

        let own_usage = Usage::of_rusage(&ending.usage);
        let traced = match replay.map(Replay::again) {
            None => counted.unwrap_or(Err(Unknown::NeedsSecondRun)),
            Some(None) => Err(Unknown::InputIsGone),
            Some(Some(input)) => self.count_again(own_usage, input)?,
        };
        // What was prepared may be a server, which is no part of the command.
        let usage = match self.prepare {
            None => own_usage.with_orphans(&child.usage_of_orphans),
            Some(_) => own_usage,
        };

        let mut activity = Activity {
            cpu_ns: usage.cpu_ns() as f64,
            wall_ns: stopwatch.time_until(ending.ended).as_nanos() as f64,
            counts: Counts {
                // Counting began only after the call that started the program.
                syscalls: traced.as_ref().ok().map(|[syscalls, _]| syscalls + 1),
                switches: Some((usage.voluntary_switches + usage.involuntary_switches) as u64),
                faults: faults.or(Some(usage.page_faults as u64)),
                processes: traced.as_ref().ok().map(|[_, processes]| *processes),
            },
            may_include_mapped_pages: faults.is_none(),
            unknown: traced.err(),
            counting_ns: 0.0,
        };
        if !runs_twice {
            overhead::take_off(&mut activity);
            // Threads that ran side by side were also slowed side by side.
            let cpus = (usage.cpu_ns() as f64 / activity.wall_ns).max(1.0);
            activity.wall_ns -= (activity.counting_ns / cpus).round();
        }
        Ok(activity)
    }
}
