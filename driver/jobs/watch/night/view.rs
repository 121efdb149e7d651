//! A watch's log in a few lines.

use super::coincidence::{Coincidence, Conclusion};
use super::{CulpritTotal, Night};
use crate::jobs::watch::view::{cpus, place, what_it_sees, who, why};
use crate::output::json;
use latfloor::record::watch::{Source, StallCause};
use latfloor::record::{Method, rounded};
use latfloor::term::document::{Document, Tone};
use latfloor::term::naming::Aliases;
use latfloor::term::summary::machine;
use latfloor::term::units::{long_time, number, percent, plural, thousands, time};
use serde_json::json;

const CULPRITS_SHOWN: usize = 6;
const WORST_SHOWN: usize = 5;
const CULPRITS_IN_JSON: usize = 20;

pub fn date(ns: i64) -> String {
    crate::store::date::utc(ns, 0)
}

/// Takes out all that could identify a program, for a page or Markdown that may be posted.
pub fn hide_names(night: &mut Night) {
    let mut aliases = Aliases::default();
    for position in night.ranking() {
        let culprit = &night.culprits[position].cause.culprit;
        if culprit.program {
            aliases.of(&culprit.name);
        }
    }
    for cause in night.causes_mut() {
        let mut culprit = cause.culprit.clone();
        if culprit.program {
            culprit.name = aliases.of(&culprit.name);
        }
        *cause = StallCause {
            culprit,
            pid: None,
            cgroup: None,
            parent: None,
            ..*cause
        };
    }
}

pub fn culprit_title(total: &CulpritTotal) -> String {
    let cause = StallCause {
        pid: total.cause.pid.filter(|_| !total.has_several_pids),
        cgroup: total.cause.cgroup.clone().filter(|cgroup| cgroup != "/"),
        written_bytes: None,
        parent: None,
        ..total.cause.clone()
    };
    match total.source {
        Source::Cpu => who(&cause),
        Source::Disk => format!("on the disk, {}", who(&cause)),
    }
}

fn stalls_an_hour(night: &Night) -> Option<f64> {
    let watched_ns = night.watched().length_ns();
    (watched_ns > 0).then(|| night.stalls as f64 / watched_ns as f64 * 3.6e12)
}

fn headline(night: &Night) -> String {
    let watched = long_time(night.watched().length_ns() as f64);
    let threshold = night.header.as_ref().map(|header| {
        format!(
            " (a delay of more than {})",
            time(header.threshold_ns as f64)
        )
    });
    let threshold = threshold.unwrap_or_default();
    let Some(rate) = stalls_an_hour(night) else {
        return "The log holds no time that was watched. A watch writes its first figures after a minute, or when it ends.".into();
    };
    if night.stalls == 0 {
        return format!("There was no stall{threshold} in {watched}.");
    }

    let longest_ns = night
        .worst
        .first()
        .map_or(0, |stall| stall.length_ns)
        .max(night.longest_in_storms_ns);
    let rate = if rate < 100.0 {
        number(rate)
    } else {
        thousands(rate.round() as u64)
    };
    format!(
        "There {} {} in {watched}, which is {rate} an hour. The longest took {}, and all together {}.",
        if night.stalls == 1 { "was" } else { "were" },
        plural(night.stalls, "stall"),
        time(longest_ns as f64),
        long_time(night.stalled_ns as f64)
    )
}

fn culprits(night: &Night) -> Vec<String> {
    let describe = |position: usize| {
        let total = &night.culprits[position];
        let mut text = format!(
            "{}: {} of the time lost",
            culprit_title(total),
            percent(night.share_of(total))
        );
        match total.stalls {
            0 => {}
            1 => text += &format!(", in one stall of {}", time(total.longest_ns as f64)),
            stalls => {
                text += &format!(
                    ", in {} of up to {}",
                    plural(stalls, "stall"),
                    time(total.longest_ns as f64)
                )
            }
        }
        text.extend(
            total
                .period_ns()
                .map(|ns| format!(", every {}", long_time(ns))),
        );
        text
    };
    night
        .ranking()
        .into_iter()
        .take(CULPRITS_SHOWN)
        .map(describe)
        .collect()
}

fn events(counted: &Coincidence) -> Document {
    let verdict = match counted.conclusion() {
        Conclusion::NoneWatched if counted.count == 0 => "The file of events is empty.",
        Conclusion::NoneWatched => {
            "None of your events is from the time that was watched. Check their dates and their time zone."
        }
        Conclusion::MostlyStalls => "Most of your events came with a stall of the machine.",
        Conclusion::PartlyStalls => {
            "Some of your events came with a stall of the machine, but most have another cause."
        }
        Conclusion::NotStalls => "The stalls that this watch saw do not explain your events.",
        Conclusion::TooFew => "There are too few events to tell whether the stalls explain them.",
        Conclusion::CannotTell => {
            "Stalls were too frequent to tell whether they explain your events. Watch with a higher --threshold."
        }
    };
    let mut text = String::new();
    if counted.watched() > 0 {
        text = format!(
            "Of {}, {} fell in a stall, where {} would by chance.",
            plural(counted.watched(), "event"),
            thousands(counted.in_stall),
            number(counted.by_chance)
        );
    }
    if counted.unwatched > 0 && counted.watched() > 0 {
        text += &format!(
            " Another {} fell outside the time watched, or in a storm of stalls.",
            thousands(counted.unwatched)
        );
    }
    if counted.is_coarse {
        text += " Their times are whole seconds, so a stall anywhere in that second counts.";
    }

    let mut document = Document::default();
    document.paragraph(Tone::Strong.cell(verdict));
    if !text.is_empty() {
        document.paragraph(text);
    }
    document
}

