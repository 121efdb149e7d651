//! The tool's command line.

use crate::export::Format;
use crate::run::load::Load;
use clap::{Args, Parser, Subcommand};
use latfloor::harness::cli::Conditions;
use latfloor::speculation::Mitigation;
use std::path::PathBuf;

const EXIT_STATUSES: &str = "\
Exit status: 0 measured, 1 a case or the tool failed, 2 wrong arguments or an unreadable input,
3 nothing that was asked for is supported here, 4 --check found a regression.";

/// Measure the latency floor of a Linux machine, and compare it across kernels and mitigations
#[derive(Parser)]
#[command(name = "latfloor", version, args_override_self = true, after_help = EXIT_STATUSES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the probes and their C references, print the floor, and save a record
    Run(Run),
    /// Name every case
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show what a record holds about this machine, and a second of its background activity
    Host {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Say which cases differ between two records, or two folders of records
    Compare(Compare),
    /// Interleave two configurations and compare them; with no difference given, measure the noise
    Ab(Ab),
    /// Price the CPU mitigations that a process can turn on, with no reboot and no root
    Mitigations(Mitigations),
    /// Show a saved record, or many as a fleet
    Report(Report),
    /// Write a record in another tool's format
    Export(Export),
    /// Write man pages and shell completions into a folder
    #[command(hide = true)]
    Manuals { folder: PathBuf },
}

#[derive(Args)]
pub struct Measuring {
    /// A probe, such as tcp, or a case, such as tcp/spinning [default: all]
    #[arg(value_name = "FILTER")]
    pub filters: Vec<String>,
    /// Take a first look: under 10 s for all cases
    #[arg(long, conflicts_with = "thorough")]
    pub quick: bool,
    /// Fill the tails: about 10 minutes for all cases
    #[arg(long)]
    pub thorough: bool,
    /// How many fresh processes measure each case [default: 10; 20 when interleaving]
    #[arg(long, value_name = "N", value_parser = |text: &str| latfloor::parse::count(text, &(1..=1000)))]
    pub rounds: Option<u64>,
    #[command(flatten)]
    pub conditions: Conditions,
    /// Run a background load on the CPUs that each case leaves free
    #[arg(long, value_name = "KIND")]
    pub load: Option<Load>,
    /// Run the load on these CPUs instead
    #[arg(long, value_name = "LIST")]
    pub load_cpus: Option<String>,
    /// Pass a probe's own option to it and to its reference, such as tcp.size=1024
    #[arg(long, value_name = "PROBE.OPTION=VALUE")]
    pub set: Vec<String>,
    /// The folder of the built C references, which only `run` uses
    #[arg(long, value_name = "DIR")]
    pub references: Option<PathBuf>,
    /// A note to keep in the record
    #[arg(long, value_name = "TEXT")]
    pub label: Option<String>,
    /// Where to save the record; when interleaving, each side's name is added to this one
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// The folder for records when there is no --out
    #[arg(long, value_name = "DIR", default_value = "results")]
    pub results: PathBuf,
}

#[derive(Args)]
pub struct Showing {
    /// Print JSON
    #[arg(long, conflicts_with = "markdown")]
    pub json: bool,
    /// Print Markdown
    #[arg(long)]
    pub markdown: bool,
    /// Also write a self-contained page
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let percent = text
        .trim_end_matches(['%', ' '])
        .parse()
        .ok()
        .filter(|percent| (0.0..=1000.0).contains(percent));
    percent.ok_or("give a percentage from 0 to 1000")
}

#[derive(Args)]
pub struct Judging {
    /// Exit 4 on a regression, and 1 if a case failed, went missing or can't be judged
    #[arg(long)]
    pub check: bool,
    /// The smallest change of a p50 that matters; that of a p99 is 20 points wider
    #[arg(long, value_name = "PERCENT", default_value = "5", value_parser = percentage)]
    pub threshold: f64,
    #[command(flatten)]
    pub showing: Showing,
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub measuring: Measuring,
    #[command(flatten)]
    pub showing: Showing,
    /// Also write a page beside the record
    #[arg(long)]
    pub page: bool,
}

#[derive(Args)]
pub struct Compare {
    /// The baseline: a record, or a folder of records
    pub a: PathBuf,
    /// What the verdicts are about: a record, or a folder of records
    pub b: PathBuf,
    #[command(flatten)]
    pub judging: Judging,
}

#[derive(Args)]
pub struct Ab {
    /// A command to run side A's probes under
    #[arg(long, value_name = "CMD")]
    pub a_wrap: Option<String>,
    /// A command to run side B's probes under, such as 'unshare -r'
    #[arg(long, value_name = "CMD")]
    pub b_wrap: Option<String>,
    /// A folder with another build of the probes, for side A
    #[arg(long, value_name = "DIR")]
    pub a_dir: Option<PathBuf>,
    /// A folder with another build of the probes, for side B
    #[arg(long, value_name = "DIR")]
    pub b_dir: Option<PathBuf>,
    /// A background load for side A only
    #[arg(long, value_name = "KIND")]
    pub a_load: Option<Load>,
    /// A background load for side B only
    #[arg(long, value_name = "KIND")]
    pub b_load: Option<Load>,
    #[command(flatten)]
    pub measuring: Measuring,
    #[command(flatten)]
    pub judging: Judging,
}

#[derive(Args)]
pub struct Mitigations {
    /// Price just this set, all on together [default: each by itself]
    #[arg(
        long,
        value_name = "LIST",
        value_delimiter = ',',
        conflicts_with = "mitigate"
    )]
    pub enable: Vec<Mitigation>,
    #[command(flatten)]
    pub measuring: Measuring,
    #[command(flatten)]
    pub judging: Judging,
}

#[derive(Args)]
pub struct Report {
    /// Records, or folders of records
    #[arg(value_name = "RECORD", required = true)]
    pub records: Vec<PathBuf>,
    #[command(flatten)]
    pub showing: Showing,
}

#[derive(Args)]
pub struct Export {
    pub record: PathBuf,
    /// The format to write to standard output
    #[arg(long)]
    pub format: Format,
    /// Only this case; hgrm needs it when the record has several
    #[arg(long, value_name = "ID")]
    pub case: Option<String>,
    /// Only this implementation [default: both; for hgrm, rust where there is one]
    #[arg(long = "impl", value_name = "IMPL", value_parser = ["rust", "c"])]
    pub implementation: Option<String>,
}
