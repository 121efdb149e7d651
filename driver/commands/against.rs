//! The option of every command that shows a run beside reference machines.

use crate::jobs::boots::UNFILED;
use crate::jobs::summary::reference::ReferenceMachine;
use crate::machine::runs::Machine;
use crate::refusal::Checked;
use crate::store::folders::{self, Skip};
use clap::Args;
use latfloor::system::exit::Exit;
use latfloor::term;
use std::path::PathBuf;

#[derive(Args)]
pub struct Against {
    /// Your own reference machines: a record, a campaign, or a folder with a record or a folder for each
    #[arg(long, value_name = "PATH")]
    pub against: Vec<PathBuf>,
}

fn runs_in(files: &[PathBuf]) -> Checked<Vec<Machine>> {
    let read = folders::each(files, Skip::WhatIsNoRecord, |path, record| {
        Machine::of_run(path, &record)
    })?;
    Ok(read.kept)
}

/// Makes a machine of each folder within a path, followed by the machines of all records outside
/// those folders.
fn at(paths: &[PathBuf]) -> Checked<Vec<ReferenceMachine>> {
    let mut machines = Vec::new();
    let mut loose = Vec::new();
    for path in paths {
        let mut folders = folders::folders_in(path);
        let is_campaign = path.join("campaign.json").is_file();
        folders.retain(|name, _| !(is_campaign && name == UNFILED));
        for (name, files) in &folders {
            machines.push(Machine::join(name.clone(), runs_in(files)?));
        }
        match folders::files_in(path) {
            _ if is_campaign && !folders.is_empty() => {}
            Ok(files) => loose.extend(files),
            Err(why) if folders.is_empty() => return Err(why),
            Err(_) => {}
        }
    }
    if !loose.is_empty() {
        machines.extend(Machine::by_boot(runs_in(&loose)?, &mut Vec::new()));
    }
    Ok(machines.iter().map(ReferenceMachine::of).collect())
}

impl Against {
    pub fn read(&self) -> Checked<Vec<ReferenceMachine>> {
        if self.against.is_empty() {
            return Ok(ReferenceMachine::built_in());
        }
        at(&self.against).map_err(|why| format!("--against: {why}"))
    }

    /// Prints their summaries in the form in which they are built in.
    pub fn print(&self) -> Checked<Exit> {
        let line = |machine| serde_json::to_string(&machine).unwrap_or_default();
        let lines = Vec::from_iter(self.read()?.into_iter().map(line));
        Ok(term::print(&format!("[\n{}\n]\n", lines.join(",\n"))))
    }
}
