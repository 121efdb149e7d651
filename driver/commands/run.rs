//! `latfloor run`.

use super::against::Against;
use super::judging;
use super::limiting::Limiting;
use super::measuring::Measuring;
use super::showing::Showing;
use crate::figure::thresholds::USUAL_THRESHOLD_PERCENT;
use crate::jobs::compare::baseline::{self, ComparedRun};
use crate::jobs::compare::{Names, compare_chosen, second_look};
use crate::jobs::limits::{Checks, Judged, causes, deciding};
use crate::jobs::summary::report::Summary;
use crate::measure::session::Session;
use crate::refusal::Checked;
use crate::store::folders::{self, Skip};
use crate::store::selection::Selection;
use clap::Args;
use latfloor::record::Record;
use latfloor::system::exit::Exit;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    measuring: Measuring,
    /// Hold the run to this record or folder, with a second look at what seems slower; exit 4 on a regression, and 1 if undecided
    #[arg(long, value_name = "PATH", conflicts_with_all = ["max", "limits", "against"])]
    baseline: Option<PathBuf>,
    /// The smallest change from the baseline that matters [default: 5]
    #[arg(long, value_name = "PERCENT", requires = "baseline", value_parser = judging::percentage)]
    threshold: Option<f64>,
    #[command(flatten)]
    limiting: Limiting,
    #[command(flatten)]
    against: Against,
    #[command(flatten)]
    showing: Showing,
}

/// Measures, takes a second look at what is suspect, and compares.
fn hold_to_baseline(path: &PathBuf, arguments: &Arguments) -> Checked<Exit> {
    let Arguments {
        measuring, showing, ..
    } = arguments;
    let files = folders::files_in_all(std::slice::from_ref(path))?;
    let mut baseline = folders::each(&files, Skip::Nothing, |_, record| record)?.kept;
    baseline::leave_out_gated(&mut baseline, path)?;

    // A command or function that the baseline lacks is still measured, and the comparison then says so.
    let selection = Selection::new(&measuring.filters);
    for record in &baseline {
        selection.note_cases(record);
    }
    selection
        .check()
        .map_err(|why| format!("--baseline: {why}"))?;

    let mut request = measuring.request();
    request.inputs.extend(files);
    let threshold = arguments.threshold.unwrap_or(USUAL_THRESHOLD_PERCENT);
    let compare = |records: &[Record]| {
        compare_chosen(
            [baseline.clone(), records.into()],
            threshold,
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

pub fn execute(arguments: &Arguments) -> Checked<Exit> {
    let Arguments {
        measuring,
        limiting,
        against,
        showing,
        ..
    } = arguments;
    measuring.own_cases.check(false)?;
    if let Some(path) = &arguments.baseline {
        return hold_to_baseline(path, arguments);
    }

    let reference_machines = against.read()?;
    let (limits, options) = limiting.read(&measuring.set)?;
    let mut request = measuring.request();
    request
        .inputs
        .extend([&limiting.limits[..], &against.against].concat());
    let mut sequel = None;
    if !limiting.is_empty() {
        let is_alone = request.filters.is_empty();
        if measuring.filters.is_empty() {
            request.filters.extend(limits.ids());
            request.skips_references = true;
            request.conditions.causes.get_or_insert(Duration::ZERO);
        }
        request.settings.extend(options);
        request.single_calls = deciding::single_calls(&limits);
        if request.rounds.is_none() {
            sequel = Some(deciding::sequel(&limits, &request, is_alone));
        }
    }

    let configurations = [measuring.configuration("")?];
    let session = Session::new(&request, &configurations)?;
    let measured = measuring.keep(&[""], &request.inputs, showing, || {
        let mut records = session.measure_with(sequel);
        causes::search_if_exceeded(
            &limits,
            &mut records[0],
            measuring.request(),
            &configurations[0],
        );
        records
    })?;
    let record = &measured.records[0];
    let [judged, judged_with_names] = [record, &measured.with_names].map(|record| {
        let name = record.label.clone().unwrap_or("this run".into());
        (!limiting.is_empty()).then(|| Judged::new(name, &limits, std::slice::from_ref(record)))
    });

    let mut summary = Summary::of_run(record, &reference_machines, judged.as_ref());
    summary.with_names = &measured.with_names;
    summary.judged_with_names = judged_with_names.as_ref();
    let exit = Checks::new(judged.as_slice())
        .exit()
        .or(measured.exit)
        .unless_interrupted();
    Ok(exit.or(showing.report(&summary, Some(measured.kept))))
}
