//! The time that the user's own command takes, from its start to its exit.

use clap::builder::ValueParser;
use latfloor::error::cause;
use latfloor::harness::own_command::{self, Output};
use latfloor::harness::probe::{Errand, Given};
use latfloor::harness::runs::Run;
use latfloor::harness::usage::Usage;
use latfloor::harness::{parse, watchdog};
use latfloor::prelude::*;
use latfloor::system::children::{Descendants, GRACE};
use latfloor::system::command_line::{self, CommandLine, without_folder};
use latfloor::system::supervisor::child::{Child, Ending, Owner, Patience};
use latfloor::system::supervisor::script::{self, Failure};
use latfloor::system::supervisor::timed::Stopwatch;
use latfloor::system::{cpus, inherited, process, signals};
use latfloor::term;
use rustix::process::{Signal, getppid};
use std::fs::File;
use std::process::{Command, Stdio};
use std::time::Duration;

const ROLE: &str = "the command";
/// How long the next run waits for what the last one left running.
const TIME_FOR_LEFTOVERS: Duration = Duration::from_secs(1);

type Outcome<T = ()> = std::result::Result<T, Failure>;

struct Task {
    command: CommandLine,
    uses_shell: bool,
    input: Option<String>,
    output: Output,
    good_statuses: Vec<u8>,
    setup: Option<String>,
    prepare: Option<String>,
    cleanup: Option<String>,
    timeout: Duration,
}

/// What stays the same from one run to the next.
struct Runs<'a> {
    task: &'a Task,
    stopwatch: Stopwatch,
    cpus: Vec<usize>,
    has_left_running: bool,
    /// Whether what a run left running has outlasted the wait for it.
    piles_up: bool,
}

fn open_input(path: &str) -> std::result::Result<File, String> {
    if !own_command::is_for_every_run(path) {
        return Err("--input must name a file that every run can read from its start, and not a pipe or a folder".into());
    }
    File::open(path).map_err(|error| format!("can't read the file of --input: {}", cause(&error)))
}

impl Task {
    fn check(&self) -> std::result::Result<(), String> {
        // The program and its input may be made by what comes before.
        if self.setup.is_some() || self.prepare.is_some() {
            return Ok(());
        }
        let program = &self.command.words[0];
        command_line::find_program(program).ok_or_else(|| {
            format!("there is no program '{program}'; check its name, or add --shell if the command needs a shell")
        })?;
        self.input.as_deref().map(open_input).transpose().map(drop)
    }

    /// Whatever changes the work, so that only like is compared with like.
    fn describe(&self, bench: &mut Bench) {
        bench.setting("arguments", self.command.digest());
        for (name, script) in [("prepare", &self.prepare), ("cleanup", &self.cleanup)] {
            let read = |text: &String| {
                CommandLine::read(name, text, self.uses_shell)
                    .or_else(|_| CommandLine::read(name, text, true))
            };
            if let Some(Ok(script)) = script.as_ref().map(read) {
                bench.setting(name, script.digest());
            }
        }
        if let Some(path) = self.input.as_deref().filter(|path| *path != "/dev/null") {
            bench.setting("input", command_line::digest(without_folder(path)));
        }
        if let Output::File(_) = self.output {
            bench.setting("output", "file");
        }
        // Revision 0 is a command whose output goes to /dev/null, where some programs skip most of their work.
        bench.revision(u32::from(self.output != Output::Null));
    }

    fn run_script(&self, option: &str, script: &Option<String>, reprieve: Duration) -> Outcome {
        let patience = Patience {
            reprieve,
            ..Patience::of(self.timeout)
        };
        script
            .as_ref()
            .map_or(Ok(()), |script| script::run(option, script, patience))
    }

    fn command(&self) -> std::result::Result<Command, String> {
        let input = self.input.as_deref().map(open_input).transpose()?;
        let output = match &self.output {
            Output::Pipe => Stdio::piped(),
            Output::Null => Stdio::null(),
            Output::File(path) => File::create(path)
                .map_err(|error| format!("can't write the file of --output: {}", cause(&error)))?
                .into(),
        };

        let mut command = Command::new(&self.command.words[0]);
        command.args(&self.command.words[1..]);
        command.stdin(input.map_or_else(Stdio::null, Stdio::from));
        command.stdout(output).stderr(Stdio::piped());
        Ok(command)
    }
}

