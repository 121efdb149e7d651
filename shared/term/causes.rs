//! Who took the time, as a table.

use super::document::{Document, Table, Tone};
use super::text::bounded_name;
use super::units::{percent, plural, thousands, time, time_or_dash};
use crate::record::{Case, Cause, CauseKind, Culprit, Gap, Method};
use crate::statistics::sorting::grouped;

const ROWS_FOR_A_CPU: usize = 6;
const MOST_CPUS: usize = 8;

pub fn title(culprit: &Culprit) -> String {
    match culprit.kind {
        CauseKind::Task if culprit.is_kernel_thread() => {
            format!("{} (kernel thread)", culprit.name)
        }
        CauseKind::Task
        | CauseKind::Host
        | CauseKind::Throttled
        | CauseKind::Stopped
        | CauseKind::Blocked
        | CauseKind::Memory => culprit.name.clone(),
        CauseKind::Interrupt if culprit.name.contains(' ') => culprit.name.clone(),
        kind => format!("{} ({kind})", culprit.name),
    }
}

pub fn split(gap: &Gap) -> String {
    let shown = gap
        .parts
        .iter()
        .take(4)
        .filter(|part| part.ns >= 0.001 * gap.length_ns);
    let parts = shown.map(|part| {
        format!(
            "{} {} ({})",
            title(&part.culprit),
            time(part.ns),
            percent(part.ns / gap.length_ns.max(1.0))
        )
    });
    format!(
        "{} on CPU {}: {}",
        time(gap.length_ns),
        gap.cpu,
        Vec::from_iter(parts).join(", ")
    )
}

fn add_rows(table: &mut Table, cpu: usize, causes: &[&Cause]) {
    let lost_ns = |causes: &[&Cause]| causes.iter().map(|cause| cause.lost_ns).sum::<f64>();
    let (shown, rest) = causes.split_at(causes.len().min(ROWS_FOR_A_CPU));
    let others = Cause {
        culprit: Culprit::new(CauseKind::Host, &format!("{} more", rest.len())),
        count: rest
            .iter()
            .fold(0, |count, cause| cause.count.saturating_add(count)),
        lost_ns: lost_ns(rest),
        ..Cause::default()
    };

    for cause in shown
        .iter()
        .chain([&&others])
        .filter(|cause| cause.count > 0)
    {
        let doubt = if cause.inferred { " ?" } else { "" };
        let timed = Some(cause.lost_ns).filter(|ns| *ns > 0.0);
        table.row([
            cpu.to_string(),
            bounded_name(&title(&cause.culprit)) + doubt,
            thousands(cause.count),
            time_or_dash(timed),
            timed.map_or("-".into(), |ns| percent(ns / lost_ns(causes).max(1.0))),
            time_or_dash(cause.period_ns),
        ]);
    }
}

/// The document is empty if the search for causes saw no time lost.
pub fn describe(case: &Case) -> Document {
    let mut document = Document::default();
    let Some(report) = case
        .cause_report()
        .filter(|report| !report.causes.is_empty())
    else {
        return document;
    };

    let mut table = Table::new(
        format!("Who took the time from {}", case.id),
        &[">CPU", "cause", ">count", ">time lost", ">share", ">period"],
    );
    // The causes are sorted, so the CPU with the largest comes first.
    let cpus = grouped(&report.causes, |cause| cause.cpu);
    for (cpu, causes) in cpus.iter().take(MOST_CPUS) {
        add_rows(&mut table, *cpu, causes);
    }
    document.table(table);

    let mut remark = format!(
        "This comes from a separate search for causes, which watched for {} ",
        time(report.causes_observed_ns)
    );
    remark += match report.method {
        Method::Tracepoints => "with the kernel's tracepoints.",
        Method::Schedstat => {
            "without the privilege to trace. A cause with ? is inferred from the kernel's counters."
        }
    };
    if cpus.len() > MOST_CPUS {
        remark += &format!(
            " These {MOST_CPUS} of {} CPUs had the largest causes, and --json has all.",
            cpus.len()
        );
    }
    if report.lost_events > 0 {
        remark += &format!(" {} went missing.", plural(report.lost_events, "event"));
    }
    if let Some(worst) = report.explained.first() {
        let caveat = if report.method == Method::Schedstat {
            " Those names are inferred too."
        } else {
            ""
        };
        remark += &format!(" The longest delay then was {}.{caveat}", split(worst));
    }
    document.paragraph(Tone::Quiet.cell(remark));
    document
}
