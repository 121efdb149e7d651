//! A comparison.

use super::caution_words as cautions;
use super::caution_words::{case_title, presence};
use super::inputs::SideSummary;
use super::{CaseChange, Comparison};
use crate::figure::change::Change;
use crate::figure::values::SamplingUnit;
use crate::figure::verdict::Verdict;
use crate::machine::mitigations::words::meaning;
use latfloor::record::Quantity;
use latfloor::term::document::{Cell, Document, Row, Table, Tone};
use latfloor::term::text::bounded_name;
use latfloor::term::units::{number, percent, plural, thousands, time};

pub fn name(quantity: Quantity) -> &'static str {
    match quantity {
        Quantity::Floor => "floor",
        Quantity::P50 => "p50",
        Quantity::P99 => "p99",
        Quantity::CpuTime => "CPU time",
        Quantity::TimeLost => "time lost",
        Quantity::StallRate => "stalls a second",
    }
}

pub fn figure(quantity: Quantity, value: f64) -> String {
    match quantity {
        Quantity::Floor | Quantity::P50 | Quantity::P99 | Quantity::CpuTime => time(value),
        _ if value == 0.0 => "none seen".into(),
        Quantity::TimeLost if value < 1e5 => format!("{}/s", time(value)),
        Quantity::TimeLost => percent(value / 1e9),
        Quantity::StallRate => number(value),
    }
}

/// Both sides' values: times, or bare numbers if the change was judged in cycles.
pub fn values(quantity: Quantity, change: &Change) -> [String; 2] {
    let count = |cycles: f64| {
        if cycles < 1000.0 {
            number(cycles)
        } else {
            thousands(cycles.round() as u64)
        }
    };
    match change.cycles {
        Some(cycles) => cycles.map(count),
        None => [change.a, change.b].map(|value| figure(quantity, value)),
    }
}

/// A change and its interval are both factors if either is large, and otherwise both percentages.
fn is_large(change: &Change) -> bool {
    [change.ratio, change.low, change.high]
        .into_iter()
        .any(|ratio| ratio >= Some(2.0))
}

fn factor(ratio: f64) -> String {
    format!("{}×", number(ratio))
}

fn points(ratio: f64) -> String {
    format!("{:+.1}", (ratio - 1.0) * 100.0).replace("-0.0", "+0.0")
}

fn in_one_unit(ratio: f64, as_factor: bool) -> String {
    if as_factor {
        factor(ratio)
    } else {
        format!("{} %", points(ratio))
    }
}

/// For a ratio that has no interval beside it.
pub fn ratio(ratio: f64) -> String {
    in_one_unit(ratio, ratio >= 2.0)
}

pub fn size(change: &Change) -> Option<String> {
    Some(in_one_unit(change.ratio?, is_large(change)))
}

pub fn interval(change: &Change) -> String {
    let is_large = is_large(change);
    match (change.low, change.high) {
        (Some(_), Some(high)) if high >= 1e4 => "very wide".into(),
        (Some(low), Some(high)) if is_large => format!("{} to {}", factor(low), factor(high)),
        (Some(low), Some(high)) => format!("{} to {} %", points(low), points(high)),
        (Some(low), None) => format!("above {}", in_one_unit(low, is_large)),
        (None, Some(high)) => format!("below {}", in_one_unit(high, is_large)),
        (None, None) => "-".into(),
    }
}

fn unit(change: &Change) -> &'static str {
    match change.unit {
        SamplingUnit::Boots => "boot",
        SamplingUnit::Runs => "run",
        SamplingUnit::Rounds | SamplingUnit::PairedRounds => "round",
    }
}

/// `Same` is spelt out, because it does not mean that nothing changed.
pub fn verdict_in_words(verdict: Verdict) -> String {
    match verdict {
        Verdict::Same => "within the threshold".into(),
        other => other.to_string(),
    }
}

pub fn bare_verdict(change: &Change) -> Cell {
    let verdict = change.verdict;
    match verdict {
        Verdict::Slower => Tone::Bad.cell(format!("▲ {verdict}")),
        Verdict::Faster => Tone::Good.cell(format!("▼ {verdict}")),
        Verdict::Same => verdict_in_words(verdict).into(),
        Verdict::Unclear => Tone::Quiet.cell(verdict.to_string()),
    }
}

/// The verdict, and for an unclear one its reason or the rounds that would settle it.
pub fn verdict(change: &Change) -> Cell {
    let mut cell = bare_verdict(change);
    match (change.verdict, change.rounds_needed, change.note) {
        (Verdict::Unclear, Some(needed), _) => {
            cell.text += &format!(": needs {}", plural(needed as u64, unit(change)))
        }
        (Verdict::Unclear, _, Some(note)) => cell.text += &format!(": {}", cautions::note(note)),
        _ => {}
    }
    cell
}

pub fn side(side: &SideSummary) -> String {
    let records = plural(side.records as u64, "record");
    let size = match side.boots {
        _ if side.records == 1 => side.started.clone().unwrap_or(records),
        Some(boots) => format!("{records} from {}", plural(boots as u64, "boot")),
        None => records,
    };
    // The sides of `ab` are labelled with just their letters.
    let label = side.label.clone().filter(|label| label.len() > 1);
    let parts = [side.name.clone(), label, Some(size)];
    Vec::from_iter(parts.into_iter().flatten()).join(", ")
}

