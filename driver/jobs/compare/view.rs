//! The words and numbers for one change.

use crate::figure::change::Change;
use crate::figure::estimate::SamplingUnit;
use crate::figure::verdict::Verdict;
use crate::output::text::marked;
use latfloor::record::Quantity;
use latfloor::term::document::{Cell, Tone};
use latfloor::term::units::{count, number, percent, plural, some_of, time};

/// The first few of these, if there are any.
pub fn listed(items: impl IntoIterator<Item = String>) -> Option<String> {
    let items = Vec::from_iter(items);
    (!items.is_empty()).then(|| some_of(&items))
}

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

pub fn unit(change: &Change) -> &'static str {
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
    let words = verdict_in_words(change.verdict);
    match change.verdict {
        Verdict::Unclear => Tone::Quiet.cell(words),
        verdict => marked(words, verdict.is_slower()),
    }
}

/// The verdict, and for an unclear one its reason or the rounds that would settle it.
pub fn verdict(change: &Change) -> Cell {
    let mut cell = bare_verdict(change);
    match (change.verdict, change.rounds_needed, change.note) {
        (Verdict::Unclear, Some(needed), _) => {
            cell.text += &format!(": needs {}", plural(needed as u64, unit(change)))
        }
        (Verdict::Unclear, _, Some(why)) => cell.text += &format!(": {why}"),
        _ => {}
    }
    cell
}
