//! Counting what a command does. It runs once, unless the user has allowed a second run.

use super::activity::{Activity, Counts};
use super::counter::{Counter, Event, Scope};
use super::replay::Replay;
use super::{overhead, ptrace};
use crate::measure::own_cases::files_named_by;
use crate::refusal::Checked;
use latfloor::error::cause;
use latfloor::harness::own_command::show_last_words;
use latfloor::harness::usage::Usage;
use latfloor::system::command_line::{files_named_in, is_assignment, without_folder};
use latfloor::system::input::{self, Input};
use latfloor::system::supervisor::child::{Child, Owner, Patience, is_in_foreground};
use latfloor::system::supervisor::guard;
use latfloor::system::supervisor::script::{self, Failure};
use latfloor::system::supervisor::timed::Stopwatch;
use latfloor::system::{inherited, signals};
use latfloor::term;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

/// The numbers of system calls and of new processes, or the end of a sentence that says why they are unknown.
type Traced = Result<[u64; 2], String>;

const NEEDS_SECOND_RUN: &str = "without root, counting them takes a second run of the command. If it is safe to run \
                                twice, add --twice. If something has to be reset first, give that as --prepare.";
const INPUT_IS_GONE: &str = "the command's input could not be kept for a second run; the limit is 256 MiB. Put it in a \
                             file, and give that with <.";
const SECOND_RUN_DIFFERED: &str = "the second run, which counts them, failed or did other work than the first. If the \
                                   first only filled the caches, try again. Otherwise use --prepare to reset what the \
                                   command changes.";

fn tracing_refused(cause: &str) -> Traced {
    Err(format!(
        "the command could not be traced ({cause}). Allow ptrace, or run as root."
    ))
}

#[derive(clap::Args)]
pub struct CountedCommand {
    /// Run the command a second time, to count its system calls without root and without slowing the first run
    #[arg(long, requires = "command")]
    twice: bool,
    /// A shell command to run before each run of the command; it allows a second run where counting needs one
    #[arg(long, value_name = "CMD", requires = "command")]
    prepare: Option<String>,
    /// The command to count, which runs once, with this standard input
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// The kernel's counters of system calls and of new processes, for the next command.
struct Tracepoints([Counter; 2]);

impl Tracepoints {
    fn open() -> Option<Self> {
        let open = |event| Counter::open(event, &Scope::NextCommand);
        Some(Self([open(Event::SystemCall)?, open(Event::NewProcess)?]))
    }

    fn read(&self) -> Traced {
        match self.0.each_ref().map(Counter::read) {
            [Some(syscalls), Some(processes)] => Ok([syscalls, processes]),
            _ => tracing_refused("its counters can't be read"),
        }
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

impl CountedCommand {
    fn words(&self) -> Vec<String> {
        Vec::from_iter(
            self.command
                .iter()
                .map(|word| word.to_string_lossy().into()),
        )
    }

    /// The files that it is seen to need.
    pub fn inputs(&self) -> Vec<PathBuf> {
        let mut files = Vec::from_iter(files_named_in(&self.words()));
        files.extend(files_named_by(self.prepare.as_deref().unwrap_or_default()));
        files
    }

    /// What a message calls it.
    pub fn name(&self) -> Checked<String> {
        let program = &self.words()[0];
        if is_assignment(program) {
            return Err("the command begins with a variable, which only a shell understands; put env in front of it".into());
        }
        Ok(without_folder(program).into())
    }

    fn options_to_measure(&self) -> String {
        let command = shell_words::join(self.words());
        let mut words = vec!["--command", &command];
        if let Some(prepare) = &self.prepare {
            words.extend(["--prepare", prepare]);
        }
        if matches!(input::waiting(Duration::ZERO), Input::File | Input::Piped) {
            words.extend(["--input", "FILE"]);
        }
        shell_words::join(words)
    }

    /// Prepares a run, and returns the command that makes it.
    fn prepared(&self, input: Stdio) -> Checked<Command> {
        if let Some(prepare) = &self.prepare {
            script::run("--prepare", prepare, patience()).map_err(show_last_words)?;
        }
        if signals::interruption().is_some() {
            return Err("interrupted".into());
        }
        let mut command = Command::new(&self.command[0]);
        command
            .args(&self.command[1..])
            .stdin(input)
            .stdout(Stdio::piped());
        Ok(command)
    }

    /// Counts the system calls and new processes of a second run, which is to do what the first did.
    fn count_again(&self, first: Usage, input: Stdio) -> Checked<Traced> {
        let mut command = self.prepared(input)?;
        command.stderr(Stdio::null());

        let outcome = match Tracepoints::open() {
            Some(tracepoints) => Child::start(command, owner())
                .and_then(|mut child| child.wait(patience()))
                .map(|ending| (ending, tracepoints.read())),
            None => ptrace::run(command, owner(), patience())
                .map(|(ending, counts)| (ending, Ok(counts))),
        };
        Ok(match outcome {
            Err(error) => tracing_refused(&cause(&error)),
            Ok((ending, counts))
                if ending.status.success() && are_alike(first, Usage::of_rusage(&ending.usage)) =>
            {
                counts
            }
            Ok(_) => Err(SECOND_RUN_DIFFERED.into()),
        })
    }

    pub fn count(&self, name: &str) -> Checked<Activity> {
        guard::start()?;
        let activity = self.run(name);
        guard::end_leftovers();
        activity
    }

    fn run(&self, name: &str) -> Checked<Activity> {
        // This looks at the input, so it comes before the command reads any.
        let options = self.options_to_measure();
        let runs_twice = self.twice || self.prepare.is_some() && Tracepoints::open().is_none();
        let failed = |error| {
            Failure::to_start_program(name, &self.command[0].to_string_lossy(), &error).reason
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
            None => counted.unwrap_or(Err(NEEDS_SECOND_RUN.into())),
            Some(None) => Err(INPUT_IS_GONE.into()),
            Some(Some(input)) => self.count_again(own_usage, input)?,
        };
        // What was prepared may be a server, which is no part of the command.
        let usage = match self.prepare {
            None => own_usage.with_orphans(&child.usage_of_orphans),
            Some(_) => own_usage,
        };

        let mut activity = Activity {
            time_spent: None,
            subject: name.into(),
            options: Some(options),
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
            reason: traced
                .err()
                .map(|why| format!("System calls and new processes are unknown, because {why}")),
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
