//! `latfloor sweep`.

use super::measuring::Measuring;
use super::showing::Showing;
use crate::jobs::sweep::report::SweepReport;
use crate::jobs::sweep::{curves, values};
use crate::measure::request::{Configuration, Effort};
use crate::measure::session::Session;
use crate::refusal::Checked;
use clap::Args;
use latfloor::record::Record;
use latfloor::system::exit::Exit;
use latfloor::term::naming::hide_programs;

/// Few rounds are enough, because each point of a curve is corroborated by the points beside it.
const ROUNDS: u32 = 5;

#[derive(Args)]
pub struct Arguments {
    /// The option and its values: a list, in which a range such as 4K..256M doubles
    #[arg(long, value_name = "PROBE.OPTION=VALUES")]
    over: String,
    #[command(flatten)]
    measuring: Measuring,
    #[command(flatten)]
    showing: Showing,
}

pub fn execute(arguments: &Arguments) -> Checked<Exit> {
    let Arguments {
        over,
        measuring,
        showing,
    } = arguments;
    measuring.own_cases.check(false)?;
    let plain = measuring.configuration("")?;
    let mut request = measuring.request();
    let (sweep, filters) = values::plan(over, &request.filters, &plain.suite)?;
    request.filters = filters;
    if request.effort != Effort::Thorough && !request.sets_a_goal() {
        request.rounds.get_or_insert(ROUNDS);
    }

    let at = |text: &str| Configuration {
        name: text.into(),
        settings: vec![format!("{}={text}", sweep.option)],
        ..plain.clone()
    };
    let configurations: Vec<_> = sweep.values.iter().map(|value| at(&value.text)).collect();
    let session = Session::new(&request, &configurations)?;

    let mut points = Vec::new();
    let measured = measuring.keep(&[""], &request.inputs, showing, || {
        points = session.measure();
        vec![Record {
            label: request.label.clone(),
            ..curves::join(sweep, &points)
        }]
    })?;

    if !measuring.conditions.names {
        points.iter_mut().for_each(hide_programs);
    }
    let report = SweepReport::of_run(&measured.records[0], &points);
    let shown = showing.report(&report, Some(measured.kept));
    Ok(measured.exit.or(shown))
}