pub fn answer(night: &Night, counted: Option<&Coincidence>) -> Document {
    let mut document = Document::default();
    document.paragraph(Tone::Strong.cell(headline(night)));
    document.list("Who took the time", culprits(night));
    document.append(counted.map(events).unwrap_or_default());
    document
}

fn cautions(night: &Night) -> Vec<String> {
    let mut cautions = Vec::from_iter(
        night
            .missed
            .iter()
            .map(|missed| format!("{}: {}", missed.time, missed.message)),
    );
    let more = night.missed_count - night.missed.len() as u64;
    let unwatched_ns: i64 = night.watched().gaps().map(|(from, to)| to - from).sum();
    let others = [
        (
            more > 0,
            format!("The log has {more} more lines of type \"missed\"."),
        ),
        (
            unwatched_ns > 0,
            format!(
                "Between the log's first and last line, {} was not watched.",
                long_time(unwatched_ns as f64)
            ),
        ),
        (
            night.stalls_in_storms > 0,
            format!(
                "{} came too fast to be listed one by one. Their time is counted.",
                plural(night.stalls_in_storms, "stall")
            ),
        ),
        (
            night.damaged_lines > 0,
            format!(
                "The report leaves out {} of the log, cut short or damaged.",
                plural(night.damaged_lines, "line")
            ),
        ),
    ];
    cautions.extend(
        others
            .into_iter()
            .filter_map(|(holds, text)| holds.then_some(text)),
    );
    cautions
}

pub fn details(night: &Night) -> Document {
    let mut facts = Vec::new();
    if let Some(header) = &night.header {
        facts.push(("machine", machine(&header.host)));
        facts.push((
            "watched",
            format!("{}. {}", cpus(&header.cpus), what_it_sees(header)),
        ));
        if header.method == Some(Method::Schedstat) {
            facts.push((
                "causes",
                "They were inferred from counters, without tracepoints.".into(),
            ));
        }
    }
    facts.extend(
        night
            .watched()
            .extent()
            .map(|(from, to)| ("period", format!("{} to {}", date(from), date(to)))),
    );
    if night.under_memory_pressure > 0 {
        facts.push((
            "memory",
            format!(
                "It was short during {}.",
                plural(night.under_memory_pressure, "stall")
            ),
        ));
    }

    let mut document = Document::default();
    document.facts(facts);
    let describe = |stall: &latfloor::record::watch::Stall| {
        format!(
            "{} at {}, on {}: {}",
            time(stall.length_ns as f64),
            stall.start,
            place(stall),
            why(stall)
        )
    };
    document.list(
        "The longest stalls",
        night.worst.iter().take(WORST_SHOWN).map(describe),
    );
    document.list("What the watch missed", cautions(night));
    document
}

pub fn describe(night: &Night, counted: Option<&Coincidence>) -> Document {
    let mut document = details(night);
    document.lead_with(answer(night, counted));
    document
}

pub fn as_json(night: &Night, counted: Option<&Coincidence>) -> String {
    let culprit = |position: usize| {
        let total = &night.culprits[position];
        json!({
            "source": total.source,
            "kind": total.cause.culprit.kind,
            "name": total.cause.culprit.name,
            "pid": total.cause.pid.filter(|_| !total.has_several_pids),
            "cgroup": total.cause.cgroup,
            "inferred": total.cause.inferred,
            "stalls": total.stalls,
            "lost_ns": total.cause.lost_ns,
            "longest_ns": total.longest_ns,
            "share": rounded(night.share_of(total)),
            "period_ns": total.period_ns(),
        })
    };
    let watched = night.watched();
    let mut report = json!({
        "watch": night.header,
        "from": watched.extent().map(|(from, _)| date(from)),
        "to": watched.extent().map(|(_, to)| date(to)),
        "watched_ns": watched.length_ns(),
        "stalls": night.stalls,
        "disk_stalls": night.disk_stalls,
        "stalls_in_storms": night.stalls_in_storms,
        "stalls_per_hour": stalls_an_hour(night).map(rounded),
        "stalled_ns": night.stalled_ns,
        "worst": night.worst,
        "culprits": Vec::from_iter(night.ranking().into_iter().take(CULPRITS_IN_JSON).map(culprit)),
        "missed": night.missed,
        "damaged_lines": night.damaged_lines,
    });
    if let Some(counted) = counted {
        report["events"] = json!(counted);
    }
    json::line(&report)
}
