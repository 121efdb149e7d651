//! A campaign: how far it is, what to do next, and what it found.

use super::costs::{CaseCosts, Costs, MeasuredCost};
use super::editing::Edit;
use super::folder::command;
use super::{BootConfiguration, Campaign, Unrecognised};
use crate::figure::verdict::Verdict;
use crate::jobs::compare::caution_words as cautions;
use crate::jobs::compare::view::{name, verdict_in_words};
use crate::machine::mitigations::mechanism::Mechanism;
use crate::machine::mitigations::words as mechanisms;
use crate::output::text::signed;
use latfloor::statistics::sorting::Sorting;
use latfloor::term::document::{Cell, Document, Row, Table, Tone};
use latfloor::term::summary::machine;
use latfloor::term::units::{percent, plural, time};
use std::collections::BTreeSet;
use std::path::Path;

fn titles(mechanisms: &BTreeSet<Mechanism>) -> String {
    Vec::from_iter(mechanisms.iter().copied().map(mechanisms::title)).join(", ")
}

pub fn why_unrecognised(why: Unrecognised) -> String {
    match why {
        Unrecognised::UnlikeEarlierBoots { configuration } => {
            format!("its mitigations are not those of the earlier boots of {configuration}")
        }
        Unrecognised::OtherParameters => "its parameters are those of no configuration".into(),
        Unrecognised::OtherKernel { booted, expected } => {
            format!("its kernel is {booted}, and the campaign's is {expected}")
        }
        Unrecognised::OtherMitigations => {
            "the mitigations that are off are those of no configuration".into()
        }
    }
}

pub const NOT_UNDONE_BY_KEXEC: &str = "Automatic IBRS stays on across a kexec, whatever the kernel \
    reports, so it is not priced; a campaign by hand, without --kexec, can price it";

/// How a configuration's parameters failed to have their effect, if the kernel says that they did.
pub fn shortfall(configuration: &BootConfiguration) -> Option<String> {
    if configuration.is_stuck() {
        return Some(NOT_UNDONE_BY_KEXEC.into());
    }
    if configuration.had_no_effect() {
        return Some(
            "the kernel says that its parameters had no effect, so it has no figures".into(),
        );
    }
    let kept = &configuration.left_on() - &configuration.stuck;
    let kept = (!kept.is_empty()).then(|| format!("the kernel kept {} on", titles(&kept)));
    let stuck = (!configuration.stuck.is_empty()).then(|| NOT_UNDONE_BY_KEXEC.to_owned());
    kept.into_iter()
        .chain(stuck)
        .reduce(|first, second| format!("{first}; {second}"))
}

pub fn progress(campaign: &Campaign) -> Document {
    let describe = |each: &BootConfiguration| {
        let parameters = if each.parameters.is_empty() {
            "no further parameter"
        } else {
            &each.parameters
        };
        let mut text = format!(
            "{} of {}, with {parameters}",
            each.records.len(),
            plural(campaign.boots as u64, "boot")
        );
        if !each.removes.is_empty() {
            text += &format!(": without {}", titles(&each.removes));
        }
        if !each.also_removed.is_empty() {
            text += &format!("; the kernel dropped {} too", titles(&each.also_removed));
        }
        text.extend(shortfall(each).map(|words| format!("; {words}")));
        (each.name.clone(), text)
    };

    let mut facts = Vec::from_iter(
        campaign
            .baseline()
            .map(|host| ("machine".into(), machine(host))),
    );
    facts.extend(campaign.configurations.iter().map(describe));
    if campaign.unfiled > 0 {
        facts.push((
            "unfiled".into(),
            format!(
                "{} of no configuration",
                plural(campaign.unfiled as u64, "boot")
            ),
        ));
    }
    let mut document = Document::default();
    document.facts(facts);
    document
}

fn edits(Edit { take_out, put_in }: Edit) -> Vec<String> {
    let mut steps = Vec::new();
    if !take_out.is_empty() {
        steps.push(format!(
            "Take {take_out} out of the kernel's command line. With grubby: grubby \
             --update-kernel=ALL --remove-args={}",
            shell_words::quote(&take_out)
        ));
    }
    if !put_in.is_empty() {
        steps.push(format!(
            "Add {put_in} to the kernel's command line. With grubby: grubby --update-kernel=ALL \
             --args={}",
            shell_words::quote(&put_in)
        ));
    }
    if !steps.is_empty() {
        steps.push(
            "Without grubby, edit GRUB_CMDLINE_LINUX in /etc/default/grub, and run update-grub."
                .into(),
        );
    }
    steps
}

/// For a campaign by hand. `next` is `None` once it is over.
pub fn what_next(
    campaign: &Campaign,
    next: Option<&BootConfiguration>,
    command_line: &str,
    folder: &Path,
) -> Document {
    let mut document = Document::default();
    let Some(next) = next else {
        let mut steps = edits(campaign.edit_for_the_end(command_line));
        steps.push(if steps.is_empty() {
            "The kernel's command line needs no change. To see which mitigations are on, run latfloor host.".into()
        } else {
            "Restart, and check with latfloor host that the mitigations are back.".into()
        });
        document.list("To leave the machine as it was", steps);
        return document;
    };

    let mut steps = edits(campaign.edit_for(next, command_line));
    if !next.parameters.is_empty() {
        steps.push(
            "With a mitigation off, the machine is open to the attack that it stops: run no \
             untrusted code."
                .into(),
        );
    }
    steps.push("Restart, wait until the machine is idle, and run:".into());
    document.list(
        &format!(
            "Next, for {} ({} to go)",
            next.name,
            plural(campaign.to_come().len() as u64, "boot")
        ),
        steps,
    );
    document.command(command("step", folder));
    document
}

