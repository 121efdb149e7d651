//! What a watch prints while it runs.

use super::lines::{Header, Line, Priority, Source, Stall, StallCause, Storm};
use crate::output::text::named_cpus;
use latfloor::record::{CauseKind, Method};
use latfloor::term::causes::title;
use latfloor::term::document::Document;
use latfloor::term::summary::machine;
use latfloor::term::text::printable;
use latfloor::term::units::{number, percent, plural, time};

/// What the watching thread stands for, and what it can't see.
pub fn what_it_sees(header: &Header) -> String {
    let interval = time(header.interval_ns as f64);
    match (header.spin, header.priority) {
        (true, _) => "A thread on each CPU spins without a pause, as a polling program on an isolated CPU does. \
                      It sees whatever takes the CPU from it. It keeps the CPU awake, so it can't see the delay \
                      of waking from idle."
            .into(),
        (false, Priority::Normal) => format!(
            "A thread on each CPU wakes every {interval} at normal priority, as a service that waits for \
             requests does. Such a thread usually gets the CPU at once, even from a busy program, so it misses \
             most of those. To find whatever takes the CPU, use --priority idle."
        ),
        (false, Priority::Idle) => format!(
            "A thread on each CPU wakes every {interval} at idle priority, so it waits for whatever else wants \
             the CPU. A service at normal priority would be delayed less. Any busy program shows here, your own service too."
        ),
    }
}

fn opening(header: &Header) -> String {
    let causes = match header.method {
        Some(Method::Tracepoints) => "Causes come from the kernel's tracepoints.",
        _ => {
            "Without the privilege to trace, causes are inferred from the kernel's counters, and are marked \
             \"probably\"."
        }
    };
    let disk = if header.disk {
        " The disk gets a small sync four times a second."
    } else {
        ""
    };

    let mut document = Document::default();
    document.paragraph(format!(
        "Watching {} of {} for stalls, which are delays of more than {}.",
        named_cpus(&header.cpus),
        machine(&header.host),
        time(header.threshold_ns as f64)
    ));
    document.paragraph(format!("{} {causes}{disk}", what_it_sees(header)));
    document.paragraph("Each line is one stall: when it began (UTC), where, how long it was, and which program or other cause took the time.");
    document.for_terminal() + "\n"
}

/// A cause's name, and what helps to find it.
pub fn who(cause: &StallCause) -> String {
    let mut details = Vec::from_iter(cause.pid.map(|pid| format!("PID {pid}")));
    details.extend(cause.cgroup.iter().map(|cgroup| format!("cgroup {cgroup}")));
    details.extend(
        cause
            .parent
            .iter()
            .map(|parent| format!("started by {} with PID {}", parent.name, parent.pid)),
    );
    details.extend(
        cause
            .written_bytes
            .map(|bytes| format!("wrote {} MB", number(bytes as f64 / 1e6))),
    );

    let name = match cause.culprit.kind {
        CauseKind::Throttled => "this cgroup's CPU quota".into(),
        CauseKind::Stopped => "the watch was stopped or frozen".into(),
        CauseKind::Host if cause.culprit.name == "the host" => "the VM's host".into(),
        CauseKind::Unexplained => format!("unknown ({})", cause.culprit.name),
        _ if cause.culprit.is_kernel_thread() && !details.is_empty() => {
            details.insert(0, "kernel thread".into());
            cause.culprit.name.clone()
        }
        _ => title(&cause.culprit),
    };
    let is_doubtful = cause.inferred && cause.culprit.kind != CauseKind::Unexplained;
    let name = if is_doubtful {
        format!("probably {name}")
    } else {
        name
    };
    if details.is_empty() {
        name
    } else {
        format!("{name} ({})", details.join(", "))
    }
}

/// A lone cause is given without its share.
pub fn causes(causes: &[StallCause]) -> String {
    const MOST_SHOWN: usize = 3;
    let all_ns: f64 = causes.iter().map(|cause| cause.lost_ns as f64).sum();
    let share = |cause: &StallCause| cause.lost_ns as f64 / all_ns.max(1.0);
    match causes {
        [] => "no cause given".into(),
        [first, ..] if share(first) >= 0.9 => who(first),
        _ => {
            let shown = causes.iter().take(MOST_SHOWN);
            Vec::from_iter(shown.map(|cause| format!("{} {}", percent(share(cause)), who(cause))))
                .join("; ")
        }
    }
}

pub fn place(stall: &Stall) -> String {
    match stall.source {
        Source::Disk => "disk".into(),
        Source::Cpu if stall.all_cpus => "all CPUs at once".into(),
        Source::Cpu => named_cpus(&stall.cpus),
    }
}

pub fn why(stall: &Stall) -> String {
    let pressure = if stall.memory_pressure {
        "; memory was short"
    } else {
        ""
    };
    causes(&stall.causes) + pressure
}

fn storm(storm: &Storm) -> String {
    format!(
        "{}  {} in {}, too many to list, the longest {}: {}",
        storm.start,
        plural(storm.stalls, "stall"),
        time(storm.length_ns as f64),
        time(storm.longest_ns as f64),
        causes(&storm.causes)
    )
}

/// A stall stays on one line however long that is, so that `grep` finds all of it.
pub fn for_terminal(line: &Line) -> String {
    let text = match line {
        Line::Watch(header) => return opening(header),
        Line::Interval(_) => return String::new(),
        Line::Stall(stall) => format!(
            "{}  {:<6} {:>7}  {}",
            stall.start,
            place(stall),
            time(stall.length_ns as f64),
            why(stall)
        ),
        Line::Storm(each) => storm(each),
        Line::Missed(missed) => format!("{}  {}", missed.time, missed.message),
    };
    printable(&text) + "\n"
}
