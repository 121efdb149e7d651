//! The command line, with a file for each subcommand: its arguments, the calls, the exit status.

mod ab;
mod against;
mod boots;
mod check;
mod compare;
mod cost;
mod explain;
mod export;
mod history;
mod host;
mod judging;
mod limiting;
mod list;
mod manuals;
mod measuring;
mod mitigations;
mod report;
mod run;
mod showing;
mod sweep;
mod watch;

use crate::jobs::boots::booting::first_process::FirstProcess;
use crate::jobs::boots::unattended;
use crate::refusal::Checked;
use clap::{CommandFactory, Parser, Subcommand};
use latfloor::system::exit::Exit;

const EXIT_STATUSES: &str = "\
Exit status: 0 measured, 1 a case or the tool failed, 2 wrong arguments or an unreadable input,
3 nothing that was asked for is supported here, 4 --check found a regression, a limit is exceeded,
or a watch reached --stop-after.";

/// Measure the latency floor of a Linux machine, and compare it across kernels and mitigations
#[derive(Parser)]
#[command(name = "latfloor", version, args_override_self = true, after_help = EXIT_STATUSES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the probes and their C references, print a summary and the floor, and save a record
    Run(run::Arguments),
    /// Name every case
    List(list::Arguments),
    /// Show what a record holds about this machine, and a second of its background activity
    Host(host::Arguments),
    /// Say which cases differ between two records, or two folders of records
    Compare(compare::Arguments),
    /// Interleave two configurations and compare them; with no difference given, measure the noise
    Ab(Box<ab::Arguments>),
    /// Price the CPU mitigations that are on, and those that a process can turn on, with no reboot
    Mitigations(mitigations::Arguments),
    /// Price the mitigations by rebooting: by hand, under QEMU, or unattended by kexec
    #[command(subcommand)]
    Boots(boots::Action),
    /// Measure cases over the values of an option, interleaved, and show the curves
    Sweep(sweep::Arguments),
    /// Try the remedies that need no change to the machine, and rank them by what they save
    Explain(explain::Arguments),
    /// Estimate what system calls, switches, faults and new processes cost your own program
    Cost(cost::Arguments),
    /// Watch the machine, and report every stall with its time and its cause
    Watch(watch::Arguments),
    /// Show a saved record, a few machines in brief, many as a fleet, or a watch's log
    Report(report::Arguments),
    /// Say whether records meet limits
    Check(check::Arguments),
    /// Put one machine's records in time order, and find the steps
    History(history::Arguments),
    /// Write records in another tool's format
    Export(export::Arguments),
    /// Write man pages and shell completions into a folder
    #[command(hide = true)]
    Manuals(manuals::Arguments),
    /// Print the summaries of reference machines
    #[command(hide = true)]
    Machines(against::Against),
}

pub fn execute() -> Checked<Exit> {
    if let Some(first) = FirstProcess::this() {
        return Ok(unattended::run(&first));
    }

    match Cli::parse().command {
        Command::Run(arguments) => run::execute(&arguments),
        Command::List(arguments) => list::execute(&arguments),
        Command::Host(arguments) => host::execute(&arguments),
        Command::Compare(arguments) => compare::execute(&arguments),
        Command::Ab(arguments) => ab::execute(&arguments),
        Command::Mitigations(arguments) => mitigations::execute(&arguments),
        Command::Boots(action) => boots::execute(&action),
        Command::Sweep(arguments) => sweep::execute(&arguments),
        Command::Explain(arguments) => explain::execute(&arguments),
        Command::Cost(arguments) => cost::execute(&arguments),
        Command::Watch(arguments) => watch::execute(&arguments),
        Command::Report(arguments) => report::execute(&arguments),
        Command::Check(arguments) => check::execute(&arguments),
        Command::History(arguments) => history::execute(&arguments),
        Command::Machines(against) => against.print(),
        Command::Export(arguments) => export::execute(&arguments),
        Command::Manuals(arguments) => manuals::execute(&arguments, Cli::command()),
    }
}
