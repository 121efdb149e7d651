//! `latfloor run`.

use super::against::Against;
use super::limiting::Limiting;
use super::measuring::Measuring;
use super::showing::Showing;
use super::{baseline, judging};
use crate::figure::thresholds::USUAL_THRESHOLD_PERCENT;
use crate::jobs::limits::{Checks, Judged, Limits, causes, deciding};
use crate::jobs::summary::report::Summary;
use crate::measure::request::Request;
use crate::measure::rounds::Sequel;
use crate::measure::session::Session;
use crate::refusal::Checked;
use clap::Args;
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

fn hold_to(
    limits: &Limits,
    options: Vec<String>,
    measuring: &Measuring,
    request: &mut Request,
) -> Option<Sequel<'static>> {
    let is_alone = request.filters.is_empty();
    if measuring.filters.is_empty() {
        request.filters.extend(limits.ids());
        request.skips_references = true;
        request.conditions.causes.get_or_insert(Duration::ZERO);
    }
    request.settings.extend(options);
    request.single_calls = deciding::single_calls(limits);
    request
        .rounds
        .is_none()
        .then(|| deciding::sequel(limits, request, is_alone))
}

pub fn execute(arguments: &Arguments) -> Checked<Exit> {
    let Arguments {
        measuring,
        baseline,
        threshold,
        limiting,
        against,
        showing,
    } = arguments;
    measuring.own_cases.check(false)?;
    if let Some(path) = baseline {
        return baseline::execute(
            path,
            threshold.unwrap_or(USUAL_THRESHOLD_PERCENT),
            measuring,
            showing,
        );
    }

    let reference_machines = against.read()?;
    let (limits, options) = limiting.read(&measuring.set)?;
    let mut request = measuring.request();
    request
        .inputs
        .extend([&limiting.limits[..], &against.against].concat());
    let mut sequel = None;
    if !limiting.is_empty() {
        sequel = hold_to(&limits, options, measuring, &mut request);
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
