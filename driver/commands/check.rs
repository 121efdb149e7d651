//! `latfloor check`.

use super::limiting::Limiting;
use super::showing::Showing;
use crate::jobs::limits::{Checks, Judged};
use crate::refusal::Checked;
use crate::store::folders::{self, Skip};
use crate::store::origin::RecordOrigin;
use clap::Args;
use latfloor::system::exit::Exit;
use std::path::PathBuf;

#[derive(Args)]
pub struct Arguments {
    /// Records, or folders with records at any depth; each is judged by itself
    #[arg(value_name = "RECORD", required = true)]
    records: Vec<PathBuf>,
    #[command(flatten)]
    limiting: Limiting,
    #[command(flatten)]
    showing: Showing,
}

pub fn execute(arguments: &Arguments) -> Checked<Exit> {
    let Arguments {
        records,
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
    let read = folders::each(&files, Skip::Nothing, |path, record| {
        (RecordOrigin::of(path, &record), limits.judge(&record))
    })?;
    let (origins, judgements): (Vec<_>, Vec<_>) = read.kept.into_iter().unzip();
    let named = RecordOrigin::names(&origins).into_iter().zip(judgements);
    let judged: Vec<Judged> = named
        .map(|(name, judgements)| Judged { name, judgements })
        .collect();

    let checks = Checks::new(&judged);
    Ok(checks.exit().or(showing.report(&checks, None)))
}
