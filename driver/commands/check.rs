//! `latfloor check`.

use super::limiting::Limiting;
use super::showing::Showing;
use crate::figure::runs::each_once;
use crate::jobs::limits::{Checks, Judged};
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

pub fn execute(arguments: &Arguments) -> Checked<Exit> {
    let Arguments {
        records,
        pool,
        limiting,
        showing,
    } = arguments;
    if limiting.is_empty() {
        return Err("give the limits, with --max RULE or --limits FILE".into());
    }
    let (limits, _) = limiting.read(&[])?;
    let files = folders::files_below_all(records)?;
    showing.check(&[&files[..], &limiting.limits].concat())?;

    // No unreadable record is skipped, because its host would then pass without being judged.
    let ids = limits.ids();
    let read = folders::each(&files, Skip::Nothing, |path, mut record| {
        record
            .cases
            .retain(|case| ids.contains(&case.id) || case.cause_report().is_some());
        (RecordOrigin::of(path, &record), record)
    })?;
    let machines = if *pool {
        RecordOrigin::by_machine(read.kept)
    } else {
        let (origins, records): (Vec<_>, Vec<_>) = read.kept.into_iter().unzip();
        let alone = records.into_iter().map(|record| vec![record]);
        RecordOrigin::names(&origins)
            .into_iter()
            .zip(alone)
            .collect()
    };
    let judged = machines.into_iter().map(|(name, mut runs)| {
        runs.order_by_key(date::started);
        Judged::new(name, &limits, &each_once(&runs))
    });
    let judged = Vec::from_iter(judged);

    let checks = Checks::new(&judged);
    Ok(checks.exit().or(showing.report(&checks, None)))
}
