//! `latfloor run`.

use super::measuring::Measuring;
use super::showing::Showing;
use crate::measure::session::Session;
use crate::present::{html, view};
use crate::refusal::Checked;
use crate::store::save;
use clap::Args;
use latfloor::system::exit::Exit;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    measuring: Measuring,
    #[command(flatten)]
    showing: Showing,
    /// Also write a page beside the record
    #[arg(long)]
    page: bool,
}

pub fn execute(arguments: &Arguments) -> Checked<Exit> {
    let Arguments {
        measuring,
        showing,
        page,
    } = arguments;
    showing.check()?;
    let destination = measuring.destination()?;
    let configurations = [measuring.configuration("")?];
    let record = Session::new(&measuring.request(), &configurations)?
        .measure()
        .remove(0);

    let shown = showing.show(
        || view::record::describe(&record),
        || record.to_json(),
        || html::record::page(&record),
    );
    let saved = match destination.save(&record, "") {
        Some(path) if *page && path.is_file() && path.with_extension("html") != path => {
            save::page(&path.with_extension("html"), &html::record::page(&record))
        }
        Some(_) => Exit::Measured,
        // The record has been delivered, so a read-only folder that nobody named is no failure.
        None if showing.json && measuring.out.is_none() => Exit::Measured,
        None => Exit::Failed,
    };
    Ok(Exit::of(&record).or(saved).or(shown))
}
