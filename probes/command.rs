//! The time that the user's own command takes, from its start to its exit.

use clap::builder::ValueParser;
use latfloor::clock::monotonic_ns;
use latfloor::error::cause;
use latfloor::harness::probe::Given;
use latfloor::harness::runs::Run;
use latfloor::harness::usage::Usage;
use latfloor::harness::{parse, watchdog};
use latfloor::prelude::*;
use latfloor::system::children::{self, Descendants};
use latfloor::system::{inherited, process, signals};
use latfloor::term::units::long_time;
use latfloor::term::warning::Warning;
use rustix::process::{Signal, set_parent_process_death_signal};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

const SHELL: &str = "/bin/sh";

/// A program and its arguments.
struct CommandLine {
    /// What a reason calls it, since a record must hold no path.
    role: &'static str,
    words: Vec<String>,
}

impl CommandLine {
    fn read(role: &'static str, text: &str, uses_shell: bool) -> std::result::Result<Self, String> {
        if text.trim().is_empty() {
            return Err(format!("{role} is empty"));
        }
        let words = if uses_shell {
            Ok([SHELL, "-c", text].map(String::from).into())
        } else {
            shell_words::split(text).map_err(|error| format!("can't read {role}: {error}"))
        };
        match words? {
            words if words.is_empty() => Err(format!("{role} is only a comment")),
            words => Ok(Self { role, words }),
        }
    }

    fn check_program(&self) -> std::result::Result<(), String> {
        let program = &self.words[0];
        let search_path = std::env::var_os("PATH").unwrap_or("/bin:/usr/bin".into());
        let exists = if program.contains('/') {
            Path::new(program).is_file()
        } else {
            std::env::split_paths(&search_path).any(|folder| folder.join(program).is_file())
        };
        if exists {
            return Ok(());
        }
        Err(format!(
            "there is no program '{program}'; check its name, or add --shell if the command needs a shell"
        ))
    }

    /// Tells commands apart without showing them. The program's folder is left out, so that two builds of
    /// one program can be compared.
    fn digest(&self) -> String {
        let name = self.words[0].rsplit('/').next().unwrap_or_default();
        let text = [name, &self.words[1..].join("\0")].join("\0");
        sha1_smol::Sha1::from(text).digest().to_string()[..12].into()
    }

    fn run(&self, timeout: Duration) -> Result<Run> {
        let role = self.role;
        let mut command = Command::new(&self.words[0]);
        command
            .args(&self.words[1..])
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        watchdog::allow(timeout);

        let start_ns = monotonic_ns();
        let child = command
            .spawn()
            .map_err(|error| Stop::Failed(format!("can't start {role}: {}", cause(&error))))?;
        let (_, status, usage) = loop {
            if signals::interruption().is_some() {
                return Err(Stop::Failed("interrupted".into()));
            }
            if watchdog::check().is_err() {
                let timeout = long_time(timeout.as_nanos() as f64);
                return Err(Stop::Failed(format!(
                    "{role} timed out after {timeout}, and was killed; raise --timeout if it needs longer"
                )));
            }
            match children::wait_with_usage(child.id() as libc::pid_t) {
                Err(error) if error.kind() == std::io::ErrorKind::Interrupted => {}
                other => break other.or_fail("wait for the command")?,
            }
        };
        let wall_ns = monotonic_ns() - start_ns;

        if !status.success() {
            return Err(Stop::Failed(format!(
                "{role} {}; run it by hand to see why",
                process::describe_end(status)
            )));
        }
        Ok(Run {
            wall_ns,
            usage: Usage::of_rusage(&usage),
        })
    }
}

fn measure(
    bench: &mut Bench,
    command: &CommandLine,
    prepare: Option<&CommandLine>,
    timeout: Duration,
) -> Result {
    bench.setting("arguments", command.digest());
    if let Some(prepare) = prepare {
        bench.setting("prepare", prepare.digest());
    }
    inherited::restore_for_another_program();
    let descendants = Descendants::from_now_on();
    // If the probe is killed, this process has to live long enough to end the command.
    let _ = set_parent_process_death_signal(Some(Signal::TERM));

    let mut left_running = false;
    let outcome = bench.sample_runs(|| {
        if let Some(prepare) = prepare {
            prepare.run(timeout)?;
        }
        let mut run = command.run(timeout)?;
        let leftovers = descendants.end();
        // What was prepared may be a server, which is no part of the command.
        if prepare.is_none() {
            left_running |= leftovers.were_running;
            run.usage = run.usage.with_leftovers(&leftovers);
        }
        Ok(run)
    });

    if left_running {
        bench.warn(Warning::LeftRunning);
    }
    outcome
}

/// The program without its folder. It must never be an argument, which a record does not show.
fn program_name(text: &str, uses_shell: bool) -> String {
    let words = shell_words::split(text).unwrap_or_default();
    let sets_variable = |word: &&String| {
        word.split_once('=')
            .is_some_and(|(name, _)| !name.contains('/'))
    };
    let first = words
        .iter()
        .find(|word| !(uses_shell && sets_variable(word)))
        .map_or("", String::as_str);

    let ends_a_name = |letter| uses_shell && "<>|&;()$`".contains(letter);
    let path = first.split(ends_a_name).next().unwrap_or_default();
    path.rsplit('/')
        .next()
        .filter(|name| !name.is_empty())
        .unwrap_or("sh")
        .into()
}

fn case(
    Given {
        text,
        options,
        must_check,
    }: Given,
) -> std::result::Result<CaseSpec, String> {
    let uses_shell = options.get_flag("shell");
    let timeout = options
        .get_one::<Duration>("timeout")
        .copied()
        .unwrap_or_default();
    let command = CommandLine::read("the command", text, uses_shell)?;
    let prepare = options.get_one::<String>("prepare");
    let prepare = prepare
        .map(|text| CommandLine::read("the command of --prepare", text, uses_shell))
        .transpose()?;
    if must_check {
        // The program itself may be made by what prepares it.
        prepare.as_ref().unwrap_or(&command).check_program()?;
    }

    let is_quoted = text.contains(['\'', '"', '\\']);
    let wants_shell =
        !uses_shell && !is_quoted && text.contains(['|', '&', ';', '<', '>', '$', '`']);
    let measure = move |bench: &mut Bench| {
        if wants_shell {
            bench.warn(Warning::NoShell);
        }
        measure(bench, &command, prepare.as_ref(), timeout)
    };

    let about = "one run of your command, from its start to its exit";
    Ok(CaseSpec::users_own(
        [&program_name(text, uses_shell), "run", about],
        timeout,
        measure,
    )
    .whole_runs()
    .varies_with(Unseen::OtherWork)
    .blocks()
    .weight(10))
}

fn main() -> ExitCode {
    Probe::new("command", "Your own code", "Your own command")
        .given_cases(["command", "CMD"], "A command to time, in quotes", case)
        .option(
            ["shell", ""],
            None,
            "Run the commands with /bin/sh, whose start is timed too",
            ValueParser::bool(),
        )
        .option(
            ["prepare", "CMD"],
            None,
            "A command to run, untimed, before each sample",
            ValueParser::string(),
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
