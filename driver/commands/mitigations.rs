//! `latfloor mitigations`.

use super::judging::Judging;
use super::measuring::{MeasuredRun, Measuring};
use crate::jobs::compare;
use crate::jobs::mitigations::estimate::CostEstimate;
use crate::jobs::mitigations::price::Price;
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

/// Why this set can't be switched, if it can't. Each mitigation is turned on and off in the driver,
/// which proves that the switch works and leaves it off for the baseline's probes to inherit.
fn why_unswitchable(set: &[Mitigation]) -> Option<String> {
    for mitigation in set {
        if let Some(why) = mitigation.state().why_fixed() {
            return Some(format!("{mitigation} can't be switched: {why}"));
        }
        if let Err(stop) = mitigation
            .switch(true)
            .and_then(|()| mitigation.switch(false))
        {
            return Some(stop.reason().into());
        }
    }
    None
}

/// A price for each set, and the configurations to measure, with the baseline first.
fn plan(arguments: &Arguments) -> Checked<(Vec<Price>, Vec<Configuration>)> {
    let measuring = &arguments.measuring;
    if !measuring.conditions.mitigate.is_empty() {
        return Err("--mitigate would apply to the baseline too; choose with --enable".into());
    }
    let sets = if arguments.enable.is_empty() {
        Mitigation::ALL.map(|one| vec![one]).to_vec()
    } else {
        vec![arguments.enable.clone()]
    };

    let mut prices = Vec::new();
    let mut configurations = vec![measuring.configuration("off")?];
    for mitigate in sets {
        let name = Mitigation::list(&mitigate);
        let reason = why_unswitchable(&mitigate);
        if reason.is_none() {
            configurations.push(Configuration {
                mitigate,
                ..measuring.configuration(&name)?
            });
        }
        prices.push(Price {
            name,
            reason,
            comparison: None,
            record: None,
        });
    }
    Ok((prices, configurations))
}

/// Times the mitigations' instruction sequences, and getpid as a system call to weigh them against.
fn measure_sequences(measuring: &Measuring, judging: &Judging) -> Checked<MeasuredRun> {
    let mut request = measuring.request();
    request.filters = vec!["mitigation".into(), "getpid/loop".into()];
    request.precision_percent = None;
    request.budget = None;
    if request.effort == Effort::Usual
        && request.rounds.is_none()
        && request.conditions.time.is_none()
    {
        request.budget = Some(BUDGET_FOR_SEQUENCES);
    }

    let configuration = Configuration {
        load: None,
        ..measuring.configuration("sequences")?
    };
    request.load_cpus = None;
    measuring.carry_out(&request, &[configuration], &judging.showing)
}

pub fn execute(arguments: &Arguments) -> Checked<Exit> {
    let Arguments {
        measuring, judging, ..
    } = arguments;
    measuring.own_cases.check(false)?;
    let (mut prices, configurations) = plan(arguments)?;
    // This checks the arguments before anything is measured, even if no mitigation can be switched.
    let own_cases = Session::new(&measuring.request(), &configurations)?.own_cases();
    // With nothing to turn on, the user's own cases are not run, and each price has to say so.
    if configurations.len() == 1 && !own_cases.is_empty() {
        for reason in prices.iter_mut().filter_map(|price| price.reason.as_mut()) {
            *reason += &format!(", so {} did not run", some_of(&own_cases));
        }
    }

    let sequences = measure_sequences(measuring, judging)?;
    let host = &sequences.records[0].host;
    let estimate = CostEstimate::of(&sequences.records[0]);
    let any_is_priced =
        arguments.enable.is_empty() && estimate.all.iter().any(|priced| priced.ns.is_ok());
    let mut exit = sequences.exit;
    let mut kept = sequences.kept;

    let mut baseline = Vec::new();
    if configurations.len() > 1 && signals::interruption().is_none() {
        let run = measuring.measure(
            &configurations,
            &judging.showing,
            Some(judging.threshold(false)),
        )?;
        baseline = run.records;
        exit = if exit == Exit::NothingSupported {
            run.exit
        } else {
            exit.or(run.exit)
        };
        kept.add(run.kept);

        let measured = prices.iter_mut().filter(|price| price.reason.is_none());
        for (price, record) in measured.zip(baseline.split_off(1)) {
            let mitigated = std::slice::from_ref(&record);
            price.comparison = Some(compare::compare(
                &baseline,
                mitigated,
                judging.threshold(false),
            ));
            price.record = Some(record);
        }
    } else if !any_is_priced || !own_cases.is_empty() {
        exit = exit.or(Exit::NothingSupported);
    }

    let shown = judging.showing.show(
        || {
            let mut document = crate::jobs::mitigations::view::describe(host, &estimate, &prices);
            if configurations.len() == 1 {
                document.append(crate::jobs::mitigations::view::not_run(&own_cases));
            }
            document
        },
        || crate::jobs::mitigations::json::prices(host, &estimate, &prices),
        || crate::jobs::compare::charts::mitigations_page(host, &baseline, &prices, &estimate),
        Some(kept),
    );
    for comparison in prices.iter().filter_map(|price| price.comparison.as_ref()) {
        exit = exit.or(judging.gate(comparison));
    }
    Ok(exit.or(shown))
}
