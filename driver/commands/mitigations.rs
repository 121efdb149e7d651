//! `latfloor mitigations`.

use super::judging::Judging;
use super::measuring::{MeasuredRun, Measuring};
use crate::jobs::compare::compare;
use crate::jobs::mitigations::estimate::CostEstimate;
use crate::jobs::mitigations::{price, report::Prices};
use crate::measure::request::{Configuration, Effort};
use crate::measure::session::Session;
use crate::refusal::Checked;
use clap::Args;
use latfloor::system::exit::Exit;
use latfloor::system::signals;
use latfloor::system::speculation::Mitigation;
use latfloor::term::units::some_of;
use std::time::Duration;

const BUDGET_FOR_SEQUENCES: Duration = Duration::from_secs(8);

#[derive(Args)]
pub struct Arguments {
    /// Price just this set, all on together [default: each by itself]
    #[arg(
        long,
        value_name = "LIST",
        value_delimiter = ',',
        conflicts_with = "mitigate"
    )]
    enable: Vec<Mitigation>,
    #[command(flatten)]
    measuring: Measuring,
    #[command(flatten)]
    judging: Judging,
}

/// Times the mitigations' instruction sequences, and getpid as a system call to weigh them against.
fn measure_sequences(measuring: &Measuring, judging: &Judging) -> Checked<MeasuredRun> {
    let mut request = measuring.request();
    request.filters = vec!["mitigation".into(), "getpid/loop".into()];
    request.precision_percent = None;
    let is_usual = request.effort == Effort::Usual && !request.fixes_rounds();
    request.budget = is_usual.then_some(BUDGET_FOR_SEQUENCES);
    request.load_cpus = None;

    let configuration = Configuration {
        load: None,
        ..measuring.configuration("sequences")?
    };
    measuring.carry_out(&request, &[configuration], &judging.showing)
}

pub fn execute(arguments: &Arguments) -> Checked<Exit> {
    let Arguments {
        enable,
        measuring,
        judging,
    } = arguments;
    measuring.own_cases.check(false)?;
    if !measuring.conditions.mitigate.is_empty() {
        return Err("--mitigate would apply to the baseline too; choose with --enable".into());
    }

    let mut request = measuring.request();
    let mut prices = price::plan(enable);
    let mut configurations = vec![measuring.configuration("off")?];
    for price in prices.iter().filter(|price| price.reason.is_none()) {
        configurations.push(Configuration {
            mitigate: price.set.clone(),
            ..measuring.configuration(&price.name)?
        });
    }
    // This checks the arguments before anything is measured, even if no mitigation can be switched.
    let own_cases = Session::new(&request, &configurations)?.own_cases();

    let sequences = measure_sequences(measuring, judging)?;
    let estimate = CostEstimate::of(&sequences.records[0]);
    let any_is_priced = enable.is_empty() && estimate.all.iter().any(|priced| priced.ns.is_ok());
    let mut exit = sequences.exit;
    let mut kept = sequences.kept;

    if configurations.len() > 1 && signals::interruption().is_none() {
        let threshold = judging.threshold(false);
        request.threshold_percent = Some(threshold);
        let run = measuring.carry_out(&request, &configurations, &judging.showing)?;
        if exit == Exit::NothingSupported {
            exit = Exit::Measured;
        }
        exit = exit.or(run.exit);
        kept.add(run.kept);

        let measured = prices.iter_mut().filter(|price| price.reason.is_none());
        for (price, mitigated) in measured.zip(run.records[1..].chunks(1)) {
            price.comparison = Some(compare(&run.records[..1], mitigated, threshold));
        }
    } else if !any_is_priced || !own_cases.is_empty() {
        exit = exit.or(Exit::NothingSupported);
    }

    // With nothing to turn on, the user's own cases are not run, and each price has to say so.
    let mut not_run = Vec::new();
    if configurations.len() == 1 && !own_cases.is_empty() {
        for reason in prices.iter_mut().flat_map(|price| &mut price.reason) {
            *reason += &format!(", so {} did not run", some_of(&own_cases));
        }
        not_run = own_cases;
    }

    let report = Prices::new(&sequences.records[0].host, estimate, &prices, not_run);
    let comparisons = prices.iter().flat_map(|price| &price.comparison);
    Ok(exit.or(judging.show(&report, comparisons, Some(kept))))
}
