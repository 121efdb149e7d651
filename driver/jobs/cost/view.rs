//! What the floor costs a program.

use super::prices::{Amount, Cost, Elsewhere, Part};
use crate::jobs::watch::view::time_spent;
use crate::output::report::{Form, Report};
use latfloor::term::document::{Document, Row, Table, Tone};
use latfloor::term::summary::machine;
use latfloor::term::units::{self, percent, thousands, time};

/// Times and counts are given for each second where the counting had no natural end.
fn seconds(cost: &Cost) -> Option<f64> {
    let activity = &cost.activity;
    activity.options.is_none().then_some(activity.wall_ns / 1e9)
}

/// The titles of some of the parts, for the middle of a sentence.
fn list(cost: &Cost, is_chosen: impl Fn(&Part) -> bool) -> String {
    let chosen = cost.parts.iter().filter(|part| is_chosen(part));
    Vec::from_iter(chosen.map(|part| part.amount.title.to_lowercase())).join(" and ")
}

fn opening(cost: &Cost) -> String {
    let subject = &cost.activity.subject;
    let cpu = time(cost.activity.cpu_ns / seconds(cost).unwrap_or(1.0));
    let wall = time(cost.activity.wall_ns);
    let used = match seconds(cost) {
        None => format!("{subject} used {cpu} of CPU time, and took {wall}."),
        Some(_) => format!("{subject} used {cpu} of CPU time a second, over {wall}."),
    };
    match cost.share {
        Some(share) => format!(
            "{used} At the prices below, these operations took about {} of that CPU time.",
            percent(share)
        ),
        None if !cost.floors_differ_in.is_empty() => format!(
            "{used} The prices below are not this machine's: the record of --floors is from one with another {}. So \
             they say what the same operations would take there, and no shares are given. Leave out --floors for this \
             machine's.",
            cost.floors_differ_in
                .join(" and ")
                .replace("mitigations", "set of mitigations")
        ),
        None if cost.activity.cpu_ns == 0.0 => {
            format!(
                "{subject} used no CPU time that the kernel counted, over {wall}, so no shares are given."
            )
        }
        None => format!(
            "{used} At these prices the operations below would take longer than that, so no shares are given."
        ),
    }
}

/// `None` if it lacks a count or a price.
fn row(amount: &Amount, seconds: Option<f64>, tone: Tone) -> Option<Row> {
    let each_ns = amount.each_ns?;
    let rate = amount.count? as f64 / seconds.unwrap_or(1.0);
    let shown = if seconds.is_some() {
        units::count(rate)
    } else {
        thousands(rate.round() as u64)
    };
    let total = if rate == 0.0 {
        "-".into()
    } else {
        time(rate * each_ns)
    };
    let share = amount.share.map_or("-".into(), percent);
    let texts = [amount.title.clone(), shown, time(each_ns), total, share];
    Some(Row::Cells(texts.map(|text| tone.cell(text)).into()))
}

fn table(cost: &Cost) -> Table {
    let seconds = seconds(cost);
    let count_title = seconds.map_or(">count", |_| ">a second");
    let mut table = Table::new(
        "Where the time went",
        &["", count_title, ">each", ">total", ">share"],
    );

    for part in &cost.parts {
        table.rows.extend(row(&part.amount, seconds, Tone::Plain));
        let mitigations = part.mitigations.iter().flatten();
        for row in mitigations.filter_map(|amount| row(amount, seconds, Tone::Quiet)) {
            table.rows.push(row);
            table.legend = "* A CPU mitigation that runs in every system call.".into();
        }
    }
    for Part { amount, case, .. } in cost.parts.iter().filter(|part| part.amount.ns.is_none()) {
        let remark = amount.count.map_or("unknown".into(), |count| {
            format!("{} in all; no price, for want of {case}", thousands(count))
        });
        table
            .rows
            .push(Row::Remark(amount.title.clone(), Tone::Quiet.cell(remark)));
    }
    table
}

fn on_other_machine(cost: &Cost, other: &Elsewhere) -> String {
    let name = &other.name;
    let Some(change_ns) = other.change_ns else {
        return format!(
            "There is no estimate for {name}, which has none of the cases that give the prices."
        );
    };
    let place = if cost.against_built_in {
        "On the reference machine"
    } else {
        "On"
    };
    let amount = time(change_ns.abs() / seconds(cost).unwrap_or(1.0));
    let direction = if change_ns < 0.0 { "less" } else { "more" };
    let rate = seconds(cost).map_or("", |_| " each second");
    let mut sentence =
        format!("{place} {name} the same counts would take {amount} {direction}{rate}");
    if !other.left_out.is_empty() {
        sentence += ", leaving out ";
        sentence += &list(cost, |part| other.left_out.contains(&part.amount.name));
    }
    sentence + "."
}

fn caveat(cost: &Cost) -> String {
    let mut caveat = format!(
        "These are estimates. Each price is what the simplest operation of its kind takes on {} machine, with the core \
         to itself. Most real ones take longer, since that leaves out their work and what they evict from the caches. A \
         fault on a page that is only read can take less.",
        if cost.floors_differ_in.is_empty() {
            "this"
        } else {
            "the record's"
        }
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
        if cost.activity.options.is_some() {
            caveat += " --twice would time a run without counting.";
        }
    }

    let typical = list(cost, |part| part.basis == "p50");
    if !typical.is_empty() {
        caveat += &format!(
            " There was no floor for {typical}, so the median stands in, which may be higher."
        );
    }
    caveat
}

impl Report for Cost {
    fn title(&self) -> (&'static str, String) {
        ("What the floor costs", machine(&self.host))
    }

    fn document(&self, form: Form) -> Document {
        let mut document = Document::default();
        document.paragraph(Tone::Strong.cell(opening(self)));
        if let Some(spent) = self.activity.time_spent {
            document.paragraph(time_spent("It", spent));
        }
        document.table(table(self));
        document.paragraph(Tone::Quiet.cell(caveat(self)));
        if let Some(reason) = &self.activity.reason {
            document.paragraph(reason.clone());
        }

        let heading = if self.floors_differ_in.is_empty() {
            "Elsewhere"
        } else {
            "Elsewhere, against the record's machine"
        };
        document.list(
            heading,
            self.against
                .iter()
                .map(|other| on_other_machine(self, other)),
        );

        let options = match &self.activity.options {
            Some(typed) if form.is_private() => typed,
            Some(_) => "--command 'YOUR COMMAND'",
            None => "--command 'YOUR BENCHMARK'",
        };
        document.heading(
            "To measure the price of each mitigation instead of estimating it, by rebooting:",
        );
        document.command(format!("latfloor boots start prices --each -- {options}"));
        document.heading("To measure another machine, run this on both, and give the records to latfloor compare:");
        document.command(format!("latfloor run {options}"));
        document
    }
}
