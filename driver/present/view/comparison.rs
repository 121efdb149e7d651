//! A comparison.

use super::cautions::{self, case_title, presence};
use super::mechanisms::meaning;
use crate::analyse::compare::inputs::SideSummary;
use crate::analyse::compare::values::SamplingUnit;
use crate::analyse::compare::verdict::{Change, Verdict};
use crate::analyse::compare::{CaseChange, Comparison};
use latfloor::record::Quantity;
use latfloor::term::document::{Cell, Document, Row, Table, Tone};
use latfloor::term::text::shorten;
use latfloor::term::units::{number, percent, plural, time};

const LARGEST_SHOWN: usize = 5;

pub fn name(quantity: Quantity) -> &'static str {
    match quantity {
        Quantity::Floor => "floor",
        Quantity::P50 => "p50",
        Quantity::P99 => "p99",
        Quantity::TimeLost => "time lost",
        Quantity::StallRate => "stalls a second",
    }
}

pub fn figure(quantity: Quantity, value: f64) -> String {
    match quantity {
        Quantity::Floor | Quantity::P50 | Quantity::P99 => time(value),
        _ if value == 0.0 => "none seen".into(),
        Quantity::TimeLost if value < 1e5 => format!("{}/s", time(value)),
        Quantity::TimeLost => percent(value / 1e9),
        Quantity::StallRate => number(value),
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

fn size(change: &Change) -> Option<String> {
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
    if change.unit == SamplingUnit::Boots {
        "boot"
    } else {
        "round"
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
    match &side.label {
        Some(label) => format!("{label}, {size}"),
        None => size,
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
        format!(
            "{} a side{}; ",
            plural(change.units as u64, unit(change)),
            if change.unit == SamplingUnit::PairedRounds {
                ", interleaved"
            } else {
                ""
            }
        )
    });
    let watched = comparison
        .cases
        .iter()
        .any(|case| case.of(Quantity::TimeLost).is_some());
    let has_floors = comparison.cases.iter().any(|case| case.floors.is_some());
    let usual = if has_floors {
        "a floor or a p50"
    } else {
        "a p50"
    };
    let method = format!(
        "{}a change counts beyond {p50} % of {usual} and {p99} % of a p99{}",
        basis.unwrap_or_default(),
        if watched {
            ", of time lost or of a rate of stalls"
        } else {
            ""
        }
    );
    document.facts([
        ("A", side(&comparison.a)),
        ("B", side(&comparison.b)),
        ("basis", method),
    ]);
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

pub fn tables(comparison: &Comparison) -> Document {
    let mut document = Document::default();
    for quantity in [
        Quantity::Floor,
        Quantity::P50,
        Quantity::P99,
        Quantity::TimeLost,
        Quantity::StallRate,
    ] {
        let mut table = Table::new(
            format!("The change in {}", name(quantity)),
            &[
                "case",
                ">A",
                ">B",
                ">change",
                ">95 % interval?",
                "verdict on B",
            ],
        );
        for (case, change) in comparison
            .cases
            .iter()
            .filter_map(|case| Some((case, case.of(quantity)?)))
        {
            let verdict = verdict(change);
            let size = size(change).unwrap_or("-".into());
            let tone = if change.verdict.is_change() {
                verdict.tone
            } else {
                Tone::Plain
            };
            let cells = vec![
                shorten(&case_title(&case.name), 25).into(),
                figure(quantity, change.a).into(),
                figure(quantity, change.b).into(),
                tone.cell(size),
                interval(change).into(),
                verdict,
            ];
            table.rows.push(Row::Cells(cells));
        }
        if !table.rows.is_empty() {
            document.table(table);
        }
    }
    document.list(
        "The distance between the two CPUs, for each floor",
        core_to_core_latencies(comparison),
    );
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

/// Counts the verdicts in a sentence or two. `same` is the wording for `Verdict::Same`.
pub fn sum_up(comparison: &Comparison, same: &str) -> String {
    let count = |quantity, verdict| {
        comparison
            .changes_in(quantity)
            .filter(|change| change.verdict == verdict)
            .count()
    };
    let tally = |quantity, name| {
        format!(
            "Of {}, B's {name} is slower in {}, faster in {}, {same} in {} and unclear in {}",
            plural(comparison.changes_in(quantity).count() as u64, "case"),
            count(quantity, Verdict::Slower),
            count(quantity, Verdict::Faster),
            count(quantity, Verdict::Same),
            count(quantity, Verdict::Unclear)
        )
    };

    let mut summary = String::new();
    if comparison.changes_in(Quantity::Floor).next().is_some() {
        summary = tally(Quantity::Floor, "floor") + ". ";
    }
    summary += &format!(
        "{}; its p99 is slower in {} and faster in {}.",
        tally(Quantity::P50, "p50"),
        count(Quantity::P99, Verdict::Slower),
        count(Quantity::P99, Verdict::Faster)
    );

    let word = |change: &Change| match change.verdict {
        Verdict::Slower => "higher",
        Verdict::Faster => "lower",
        Verdict::Same => same,
        Verdict::Unclear => "unclear",
    };
    for case in &comparison.cases {
        if let (Some(lost), Some(stalls)) =
            (case.of(Quantity::TimeLost), case.of(Quantity::StallRate))
        {
            summary += &format!(
                " In {}, its time lost is {} and its rate of stalls is {}.",
                case_title(&case.name),
                word(lost),
                word(stalls)
            );
        }
    }
    summary
}

pub fn conclusion(comparison: &Comparison) -> Document {
    let mut verdict = sum_up(comparison, &verdict_in_words(Verdict::Same));
    if !comparison.warnings.is_empty() {
        verdict += &format!(
            " It comes with {}.",
            plural(comparison.warnings.len() as u64, "warning")
        );
    }
    let mut document = Document::default();
    document.paragraph(Tone::Strong.cell(verdict));

    let describe = |case: &CaseChange| {
        let change = case.leading();
        let quantity = case.lead();
        let verdict = match quantity {
            Quantity::P50 => change.verdict.to_string(),
            _ => format!("{}, in {}", change.verdict, name(quantity)),
        };
        let size = size(change).map(|size| format!(", {size}"));
        format!(
            "{} is {verdict}: {} to {}{} ({})",
            case_title(&case.name),
            figure(quantity, change.a),
            figure(quantity, change.b),
            size.unwrap_or_default(),
            interval(change)
        )
    };
    document.list(
        "The largest changes",
        comparison
            .largest_changes()
            .into_iter()
            .take(LARGEST_SHOWN)
            .map(describe),
    );

    document
}

pub fn describe(comparison: &Comparison) -> Document {
    let mut document = sides(comparison);
    document.append(tables(comparison));
    document.lead_with(conclusion(comparison));
    document
}
