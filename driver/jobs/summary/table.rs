//! The table of a run.

use super::brief::{WHY_A_FLOOR_EXCEEDS, floor_exceeds_p50};
use super::subjects::ShownCase;
use crate::figure::lookup::round_spread;
use latfloor::record::distribution::Distribution;
use latfloor::record::{Case, Implementation, Record, Status};
use latfloor::term::document::{Cell, Document, Row, Table, Tone};
use latfloor::term::naming::Named;
use latfloor::term::units::{percent, time_or_dash};
use latfloor::term::{floor, text};
use std::collections::BTreeMap;

const SHAPE_WIDTH: usize = 16;

/// A small histogram from min to max. Both axes are logarithmic, so that the tail shows.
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

fn reference(line: &ShownCase, figure: fn(&Case) -> Option<f64>) -> Cell {
    match line.reference {
        Some(reference) if reference.status == Status::Failed => Tone::Bad.cell("failed"),
        Some(reference) => time_or_dash(reference.figures().and(figure(reference))).into(),
        None => "".into(),
    }
}

/// The columns that stand between a case's name and the operation that it times.
struct ColumnSet {
    titles: &'static [&'static str],
    cells: fn(&ShownCase) -> Vec<Cell>,
    legend: &'static str,
}

const WITHOUT_FLOORS: ColumnSet = ColumnSet {
    titles: &[
        ">typical",
        ">p99",
        ">max",
        ">spread",
        "min to max (log)?",
        ">typical in C?",
    ],
    cells: without_floor,
    legend: "Spread is how far the typical time moves between rounds, each of which is a fresh process.",
};

const WITH_FLOORS: ColumnSet = ColumnSet {
    titles: &[
        ">floor",
        ">±",
        ">cycles?",
        ">typical",
        ">p99",
        ">max",
        ">floor in C?",
    ],
    cells: with_floor,
    legend: "± is the floor's 95 % interval.",
};

fn without_floor(line: &ShownCase) -> Vec<Cell> {
    let ns = line.case.ns.unwrap_or_default();
    let spread = round_spread(line.case).map(|spread| format!("±{}", percent(spread)));
    vec![
        Tone::Strong.cell(time_or_dash(ns.p50)),
        time_or_dash(ns.p99).into(),
        time_or_dash(ns.max).into(),
        spread.unwrap_or("-".into()).into(),
        Tone::Quiet.cell(shape(line.case)),
        reference(line, |case| case.ns?.p50),
    ]
}

fn uncertainty(share: f64) -> String {
    if share < 0.0995 {
        format!("{:.1} %", (share * 100.0).max(0.1))
    } else if share < 9.995 {
        percent(share)
    } else {
        "wide".into()
    }
}

fn with_floor(line: &ShownCase) -> Vec<Cell> {
    let ns = line.case.ns.unwrap_or_default();
    let floor = line.case.floor.as_ref();
    let leads = |is_first: bool| if is_first { Tone::Strong } else { Tone::Plain };
    let or_dash = |text: Option<String>| text.unwrap_or("-".into());
    vec![
        leads(floor.is_some()).cell(time_or_dash(floor.map(|floor| floor.ns))),
        Tone::Quiet.cell(or_dash(
            floor.and_then(|floor| floor.uncertainty()).map(uncertainty),
        )),
        or_dash(floor.and_then(|floor| floor.cycles).map(floor::cycles)).into(),
        leads(floor.is_none()).cell(time_or_dash(ns.p50)),
        time_or_dash(ns.p99).into(),
        time_or_dash(ns.max).into(),
        reference(line, |case| Some(case.floor.as_ref()?.ns)),
    ]
}

fn row(line: &ShownCase, columns: &ColumnSet) -> Row {
    let case = line.case;
    let mut name = text::bounded_name(&case.title());
    if case.batch > 1 {
        name += "*";
    }
    if case.varies_with.is_some() {
        name += "~";
    }
    if case.figures().is_none() {
        let tone = if case.status == Status::Failed {
            Tone::Bad
        } else {
            Tone::Quiet
        };
        return Row::Remark(name, tone.cell(case.excuse()));
    }

    let mut cells = vec![name.into()];
    cells.extend((columns.cells)(line));
    let per = case.per.split(',').next().unwrap_or_default();
    cells.push(Tone::Quiet.cell(text::bounded_name(per)));
    Row::Cells(cells)
}

/// Each thing that some cases vary with, and those cases.
fn reasons_for_varying(subjects: &[(&str, Vec<ShownCase>)]) -> Vec<String> {
    let mut cases_by_cause = BTreeMap::<&str, Vec<&str>>::new();
    for line in subjects.iter().flat_map(|(_, lines)| lines) {
        if let Some(cause) = line.case.figures().and(line.case.varies_with.as_ref()) {
            cases_by_cause.entry(cause).or_default().push(&line.case.id);
        }
    }
    let describe = |(cause, cases): (&str, Vec<&str>)| format!("{cause}: {}", cases.join(", "));
    cases_by_cause.into_iter().map(describe).collect()
}

fn columns(record: &Record) -> ColumnSet {
    let has_floors = record.cases.iter().any(|case| case.floor.is_some());
    if has_floors {
        WITH_FLOORS
    } else {
        WITHOUT_FLOORS
    }
}

fn empty_table(record: &Record) -> Table {
    let columns = columns(record);
    let mut table = Table::new(
        "Every case (one measured operation)",
        &[&["case"], columns.titles, &["per"]].concat(),
    );
    let any = |holds: fn(&Case) -> bool| {
        record
            .cases
            .iter()
            .any(|case| case.figures().is_some() && holds(case))
    };

    table.legend = columns.legend.into();
    if any(|case| case.batch > 1) {
        table.legend += " A case with * is timed in batches, which hides its tail.";
    }
    if any(|case| case.varies_with.is_some()) {
        table.legend += " A case with ~ varies more from run to run than within one.";
    }
    if any(floor_exceeds_p50) {
        table.legend += WHY_A_FLOOR_EXCEEDS;
    }
    if any(|case| case.id == "wake/spin") && any(|case| case.id == "cores/pairs") {
        table.legend += " In wake/spin the cache line crosses twice, and in cores/pairs once.";
    }
    table
}

/// Has no headings, and gives each reason for being unsupported once.
pub fn in_brief(record: &Record, subjects: &[(&str, Vec<ShownCase>)]) -> Table {
    let mut table = empty_table(record);
    let mut unsupported = BTreeMap::<String, Vec<&str>>::new();
    for line in subjects.iter().flat_map(|(_, lines)| lines) {
        match (line.case.status, line.case.implementation) {
            (Status::Unsupported, Implementation::C) => {}
            (Status::Unsupported, Implementation::Rust) => unsupported
                .entry(line.case.excuse())
                .or_default()
                .push(&line.case.id),
            _ => table.rows.push(row(line, &columns(record))),
        }
    }
    for (excuse, ids) in unsupported {
        table
            .rows
            .push(Row::Group(format!("{}: {excuse}", ids.join(", "))));
    }
    table
}

pub fn describe(record: &Record, subjects: &[(&str, Vec<ShownCase>)]) -> Document {
    let mut table = empty_table(record);
    for (subject, lines) in subjects {
        table.rows.push(Row::Group((*subject).into()));
        table
            .rows
            .extend(lines.iter().map(|line| row(line, &columns(record))));
    }

    let mut document = Document::default();
    document.table(table);
    document.list(
        "What the cases with ~ vary with",
        reasons_for_varying(subjects),
    );
    document
}
