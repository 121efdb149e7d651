//! The option of every command that puts a run beside known machines.

use crate::analyse::digest::Source;
use crate::analyse::known::{Known, Sighting};
use crate::refusal::Checked;
use crate::store::folders::{self, Skip};
use clap::Args;
use latfloor::record::{Record, UNKNOWN};
use latfloor::term::summary::machine;
use std::path::PathBuf;

#[derive(Args)]
pub struct Against {
    /// Your own known machines: a record, or a folder with a record or a folder for each
    #[arg(long, value_name = "PATH")]
    pub against: Vec<PathBuf>,
}

fn summarise(record: &Record) -> Sighting {
    Sighting::new(record, machine(&record.host))
}

/// The records of one boot are one machine's.
fn of_files(files: &[PathBuf]) -> Checked<Vec<Known>> {
    let read = folders::each(files, Skip::WhatIsNoRecord, |path, record| {
        (
            record.host.boot_id.clone(),
            Source::of(path, &record),
            summarise(&record),
        )
    })?;
    let mut machines: Vec<(String, Source, Vec<Sighting>)> = Vec::new();
    for (boot, source, run) in read.kept {
        match machines
            .iter_mut()
            .find(|(known, ..)| *known == boot && boot != UNKNOWN)
        {
            Some((.., runs)) => runs.push(run),
            None => machines.push((boot, source, vec![run])),
        }
    }
    let names = Source::names(machines.iter().map(|(_, source, _)| source));
    Ok(names
        .into_iter()
        .zip(machines)
        .map(|(name, (.., runs))| Known::new(name, &runs))
        .collect())
}

/// A machine for each folder within a path, and then those of all the loose records.
fn at(paths: &[PathBuf]) -> Checked<Vec<Known>> {
    let mut known = Vec::new();
    let mut loose = Vec::new();
    for path in paths {
        let folders = folders::folders_in(path);
        for (name, files) in &folders {
            let runs = folders::each(files, Skip::WhatIsNoRecord, |_, record| {
                summarise(&record)
            })?;
            known.push(Known::new(name.clone(), &runs.kept));
        }
        match folders::files_in(path) {
            Ok(files) => loose.extend(files),
            Err(why) if folders.is_empty() => return Err(why),
            Err(_) => {}
        }
    }
    if !loose.is_empty() {
        known.extend(of_files(&loose)?);
    }
    Ok(known)
}

impl Against {
    pub fn read(&self) -> Checked<Vec<Known>> {
        if self.against.is_empty() {
            return Ok(Known::built_in());
        }
        at(&self.against).map_err(|why| format!("--against: {why}"))
    }
}
