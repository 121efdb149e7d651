//! The options of every command that measures.

use crate::measure::load::Load;
use crate::measure::request::{Configuration, Effort, Request};
use crate::measure::session::Session;
use crate::measure::suite::Suite;
use crate::refusal::Checked;
use crate::store::destination::Destination;
use clap::Args;
use latfloor::harness::cli::Conditions;
use latfloor::harness::parse;
use latfloor::record::Record;
use latfloor::system::exit::Exit;
use std::path::PathBuf;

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
    #[arg(long, value_name = "N", value_parser = round_count)]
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

fn round_count(text: &str) -> Result<u64, String> {
    parse::count(text, &(1..=1000))
}

impl Measuring {
    pub fn request(&self) -> Request {
        let effort = match (self.quick, self.thorough) {
            (true, _) => Effort::Quick,
            (_, true) => Effort::Thorough,
            _ => Effort::Usual,
        };
        Request {
            filters: self.filters.clone(),
            effort,
            rounds: self.rounds.map(|rounds| rounds as u32),
            conditions: self.conditions.clone(),
            load_cpus: self.load_cpus.clone(),
            settings: self.set.clone(),
            references: self.references.clone(),
            label: self.label.clone(),
        }
    }

    /// A configuration with nothing of its own.
    pub fn configuration(&self, name: &str) -> Checked<Configuration> {
        Ok(Configuration {
            name: name.into(),
            suite: Suite::new(None, None)?,
            mitigate: self.conditions.mitigate.clone(),
            load: self.load,
        })
    }

    pub fn destination(&self) -> Checked<Destination> {
        Destination::new(self.out.as_deref(), &self.results)
    }

    /// Runs the configurations interleaved, and saves a record of each.
    pub fn interleave(&self, configurations: &[Configuration]) -> Checked<(Vec<Record>, Exit)> {
        let destination = self.destination()?;
        let records = Session::new(&self.request(), configurations)?.measure();

        let mut exit = Exit::Measured;
        for (record, configuration) in records.iter().zip(configurations) {
            // Another build may have none of the cases, which the comparison says.
            if !record.cases.is_empty() || record.partial {
                exit = exit.or(Exit::of(record));
            }
            if destination.save(record, &configuration.name).is_none() {
                exit = exit.or(Exit::Failed);
            }
        }
        Ok((records, exit))
    }
}
