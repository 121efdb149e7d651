//! The short form of a comparison: the cases that changed, and a count of the rest.

use super::caution_words::case_title;
use super::inputs::Presence;
use super::view as comparison;
use super::view::{interval, size, values};
use super::{CaseChange, Comparison};
use crate::figure::change::Change;
use crate::figure::verdict::Verdict;
use latfloor::record::Quantity;
use latfloor::statistics::sorting::Sorting;
use latfloor::term::document::{Document, Row, Table, Tone};
use latfloor::term::text::bounded_name;
use latfloor::term::units::{plural, some_of};

/// A comparison of no more cases than this is short enough to print whole.
const MOST_SHOWN_IN_FULL: usize = 3;

pub struct ShownChange<'a> {
    pub case: &'a CaseChange,
    pub quantity: Quantity,
    pub change: &'a Change,
}

/// Each case's first figure that has this verdict, the largest change first. An unclear one is shown only if it
/// is too large to let pass.
pub fn with_verdict(comparison: &Comparison, verdict: Verdict) -> Vec<ShownChange<'_>> {
    let mut shown = Vec::new();
    for case in comparison.gating() {
        let is_shown = |change: &Change| match verdict {
            Verdict::Unclear => change.looks_far_slower() && !case.regressed(),
            _ => change.verdict == verdict,
        };
        let first = case.changes().find(|(_, change)| is_shown(change));
        shown.extend(first.map(|(quantity, change)| ShownChange {
            case,
            quantity,
            change,
        }));
    }
    shown.order_by_number(|each| -each.change.ratio.map_or(f64::MAX, |ratio| ratio.ln().abs()));
    shown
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

fn table(comparison: &Comparison) -> Table {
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
        let kind = |each: &ShownChange| (each.quantity, each.change.cycles.is_none());
        let mut shown = with_verdict(comparison, verdict);
        shown.order_by_key(kind);

        for alike in shown.chunk_by(|a, b| kind(a) == kind(b)) {
            let figure = figure_in_words(alike[0].quantity, alike[0].change.cycles.is_some());
            table
                .rows
                .push(Row::Group(format!("{heading} in {figure}")));
            for ShownChange {
                case,
                quantity,
                change,
            } in alike
            {
                let [a, b] = values(*quantity, change);
                let size = tone.cell(size(change).unwrap_or("-".into()));
                table.row([
                    bounded_name(&case_title(&case.name)).into(),
                    a.into(),
                    b.into(),
                    size,
                    interval(change).into(),
                ]);
            }
            if alike[0].quantity == Quantity::Floor {
                table.legend =
                    "The floor is the median while no other thread shared the CPU core.".into();
            }
        }
    }
    table
}

fn count_the_rest(comparison: &Comparison) -> String {
    let is_listed = |case: &CaseChange| {
        case.looks_far_slower() || case.changes().any(|(_, change)| change.verdict.is_change())
    };
    let rest = Vec::from_iter(
        comparison
            .gating()
            .filter(|case| !is_listed(case) && case.leading().was_judged()),
    );
    let same = rest
        .iter()
        .filter(|case| case.leading().verdict == Verdict::Same)
        .count();

    let mut text = String::new();
    if same > 0 {
        text += &format!(
            "In {}, B is within {} % of A. ",
            plural(same as u64, "case"),
            comparison.threshold_percent
        );
    }
    if rest.len() > same {
        text += &format!(
            "In {}, the noise is too large to tell whether there is a change. ",
            plural((rest.len() - same) as u64, "case")
        );
    }

    // A case that neither side could measure is no news.
    let is_on_one_side = |a: &Presence, b: &Presence| {
        matches!(a, Presence::Measured) || matches!(b, Presence::Measured)
    };
    let lone = comparison
        .unmatched
        .iter()
        .filter(|case| is_on_one_side(&case.a, &case.b));
    let lone = Vec::from_iter(lone.map(|case| case_title(&case.name)));
    if !lone.is_empty() {
        text += &format!("Only one side has figures for {}. ", some_of(&lone));
    }
    text + "Use --verbose to see every figure, and latfloor list to see what each case measures."
}

/// What changed, or with `--verbose` every figure.
pub fn describe(comparison: &Comparison) -> Document {
    let full = comparison::tables(comparison);
    if comparison.gating().count() <= MOST_SHOWN_IN_FULL
        && comparison.unmatched.len() <= MOST_SHOWN_IN_FULL
    {
        return full;
    }

    let mut brief = Document::default();
    let table = table(comparison);
    if !table.rows.is_empty() {
        brief.table(table);
    }
    brief.paragraph(count_the_rest(comparison));

    let mut document = Document::default();
    document.details(brief, full);
    document
}