/// A side's letter, with its name if it has one.
pub fn called(letter: &str, side: &SideSummary) -> String {
    match &side.name {
        Some(name) => format!("{letter} ({})", bounded_name(name)),
        None => letter.into(),
    }
}

pub fn sides(comparison: &Comparison) -> Document {
    let mut document = Document::default();
    let p50 = comparison.threshold_percent;
    let p99 = comparison.threshold_of(Quantity::P99);
    let most = comparison
        .cases
        .iter()
        .map(|case| &case.usual)
        .max_by_key(|change| change.units);
    let basis = most.map(|change| {
        let units = plural(change.units as u64, unit(change));
        match change.unit {
            SamplingUnit::PairedRounds => {
                format!("A and B took turns, for {units} (fresh processes) each. ")
            }
            SamplingUnit::Rounds => {
                format!("Each side had about {units} (fresh processes) for each case. ")
            }
            SamplingUnit::Runs | SamplingUnit::Boots => format!("Each side had {units}. "),
        }
    });
    let has_tails = comparison.cases.iter().any(|case| case.tail.is_some());
    let for_tails = if has_tails {
        format!(", or {p99} % for a tail such as the p99")
    } else {
        String::new()
    };
    let method = format!(
        "{}The threshold, below which no change counts, is {p50} %{for_tails}.",
        basis.unwrap_or_default()
    );

    document.facts([
        ("A", side(&comparison.a)),
        ("B", side(&comparison.b)),
        ("method", method),
    ]);
    document.append(qualifications(comparison));
    document
}

/// What differs between the sides, and the warnings.
pub fn qualifications(comparison: &Comparison) -> Document {
    let mut document = Document::default();
    if !comparison.host_differences.is_empty() {
        let mut facts = Vec::new();
        for difference in &comparison.host_differences {
            facts.extend([
                (difference.key.clone(), format!("A: {}", difference.a)),
                (String::new(), format!("B: {}", difference.b)),
            ]);
            facts.extend(
                difference
                    .meaning
                    .as_ref()
                    .map(|protection| (String::new(), format!("({})", meaning(protection)))),
            );
        }
        document.heading("What differs between the sides");
        document.facts(facts);
    }
    document.list(
        "Warnings",
        comparison.warnings.iter().map(cautions::warning),
    );
    document
}

fn core_to_core_latencies(comparison: &Comparison) -> Option<String> {
    let describe = |case: &CaseChange| {
        let [a, b] = case.floors.as_ref()?.core_to_core_ns?.map(time);
        Some(format!("{} {a} and {b}", case_title(&case.name)))
    };
    let each: Vec<String> = comparison.cases.iter().filter_map(describe).collect();
    (!each.is_empty()).then(|| format!("In A and in B: {}.", each.join(", ")))
}

fn table(comparison: &Comparison, quantity: Quantity, in_cycles: bool) -> Table {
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

    for case in &comparison.cases {
        let Some(change) = case
            .of(quantity)
            .filter(|change| change.cycles.is_some() == in_cycles)
        else {
            continue;
        };
        let verdict = verdict(change);
        let size = size(change).unwrap_or("-".into());
        let tone = if change.verdict.is_change() {
            verdict.tone
        } else {
            Tone::Plain
        };
        let [a, b] = values(quantity, change);
        let cells = vec![
            bounded_name(&case_title(&case.name)).into(),
            a.into(),
            b.into(),
            tone.cell(size),
            interval(change).into(),
            verdict,
        ];
        table.rows.push(Row::Cells(cells));
    }
    table
}

pub fn tables(comparison: &Comparison) -> Document {
    let quantities = [
        Quantity::Floor,
        Quantity::P50,
        Quantity::CpuTime,
        Quantity::P99,
        Quantity::TimeLost,
        Quantity::StallRate,
    ];
    let mut document = Document::default();
    for quantity in quantities {
        for in_cycles in [true, false] {
            let table = table(comparison, quantity, in_cycles);
            if table.rows.is_empty() {
                continue;
            }
            document.table(table);
            if quantity == Quantity::P99 {
                document.paragraph(Tone::Quiet.cell(
                    "Each p99 is that of a typical round. Where a round had under 100 samples, its slowest stands in.",
                ));
            }
        }
    }

    document.list(
        "The core-to-core latency at each floor on two CPUs",
        core_to_core_latencies(comparison),
    );
    document.append(not_compared(comparison));
    document
}

fn not_compared(comparison: &Comparison) -> Document {
    let mut document = Document::default();
    let unmatched = comparison.unmatched.iter().map(|case| {
        let title = case_title(&case.name);
        let [a, b] = [&case.a, &case.b].map(presence);
        if a == b {
            format!("{title}: on both sides {a}")
        } else {
            format!("{title}: in A {a}; in B {b}")
        }
    });
    document.list("Not compared", unmatched);
    document
}
