//! `latfloor export`.

use crate::analyse::origin::RecordOrigin;
use crate::present::export::records::{self, NamedRecord};
use crate::present::export::{self, Format};
use crate::refusal::Checked;
use crate::store::folders::{self, Skip};
use clap::Args;
use latfloor::record::{Implementation, Record};
use latfloor::system::exit::Exit;
use latfloor::term;
use std::path::PathBuf;

#[derive(Args)]
pub struct Arguments {
    /// Records, or folders of records; - is standard input
    #[arg(value_name = "RECORD", required = true)]
    records: Vec<PathBuf>,
    /// The format to write to standard output
    #[arg(long)]
    format: Format,
    /// Only this case; hgrm needs it when the record has several
    #[arg(long, value_name = "ID")]
    case: Option<String>,
    /// Only this implementation [default: both; for hgrm, rust where there is one]
    #[arg(long = "impl", value_name = "IMPL")]
    implementation: Option<Implementation>,
}

impl Arguments {
    /// Only what the export needs, so that many records fit in memory.
    fn narrow(&self, mut record: Record) -> Record {
        record.cases.retain(|case| {
            self.case.as_ref().is_none_or(|id| case.id == *id)
                && self
                    .implementation
                    .is_none_or(|chosen| case.implementation == chosen)
        });
        for case in &mut record.cases {
            case.populations = None;
            case.histogram.take_if(|_| !self.format.needs_histograms());
        }
        record
    }
}

pub fn execute(arguments: &Arguments) -> Checked<Exit> {
    let files = folders::files_in_all(&arguments.records)?;
    let read = folders::each(&files, Skip::WhatIsNoRecord, |path, record| {
        (
            RecordOrigin::of(path, &record),
            records::ids([&record]),
            arguments.narrow(record),
        )
    })?
    .kept;

    if let Some(id) = &arguments.case
        && read.iter().all(|(_, ids, _)| !ids.contains(id))
    {
        let (_, ids, _) = &read[0];
        return Err(format!(
            "no record has the case '{id}'; choose from {}",
            ids.join(", ")
        ));
    }

    let names = RecordOrigin::names(read.iter().map(|(origin, ..)| origin));
    let records: Vec<NamedRecord> = names
        .into_iter()
        .zip(read)
        .map(|(name, (.., record))| NamedRecord { name, record })
        .collect();
    Ok(term::print(&export::render(&records, arguments.format)?))
}
