//! `latfloor export`.
//!
//! The files are read twice: first to check them all and to name them, and then a few at a time to write
//! them, so that memory does not grow with their number.

use crate::jobs::export::records;
use crate::jobs::export::records::NamedRecord;
use crate::jobs::export::{Export, Format};
use crate::jobs::watch::log;
use crate::refusal::Checked;
use crate::store::folders::{self, Skip};
use crate::store::origin::RecordOrigin;
use clap::Args;
use latfloor::record::{Implementation, Record};
use latfloor::statistics::sorting::Sorting;
use latfloor::system::exit::Exit;
use latfloor::term;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

const FILES_AT_A_TIME: usize = 16;

#[derive(Args)]
pub struct Arguments {
    /// Records, folders of records, or for hlog the logs of a watch; - is standard input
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

/// What the first reading keeps of a file.
struct Listed {
    path: PathBuf,
    origin: RecordOrigin,
    start_s: Option<u64>,
    /// The ids of its cases, if the one that was asked for is not among them.
    other_ids: Option<Vec<String>>,
    /// The record of a pipe, which can't be read again.
    record: Option<Box<Record>>,
}

impl Arguments {
    fn narrow(&self, mut record: Record) -> Record {
        record.cases.retain(|case| {
            self.case.as_ref().is_none_or(|id| case.id == *id)
                && self
                    .implementation
                    .is_none_or(|chosen| case.implementation == chosen)
        });
        record
    }

    fn list(&self, path: &Path, record: Record, first_file: &Path) -> Listed {
        let lacks = |id: &String| record.cases.iter().all(|case| case.id != *id);
        // Only one record's ids are needed for the message.
        let ids = || {
            if path == first_file {
                records::ids(&record)
            } else {
                Vec::new()
            }
        };
        Listed {
            path: path.into(),
            origin: RecordOrigin::of(path, &record),
            start_s: records::start_s(&record),
            other_ids: self.case.as_ref().is_some_and(lacks).then(ids),
            record: (path == Path::new("-") || !path.is_file()).then(|| self.narrow(record).into()),
        }
    }

    fn read_again(&self, some: &mut [(String, Listed)]) -> Checked<Vec<NamedRecord>> {
        let on_disk = some.iter().filter(|(_, listed)| listed.record.is_none());
        let files = Vec::from_iter(on_disk.map(|(_, listed)| listed.path.clone()));
        let read = folders::each(&files, Skip::Nothing, |_, record| self.narrow(record))?;
        let mut read = read.kept.into_iter();

        let mut named = Vec::new();
        for (name, listed) in some {
            let record = listed
                .record
                .take()
                .map(|kept| *kept)
                .or_else(|| read.next());
            named.extend(record.map(|record| NamedRecord {
                name: name.clone(),
                record,
            }));
        }
        Ok(named)
    }
}

/// The outer error is of the input, and the inner one of the output.
fn write(arguments: &Arguments, all: &mut [(String, Listed)]) -> Checked<io::Result<()>> {
    let first_start_s = all.iter().find_map(|(_, listed)| listed.start_s);
    let mut export = Export::new(arguments.format, all.len(), first_start_s)?;
    let mut output = BufWriter::new(io::stdout().lock());
    let mut written = output.write_all(export.head().as_bytes());

    for some in all.chunks_mut(FILES_AT_A_TIME) {
        for named in arguments.read_again(some)? {
            let text = export.add(&named)?;
            written = written.and_then(|()| output.write_all(text.as_bytes()));
        }
        if written.is_err() {
            break;
        }
    }
    Ok(written
        .and_then(|()| export.finish(&mut output))
        .and_then(|()| output.flush()))
}

pub fn execute(arguments: &Arguments) -> Checked<Exit> {
    if log::are_logs(&arguments.records)? {
        if !matches!(arguments.format, Format::Hlog) {
            return Err("a watch's log can be exported only with --format hlog".into());
        }
        return super::night::export(&arguments.records);
    }

    let files = folders::files_in_all(&arguments.records)?;
    let list = |path: &Path, record| arguments.list(path, record, &files[0]);
    let listed = folders::each(&files, Skip::WhatIsNoRecord, list)?.kept;

    if let Some(id) = &arguments.case
        && listed.iter().all(|each| each.other_ids.is_some())
    {
        let ids = listed[0].other_ids.clone().unwrap_or_default();
        return Err(format!(
            "no record has the case '{id}'; choose from {}",
            ids.join(", ")
        ));
    }

    let names = RecordOrigin::names(listed.iter().map(|each| &each.origin));
    let mut all = Vec::from_iter(names.into_iter().zip(listed));
    if matches!(arguments.format, Format::Hlog) {
        all.order_by_key(|(_, listed)| listed.start_s);
    }
    Ok(term::status_of_output(write(arguments, &mut all)?))
}
