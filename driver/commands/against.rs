//! The option of every command that shows a run beside reference machines.

use crate::jobs::boots::UNFILED;
use crate::jobs::summary::reference::ReferenceMachine;
use crate::refusal::Checked;
use crate::store::folders::{self, Skip};
use crate::store::origin::RecordOrigin;
use clap::Args;
use latfloor::record::UNKNOWN;
use std::path::PathBuf;

#[derive(Args)]
pub struct Against {
    /// Your own reference machines: a record, a campaign, or a folder with a record or a folder for each
    #[arg(long, value_name = "PATH")]
    pub against: Vec<PathBuf>,
}

/// Makes one machine of the records that share a boot.
fn of_files(files: &[PathBuf]) -> Checked<Vec<ReferenceMachine>> {
    let read = folders::each(files, Skip::WhatIsNoRecord, |path, record| {
        (
            record.host.boot_id.clone(),
            RecordOrigin::of(path, &record),
            ReferenceMachine::of_run(&record),
        )
    })?;
    let mut machines: Vec<(String, RecordOrigin, Vec<ReferenceMachine>)> = Vec::new();
    for (boot, origin, run) in read.kept {
        match machines
            .iter_mut()
            .find(|(earlier, ..)| *earlier == boot && boot != UNKNOWN)
        {
            Some((.., runs)) => runs.push(run),
            None => machines.push((boot, origin, vec![run])),
        }
    }
    let names = RecordOrigin::names(machines.iter().map(|(_, origin, _)| origin));
    Ok(names
        .into_iter()
        .zip(machines)
        .map(|(name, (.., runs))| ReferenceMachine::new(name, &runs))
        .collect())
}

/// Makes a machine of each folder within a path, followed by the machines of all records outside
/// those folders.
fn at(paths: &[PathBuf]) -> Checked<Vec<ReferenceMachine>> {
    let mut reference_machines = Vec::new();
    let mut loose = Vec::new();
    for path in paths {
        let mut folders = folders::folders_in(path);
        let is_campaign = path.join("campaign.json").is_file();
        folders.retain(|name, _| !(is_campaign && name == UNFILED));
        for (name, files) in &folders {
            let runs = folders::each(files, Skip::WhatIsNoRecord, |_, record| {
                ReferenceMachine::of_run(&record)
            })?;
            reference_machines.push(ReferenceMachine::new(name.clone(), &runs.kept));
        }
        match folders::files_in(path) {
            _ if is_campaign && !folders.is_empty() => {}
            Ok(files) => loose.extend(files),
            Err(why) if folders.is_empty() => return Err(why),
            Err(_) => {}
        }
    }
    if !loose.is_empty() {
        reference_machines.extend(of_files(&loose)?);
    }
    Ok(reference_machines)
}

impl Against {
    pub fn read(&self) -> Checked<Vec<ReferenceMachine>> {
        if self.against.is_empty() {
            return Ok(ReferenceMachine::built_in());
        }
        at(&self.against).map_err(|why| format!("--against: {why}"))
    }
}
