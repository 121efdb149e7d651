//! One record: the table of a run, and what follows from it.

use crate::analyse::findings::round_spread;
use crate::present::findings;
use latfloor::record::distribution::Distribution;
use latfloor::record::{Case, Implementation, Record, Status};
use latfloor::term::document::{Cell, Document, Row, Table, Tone};
use latfloor::term::naming::Named;
use latfloor::term::units::{percent, plural, time, time_or_dash};
use latfloor::term::{summary, text};

const SHAPE_WIDTH: usize = 16;

/// A case as shown, and the C reference that goes beside it.
pub struct Line<'a> {
    pub case: &'a Case,
    pub reference: Option<&'a Case>,
}

/// The lines under each subject.
pub fn by_subject(record: &Record) -> Vec<(&str, Vec<Line<'_>>)> {
    let mut subjects: Vec<(&str, Vec<Line>)> = Vec::new();
    for case in &record.cases {
        let is_reference = case.implementation == Implementation::C;
        if is_reference && record.case(&case.id, Implementation::Rust).is_some() {
            continue;
        }
        let line = Line {
            case,
            reference: record
                .case(&case.id, Implementation::C)
                .filter(|_| !is_reference),
        };
        let probe = record
            .probes
            .iter()
            .find(|probe| probe.name == case.probe() && !probe.subject.is_empty());
        let subject = probe.map_or("Other", |probe| &probe.subject);
        match subjects.iter_mut().find(|(known, _)| *known == subject) {
            Some((_, lines)) => lines.push(line),
            None => subjects.push((subject, vec![line])),
        }
    }
    subjects
}

/// From min to max. Both axes are logarithmic, so that the tail shows.
fn shape(case: &Case) -> String {
    let Some((min, max)) = case.ns.and_then(|ns| ns.min.zip(ns.max)) else {
        return String::new();
    };
    let counts = Distribution::of_case(case).on_log_axis(min.max(1e-3), max, SHAPE_WIDTH);
    let tallest = counts
        .iter()
        .max()
        .map_or(0.0, |count| (*count as f64).ln_1p());
    let bar = |count: &u64| {
        [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇']
            [(((*count as f64).ln_1p() / tallest * 7.0).ceil() as usize).min(7)]
    };
    counts.iter().map(bar).collect()
}

fn row(line: &Line) -> Row {
    let case = line.case;
    let name = text::shorten(&case.title(), 21) + if case.batch > 1 { "*" } else { "" };
    let Some(ns) = case.figures() else {
        let tone = if case.status == Status::Failed {
            Tone::Bad
        } else {
            Tone::Quiet
        };
        return Row::Remark(name, tone.cell(case.excuse()));
    };
    let spread = round_spread(case).map_or("-".into(), |spread| format!("±{}", percent(spread)));
    let reference: Cell = match line.reference {
        Some(reference) if reference.status == Status::Failed => Tone::Bad.cell("failed"),
        Some(reference) => time_or_dash(reference.figures().and_then(|ns| ns.p50)).into(),
        None => "".into(),
    };
    let per = text::shorten(case.per.split(',').next().unwrap_or_default(), 12);
    let [p50, p99, max] = [ns.p50, ns.p99, ns.max].map(time_or_dash);
    Row::Cells(vec![
        name.into(),
        Tone::Strong.cell(p50),
        p99.into(),
        max.into(),
        spread.into(),
        Tone::Quiet.cell(shape(case)),
        reference,
        Tone::Quiet.cell(per),
    ])
}

/// What the table has no column for.
pub fn notes(line: &Line) -> Vec<String> {
    let case = line.case;
    let mut notes = Vec::new();
    if let Some(stalls) = &case.stalls {
        let mut parts = vec![summary::stalls(case, stalls)];
        parts.extend(summary::counts(case));
        parts.extend(summary::time_lost(case.kind, stalls));
        notes.push(format!("{}: {}.", case.id, parts.join("; ")));
    }
    let reference = line.reference.filter(|reference| {
        reference.status != Status::Ok
            && (case.status == Status::Ok || reference.status == Status::Failed)
    });
    notes.extend(
        reference.map(|reference| format!("{}: {}.", reference.title(), reference.excuse())),
    );
    notes
}

pub fn header(record: &Record) -> Vec<(&'static str, String)> {
    let mut facts = summary::header(record);
    if let Some(run) = &record.run {
        let mut parts = vec![format!(
            "{} in {}",
            plural(run.rounds.into(), "round"),
            time(record.duration_ms as f64 * 1e6)
        )];
        parts.extend(record.partial.then(|| "partial".into()));
        parts.extend(
            run.load
                .as_ref()
                .map(|load| format!("beside a {load} load")),
        );
        parts.extend(
            run.wrapper
                .as_ref()
                .map(|wrapper| format!("under {wrapper}")),
        );
        parts.extend(record.started.clone());
        facts.push(("run", parts.join(", ")));
    }
    facts
}

pub fn describe(record: &Record) -> Document {
    let mut document = Document::default();
    let subjects = by_subject(record);
    document.facts(header(record));
    let mut table = Table::new(&[
        "case",
        ">p50",
        ">p99",
        ">max",
        ">spread",
        "min to max (log)",
        ">C p50",
        "per",
    ]);
    for (subject, lines) in &subjects {
        table.rows.push(Row::Group((*subject).into()));
        table.rows.extend(lines.iter().map(row));
    }
    document.table(table);
    let batches = if record.cases.iter().any(|case| case.batch > 1) {
        " A case marked * is timed in batches, so its figures are of batch averages."
    } else {
        ""
    };
    document.paragraph(Tone::Quiet.cell(format!(
        "Spread is how far the p50 moves between rounds.{batches}"
    )));
    document.list(
        "Notes",
        subjects.iter().flat_map(|(_, lines)| lines).flat_map(notes),
    );
    summary::warnings(record, &mut document);
    document.list(
        "What sets this machine's floor",
        findings::of(record)
            .into_iter()
            .map(|finding| finding.message),
    );
    document
}
