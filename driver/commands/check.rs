//! `latfloor check`.

use super::limiting::Limiting;
use super::showing::Showing;
use crate::figure::runs::each_once;
use crate::jobs::limits::{Checks, Judged, Limits};
use crate::refusal::Checked;
use crate::store::date;
use crate::store::folders::{self, Skip};
use crate::store::origin::RecordOrigin;
use clap::Args;
use latfloor::statistics::sorting::Sorting;
use latfloor::system::exit::Exit;
use std::path::PathBuf;

#[derive(Args)]
pub struct Arguments {
    /// Records, or folders with records at any depth; without --pool, each is judged by itself
    #[arg(value_name = "RECORD", required = true)]
    records: Vec<PathBuf>,
    /// Give one verdict for each machine, from all the runs of its boot
    #[arg(long)]
    pool: bool,
    #[command(flatten)]
    limiting: Limiting,
    #[command(flatten)]
    showing: Showing,
}

// Neither of these skips an unreadable record, because its host would then pass without being judged.

/// Judges each record as it is read, so that a fleet's records need not fit in memory.
fn each_alone<'a>(files: &[PathBuf], limits: &'a Limits) -> Checked<Vec<Judged<'a>>> {
    let read = folders::each(files, Skip::Nothing, |path, record| {
        (
            RecordOrigin::of(path, &record),
            Judged::new(String::new(), limits, &[record]),
        )
    })?;
    let names = RecordOrigin::names(read.kept.iter().map(|(origin, _)| origin));
    let named = names.into_iter().zip(read.kept);
    Ok(named
        .map(|(name, (_, judged))| Judged { name, ..judged })
        .collect())
}

fn pooled<'a>(files: &[PathBuf], limits: &'a Limits) -> Checked<Vec<Judged<'a>>> {
    let ids = limits.ids();
    let read = folders::each(files, Skip::Nothing, |path, mut record| {
        record
            .cases
            .retain(|case| ids.contains(&case.id) || case.cause_report().is_some());
        (RecordOrigin::of(path, &record), record)
    })?;

    let machines = RecordOrigin::by_machine(read.kept).into_iter();
    let judged = machines.map(|(name, mut runs)| {
        runs.order_by_key(date::started);
        Judged::new(name, limits, &each_once(&runs))
    });
    Ok(judged.collect())
}

pub fn execute(arguments: &Arguments) -> Checked<Exit> {
    let Arguments {
        limiting, showing, ..
    } = arguments;
    if limiting.is_empty() {
        return Err("give the limits, with --max RULE or --limits FILE".into());
    }
    let (limits, _) = limiting.read(&[])?;
    let files = folders::files_below_all(&arguments.records)?;
    showing.check(&[&files[..], &limiting.limits].concat())?;

    let judge = if arguments.pool { pooled } else { each_alone };
    let judged = judge(&files, &limits)?;
    let checks = Checks::new(&judged);
    Ok(checks.exit().or(showing.report(&checks, None)))
}
