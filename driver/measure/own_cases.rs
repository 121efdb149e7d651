//! The options that make cases of the user's own commands and functions.

use crate::refusal::Checked;
use clap::Args;
use latfloor::harness::own_command::{self, Output};
use latfloor::harness::parse;
use latfloor::system::command_line::files_named_in;
use latfloor::system::files::is_same_file;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Args, Clone, Default, PartialEq)]
pub struct OwnCases {
    /// Time this command, as the case command/PROGRAM
    #[arg(long, value_name = "CMD")]
    pub command: Vec<String>,
    /// Time this function of a shared library, as the case call/FUNCTION
    #[arg(long, value_name = "LIBRARY:FUNCTION")]
    pub call: Vec<String>,
    /// Run the commands with /bin/sh, whose start is timed too
    #[arg(long)]
    pub shell: bool,
    /// Give every run of a command this file as its standard input [default: none]
    #[arg(long, value_name = "FILE")]
    input: Option<String>,
    /// Where a command's standard output goes [default: pipe, which is read and thrown away]
    #[arg(long, value_name = "pipe|null|FILE")]
    output: Option<String>,
    /// The exit statuses with which a command has done its work, such as 0,1 [default: 0]
    #[arg(long, value_name = "LIST")]
    ok_status: Option<String>,
    /// A shell command to run once, untimed, before all runs of the commands
    #[arg(long, value_name = "CMD")]
    setup: Option<String>,
    /// A shell command to run, untimed, before each run of a command
    #[arg(long, value_name = "CMD")]
    prepare: Option<String>,
    /// A shell command to run, untimed, after each run of a command
    #[arg(long, value_name = "CMD")]
    cleanup: Option<String>,
    /// The CPUs that a command may use [default: all, or that of --cpu]
    #[arg(long, value_name = "LIST")]
    command_cpus: Option<String>,
    /// The longest that one run or call may take [default: 10m for a command, 5s for a function]
    #[arg(long, value_name = "TIME", value_parser = parse::measuring_time)]
    timeout: Option<Duration>,
}

/// The files that a command's text names, whether or not it is for the shell.
pub fn files_named_by(text: &str) -> Vec<PathBuf> {
    let words = shell_words::split(text).unwrap_or_else(|_| vec![text.into()]);
    files_named_in(&words).collect()
}

impl OwnCases {
    /// The probes that have been given a case.
    pub fn probes(&self) -> Vec<&'static str> {
        let command = self.command.first().map(|_| "command");
        let call = self.call.first().map(|_| "call");
        command.into_iter().chain(call).collect()
    }

    /// Those that were given, by the names that `lat-command` has for them.
    fn options_of_commands(&self) -> impl Iterator<Item = (&str, &String)> {
        let options = [
            ("input", &self.input),
            ("output", &self.output),
            ("ok-status", &self.ok_status),
            ("setup", &self.setup),
            ("prepare", &self.prepare),
            ("cleanup", &self.cleanup),
            ("cpus", &self.command_cpus),
        ];
        options
            .into_iter()
            .filter_map(|(name, value)| Some((name, value.as_ref()?)))
    }

    /// The same options, with only the command or function in this place.
    pub fn only(&self, place: usize) -> Self {
        Self {
            command: Vec::from_iter(self.command.get(place).cloned()),
            call: Vec::from_iter(self.call.get(place).cloned()),
            ..self.clone()
        }
    }

    /// Refuses what would be passed over in silence. Call it once, before anything runs.
    pub fn check(&self, has_wrapper: bool) -> Checked {
        if !self.command.is_empty() {
            return match self.input {
                Some(_) => Ok(()),
                None => own_command::check_no_input_is_lost(),
            };
        }
        let unused = match self.options_of_commands().next() {
            Some(("cpus", _)) => "command-cpus",
            Some((name, _)) => name,
            None if self.shell && !has_wrapper => "shell",
            None => return Ok(()),
        };
        Err(format!(
            "--{unused} is for a command; give one with --command"
        ))
    }

    pub fn output_file(&self) -> Option<PathBuf> {
        match own_command::output(self.output.as_ref()?) {
            Ok(Output::File(path)) => Some(path),
            _ => None,
        }
    }

    /// The files that the user's code is seen to need.
    pub fn inputs(&self) -> Vec<PathBuf> {
        let mut files = files_named_by(self.cleanup.as_deref().unwrap_or_default());
        // It is usual for the cleaning up to remove or check what the command has written.
        if let Some(output) = self.output_file() {
            files.retain(|file| !is_same_file(file, &output));
        }

        let texts = self.command.iter().chain(&self.setup).chain(&self.prepare);
        files.extend(texts.flat_map(|text| files_named_by(text)));
        files.extend(self.input.iter().map(PathBuf::from));
        let libraries = self.call.iter().filter_map(|text| text.rsplit_once(':'));
        files.extend(libraries.map(|(library, _)| PathBuf::from(library)));
        files
    }

    pub fn arguments_for(&self, probe: &str) -> Vec<String> {
        let mut arguments = Vec::new();
        match probe {
            "command" => {
                arguments.extend(self.command.iter().map(|text| format!("--command={text}")));
                arguments.extend(self.shell.then(|| "--shell".into()));
                arguments.extend(
                    self.options_of_commands()
                        .map(|(name, value)| format!("--{name}={value}")),
                );
            }
            "call" => arguments.extend(self.call.iter().map(|text| format!("--call={text}"))),
            _ => return arguments,
        }
        arguments.extend(
            self.timeout
                .map(|time| format!("--timeout={}", parse::spell(time))),
        );
        arguments
    }
}
