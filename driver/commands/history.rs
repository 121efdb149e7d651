//! `latfloor history`.

use super::showing::Showing;
use crate::jobs::history::{FEWEST_RUNS, History, HistoryRun};
use crate::refusal::Checked;
use crate::store::folders::{self, Skip};
use crate::store::origin::Exclusion;
use crate::store::selection::Selection;
use clap::Args;
use latfloor::system::exit::Exit;
use latfloor::term::{self, units::some_of};
use std::path::PathBuf;

#[derive(Args)]
pub struct Arguments {
    /// One machine's records, or folders of them, in any order
    #[arg(value_name = "RECORD", required = true)]
    records: Vec<PathBuf>,
    /// Exit 4 if a case's latest runs are worse than its established level, and 1 if that can't be told
    #[arg(long)]
    check: bool,
    /// Only this probe, such as tcp, or this case, such as tcp/spinning; may be repeated
    #[arg(long, value_name = "FILTER")]
    only: Vec<String>,
    #[command(flatten)]
    showing: Showing,
}

/// The status that `--check` gives, with its reason on standard error.
fn gate(history: &History) -> Exit {
    let regressions = history.regressions();
    let lapsed = history.lapsed_regressions();
    let mut unsupported = history.newly_unsupported();
    unsupported.extend(history.newly_missing_their_cache());
    let mut excluded = history.excluded.iter();
    let undated = excluded.find(|run| matches!(run.reason, Exclusion::NoStartTime));
    let failed = history.runs.last().map_or(&[][..], |run| &run.failed);
    let (exit, reason) = if !regressions.is_empty() {
        (
            Exit::Regression,
            format!("the latest level is worse in {}", some_of(&regressions)),
        )
    } else if !lapsed.is_empty() {
        (
            Exit::Failed,
            format!(
                "{} got worse, and the latest runs did not measure that",
                some_of(&lapsed)
            ),
        )
    } else if !unsupported.is_empty() {
        (
            Exit::Failed,
            format!(
                "the latest run could no longer measure {}",
                some_of(&unsupported)
            ),
        )
    } else if let Some(run) = undated {
        (
            Exit::Failed,
            format!("{} has no start time, and may be the latest run", run.name),
        )
    } else if failed.is_empty() && history.runs.last().is_some_and(|run| run.is_empty) {
        (Exit::Failed, "the latest run measured no case".into())
    } else if !history.can_be_judged() {
        (
            Exit::Failed,
            format!("a step takes {FEWEST_RUNS} runs of a case that is still measured"),
        )
    } else if !failed.is_empty() {
        (
            Exit::Failed,
            format!("in the latest run, {} failed", some_of(failed)),
        )
    } else {
        return Exit::Measured;
    };
    term::note(&format!("check failed: {reason}"));
    exit
}

pub fn execute(arguments: &Arguments) -> Checked<Exit> {
    let Arguments {
        records,
        check,
        only,
        showing,
    } = arguments;
    let files = folders::files_in_all(records)?;
    showing.check(&files)?;

    let skip = if *check {
        Skip::Nothing
    } else {
        Skip::AllUnreadable
    };
    let selection = Selection::new(only);
    let runs = folders::each(&files, skip, |path, record| {
        HistoryRun::new(path, selection.narrow(record))
    })?;
    selection.check()?;
    let history = History {
        named: only.clone(),
        ..History::new(runs.kept, runs.skipped)
    };
    if history.runs.is_empty() {
        return Err(format!(
            "no record has a place in time: {}",
            some_of(&crate::jobs::history::view::skipped(&history))
        ));
    }

    let shown = showing.show(
        || crate::jobs::history::view::describe(&history),
        || crate::jobs::history::view::as_json(&history),
        || crate::jobs::history::charts::page(&history),
        None,
    );
    Ok(if *check {
        gate(&history).or(shown)
    } else {
        shown
    })
}
