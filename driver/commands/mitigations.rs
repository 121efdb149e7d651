//! `latfloor mitigations`.

use super::judging::Judging;
use super::measuring::Measuring;
use crate::analyse::compare;
use crate::analyse::mitigations::{self, Price};
use crate::measure::request::Configuration;
use crate::measure::session::Session;
use crate::present::{html, json, view};
use crate::refusal::Checked;
use clap::Args;
use latfloor::system::exit::Exit;
use latfloor::system::host;
use latfloor::system::speculation::Mitigation;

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

/// Switches each mitigation on and off in the driver. That tests the control, and leaves it off for
/// the baseline.
fn why_not(set: &[Mitigation]) -> Option<String> {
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
        let reason = why_not(&mitigate);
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

pub fn execute(arguments: &Arguments) -> Checked<Exit> {
    let Arguments {
        measuring, judging, ..
    } = arguments;

    let (mut prices, configurations) = plan(arguments)?;

    let mut baseline = Vec::new();
    let mut exit = Exit::NothingSupported;
    let mut kept = None;
    if configurations.len() > 1 {
        let run = measuring.measure(&configurations, &judging.showing, Some(judging.threshold))?;
        baseline = run.records;
        exit = run.exit;
        kept = Some(run.kept);
        let measured = prices.iter_mut().filter(|price| price.reason.is_none());
        for (price, record) in measured.zip(baseline.split_off(1)) {
            let mitigated = std::slice::from_ref(&record);
            price.comparison = Some(compare::compare(&baseline, mitigated, judging.threshold));
            price.record = Some(record);
        }
    } else {
        // A wrong argument is still wrong where nothing can be measured.
        Session::new(&measuring.request(), &configurations)?;
        judging.showing.check(&[])?;
    }

    let host = host::read(0);
    let reboot_only = mitigations::reboot_only(&host);
    let shown = judging.showing.show(
        || view::mitigations::describe(&host, &prices, &reboot_only),
        || json::prices(&prices, &reboot_only),
        || html::comparison::mitigations_page(&host, &baseline, &prices, &reboot_only),
        kept,
    );
    for comparison in prices.iter().filter_map(|price| price.comparison.as_ref()) {
        exit = exit.or(judging.gate(comparison));
    }
    Ok(exit.or(shown))
}
