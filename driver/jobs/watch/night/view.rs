//! A watch's log in a few lines.

use super::charts;
use super::summary::{CulpritTotal, Night};
use super::verdict::Holder;
use crate::jobs::watch::lines::{Source, Stall};
use crate::jobs::watch::view::{self, Detail, time_spent, what_it_sees};
use crate::output::report::{Form, Report};
use crate::output::text::named_cpus;
use crate::store::date::long_time;
use latfloor::record::Method;
use latfloor::term::document::{Document, Tone};
use latfloor::term::summary::machine;
use latfloor::term::units::{count, percent, plural, time};

const CULPRITS_SHOWN: usize = 6;
const WORST_SHOWN: usize = 5;

fn headline(night: &Night) -> String {
    let watched = long_time(night.watched_ns as f64);
    let threshold = night.header.as_ref().map(|header| {
        format!(
            " (a delay of more than {})",
            time(header.threshold_ns as f64)
        )
    });
    let threshold = threshold.unwrap_or_default();
    if night.watched_ns <= 0 {
        return "The log holds no time that was watched. A watch writes its first figures after a minute, or when it ends.".into();
    }
    if !night.mixed.is_empty() {
        return format!(
            "These logs are of watches with {}. Their {} are added up below, but give no rate. Report each watch by itself.",
            night.mixed.join(", and "),
            plural(night.stalls, "stall")
        );
    }
    if night.stalls == 0 {
        return format!("There was no stall{threshold} in {watched}.");
    }

    let longest_ns = night
        .worst
        .first()
        .map_or(0, |stall| stall.length_ns)
        .max(night.longest_in_storms_ns);
    let rate = count(night.stalls_per_hour.unwrap_or(0.0));
    format!(
        "There {} {} in {watched}, which is {rate} an hour. The longest took {}, and all together {}.",
        if night.stalls == 1 { "was" } else { "were" },
        plural(night.stalls, "stall"),
        long_time(longest_ns as f64),
        long_time(night.stalled_ns as f64)
    )
}

fn describe_culprit(total: &CulpritTotal) -> String {
    let longest = long_time(total.longest_ns as f64);
    // A service also loses time in short waits.
    let word = if total.source == Source::Process {
        "with"
    } else {
        "in"
    };
    let stalls = match total.stalls {
        0 => String::new(),
        1 => format!(", {word} one stall of {longest}"),
        stalls => format!(", {word} {} of up to {longest}", plural(stalls, "stall")),
    };
    let unlisted = if total.is_in_storms && total.stalls > 0 {
        " and in more that came too fast to list"
    } else {
        ""
    };
    let period = total
        .period_ns
        .map(|ns| format!(", every {}", long_time(ns)));
    format!(
        "{}: {} of the time lost{stalls}{unlisted}{}",
        total.title(),
        percent(total.share),
        period.unwrap_or_default()
    )
}

fn describe_stall(stall: &Stall) -> String {
    format!("{}: {}", stall.start, view::describe(stall, Detail::Full))
}

fn cautions(night: &Night) -> Vec<String> {
    let mut cautions = Vec::new();
    for missed in &night.missed {
        cautions.push(format!("{}: {}", missed.time, missed.message));
    }
    let more = night.missed_count - night.missed.len() as u64;
    if more > 0 {
        cautions.push(format!("The log has {more} more lines of type \"missed\"."));
    }
    let (from_ns, to_ns) = night.watched.extent().unwrap_or_default();
    let unwatched_ns = to_ns - from_ns - night.watched_ns;
    if unwatched_ns > 0 {
        cautions.push(format!(
            "Between the log's first and last line, {} was not watched.",
            long_time(unwatched_ns as f64)
        ));
    }
    if night.stalls_in_storms > 0 {
        cautions.push(format!(
            "{} came too fast to be listed one by one. Their time is counted.",
            plural(night.stalls_in_storms, "stall")
        ));
    }
    if night.damaged_lines > 0 {
        cautions.push(format!(
            "The report leaves out {} of the log, cut short or damaged.",
            plural(night.damaged_lines, "line")
        ));
    }
    cautions
}

fn facts(night: &Night) -> Vec<(&'static str, String)> {
    let mut facts = Vec::new();
    if let Some(header) = &night.header {
        facts.push(("machine", machine(&header.host)));
        facts.push((
            "watched",
            format!("{}. {}", named_cpus(&header.cpus), what_it_sees(header)),
        ));
        if header.method == Some(Method::Schedstat) {
            facts.push((
                "causes",
                "They were inferred from counters, without tracepoints.".into(),
            ));
        }
    }
    if let (Some(from), Some(to)) = (&night.from, &night.to) {
        facts.push(("period", format!("{from} to {to}")));
    }
    if night.under_memory_pressure > 0 {
        let stalls = plural(night.under_memory_pressure, "stall");
        facts.push((
            "memory",
            format!("The kernel reclaimed or compacted some at about the time of {stalls}."),
        ));
    }
    facts
}

fn describe(night: &Night, form: Form) -> Document {
    let mut answer = Document::default();
    if let Some((header, spent)) = night.header.as_ref().zip(night.time_spent) {
        let mut names = Vec::from_iter(header.followed.iter().map(|process| process.name.as_str()));
        names.dedup();
        answer.paragraph(time_spent(&names.join(" with "), spent));
    }
    if let Some(events) = &night.events {
        let name = |holder: &Holder| {
            night
                .total(holder.id)
                .map_or(holder.name.clone(), CulpritTotal::short_title)
        };
        let names = Vec::from_iter(events.culprits.iter().map(name));
        events.describe(&mut answer, &names, night.is_of_a_service());
    }
    answer.paragraph(Tone::Strong.cell(headline(night)));
    let culprits = night.culprits.iter().take(CULPRITS_SHOWN);
    let heading = match night.is_of_a_service() {
        true => "Who took the time, in stalls and in shorter waits",
        false => "Who took the time",
    };
    answer.list(heading, culprits.map(describe_culprit));

    let mut document = Document::led_by(answer);
    if form.has_charts() {
        document.chart(charts::draw(night));
    }
    document.facts(facts(night));
    let worst = night.worst.iter().take(WORST_SHOWN);
    let heading = match night.stalls_in_storms {
        0 => "The longest stalls",
        _ => "The longest of the stalls that were listed",
    };
    document.list(heading, worst.map(describe_stall));
    document.list("What the watch missed", cautions(night));
    document
}

impl Report for Night {
    fn title(&self) -> (&'static str, String) {
        let subtitle = self.header.as_ref().map(|header| machine(&header.host));
        ("Stalls", subtitle.unwrap_or_default())
    }

    fn document(&self, form: Form) -> Document {
        if form.is_private() || self.shows_names {
            return describe(self, form);
        }

        let mut public = self.clone();
        public.hide_names();
        describe(&public, form)
    }
}
