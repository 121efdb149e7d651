//! `latfloor report`.

use super::against::Against;
use super::showing::Showing;
use super::watch;
use crate::jobs::fleet::{Fleet, brief::Brief};
use crate::jobs::summary::report::Summary;
use crate::jobs::sweep::report::SweepReport;
use crate::jobs::watch::{log, requests};
use crate::machine::runs::Machine;
use crate::refusal::Checked;
use crate::store::folders::{self, Skip};
use crate::store::read;
use crate::store::selection::Selection;
use clap::Args;
use latfloor::system::exit::Exit;
use std::path::PathBuf;

#[derive(Args)]
pub struct Arguments {
    /// Records, folders of records, or the logs of a watch; - is standard input
    #[arg(value_name = "RECORD", required = true)]
    records: Vec<PathBuf>,
    /// Show only the headline cases, of one machine or of a few side by side; the runs of one boot are one machine
    #[arg(long, conflicts_with_all = ["against", "events", "verbose"])]
    brief: bool,
    #[command(flatten)]
    against: Against,
    /// Only this probe, such as tcp, or this case, such as tcp/spinning; may be repeated
    #[arg(long, value_name = "FILTER", value_delimiter = ',')]
    only: Vec<String>,
    #[command(flatten)]
    requests: requests::Options,
    /// For a log: keep the names of programs in a page or in Markdown
    #[arg(long)]
    names: bool,
    #[command(flatten)]
    showing: Showing,
}

pub fn execute(arguments: &Arguments) -> Checked<Exit> {
    let showing = &arguments.showing;

    if log::are_logs(&arguments.records)? {
        if !arguments.only.is_empty() || !arguments.against.against.is_empty() || arguments.brief {
            return Err(
                "--only, --against and --brief are for records, and this is a watch's log".into(),
            );
        }
        return watch::report(
            &arguments.records,
            &arguments.requests,
            arguments.names,
            showing,
        );
    }
    if !arguments.requests.events.is_empty() {
        return Err("--events is for the log of latfloor watch, and this is no such log".into());
    }

    let files = folders::files_in_all(&arguments.records)?;
    showing.check(&files)?;

    let selection = Selection::new(&arguments.only);
    if let ([file], false) = (&files[..], arguments.brief) {
        let record = selection.narrow(read::record(file)?);
        selection.check()?;
        let machines = arguments.against.read()?;
        let mut summary = Summary::of_saved(&record, &machines);
        summary.is_selection = !arguments.only.is_empty();
        return Ok(match record.sweep {
            Some(_) => showing.report(&SweepReport::of_saved(summary), None),
            None => showing.report(&summary, None),
        });
    }
    if !arguments.against.against.is_empty() {
        return Err(
            "--against is for one record; a fleet's hosts are held against each other".into(),
        );
    }
    let mut read = folders::each(&files, Skip::AllUnreadable, |path, record| {
        Machine::of_run(path, &selection.narrow(record))
    })?;
    selection.check()?;
    let machines = Machine::by_boot(read.kept, &mut read.skipped);
    if machines.is_empty() {
        return Err("none of the records measured a case".into());
    }
    Ok(if arguments.brief {
        showing.report(&Brief::new(&machines, read.skipped)?, None)
    } else {
        showing.report(&Fleet::new(machines, read.skipped), None)
    })
}
