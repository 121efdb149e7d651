//! The options of every command that measures.

use super::showing::{Kept, Showing};
use crate::measure::load::Load;
use crate::measure::own_cases::OwnCases;
use crate::measure::pace::MOST_ROUNDS;
use crate::measure::request::{Configuration, Effort, Request};
use crate::measure::session::Session;
use crate::refusal::Checked;
use crate::store::destination::{Destination, page_beside};
use crate::store::outputs::{self, Content};
use crate::store::save;
use clap::Args;
use latfloor::harness::cli::Conditions;
use latfloor::harness::parse;
use latfloor::record::{Record, probe_of};
use latfloor::system::exit::Exit;
use latfloor::system::supervisor::guard;
use latfloor::term::naming::hide_programs;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Args)]
pub struct Measuring {
    /// A probe, such as tcp, or a case, such as tcp/spinning [default: all, or only your own cases]
    #[arg(value_name = "FILTER")]
    pub filters: Vec<String>,
    #[command(flatten)]
    pub own_cases: OwnCases,
    /// Take a first look: about 10 s for all cases
    #[arg(long, conflicts_with = "thorough")]
    quick: bool,
    /// Fill the tails: about 10 minutes for all cases
    #[arg(long)]
    pub thorough: bool,
    /// How many fresh processes measure each case [default: until its floor and tail are known]
    #[arg(long, value_name = "N", value_parser = round_count)]
    pub rounds: Option<u32>,
    /// Go on until every floor's 95 % interval is within this, or the budget ends [default: 2.5, or 1.5 with --budget or two sides]
    #[arg(long, value_name = "PERCENT", conflicts_with = "rounds", value_parser = precision)]
    pub precision: Option<f64>,
    /// The most time to spend on rounds [default: 23s, or up to 50s on a busy host and for each of two sides]
    #[arg(long, value_name = "TIME", conflicts_with = "rounds")]
    #[arg(value_parser = parse::measuring_time)]
    pub budget: Option<Duration>,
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
    /// The folder for records when there is no --out [default: results]
    #[arg(long, value_name = "DIR")]
    pub results: Option<PathBuf>,
    /// Also write a page beside the record
    #[arg(long)]
    pub page: bool,
}

fn round_count(text: &str) -> Checked<u32> {
    Ok(parse::count(text, &(1..=MOST_ROUNDS.into()))? as u32)
}

fn precision(text: &str) -> Checked<f64> {
    parse::percentage(text, &(0.01..=100.0))
}

pub struct MeasuredRun {
    /// The records as they were saved. They name no other programs unless --names was given.
    pub records: Vec<Record>,
    /// The first record, with the names of the programs that took CPU time from it.
    pub with_names: Record,
    pub exit: Exit,
    pub kept: Kept,
}

impl Measuring {
    pub fn request(&self) -> Request {
        let effort = match (self.quick, self.thorough) {
            (true, _) => Effort::Quick,
            (_, true) => Effort::Thorough,
            _ => Effort::Usual,
        };

        let mut filters = self.filters.clone();
        for probe in self.own_cases.probes() {
            if filters.iter().all(|filter| probe_of(filter) != probe) {
                filters.push(probe.into());
            }
        }

        Request {
            filters,
            effort,
            rounds: self.rounds,
            precision_percent: self.precision,
            budget: self.budget,
            conditions: self.conditions.clone(),
            load_cpus: self.load_cpus.clone(),
            settings: self.set.clone(),
            references: self.references.clone(),
            label: self.label.clone(),
            inputs: self.own_cases.inputs(),
            ..Request::default()
        }
    }

    /// A configuration that has only the options which all sides share. `name` is that of its side, and is empty
    /// where there is only one.
    pub fn configuration(&self, name: &str) -> Checked<Configuration> {
        Ok(Configuration {
            name: name.into(),
            own_cases: self.own_cases.clone(),
            mitigate: self.conditions.mitigate.clone(),
            load: self.load,
            ..Configuration::plain()?
        })
    }

    /// Checks where the output will go, runs the configurations, and saves a record of each.
    pub fn carry_out(
        &self,
        request: &Request,
        configurations: &[Configuration],
        showing: &Showing,
    ) -> Checked<MeasuredRun> {
        let session = Session::new(request, configurations)?;
        let names: Vec<&str> = configurations
            .iter()
            .map(|side| side.name.as_str())
            .collect();
        self.keep(&names, &request.inputs, showing, || session.measure())
    }

    /// Checks where the output will go, and then saves what `measure` gives: a record for each
    /// name. `inputs` are the files and folders that the command reads.
    pub fn keep(
        &self,
        names: &[&str],
        inputs: &[PathBuf],
        showing: &Showing,
        measure: impl FnOnce() -> Vec<Record>,
    ) -> Checked<MeasuredRun> {
        let destination = Destination::new(self.out.as_deref(), self.results.as_deref())?;
        let named_page = self
            .out
            .as_deref()
            .filter(|out| self.page && !save::is_stream(out))
            .map(page_beside);
        let records = names.iter().filter_map(|name| destination.path(name));
        let mut files = Vec::from_iter(records.map(|path| Content::Record.to("--out", path)));
        files.extend(
            named_page
                .iter()
                .map(|path| Content::Other.to("--page", path)),
        );
        // One page may be asked for in both ways.
        files.extend(showing.page().filter(|_| showing.html != named_page));
        files.extend(
            self.own_cases
                .output_file()
                .map(|path| Content::Other.to("--output", path)),
        );
        outputs::check(&files, inputs)?;

        let mut records = measure();
        guard::end_leftovers();
        let with_names = records[0].clone();
        if !self.conditions.names {
            records.iter_mut().for_each(hide_programs);
        }

        // With --json the record goes to standard output anyway, so failing to save it in the
        // default folder is not an error.
        let optional =
            showing.json && records.len() == 1 && self.out.is_none() && self.results.is_none();
        let mut kept = Kept {
            page_beside: named_page,
            optional,
            ..Kept::default()
        };
        let mut exit = Exit::Measured;
        for (record, name) in records.iter().zip(names) {
            let (path, outcome) = destination.save(record, name, !optional);
            kept.outcomes.push(outcome);
            if self.page && self.out.is_none() {
                kept.page_beside = path.as_deref().map(page_beside);
            }
            // Another build may have none of the chosen cases. The comparison reports that, so an
            // empty record does not affect the exit status.
            if !record.cases.is_empty() || record.partial {
                exit = exit.or(Exit::of(record));
            }
        }
        if self.page && self.out.is_some() && kept.page_beside.is_none() {
            kept.outcomes
                .push(Ok("There is no page, since --out is not a file; use \
                          --html."
                    .into()));
        }
        Ok(MeasuredRun {
            records,
            with_names,
            exit,
            kept,
        })
    }
}