impl Runs<'_> {
    fn time(&self) -> Outcome<(Child, Ending)> {
        if signals::interruption().is_some() {
            return Err(Failure::interrupted());
        }
        let failed = |error| Failure::to_start_program(ROLE, &self.task.command.words[0], &error);
        let started = self
            .stopwatch
            .start(self.task.command()?, Owner::User, &self.cpus);
        let mut child = started.map_err(failed)?;
        let ending = child
            .wait(Patience::of(self.task.timeout))
            .map_err(failed)?;

        let checked = ending.check(ROLE, &self.task.good_statuses);
        checked.map_err(|mut failure| {
            // This is how grep and diff say that they have found no match or a difference.
            if ending.status.code() == Some(1) && ending.errors.is_empty() {
                failure.reason += "; if that is no failure, give --ok-status 0,1";
            }
            failure
        })?;
        if ending.was_suspended {
            let reason = "latfloor was suspended during a run, and so did not see when it ended";
            return Err(Failure::from(String::from(reason)));
        }
        Ok((child, ending))
    }

    /// What the first run leaves running stays, since later ones may rely on it, as a build does on its server.
    fn one(&mut self, is_first: bool) -> Outcome<Run> {
        let started = Descendants::from_now_on();
        let run = self.prepare_and_run(is_first);
        if !is_first || run.is_err() {
            started.end();
        }
        run
    }

    fn prepare_and_run(&mut self, is_first: bool) -> Outcome<Run> {
        let task = self.task;
        task.run_script("--prepare", &task.prepare, Duration::ZERO)?;
        let leftovers = Descendants::from_now_on();
        let timed = self.time();
        let cleaned = task.run_script("--cleanup", &task.cleanup, GRACE);
        if let Err(failure) = &cleaned
            && (timed.is_err() || signals::interruption().is_some())
        {
            term::note(&format!(
                "The cleaning up may be unfinished: {}.",
                failure.reason
            ));
        }
        let (mut child, ending) = timed?;
        cleaned?;

        self.has_left_running |= task.cleanup.is_none() && !leftovers.children().is_empty();
        let have_ended = child
            .wait_for_leftovers(&leftovers, TIME_FOR_LEFTOVERS)
            .unwrap_or(false);
        if !is_first && !have_ended {
            self.piles_up = true;
            let reason = "a command leaves processes running, which would pile up and slow all later runs; \
                          start a server once with --setup, or end them with --cleanup";
            return Err(Failure::from(String::from(reason)));
        }

        let mut usage = Usage::of_rusage(&ending.usage);
        // An orphan may otherwise be a server that was started for the command, and no part of it.
        if task.setup.is_none() && task.prepare.is_none() {
            usage = usage.with_orphans(&child.usage_of_orphans);
        }
        if !have_ended {
            let drained = child.keep_draining();
            drained.map_err(|error| Failure::to_start("a reader of its output", &error))?;
        }
        Ok(Run {
            wall_ns: self.stopwatch.time_until(ending.ended).as_nanos() as i64,
            usage,
            peak_memory_bytes: ending.usage.ru_maxrss * 1024,
        })
    }
}

fn measure(bench: &mut Bench, task: &Task) -> Result {
    task.describe(bench);
    // Every wait here has the supervisor's deadline.
    watchdog::stop();
    // If the probe is killed, this process has to live long enough to end the command.
    process::end_with(getppid(), Signal::TERM);
    // Only the command is held to its CPUs, so that reading its output need not take one from it.
    let _ = cpus::set_affinity(inherited::cpus());
    Descendants::from_now_on();

    if bench.must_set_up() {
        task.run_script("--setup", &task.setup, Duration::ZERO)
            .map_err(|failure| Stop::FailedForAll(own_command::show_last_words(failure)))?;
    }
    let mut runs = Runs {
        task,
        stopwatch: Stopwatch::new()?,
        cpus: bench.cpus().into(),
        has_left_running: false,
        piles_up: false,
    };
    bench.sample_runs(|is_first| {
        match runs.one(is_first).map_err(own_command::show_last_words) {
            Err(reason) if runs.piles_up => Err(Stop::FailedForAll(reason)),
            run => run.map_err(Stop::Failed),
        }
    })?;

    if runs.has_left_running {
        bench.warn(
            "left-running",
            "it left processes running when it exited, so their work is not in its time. \
             If that work is what you want timed, have the command wait for it.",
        );
    }
    Ok(())
}

fn case(given: Given) -> std::result::Result<CaseSpec, String> {
    let options = given.options;
    let text = |name| options.get_one::<String>(name).cloned();
    let uses_shell = options.get_flag("shell");
    let task = Task {
        command: CommandLine::read(ROLE, given.text, uses_shell)?,
        uses_shell,
        input: text("input"),
        output: options.get_one("output").cloned().unwrap_or(Output::Pipe),
        good_statuses: options.get_one("ok-status").cloned().unwrap_or_default(),
        setup: text("setup"),
        prepare: text("prepare"),
        cleanup: text("cleanup"),
        timeout: options.get_one("timeout").copied().unwrap_or_default(),
    };
    if given.errand != Errand::Round {
        task.check()?;
    }
    if given.errand == Errand::Alone {
        own_command::check_output(&task.output, &task.command.words, task.input.as_deref())?;
        if task.input.is_none() {
            own_command::check_no_input_is_lost()?;
        }
    }

    let name = task.command.name.clone();
    let about = "one run of your command, from its start to its exit";
    let timeout = task.timeout;
    Ok(
        CaseSpec::users_own([&name, "run", about], timeout, move |bench| {
            measure(bench, &task)
        })
        .whole_runs()
        .varies_with(unseen::OTHER_WORK)
        .blocks()
        .weight(10),
    )
}

fn main() -> ExitCode {
    let mut probe = Probe::new("command", "Your own code", "Your own command")
        .given_cases(["command", "CMD"], "A command to time, in quotes", case)
        .option(
            ["shell", ""],
            None,
            "Run the commands with /bin/sh, whose start is timed too",
            ValueParser::bool(),
        );
    for (names, help) in [
        (
            ["input", "FILE"],
            "Give every run this file as its standard input [default: none]",
        ),
        (
            ["setup", "CMD"],
            "A shell command to run once, untimed, before all runs",
        ),
        (
            ["prepare", "CMD"],
            "A shell command to run, untimed, before each run",
        ),
        (
            ["cleanup", "CMD"],
            "A shell command to run, untimed, after each run",
        ),
    ] {
        probe = probe.option(names, None, help, ValueParser::string());
    }
    probe
        .option(
            ["output", "pipe|null|FILE"],
            Some("pipe"),
            "Where the standard output goes; the pipe is read and thrown away",
            own_command::output,
        )
        .option(
            ["ok-status", "LIST"],
            Some("0"),
            "The exit statuses that mean that the work was done, such as 0,1",
            own_command::statuses,
        )
        .option(
            ["timeout", "TIME"],
            Some("10m"),
            "The longest that one run may take",
            parse::measuring_time,
        )
        .cpus_option("The CPUs that the command may use [default: all, or that of --cpu]")
        .main()
}
