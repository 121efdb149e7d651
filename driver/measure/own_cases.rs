//! The options that make cases of the user's own commands and functions.

use clap::Args;
use latfloor::harness::parse;
use std::time::Duration;

#[derive(Args, Clone, Default)]
pub struct OwnCases {
    /// Time this command, as the case command/PROGRAM
    #[arg(long, value_name = "CMD")]
    command: Vec<String>,
    /// Time this function of a shared library, as the case call/FUNCTION
    #[arg(long, value_name = "LIBRARY:FUNCTION")]
    call: Vec<String>,
    /// Run the commands with /bin/sh, whose start is timed too
    #[arg(long, requires = "command")]
    shell: bool,
    /// A command to run, untimed, before each run of a command
    #[arg(long, value_name = "CMD", requires = "command")]
    prepare: Option<String>,
    /// The CPUs that a command may use [default: all, or that of --cpu]
    #[arg(long, value_name = "LIST", requires = "command")]
    command_cpus: Option<String>,
    /// The longest that one run or call may take [default: 10m for a command, 5s for a function]
    #[arg(long, value_name = "TIME", value_parser = parse::measuring_time)]
    timeout: Option<Duration>,
}

impl OwnCases {
    /// The probes that have been given a case.
    pub fn probes(&self) -> Vec<&'static str> {
        let given = [("command", &self.command), ("call", &self.call)];
        Vec::from_iter(
            given
                .into_iter()
                .filter(|(_, cases)| !cases.is_empty())
                .map(|(probe, _)| probe),
        )
    }

    pub fn arguments_for(&self, probe: &str) -> Vec<String> {
        let mut arguments = Vec::new();
        match probe {
            "command" => {
                arguments.extend(self.command.iter().map(|text| format!("--command={text}")));
                arguments.extend(self.shell.then(|| "--shell".into()));
                arguments.extend(self.prepare.iter().map(|text| format!("--prepare={text}")));
                arguments.extend(
                    self.command_cpus
                        .iter()
                        .map(|list| format!("--cpus={list}")),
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
