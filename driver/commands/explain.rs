//! `latfloor explain`.

use super::judging::Judging;
use super::measuring::Measuring;
use super::showing::Kept;
use crate::jobs::explain::experiments;
use crate::jobs::explain::remedies;
use crate::jobs::explain::remedies::{Experiment, NotTried, Remedy};
use crate::measure::session::Session;
use crate::refusal::Checked;
use clap::{Args, ValueEnum};
use latfloor::system::exit::Exit;
use latfloor::system::placement::Machine;
use latfloor::system::{host, settings, signals};

#[derive(Args)]
#[command(mut_arg("filters", |filters| filters.value_name("EXPERIMENT").help("slack, awake, netns, cpu or local [default: all]")))]
pub struct Arguments {
    #[command(flatten)]
    measuring: Measuring,
    #[command(flatten)]
    judging: Judging,
}

fn chosen(names: &[String]) -> Checked<Vec<Remedy>> {
    let all = Remedy::value_variants();
    let known: Vec<String> = all.iter().map(Remedy::to_string).collect();
    if let Some(name) = names.iter().find(|name| !known.contains(name)) {
        return Err(format!(
            "there is no experiment '{name}'; choose from {}",
            known.join(", ")
        ));
    }
    let is_chosen = |remedy: &Remedy| names.is_empty() || names.contains(&remedy.to_string());
    Ok(all.iter().copied().filter(is_chosen).collect())
}

pub fn execute(arguments: &Arguments) -> Checked<Exit> {
    let Arguments { measuring, judging } = arguments;
    measuring.own_cases.check(false)?;
    if let Some(probe) = measuring.own_cases.probes().first() {
        return Err(format!(
            "explain tries its remedies on latfloor's own cases, and can't use --{probe}; try a change on your own with latfloor ab"
        ));
    }
    let remedies = chosen(&measuring.filters)?;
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
            Err(reason) => tried.push(Experiment::refused(remedy, NotTried::Impossible(reason))),
        }
    }

    let mut exit = Exit::Measured;
    let mut kept = Kept::default();
    for (remedy, request, sides) in plans {
        if signals::interruption().is_some() {
            tried.push(Experiment::refused(remedy, NotTried::NotStarted));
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
    remedies::rank(&mut tried);

    let mut host = host::read(placement.cpu);
    settings::add_to(&mut host, placement.cpu);
    let shown = judging.showing.show(
        || crate::jobs::explain::view::describe(&host, &tried),
        || crate::jobs::explain::json::experiments(&host, &tried),
        || crate::jobs::explain::charts::page(&host, &tried),
        Some(kept),
    );

    if tried
        .iter()
        .all(|experiment| experiment.comparison.is_none())
    {
        exit = exit.or(Exit::NothingSupported);
    }
    for comparison in tried
        .iter()
        .filter_map(|experiment| experiment.comparison.as_ref())
    {
        exit = exit.or(judging.gate(comparison));
    }
    Ok(exit.or(shown))
}
