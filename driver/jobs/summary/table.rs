//! The table of a run.

use super::brief::{WHY_A_FLOOR_EXCEEDS, floor_exceeds_p50};
use super::subjects::ShownCase;
use crate::figure::lookup::round_spread;
use latfloor::record::distribution::Distribution;
use latfloor::record::{Case, Floor, Implementation, Record, Status};
use latfloor::term::document::{Document, Table, Tone};
use latfloor::term::naming::Named;
use latfloor::term::text::bounded_name;
use latfloor::term::units::{count, percent, time_or_dash};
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

fn uncertainty(share: f64) -> String {
    if share < 0.0995 {
        format!("{:.1} %", (share * 100.0).max(0.1))
    } else if share < 9.995 {
        percent(share)
    } else {
        "wide".into()
    }
}

fn has_floors(record: &Record) -> bool {
    record.cases.iter().any(|case| case.floor.is_some())
}

fn add_row(table: &mut Table, line: &ShownCase, has_floors: bool) {
    let case = line.case;
    let mut name = bounded_name(&case.title());
    if case.batch > 1 {
        name += "*";
    }
    if case.varies_with.is_some() {
        name += "~";
    }
    let Some(ns) = case.figures() else {
        let tone = if case.status == Status::Failed {
            Tone::Bad
        } else {
            Tone::Quiet
        };
        return table.remark(name, tone.cell(case.excuse()));
    };

    let floor = case.floor.as_ref();
    let or_dash = |text: Option<String>| text.unwrap_or("-".into());
    let leading = |is_first| if is_first { Tone::Strong } else { Tone::Plain };
    let mut cells = vec![name.into()];
    if has_floors {
        cells.extend([
            leading(floor.is_some()).cell(time_or_dash(case.floor_ns())),
            Tone::Quiet.cell(or_dash(floor.and_then(Floor::uncertainty).map(uncertainty))),
            or_dash(floor.and_then(|floor| floor.cycles).map(count)).into(),
        ]);
    }
    cells.push(leading(floor.is_none()).cell(time_or_dash(ns.p50)));
    cells.extend([ns.p99, ns.max].map(|ns| time_or_dash(ns).into()));
    if !has_floors {
        let spread = round_spread(case).map(|spread| format!("±{}", percent(spread)));
        cells.extend([or_dash(spread).into(), Tone::Quiet.cell(shape(case))]);
    }
    cells.push(match line.reference {
        None => "".into(),
        Some(in_c) if in_c.status == Status::Failed => Tone::Bad.cell("failed"),
        Some(in_c) if has_floors => time_or_dash(in_c.figures().and(in_c.floor_ns())).into(),
        Some(in_c) => time_or_dash(in_c.figures().and_then(|ns| ns.p50)).into(),
    });
    let per = case.per.split(',').next().unwrap_or_default();
    cells.push(Tone::Quiet.cell(bounded_name(per)));
    table.row(cells);
}

fn empty_table(record: &Record) -> Table {
    let (figures, legend): (&[&str], _) = if has_floors(record) {
        (
            &[
                ">floor",
                ">±",
                ">cycles?",
                ">typical",
                ">p99",
                ">max",
                ">floor in C?",
            ],
            "± is the floor's 95 % interval.",
        )
    } else {
        (
            &[
                ">typical",
                ">p99",
                ">max",
                ">spread",
                "min to max (log)?",
                ">typical in C?",
            ],
            "Spread is how far the typical time moves between rounds, each of which is a fresh process.",
        )
    };
    let columns = [&["case"], figures, &["per"]].concat();
    let mut table = Table::new("Every case (one measured operation)", &columns);
    let any = |holds: fn(&Case) -> bool| {
        record
            .cases
            .iter()
            .any(|case| case.figures().is_some() && holds(case))
    };

    table.legend = legend.into();
    if any(|case| case.batch > 1) {
        table.legend += " A case with * is timed in batches, which hides its tail.";
    }
    if any(|case| case.varies_with.is_some()) {
        table.legend += " A case with ~ varies more from run to run than within one.";
    }
    if any(floor_exceeds_p50) {
        table.legend += WHY_A_FLOOR_EXCEEDS;
    }
    table
}

/// Has no headings, and gives each reason for being unsupported once.
pub fn in_brief(record: &Record, lines: &[ShownCase]) -> Table {
    let mut table = empty_table(record);
    table.legend += " Use --verbose for the causes of stalls, all advice and its evidence.";

    let mut unsupported = BTreeMap::<String, Vec<&str>>::new();
    for line @ ShownCase { case, .. } in lines {
        if case.status != Status::Unsupported {
            add_row(&mut table, line, has_floors(record));
        } else if case.implementation == Implementation::Rust {
            unsupported.entry(case.excuse()).or_default().push(&case.id);
        }
    }
    for (excuse, ids) in unsupported {
        table.group(format!("{}: {excuse}", ids.join(", ")));
    }
    table
}

pub fn in_full(record: &Record, lines: &[ShownCase]) -> Document {
    let mut table = empty_table(record);
    for lines in lines.chunk_by(|a, b| a.subject == b.subject) {
        table.group(lines[0].subject);
        for line in lines {
            add_row(&mut table, line, has_floors(record));
        }
    }

    let mut cases_by_cause = BTreeMap::<&str, Vec<&str>>::new();
    for ShownCase { case, .. } in lines {
        if let Some(cause) = case.figures().and(case.varies_with.as_ref()) {
            cases_by_cause.entry(cause).or_default().push(&case.id);
        }
    }
    let causes = cases_by_cause
        .iter()
        .map(|(cause, cases)| format!("{cause}: {}", cases.join(", ")));

    let mut document = Document::default();
    document.table(table);
    document.list("What the cases with ~ vary with", causes);
    document
}
