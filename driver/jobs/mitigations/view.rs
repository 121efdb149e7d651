//! The prices of mitigations.

use super::estimate::{CostEstimate, Unpriced};
use super::price::Price;
use crate::figure::verdict::Verdict;
use crate::jobs::compare::CaseChange;
use crate::jobs::compare::caution_words::case_title;
use crate::jobs::compare::conclusion::conclusion;
use crate::jobs::compare::view::{figure, ratio, sides};
use crate::machine::mitigations::words::{title, when_paid};
use latfloor::record::Host;
use latfloor::term::document::{Document, Tone};
use latfloor::term::units::{percent, some_of, time};

pub const ALWAYS_ON: &str = "none: it always stays on";

pub fn heading(price: &Price) -> String {
    format!("The price of turning on {}", price.name)
}

pub fn why_unpriced(why: &Unpriced) -> String {
    match why {
        Unpriced::NeedsReboot => {
            "it can't be run from user space, so only a reboot prices it".into()
        }
        Unpriced::Unpaid => "no probe pays for it".into(),
        Unpriced::Emulated => "the CPU is emulated, so its instructions have no real cost".into(),
        Unpriced::NotMeasured(Some(reason)) => format!("its instructions were not timed: {reason}"),
        Unpriced::NotMeasured(None) => "its instructions were not timed".into(),
        Unpriced::NoSlowerThanPlain => "its instructions take no measurable time".into(),
    }
}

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

pub fn paid_today(host: &Host, estimate: &CostEstimate) -> Document {
    let mut document = Document::default();
    document.heading("What the running mitigations cost");
    if estimate.all.is_empty() {
        document.paragraph(if host.vulnerabilities.is_empty() {
            "Unknown: the kernel's list can't be read."
        } else {
            "Nothing: no mitigation runs unless a process asks for it."
        });
        return document;
    }

    let mut facts = Vec::new();
    for priced in &estimate.all {
        let running = &priced.running;
        let paid = when_paid(running.mechanism);
        let cost = match &priced.ns {
            Ok(ns) => format!("{} {paid}", time(*ns)),
            Err(why) => format!("paid {paid}; {}", why_unpriced(why)),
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
    document
}

fn largest_costs(price: &Price) -> Option<String> {
    let comparison = price.comparison.as_ref()?;
    let describe = |case: &&CaseChange| {
        let change = case.leading();
        let size = change.ratio.map(|size| format!(" ({})", ratio(size)));
        format!(
            "{} to {}{}",
            figure(case.lead(), change.b - change.a),
            case_title(&case.name),
            size.unwrap_or_default()
        )
    };

    let mut slower = comparison.largest_changes();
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

pub fn in_short(estimate: &CostEstimate, prices: &[Price]) -> Document {
    let mut lines = Vec::new();
    let mut unpriced = Vec::new();
    for priced in &estimate.all {
        let mechanism = priced.running.mechanism;
        match priced.ns {
            Ok(ns) => lines.push(format!(
                "You pay about {} for {}, {}.",
                time(ns),
                title(mechanism),
                when_paid(mechanism)
            )),
            Err(Unpriced::NeedsReboot) => unpriced.push(title(mechanism)),
            Err(_) => {}
        }
    }
    if !unpriced.is_empty() {
        lines.push(format!(
            "Only a reboot prices {}: see latfloor boots.",
            unpriced.join(", ")
        ));
    }
    lines.extend(prices.iter().filter_map(largest_costs));

    let mut document = Document::default();
    document.list("In short", lines);
    document
}

/// For the user's own cases, where no mitigation could be turned on for them.
pub fn not_run(own_cases: &[String]) -> Document {
    let mut document = Document::default();
    if !own_cases.is_empty() {
        document.paragraph(format!(
            "There is no price for {}, because no mitigation can be turned on here without a reboot. To estimate what \
             those that are on cost it, use latfloor cost; to measure that, use latfloor boots.",
            some_of(own_cases)
        ));
    }
    document
}

pub fn describe(host: &Host, estimate: &CostEstimate, prices: &[Price]) -> Document {
    let mut document = Document::default();
    document.facts([("machine", latfloor::term::summary::machine(host))]);
    document.append(paid_today(host, estimate));
    for price in prices {
        document.heading(heading(price));
        if let Some(reason) = &price.reason {
            document.paragraph(format!("Not measured: {reason}."));
        }
        if let Some(comparison) = &price.comparison {
            for part in [conclusion, sides, crate::jobs::compare::changes::describe] {
                document.append(part(comparison));
            }
        }
    }
    document.append(in_short(estimate, prices));
    document
}
