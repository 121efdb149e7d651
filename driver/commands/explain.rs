//! `latfloor explain`.

use super::judging::Judging;
use super::measuring::Measuring;
use super::showing::Kept;
use crate::jobs::explain::experiments;
use crate::jobs::explain::remedies::{Experiment, Remedy};
use crate::jobs::explain::report::Experiments;
use crate::measure::session::Session;
use crate::refusal::Checked;
use clap::Args;
use latfloor::system::exit::Exit;
use latfloor::system::placement::Machine;
use latfloor::system::{host, signals};

#[derive(Args)]
#[command(mut_arg("filters", |filters| filters.value_name("EXPERIMENT").help("slack, awake, netns, cpu or local [default: all]")))]
pub struct Arguments {
    #[command(flatten)]
    measuring: Measuring,
    #[command(flatten)]
    judging: Judging,
}

pub fn execute(arguments: &Arguments) -> Checked<Exit> {
    let Arguments { measuring, judging } = arguments;
    measuring.own_cases.check(false)?;
    if let Some(probe) = measuring.own_cases.probes().first() {
        return Err(format!(
            "explain tries its remedies on latfloor's own cases, and can't use --{probe}; try a change on your own with latfloor ab"
        ));
    }
    let remedies = Remedy::chosen(&measuring.filters)?;
    let placement =
        Machine::this().place(measuring.conditions.cpu, measuring.conditions.peer_cpu)?;
    judging.showing.check(&[])?;

    // Every argument is checked before the first experiment begins.
    let mut tried = Vec::new();
    let mut plans = Vec::new();
    for &remedy in &remedies {
        let request = experiments::request(remedy, measuring.request(), remedies.len() as u32);
        match experiments::sides(remedy, measuring.configuration("")?, placement) {
            Ok(sides) => {
                Session::new(&request, &sides)?;
                plans.push((remedy, request, sides));
            }
            Err(reason) => tried.push(Experiment::refused(remedy, &reason)),
        }
    }

    let mut exit = Exit::Measured;
    let mut kept = Kept::default();
    for (remedy, request, sides) in plans {
        if signals::interruption().is_some() {
            tried.push(Experiment::refused(remedy, "the run was interrupted"));
            continue;
        }
        let mut measured = measuring.carry_out(&request, &sides, &judging.showing)?;
        if measured.exit != Exit::NothingSupported {
            exit = exit.or(measured.exit);
        }
        kept.add(measured.kept);
        let baseline = measured.records.remove(0);
        tried.push(Experiment::judge(
            remedy,
            baseline,
            measured.records.remove(0),
            judging.threshold(false),
        ));
    }
    if tried.iter().all(|each| each.comparison.is_none()) {
        exit = exit.or(Exit::NothingSupported);
    }

    let report = Experiments::new(host::read(placement.cpu), tried);
    let comparisons = report.experiments.iter().flat_map(|each| &each.comparison);
    Ok(exit.or(judging.show(&report, comparisons, Some(kept))))
}
