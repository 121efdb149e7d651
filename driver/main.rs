//! The `latfloor` tool: it runs the probes, and reads, compares and shows their records.

mod background;
mod cli;
mod commands;
mod compare;
mod export;
mod findings;
mod fleet;
mod html;
mod manuals;
mod mitigations;
mod read;
mod run;
mod save;
#[cfg(test)]
mod specimen;
mod suite;
mod view;

use clap::Parser;
use cli::Command;
use std::process::ExitCode;

/// An error is a wrong argument or an unreadable input, found before anything was measured.
type Outcome<T = latfloor::exit::Exit> = Result<T, String>;

fn main() -> ExitCode {
    latfloor::process::reset_inherited_state();
    let outcome = match cli::Cli::parse().command {
        Command::Run(arguments) => commands::run(&arguments),
        Command::List { json } => commands::list(json),
        Command::Host { json } => commands::host(json),
        Command::Compare(arguments) => commands::compare(&arguments),
        Command::Ab(arguments) => commands::ab(&arguments),
        Command::Mitigations(arguments) => mitigations::price(&arguments),
        Command::Report(arguments) => commands::report(&arguments),
        Command::Export(arguments) => export::export(&arguments),
        Command::Manuals { folder } => manuals::write(&folder),
    };
    outcome
        .unwrap_or_else(|message| latfloor::term::refuse(&message))
        .into()
}
