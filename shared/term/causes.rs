//! Who took the time, as a table.

use super::document::{Document, Table, Tone};
use super::units::{percent, plural, thousands, time, time_or_dash};
use crate::record::{Case, Cause, CauseKind, CauseReport, Culprit, Gap, Method};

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

/// Lists the CPUs in the order of their largest cause, which is how the causes are sorted.
fn cpus_of(cause_report: &CauseReport) -> Vec<usize> {
    let mut cpus: Vec<usize> = Vec::new();
    for cause in &cause_report.causes {
        if !cpus.contains(&cause.cpu) {
            cpus.push(cause.cpu);
        }
    }
    cpus
}

fn table(id: &str, cause_report: &CauseReport) -> Table {
    let mut table = Table::new(
        format!("Who took the time from {id}"),
        &[">CPU", "cause", ">count", ">time lost", ">share", ">period"],
    );
    for cpu in cpus_of(cause_report).into_iter().take(MOST_CPUS) {
        let causes: Vec<&Cause> = cause_report
            .causes
            .iter()
            .filter(|cause| cause.cpu == cpu)
            .collect();
        let all_ns = causes
            .iter()
            .map(|cause| cause.lost_ns)
            .sum::<f64>()
            .max(1.0);
        let (shown, rest) = causes.split_at(causes.len().min(ROWS_FOR_A_CPU));
        let others = Cause {
            culprit: Culprit::new(CauseKind::Host, &format!("{} more", rest.len())),
            count: rest
                .iter()
                .fold(0, |count, cause| cause.count.saturating_add(count)),
            lost_ns: rest.iter().map(|cause| cause.lost_ns).sum(),
            ..Cause::default()
        };
        for cause in shown
            .iter()
            .copied()
            .chain([&others])
            .filter(|cause| cause.count > 0)
        {
            let is_timed = cause.lost_ns > 0.0;
            table.row([
                cpu.to_string(),
                super::text::bounded_name(&title(&cause.culprit))
                    + if cause.inferred { " ?" } else { "" },
                thousands(cause.count),
                time_or_dash(is_timed.then_some(cause.lost_ns)),
                if is_timed {
                    percent(cause.lost_ns / all_ns)
                } else {
                    "-".into()
                },
                time_or_dash(cause.period_ns),
            ]);
        }
    }
    table
}

/// The document is empty if the search for causes saw no time lost.
pub fn describe(case: &Case) -> Document {
    let mut document = Document::default();
    let Some(cause_report) = case
        .cause_report()
        .filter(|cause_report| !cause_report.causes.is_empty())
    else {
        return document;
    };

    document.table(table(&case.id, cause_report));

    let mut remark = format!(
        "This comes from a separate search for causes, which watched for {} ",
        time(cause_report.causes_observed_ns)
    );
    remark += match cause_report.method {
        Method::Tracepoints => "with the kernel's tracepoints.",
        Method::Schedstat => {
            "without the privilege to trace. A cause with ? is inferred from the kernel's counters."
        }
    };
    let cpus = cpus_of(cause_report).len();
    if cpus > MOST_CPUS {
        remark += &format!(
            " These {MOST_CPUS} of {cpus} CPUs had the largest causes, and --json has all."
        );
    }
    if cause_report.lost_events > 0 {
        remark += &format!(
            " {} went missing.",
            plural(cause_report.lost_events, "event")
        );
    }
    if let Some(worst) = cause_report.explained.first() {
        let caveat = if cause_report.method == Method::Schedstat {
            " Those names are inferred too."
        } else {
            ""
        };
        remark += &format!(" The longest delay then was {}.{caveat}", split(worst));
    }
    document.paragraph(Tone::Quiet.cell(remark));
    document
}
