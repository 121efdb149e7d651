//! The files of an export. They are read twice: first to check them all and to name them, and then a few at
//! a time to write them, so that memory does not grow with their number.

use super::records::start_s;
use crate::refusal::Checked;
use crate::store::folders::{self, Skip};
use crate::store::origin::RecordOrigin;
use crate::store::selection::Selection;
use clap::Args;
use latfloor::record::{Implementation, Record};
use latfloor::statistics::sorting::Sorting;
use std::path::{Path, PathBuf};

const FILES_AT_A_TIME: usize = 16;

#[derive(Args)]
pub struct Wanted {
    /// Only this case; hgrm needs it when the record has several
    #[arg(long, value_name = "ID")]
    case: Option<String>,
    /// Only this implementation [default: both; for hgrm, rust where there is one]
    #[arg(long = "impl", value_name = "IMPL")]
    implementation: Option<Implementation>,
}

impl Wanted {
    fn narrow(&self, mut record: Record) -> Record {
        record.cases.retain(|case| {
            self.case.as_ref().is_none_or(|id| case.id == *id)
                && self
                    .implementation
                    .is_none_or(|chosen| case.implementation == chosen)
        });
        record
    }
}

/// What the first reading keeps of a file.
struct Listed {
    path: PathBuf,
    origin: RecordOrigin,
    start_s: Option<u64>,
    /// The record of a pipe, which can't be read again.
    record: Option<Box<Record>>,
}

pub struct Files<'a> {
    wanted: &'a Wanted,
    /// Each with its name.
    unread: Vec<(String, Listed)>,
}

impl<'a> Files<'a> {
    pub fn list(paths: &[PathBuf], wanted: &'a Wanted) -> Checked<Self> {
        let selection = Selection::new(&[]);
        let list = |path: &Path, record: Record| {
            selection.note_cases(&record);
            let is_pipe = path == Path::new("-") || !path.is_file();
            Listed {
                path: path.into(),
                origin: RecordOrigin::of(path, &record),
                start_s: start_s(&record),
                record: is_pipe.then(|| wanted.narrow(record).into()),
            }
        };
        let listed =
            folders::each(&folders::files_in_all(paths)?, Skip::WhatIsNoRecord, list)?.kept;

        let ids = selection.into_ids();
        if let Some(id) = wanted.case.as_ref().filter(|id| !ids.contains(*id)) {
            let choices = Vec::from_iter(ids).join(", ");
            return Err(format!(
                "no record has the case '{id}'; choose from {choices}"
            ));
        }

        let names = RecordOrigin::names(listed.iter().map(|each| &each.origin));
        let unread = names.into_iter().zip(listed).collect();
        Ok(Self { wanted, unread })
    }

    pub fn count(&self) -> usize {
        self.unread.len()
    }

    /// Returns the earliest start, in seconds since 1970.
    pub fn sort_by_start(&mut self) -> Option<u64> {
        self.unread.order_by_key(|(_, listed)| listed.start_s);
        self.unread.iter().find_map(|(_, listed)| listed.start_s)
    }

    /// Each record comes with a name that no other in the export has.
    pub fn read_some(&mut self) -> Checked<Vec<(String, Record)>> {
        let some = Vec::from_iter(self.unread.drain(..self.count().min(FILES_AT_A_TIME)));
        let on_disk = some.iter().filter(|(_, listed)| listed.record.is_none());
        let paths = Vec::from_iter(on_disk.map(|(_, listed)| listed.path.clone()));
        let read = folders::each(&paths, Skip::Nothing, |_, record| {
            self.wanted.narrow(record)
        })?;
        let mut read = read.kept.into_iter();

        let mut named = Vec::new();
        for (name, listed) in some {
            let record = listed.record.map(|kept| *kept).or_else(|| read.next());
            named.extend(record.map(|record| (name, record)));
        }
        Ok(named)
    }
}
