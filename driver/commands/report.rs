//! `latfloor report`.

use super::showing::Showing;
use crate::analyse::fleet::{Fleet, Member};
use crate::present::{findings, html, json, view};
use crate::refusal::Checked;
use crate::store::read;
use clap::Args;
use latfloor::system::exit::Exit;
use std::path::PathBuf;

#[derive(Args)]
pub struct Arguments {
    /// Records, or folders of records
    #[arg(value_name = "RECORD", required = true)]
    records: Vec<PathBuf>,
    #[command(flatten)]
    showing: Showing,
}

pub fn execute(arguments: &Arguments) -> Checked<Exit> {
    let showing = &arguments.showing;
    showing.check()?;
    let mut files = Vec::new();
    for path in &arguments.records {
        files.extend(read::files_in(path)?);
    }

    if let [file] = &files[..] {
        let record = read::record(file)?;
        return Ok(showing.show(
            || view::record::describe(&record),
            || json::with_key(&record, "findings", &findings::of(&record)),
            || html::record::page(&record),
        ));
    }
    let fleet = Fleet::new(read::each(&files, Member::new)?);
    Ok(showing.show(
        || view::fleet::describe(&fleet),
        || json::line(&fleet),
        || html::fleet::page(&fleet),
    ))
}
