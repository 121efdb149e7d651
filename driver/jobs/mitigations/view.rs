//! The sentences for what mitigations cost.

use super::estimate::CostEstimate;
use super::price::Price;
use crate::figure::verdict::Verdict;
use crate::jobs::compare::CaseChange;
use crate::jobs::compare::view::{figure, ratio};
use crate::machine::mitigations::words::{title, when_paid};
use latfloor::record::Host;
use latfloor::term::document::{Document, Tone};
use latfloor::term::units::{percent, time};

pub fn getpid(estimate: &CostEstimate) -> Option<String> {
    let getpid = estimate.getpid_ns?;
    let Some(explained) = estimate.explained_ns() else {
        return Some(format!(
            "A system call takes {}, and only a reboot can tell how much of that they cost.",
            time(getpid)
        ));
    };

    let part = |(mechanism, ns)| {
        format!(
            "{} ({}) is {}",
            time(ns),
            percent(ns / getpid),
            title(mechanism)
        )
    };
    let parts: Vec<String> = estimate.in_getpid().into_iter().map(part).collect();
    Some(format!(
        "A system call takes {}, of which about {}. The other {} is the call itself, and any \
         mitigation that only a reboot can price.",
        time(getpid),
        parts.join(", and "),
        time(getpid - explained)
    ))
}

pub fn add_running(document: &mut Document, host: &Host, estimate: &CostEstimate) {
    document.heading("What the running mitigations cost");
    if estimate.all.is_empty() {
        document.paragraph(if host.vulnerabilities.is_empty() {
            "Unknown: the kernel's list can't be read."
        } else {
            "Nothing: no mitigation runs unless a process asks for it."
        });
        return;
    }

    let mut facts = Vec::new();
    for priced in &estimate.all {
        let running = &priced.running;
        let paid = when_paid(running.mechanism);
        let cost = match &priced.ns {
            Ok(ns) => format!("{} {paid}", time(*ns)),
            Err(why) => format!("paid {paid}; {why}"),
        };
        let off = match running.parameters.join(" ") {
            none if none.is_empty() => "it always stays on".into(),
            parameters => format!("off with {parameters}"),
        };
        facts.push((title(running.mechanism), cost));
        facts.push((
            "",
            format!("for {}; {off}", running.vulnerabilities.join(", ")),
        ));
    }
    document.facts(facts);
    document.paragraph(Tone::Quiet.cell(
        "Each time is an estimate: the mitigation's own instructions, timed in a loop in user space. In the \
         kernel they also slow the code around them, so the real cost may be higher.",
    ));
    if let Some(sentence) = getpid(estimate) {
        document.paragraph(sentence);
    }
}

/// The largest costs, out of the long comparison above it.
pub fn largest_costs(price: &Price) -> Option<String> {
    let comparison = price.comparison.as_ref()?;
    let describe = |case: &&CaseChange| {
        let change = case.leading();
        let size = change.ratio.map(|size| format!(" ({})", ratio(size)));
        format!(
            "{} to {}{}",
            figure(case.lead(), change.b - change.a),
            case.title(),
            size.unwrap_or_default()
        )
    };

    let mut slower = comparison.changed_first();
    slower.retain(|case| case.leading().verdict == Verdict::Slower);
    Some(
        match Vec::from_iter(slower.iter().take(3).map(describe)).join(", ") {
            none if none.is_empty() => format!(
                "Turning on {} showed no cost beyond {} %.",
                price.name, comparison.threshold_percent
            ),
            costs => format!("Turning on {} would add {costs}.", price.name),
        },
    )
}
