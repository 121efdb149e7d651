//! What the floor costs a program.

use super::{Cost, Elsewhere, Operation, Part, Unknown};
use crate::machine::mitigations::words::title;
use latfloor::record::rounded;
use latfloor::term::document::{Document, Row, Table, Tone};
use latfloor::term::units::{number, percent, thousands, time};
use serde_json::{Value, json};

/// What was counted.
pub enum Subject {
    /// `options` are those that have `latfloor run` measure it, quoted for a shell.
    Command {
        name: String,
        options: String,
    },
    Process {
        name: String,
        pid: u32,
    },
    Machine,
}

fn name(operation: Operation) -> &'static str {
    match operation {
        Operation::Syscalls => "Entering the kernel",
        Operation::Faults => "Page faults",
        Operation::Switches => "Context switches",
        Operation::Processes => "New processes",
    }
}

fn why_unknown(unknown: &Unknown) -> String {
    match unknown {
        Unknown::NoTracepoints(privilege) => format!(
            "The unknown counts need the kernel's tracepoints, which take {privilege}, and no seccomp filter. A \
             command that latfloor cost starts itself can be counted without them."
        ),
        Unknown::TracingRefused(cause) => format!(
            "System calls and new processes are unknown, because the command could not be traced ({cause}). Allow \
             ptrace, or run as root."
        ),
        Unknown::NeedsSecondRun => "System calls and new processes are unknown, because without root, counting them \
             takes a second run of the command. If it is safe to run twice, add --twice. If something has to be reset \
             first, give that as --prepare."
            .into(),
        Unknown::InputIsGone => "System calls and new processes are unknown, because the command's input could not be \
             kept for a second run; the limit is 256 MiB. Put it in a file, and give that with <."
            .into(),
        Unknown::SecondRunDiffered => "System calls and new processes are unknown, because the second run, which counts \
             them, failed or did other work than the first. If the first only filled the caches, try again. \
 Otherwise use --prepare to reset what the command changes."
            .into(),
    }
}

/// Times and counts are given for each second where the counting had no natural end.
fn seconds(cost: &Cost, subject: &Subject) -> Option<f64> {
    (!matches!(subject, Subject::Command { .. })).then_some(cost.activity.wall_ns / 1e9)
}

fn opening(cost: &Cost, subject: &Subject) -> String {
    let cpu = time(cost.activity.cpu_ns / seconds(cost, subject).unwrap_or(1.0));
    let wall = time(cost.activity.wall_ns);
    let used = match subject {
        Subject::Command { name, .. } => format!("{name} used {cpu} of CPU time, and took {wall}."),
        Subject::Process { name, pid } => {
            format!(
                "{name} (PID {pid}) and its children used {cpu} of CPU time a second, over {wall}."
            )
        }
        Subject::Machine => format!("The machine used {cpu} of CPU time a second, over {wall}."),
    };
    match cost.share_of(cost.total_ns()) {
        Some(share) => format!(
            "{used} At the prices below, these operations took about {} of that CPU time.",
            percent(share)
        ),
        None if !cost.machines_differ_in.is_empty() => format!(
            "{used} The prices below are not this machine's: the record of --floors is from one with another {}. So \
             they say what the same operations would take there, and no shares are given. Leave out --floors for this \
             machine's.",
            cost.machines_differ_in
                .join(" and ")
                .replace("mitigations", "set of mitigations")
        ),
        None => format!(
            "{used} At these prices the operations below would take longer than that, so no shares are given."
        ),
    }
}

fn table(cost: &Cost, subject: &Subject) -> Table {
    let seconds = seconds(cost, subject);
    let count_title = if seconds.is_some() {
        ">a second"
    } else {
        ">count"
    };
    let mut table = Table::new(
        "Where the time went",
        &["", count_title, ">each", ">total", ">share"],
    );

    let mut add = |name: String, count: u64, each_ns: f64, tone: Tone| {
        let rate = count as f64 / seconds.unwrap_or(1.0);
        let shown = if seconds.is_some() && rate < 100.0 {
            number(rate)
        } else {
            thousands(rate.round() as u64)
        };
        let share = cost
            .share_of(count as f64 * each_ns)
            .map_or("-".into(), percent);
        let total = if count == 0 {
            "-".into()
        } else {
            time(rate * each_ns)
        };
        table.row([name, shown, time(each_ns), total, share].map(|text| tone.cell(text)));
    };
    let mut remarks = Vec::new();
    for part in &cost.parts {
        let name = name(part.operation).to_owned();
        match (part.count, part.each_ns) {
            (Some(count), Some(each_ns)) => add(name, count, each_ns, Tone::Plain),
            (Some(count), None) => {
                let case = part.operation.case();
                remarks.push((
                    name,
                    format!("{} in all; no price, for want of {case}", thousands(count)),
                ));
            }
            (None, _) => remarks.push((name, "unknown".into())),
        }
        if let Some(count) = part.count.filter(|_| part.operation == Operation::Syscalls) {
            for (mechanism, ns) in &cost.mitigations {
                add(
                    format!("  of which {}*", title(*mechanism)),
                    count,
                    *ns,
                    Tone::Quiet,
                );
            }
        }
    }
    if cost.activity.counts.syscalls.is_some() && !cost.mitigations.is_empty() {
        table.legend = "* A CPU mitigation that runs in every system call.".into();
    }
    table.rows.extend(
        remarks
            .into_iter()
            .map(|(name, text)| Row::Remark(name, Tone::Quiet.cell(text))),
    );
    table
}

