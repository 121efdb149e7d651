//! A comparison's figures: in short the cases that changed, and in full a table for each quantity.

use super::case::{CaseChange, FigureChange};
use super::comparison::{Comparison, Unmatched};
use super::entries::MEASURED;
use super::view::{interval, listed, name, size, values, verdict};
use crate::figure::verdict::Verdict;
use crate::output::report::Form;
use crate::output::text::WHAT_A_FLOOR_IS;
use latfloor::record::Quantity;
use latfloor::statistics::sorting::Sorting;
use latfloor::term::document::{Cell, Document, Table, Tone};
use latfloor::term::text::bounded_name;
use latfloor::term::units::{plural, time};

/// A comparison of no more cases than this is short enough to print whole.
const MOST_SHOWN_IN_FULL: usize = 3;

fn cells(figure: &FigureChange, tone: Tone) -> Vec<Cell> {
    let [a, b] = values(figure.quantity, figure.change);
    vec![
        bounded_name(&figure.case.title()).into(),
        a.into(),
        b.into(),
        tone.cell(size(figure.change).unwrap_or("-".into())),
        interval(figure.change).into(),
    ]
}

fn figure_in_words(quantity: Quantity, is_in_cycles: bool) -> &'static str {
    match quantity {
        Quantity::Floor if is_in_cycles => "the floor, in CPU cycles",
        Quantity::Floor => "the floor",
        Quantity::P50 => "the typical time (p50)",
        Quantity::P99 => "the p99",
        Quantity::CpuTime => "the CPU time",
        Quantity::TimeLost => "the share of time lost to interruptions",
        Quantity::StallRate => "stalls a second",
    }
}

fn what_changed(comparison: &Comparison) -> Table {
    let mut table = Table::new(
        "What changed",
        &["case", ">A", ">B", ">change", ">95 % interval"],
    );
    for (verdict, heading, tone) in [
        (Verdict::Slower, "B is slower", Tone::Bad),
        (
            Verdict::Unclear,
            "B looks far slower, but not for certain,",
            Tone::Strong,
        ),
        (Verdict::Faster, "B is faster", Tone::Good),
    ] {
        let kind = |each: &FigureChange| (each.quantity, each.change.cycles.is_none());
        let mut shown = comparison.with_verdict(verdict);
        shown.order_by_key(kind);

        for alike in shown.chunk_by(|a, b| kind(a) == kind(b)) {
            let figure = figure_in_words(alike[0].quantity, alike[0].change.cycles.is_some());
            table.group(format!("{heading} in {figure}"));
            for figure in alike {
                table.row(cells(figure, tone));
            }
            if alike[0].quantity == Quantity::Floor {
                table.legend = WHAT_A_FLOOR_IS.into();
            }
        }
    }
    table
}

fn count_the_rest(comparison: &Comparison) -> String {
    let is_listed = |case: &CaseChange| {
        case.looks_far_slower() || case.any(|change| change.verdict.is_change())
    };
    let (same, unclear): (Vec<_>, Vec<_>) = comparison
        .gating()
        .filter(|case| !is_listed(case) && case.leading().was_judged())
        .partition(|case| case.leading().verdict == Verdict::Same);

    let mut text = String::new();
    if !same.is_empty() {
        text += &format!(
            "In {}, B is within {} % of A. ",
            plural(same.len() as u64, "case"),
            comparison.threshold_percent
        );
    }
    if !unclear.is_empty() {
        text += &format!(
            "In {}, the noise is too large to tell whether there is a change. ",
            plural(unclear.len() as u64, "case")
        );
    }

    // A case that neither side could measure is no news.
    let lone = comparison
        .unmatched
        .iter()
        .filter(|case| case.a == MEASURED || case.b == MEASURED);
    if let Some(lone) = listed(lone.map(Unmatched::title)) {
        text += &format!("Only one side has figures for {lone}. ");
    }
    text + "Use --verbose to see every figure, and latfloor list to see what each case measures."
}

fn of_quantity(comparison: &Comparison, quantity: Quantity, in_cycles: bool) -> Table {
    let unit = if in_cycles { ", in cycles" } else { "" };
    let mut table = Table::new(
        format!("The change in {}{unit}", name(quantity)),
        &[
            "case",
            ">A?",
            ">B",
            ">change",
            ">95 % interval",
            "verdict on B",
        ],
    );

    let figures = comparison
        .cases
        .iter()
        .filter_map(|case| case.figure(quantity));
    for figure in figures.filter(|figure| figure.change.cycles.is_some() == in_cycles) {
        let verdict = verdict(figure.change);
        let tone = if figure.change.verdict.is_change() {
            verdict.tone
        } else {
            Tone::Plain
        };
        table.row(cells(&figure, tone).into_iter().chain([verdict]));
    }
    if quantity == Quantity::P99 {
        table.legend = "Each p99 is one that most rounds reach. Where a round had under 100 samples, its slowest stands in.".into();
    }
    table
}

fn core_to_core_latencies(comparison: &Comparison) -> Option<String> {
    let describe = |case: &CaseChange| {
        let [a, b] = case.floors.as_ref()?.core_to_core_ns?.map(time);
        Some(format!("{} {a} and {b}", case.title()))
    };
    let each: Vec<String> = comparison.cases.iter().filter_map(describe).collect();
    (!each.is_empty()).then(|| format!("In A and in B: {}.", each.join(", ")))
}

fn add_every_figure(document: &mut Document, comparison: &Comparison) {
    use Quantity::*;
    for quantity in [Floor, P50, CpuTime, P99, TimeLost, StallRate] {
        for in_cycles in [true, false] {
            document.table(of_quantity(comparison, quantity, in_cycles));
        }
    }
    document.list(
        "The core-to-core latency at each floor on two CPUs",
        core_to_core_latencies(comparison),
    );

    let unmatched = comparison.unmatched.iter().map(|case| {
        let title = case.title();
        if case.a == case.b {
            format!("{title}: on both sides {}", case.a)
        } else {
            format!("{title}: in A {}; in B {}", case.a, case.b)
        }
    });
    document.list("Not compared", unmatched);
}

/// What changed, or with `--verbose` every figure.
pub fn add(document: &mut Document, comparison: &Comparison, form: Form) {
    let is_short = comparison.gating().count() <= MOST_SHOWN_IN_FULL
        && comparison.unmatched.len() <= MOST_SHOWN_IN_FULL;
    if is_short || !form.is_brief() {
        return add_every_figure(document, comparison);
    }

    document.table(what_changed(comparison));
    document.paragraph(count_the_rest(comparison));
}
