//! `latfloor run --baseline`: measure, take a second look at what is suspect, and compare.

use super::judging;
use super::measuring::Measuring;
use super::showing::Showing;
use crate::jobs::compare::baseline::{self, ComparedRun};
use crate::jobs::compare::second_look;
use crate::jobs::compare::{Names, compare_chosen};
use crate::measure::session::Session;
use crate::refusal::Checked;
use crate::store::folders::{self, Skip};
use crate::store::selection::Selection;
use latfloor::record::Record;
use latfloor::system::exit::Exit;
use std::path::PathBuf;

pub fn execute(
    path: &PathBuf,
    threshold_percent: f64,
    measuring: &Measuring,
    showing: &Showing,
) -> Checked<Exit> {
    let files = folders::files_in_all(std::slice::from_ref(path))?;
    let mut request = measuring.request();
    request.inputs.extend(files.iter().cloned());
    // A command or function that the baseline lacks is still measured, and the comparison then says so.
    let selection = Selection::new(&measuring.filters);
    let mut baseline = folders::each(&files, Skip::Nothing, |_, record| record)?.kept;
    baseline::leave_out_gated(&mut baseline, path)?;
    for record in &baseline {
        selection.note_cases(record);
    }
    selection
        .check()
        .map_err(|why| format!("--baseline: {why}"))?;

    let compare = |records: &[Record]| {
        compare_chosen(
            [baseline.clone(), records.into()],
            threshold_percent,
            &request.filters,
            Names::default(),
        )
    };
    let configurations = [measuring.configuration("")?];
    let session = Session::new(&request, &configurations)?;
    let measured = measuring.keep(&[""], &request.inputs, showing, || {
        let mut records = session.measure_with(Some(second_look::sequel(&compare, &request)));
        records[0].run.get_or_insert_default().gated = true;
        records
    })?;

    let run = ComparedRun {
        record: &measured.records[0],
        comparison: compare(&measured.records),
    };
    let shown = showing.report(&run, Some(measured.kept));
    let exit = match measured.exit {
        Exit::Interrupted { .. } => measured.exit,
        _ => judging::gate(&run.comparison),
    };
    Ok(exit.or(shown))
}
