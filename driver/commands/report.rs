//! `latfloor report`.

use super::showing::Showing;
use crate::analyse::fleet::{Fleet, Member};
use crate::present::{findings, html, json, view};
use crate::refusal::Checked;
use crate::store::folders::{self, Skip};
use crate::store::read;
use clap::Args;
use latfloor::record::Record;
use latfloor::system::exit::Exit;
use std::path::PathBuf;

#[derive(Args)]
pub struct Arguments {
    /// Records, or folders of records; - is standard input
    #[arg(value_name = "RECORD", required = true)]
    records: Vec<PathBuf>,
    #[command(flatten)]
    showing: Showing,
}

pub fn execute(arguments: &Arguments) -> Checked<Exit> {
    let showing = &arguments.showing;

    let mut files = Vec::new();
    for path in &arguments.records {
        files.extend(folders::files_in(path)?);
    }
    showing.check(&files)?;

    if let [file] = &files[..] {
        return Ok(show_record(showing, &read::record(file)?));
    }
    let members = folders::each(&files, Skip::AllUnreadable, Member::new)?;
    let fleet = Fleet::new(members.kept, members.skipped);
    Ok(showing.show(
        || view::fleet::describe(&fleet, !showing.markdown),
        || json::line(&fleet),
        || html::fleet::page(&fleet),
        None,
    ))
}

fn show_record(showing: &Showing, record: &Record) -> Exit {
    showing.show(
        || view::record::describe(record),
        || json::with_key(record, "findings", &findings::of(record)),
        || html::record::page(record),
        None,
    )
}
