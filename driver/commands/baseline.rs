//! `latfloor run --baseline`: measure, compare, and measure the suspects again before failing them.

use super::judging;
use super::measuring::Measuring;
use super::showing::Showing;
use crate::jobs::compare::again::measure_again;
use crate::jobs::compare::baseline::{ComparedRun, suspects};
use crate::jobs::compare::{Names, compare_chosen};
use crate::measure::session::Session;
use crate::refusal::Checked;
use crate::store::folders::{self, Skip};
use crate::store::selection::Selection;
use latfloor::record::Record;
use latfloor::system::exit::Exit;
use latfloor::term::{self, units::some_of};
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
    let selection = Selection::new(&request.filters);
    let baseline = folders::each(&files, Skip::Nothing, |_, record| record)?.kept;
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