pub fn part_title(cost: &MeasuredCost) -> String {
    let name = cost.name.trim_start_matches("no-");
    match cost.without.len() {
        0 | 1 => name.into(),
        count => format!("{name} and {} more", count - 1),
    }
}

fn row(case: &CaseCosts, title: &str, cost: &MeasuredCost) -> Vec<Cell> {
    let interval = cost
        .low
        .zip(cost.high)
        .map(|(low, high)| format!("{} to {}", signed(low), signed(high)));
    let tone = if cost.verdict.is_change() {
        Tone::Strong
    } else {
        Tone::Plain
    };
    vec![
        title.into(),
        tone.cell(signed(cost.ns)),
        percent(cost.ns / case.baseline_ns).into(),
        interval.unwrap_or("needs 3 boots".into()).into(),
        Tone::Quiet.cell(verdict_in_words(cost.verdict)),
    ]
}

/// `None` until both sides have figures.
pub fn verdict(campaign: &Campaign, costs: &Costs) -> Option<Document> {
    const LARGEST_SHOWN: usize = 5;
    costs.overall.as_ref()?;
    let [baseline, other] = [0, 1].map(|side| &campaign.configurations[side].name);
    let count = |verdict| {
        costs
            .cases
            .iter()
            .filter(|case| case.total.verdict == verdict)
            .count()
    };
    let share = |case: &CaseCosts| case.total.ns / case.baseline_ns;
    let mut costly: Vec<&CaseCosts> = costs
        .cases
        .iter()
        .filter(|case| case.total.verdict == Verdict::Slower)
        .collect();
    costly.order_by(|a, b| share(b).total_cmp(&share(a)));

    let describe = |case: &&CaseCosts| {
        let largest = case
            .parts
            .iter()
            .filter(|part| part.verdict == Verdict::Slower)
            .max_by(|a, b| a.ns.total_cmp(&b.ns));
        let part = largest.map(|part| {
            format!(
                "; the largest part is {}, with {}",
                part_title(part),
                time(part.ns)
            )
        });
        format!(
            "{}: {}, or {} of its time{}",
            case.id,
            time(case.total.ns),
            percent(share(case)),
            part.unwrap_or_default()
        )
    };

    let mut document = Document::default();
    document.paragraph(Tone::Strong.cell(format!(
        "Of {}, the configuration \"{baseline}\" is slower than \"{other}\" in {}, faster in {}, within the threshold in {} \
         and unclear in {}.",
        plural(costs.cases.len() as u64, "case"),
        count(Verdict::Slower),
        count(Verdict::Faster),
        count(Verdict::Same),
        count(Verdict::Unclear)
    )));
    if !campaign.configurations[1].stuck.is_empty() {
        document.paragraph(format!("These costs are too low: {NOT_UNDONE_BY_KEXEC}."));
    }
    document.list(
        "The largest costs",
        costly.iter().take(LARGEST_SHOWN).map(describe),
    );
    Some(document)
}

pub fn costs(campaign: &Campaign, costs: &Costs) -> Document {
    let mut document = Document::default();
    let Some(overall) = &costs.overall else {
        document.paragraph(
            "There are no figures: it takes a boot of each side, in which its parameters had \
             their effect.",
        );
        return document;
    };

    let [baseline, other] = [0, 1].map(|side| &campaign.configurations[side].name);
    let mut table = Table::new(
        format!("What {baseline} costs, against {other}"),
        &["case", ">cost", ">share", ">95 % interval", "verdict"],
    );
    for case in &costs.cases {
        if case.parts.is_empty() {
            table.row(row(case, &case.id, &case.total));
            continue;
        }
        table.rows.push(Row::Group(format!(
            "{}: its {} is {}",
            case.id,
            name(case.quantity),
            time(case.baseline_ns)
        )));
        for part in &case.parts {
            table.row(row(case, &part_title(part), part));
        }
        let difference = case.difference_ns.unwrap_or(0.0);
        table.row([
            "difference".into(),
            signed(difference),
            percent(difference / case.baseline_ns),
        ]);
        table.row(row(case, "total", &case.total));
    }

    document.list("Warnings", overall.warnings.iter().map(cautions::warning));

    document.table(table);
    let mut legend = format!(
        "A cost is the time that \"{baseline}\" adds to a case's floor, or to its p50 if it has no floor. The share is \
         that cost as a part of the case's whole time."
    );
    if campaign.configurations.len() > 2 {
        legend += " Mitigations overlap and stand in for each other, so the parts need not add \
                   up: the difference is the total less their sum.";
    }
    document.paragraph(Tone::Quiet.cell(legend));
    document
}