fn on_other_machine(other: &Elsewhere, place: &str, seconds: Option<f64>) -> String {
    let name = &other.name;
    let Some(change_ns) = other.change_ns else {
        return format!(
            "There is no estimate for {name}, which has none of the cases that give the prices."
        );
    };
    let amount = time(change_ns.abs() / seconds.unwrap_or(1.0));
    let direction = if change_ns < 0.0 { "less" } else { "more" };
    let rate = if seconds.is_some() {
        " each second"
    } else {
        ""
    };
    let left_out = Vec::from_iter(
        other
            .left_out
            .iter()
            .map(|operation| self::name(*operation).to_lowercase()),
    );
    let caveat = if left_out.is_empty() {
        String::new()
    } else {
        format!(", leaving out {}", left_out.join(" and "))
    };
    format!("{place} {name} the same counts would take {amount} {direction}{rate}{caveat}.")
}

/// `are_built_in` says whether the other machines are latfloor's reference machines.
/// The user's arguments are shown only `for_terminal`.
pub fn describe(
    cost: &Cost,
    subject: &Subject,
    are_built_in: bool,
    for_terminal: bool,
) -> Document {
    let mut document = Document::default();
    document.paragraph(Tone::Strong.cell(opening(cost, subject)));
    document.table(table(cost, subject));

    let is_here = cost.machines_differ_in.is_empty();
    let mut caveat = format!(
        "These are estimates. Each price is what the simplest operation of its kind takes on {} machine, with the core \
         to itself. Most real ones take longer, since that leaves out their work and what they evict from the caches. A \
         fault on a page that is only read can take less.",
        if is_here { "this" } else { "the record's" }
    );
    if cost.activity.may_include_mapped_pages {
        caveat += " The faults here include any pages that were mapped in bulk, as by MAP_POPULATE, which cost far less; \
                   as root they would be left out.";
    }

    if cost.activity.counting_ns > 0.0 {
        caveat += &format!(
            " Counting the calls slowed them. An estimate of that, {} in all, has been taken off the time used, which \
             may still be too high.",
            time(cost.activity.counting_ns)
        );
        if matches!(subject, Subject::Command { .. }) {
            caveat += " --twice would time a run without counting.";
        }
    }

    let typical = cost.parts.iter().filter(|part| part.is_typical);
    let typical = Vec::from_iter(typical.map(|part| name(part.operation).to_lowercase()));
    if !typical.is_empty() {
        caveat += &format!(
            " There was no floor for {}, so the median stands in, which may be higher.",
            typical.join(" and ")
        );
    }
    document.paragraph(Tone::Quiet.cell(caveat));
    if let Some(unknown) = &cost.activity.unknown {
        document.paragraph(why_unknown(unknown));
    }

    let place = if are_built_in {
        "On the reference machine"
    } else {
        "On"
    };
    let seconds = seconds(cost, subject);
    document.list(
        if is_here {
            "Elsewhere"
        } else {
            "Elsewhere, against the record's machine"
        },
        cost.elsewhere
            .iter()
            .map(|other| on_other_machine(other, place, seconds)),
    );

    let options = match subject {
        Subject::Command { options, .. } if for_terminal => options,
        Subject::Command { .. } => "--command 'YOUR COMMAND'",
        _ => "--command 'YOUR BENCHMARK'",
    };
    document
        .heading("To measure the price of each mitigation instead of estimating it, by rebooting:");
    document.command(format!("latfloor boots start prices --each -- {options}"));
    document.heading(
        "To measure another machine, run this on both, and give the records to latfloor compare:",
    );
    document.command(format!("latfloor run {options}"));
    document
}

pub fn json(cost: &Cost) -> Value {
    let amounts = |name: &str, count: Option<u64>, each_ns: Option<f64>| {
        let ns = count
            .zip(each_ns)
            .map(|(count, each_ns)| count as f64 * each_ns);
        json!({
            "name": name,
            "count": count,
            "each_ns": each_ns.map(rounded),
            "ns": ns.map(rounded),
            "share": ns.and_then(|ns| cost.share_of(ns)).map(|share| (share * 1e6).round() / 1e6),
        })
    };
    let describe = |part: &Part| {
        let mut object = amounts(&part.operation.to_string(), part.count, part.each_ns);
        object["case"] = part.operation.case().into();
        object["basis"] = if part.is_typical { "p50" } else { "floor" }.into();
        if part.operation == Operation::Syscalls {
            let each = cost
                .mitigations
                .iter()
                .map(|(mechanism, ns)| amounts(&mechanism.to_string(), part.count, Some(*ns)));
            object["mitigations"] = each.collect();
        }
        object
    };
    let elsewhere = |other: &Elsewhere| {
        json!({
            "name": other.name,
            "change_ns": other.change_ns.map(rounded),
            "ns": other.change_ns.map(|change_ns| rounded(cost.total_ns() + change_ns)),
            "left_out": Vec::from_iter(other.left_out.iter().map(Operation::to_string)),
        })
    };
    let rate = |part: &Part| {
        let rate = part
            .count
            .map(|count| rounded(count as f64 * 1e9 / cost.activity.wall_ns));
        (part.operation.to_string(), json!(rate))
    };

    json!({
        "cpu_ns": cost.activity.cpu_ns,
        "wall_ns": cost.activity.wall_ns,
        "counting_ns": cost.activity.counting_ns,
        "counts": cost.activity.counts,
        "per_second": serde_json::Map::from_iter(cost.parts.iter().map(rate)),
        "reason": cost.activity.unknown.as_ref().map(why_unknown),
        "floors_differ_in": cost.machines_differ_in,
        "parts": Vec::from_iter(cost.parts.iter().filter(|part| part.ns().is_some()).map(describe)),
        "against": Vec::from_iter(cost.elsewhere.iter().map(elsewhere)),
    })
}
