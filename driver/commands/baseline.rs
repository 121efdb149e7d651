//! `latfloor run --baseline`: measure, compare, and measure the suspects again before failing them.

use super::judging;
use super::measuring::Measuring;
use super::showing::Showing;
use crate::jobs::compare::{CaseChange, Comparison, compare_chosen};
use crate::measure::again::measure_again;
use crate::measure::session::Session;
use crate::output::json;
use crate::refusal::Checked;
use crate::store::folders::{self, Skip};
use crate::store::selection::Selection;
use latfloor::record::{Quantity, Record};
use latfloor::system::exit::Exit;
use latfloor::term::{self, units::some_of};
use std::path::PathBuf;

/// The ids of the cases that would fail the check by their figures, or that might with more of a floor.
fn suspects(comparison: &Comparison) -> Vec<String> {
    let may_be_slower = |case: &CaseChange| {
        let floor = case.of(Quantity::Floor).and_then(|floor| floor.ratio);
        case.lacks_floors() && floor > Some(1.0 + comparison.threshold_percent / 100.0)
    };
    let failing = comparison.gating().filter(|case| {
        case.regressed()
            || case.looks_far_slower()
            || case.may_hide_regression()
            || may_be_slower(case)
    });
    let mut ids = Vec::from_iter(failing.map(|case| case.name.id.clone()));
    ids.dedup();
    ids
}

pub fn execute(
    path: &PathBuf,
    threshold_percent: f64,
    measuring: &Measuring,
    showing: &Showing,
) -> Checked<Exit> {
    let files = folders::files_in_all(std::slice::from_ref(path))?;
    let mut request = measuring.request();
    request.inputs.extend(files.iter().cloned());
    let selection = Selection::new(&request.filters);
    let baseline = folders::each(&files, Skip::Nothing, |_, record| record)?.kept;
    for record in &baseline {
        selection.note_cases(record);
    }
    selection
        .check()
        .map_err(|why| format!("--baseline: {why}"))?;

    let compare = |records: &[Record]| {
        compare_chosen(&baseline, records, threshold_percent, &request.filters)
    };
    let configurations = [measuring.configuration("")?];
    let session = Session::new(&request, &configurations)?;
    let measured = measuring.keep(&[""], &request.inputs, showing, || {
        let mut records = session.measure();
        let suspects = suspects(&compare(&records));
        if !suspects.is_empty() && !records[0].partial {
            term::note(&format!(
                "measuring {} again, to be sure",
                some_of(&suspects)
            ));
            if let Err(why) = measure_again(
                &mut records[0],
                suspects,
                measuring.request(),
                &configurations,
            ) {
                term::note(&format!("warning: the first figures stand, because {why}"));
            }
        }
        records
    })?;

    let records = &measured.records;
    let comparison = compare(records);
    let shown = showing.show(
        || crate::jobs::compare::conclusion::describe(&comparison),
        || {
            json::with_keys(
                &records[0],
                [(
                    "comparison",
                    crate::jobs::compare::json::comparison(&comparison),
                )],
            )
        },
        || crate::jobs::compare::charts::page(&comparison, &baseline, records),
        Some(measured.kept),
    );
    let exit = match measured.exit {
        Exit::Interrupted { .. } => measured.exit,
        _ => judging::gate(&comparison),
    };
    Ok(exit.or(shown))
}
