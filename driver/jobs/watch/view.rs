//! What a watch prints while it runs.

use super::lines::{Header, Line, Named, Priority, Source, Stall, StallCause};
use super::parts::Parts;
use crate::output::text::named_cpus;
use crate::store::date::long_time;
use latfloor::record::{CauseKind, Method};
use latfloor::stalls::cause::total_ns;
use latfloor::stalls::service::{TimeSpent, Victim};
use latfloor::term::causes::title;
use latfloor::term::document::Document;
use latfloor::term::summary::machine;
use latfloor::term::text::printable;
use latfloor::term::units::{number, percent, plural, time};
use std::collections::HashSet;

/// What the watching thread stands for, and what it can't see.
pub fn what_it_sees(header: &Header) -> String {
    let interval = time(header.interval_ns as f64);
    match (header.spin, header.priority) {
        _ if !header.followed.is_empty() => "It reads the kernel's counters of the service's threads, and sees when one \
                      waits for a CPU or is throttled, stopped or blocked. It can't see waits inside the service, as for \
                      its locks or for another server."
            .into(),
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
    let disk = header.disk_threshold_ns.map_or(String::new(), |ns| {
        format!(" The disk gets a small sync four times a second, which is a stall if it takes more than {}.", time(ns as f64))
    });
    let mut left_out = String::new();
    if !header.left_out.is_empty() {
        left_out = format!(
            " It leaves out {}, which the kernel keeps free of other work; name those in --cpus to watch them too.",
            named_cpus(&header.left_out)
        );
    }

    let mut document = Document::default();
    let named = |process: &Named| format!("{} (PID {})", process.name, process.pid);
    let subject = match &header.followed[..] {
        [] => format!("{} of", named_cpus(&header.cpus)),
        all => format!(
            "{}, with all threads and children, on",
            Vec::from_iter(all.iter().map(named)).join(" and ")
        ),
    };
    document.paragraph(format!(
        "Watching {subject} {} for stalls, which are delays of more than {}.{left_out}",
        machine(&header.host),
        time(header.threshold_ns as f64)
    ));
    document.paragraph(format!("{} {causes}{disk}", what_it_sees(header)));
    document.paragraph("Each line is one stall: when it began (UTC), where, how long it was, and which program or other cause took the time.");
    document.for_terminal() + "\n"
}

/// Whether a task's cgroup and parent are given with it.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Brief,
    Full,
}

fn origin(cause: &StallCause) -> Vec<String> {
    let cgroup = cause.cgroup.iter().map(|cgroup| format!("cgroup {cgroup}"));
    let parents = cause.parent.iter();
    let parent =
        parents.map(|parent| format!("started by {} with PID {}", parent.name, parent.pid));
    cgroup.chain(parent).collect()
}

/// A cause's name, and what helps to find it.
pub fn who(cause: &StallCause, source: Source, detail: Detail) -> String {
    if cause.own {
        return cause.culprit.name.clone();
    }
    let mut details = Vec::from_iter(cause.pid.map(|pid| format!("PID {pid}")));
    if detail == Detail::Full {
        details.extend(origin(cause));
    }
    details.extend(
        cause
            .written_bytes
            .map(|bytes| format!("wrote {} MB", number(bytes as f64 / 1e6))),
    );

    let name = match cause.culprit.kind {
        CauseKind::Throttled if source == Source::Process => "its CPU quota".into(),
        CauseKind::Stopped if source == Source::Process => "a stop or a freeze".into(),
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

/// A lone cause is given without its share. The causes of small shares may be missing from `lost_ns`.
fn causes(causes: &[StallCause], lost_ns: u64, source: Source, detail: Detail) -> String {
    let all_ns = (total_ns(causes) as f64).max(lost_ns as f64).max(1.0);
    let share = |cause: &StallCause| cause.lost_ns as f64 / all_ns;
    let with_share = |cause| format!("{} {}", percent(share(cause)), who(cause, source, detail));
    match causes {
        [] => "no single cause".into(),
        [first, ..] if share(first) >= 0.9 => who(first, source, detail),
        _ => {
            let most_shown = if detail == Detail::Full { 3 } else { 2 };
            Vec::from_iter(causes.iter().take(most_shown).map(with_share)).join("; ")
        }
    }
}

fn place(stall: &Stall) -> String {
    const LONGEST_LIST: usize = 16;
    let named = named_cpus(&stall.cpus);
    match stall.source {
        Source::Disk => "disk".into(),
        _ if stall.all_cpus => "all CPUs at once".into(),
        _ if named.len() > LONGEST_LIST => plural(stall.cpus.len() as u64, "CPU"),
        _ => named,
    }
}

fn why(stall: &Stall, detail: Detail) -> String {
    let mut text = causes(&stall.causes, stall.length_ns, stall.source, detail);
    if stall.memory_pressure {
        text += "; memory was being reclaimed";
    }
    match (stall.ongoing, stall.continued) {
        (true, _) => text + "; still going on",
        (false, true) => text + "; now over",
        (false, false) => text,
    }
}

/// A stall without its start.
pub fn describe(stall: &Stall, detail: Detail) -> String {
    let length = long_time(stall.length_ns as f64);
    let place = place(stall);
    let why = why(stall, detail);
    let Some(Victim { name, .. }) = &stall.victim else {
        return match detail {
            Detail::Brief => format!("{place:<6} {length:>7}  {why}"),
            Detail::Full => format!("{length} on {place}: {why}"),
        };
    };
    match stall.causes.first().map(|cause| cause.culprit.kind) {
        Some(CauseKind::Throttled | CauseKind::Stopped | CauseKind::Blocked) => {
            format!("{name} was held for {length} by {why}")
        }
        Some(CauseKind::Task) => format!("{name} waited {length} for {place}: {why}"),
        _ => format!("{name} lost {length} on {place}: {why}"),
    }
}

/// Where a service's time went. `subject` begins the sentence.
pub fn time_spent(subject: &str, spent: TimeSpent) -> String {
    let mut parts = vec![
        (spent.running_ns, "running"),
        (spent.waiting_ns, "waiting for a CPU"),
        (spent.throttled_ns, "throttled by its CPU quota"),
        (spent.blocked_ns, "blocked in uninterruptible sleep"),
    ];
    parts.extend((spent.stopped_ns > 0).then_some((spent.stopped_ns, "stopped or frozen")));
    let all_ns: f64 = parts.iter().map(|(ns, _)| *ns as f64).sum();
    if all_ns <= 0.0 {
        return format!("{subject} slept all the time.");
    }
    let mut shares = Vec::from_iter(parts.iter().map(|(ns, what)| match ns {
        0 => format!("0 % {what}"),
        _ => format!("{} {what}", percent(*ns as f64 / all_ns)),
    }));
    let last = shares.pop().unwrap_or_default();
    let mut text = format!(
        "{subject} had work to do for {}, added up over its threads. It spent {} and {last}.",
        long_time(all_ns),
        shares.join(", ")
    );
    if let Some(share) = spent.unseen_share() {
        text += &format!(
            " It may have waited much longer: {} of its running was in threads or processes that ended before their waits could be read.",
            percent(share)
        );
    }
    text
}

/// The lines of a watch as the terminal shows them.
pub struct Screen {
    detail: Detail,
    /// That of the stalls in a storm.
    source: Source,
    parts: Parts,
    /// Each program whose origin has been given, with its cgroup.
    introduced: HashSet<(String, Option<String>)>,
}

impl Screen {
    pub fn new(detail: Detail) -> Self {
        Self {
            detail,
            source: Source::Cpu,
            parts: Parts::default(),
            introduced: HashSet::new(),
        }
    }

    /// A line that says where a program comes from, the first time that it is named.
    fn introduction(&mut self, cause: &StallCause) -> Option<String> {
        const MOST_REMEMBERED: usize = 4096;
        if self.introduced.len() > MOST_REMEMBERED {
            self.introduced.clear();
        }
        let name = &cause.culprit.name;
        let origin = origin(cause);
        let is_new = self.introduced.insert((name.clone(), cause.cgroup.clone()));
        (is_new && !origin.is_empty()).then(|| format!("  {name}: {}", origin.join(", ")))
    }

    /// A stall stays on one line, so that `grep` finds all of it. One that lasts is shown as a whole each time.
    pub fn show(&mut self, line: &Line) -> String {
        let mut lines = Vec::new();
        match line {
            Line::Watch(header) => {
                self.source = header.source();
                return opening(header);
            }
            Line::Interval(_) | Line::Waits(_) => {}
            Line::Missed(missed) => {
                let process = missed
                    .process
                    .as_ref()
                    .map(|it| format!(" It was {} (PID {}).", it.name, it.pid));
                lines.push(format!(
                    "{}  {}{}",
                    missed.time,
                    missed.message,
                    process.unwrap_or_default()
                ));
            }
            Line::Storm(storm) => lines.push(format!(
                "{}  {} in {}, too many to list, the longest {}: {}",
                storm.start,
                plural(storm.stalls, "stall"),
                time(storm.length_ns as f64),
                time(storm.longest_ns as f64),
                causes(&storm.causes, storm.stalled_ns, self.source, self.detail)
            )),
            Line::Stall(part) => {
                let stall = self.parts.add(part);
                lines.push(format!(
                    "{}  {}",
                    stall.start,
                    describe(&stall, self.detail)
                ));
                if self.detail == Detail::Brief {
                    lines.extend(
                        stall
                            .causes
                            .first()
                            .and_then(|main| self.introduction(main)),
                    );
                }
            }
        }
        lines.iter().map(|line| printable(line) + "\n").collect()
    }
}
