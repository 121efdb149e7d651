//! A comparison.

use crate::compare::verdict::{Change, Unit, Verdict};
use crate::compare::{CaseChange, Comparison};
use latfloor::term::document::{Cell, Document, Row, Table, Tone};
use latfloor::term::text::shorten;
use latfloor::term::units::{number, plural, time};

const LARGEST_SHOWN: usize = 5;

type Pick = fn(&CaseChange) -> Option<&Change>;

/// A percentage, or for a large change a factor.
pub fn ratio(ratio: f64) -> String {
    if ratio >= 2.0 {
        format!("{}×", number(ratio))
    } else {
        format!("{:+.1} %", (ratio - 1.0) * 100.0).replace("-0.0 ", "+0.0 ")
    }
}

pub fn interval(change: &Change) -> String {
    match (change.low, change.high) {
        (Some(_), Some(high)) if high >= 1e4 => "very wide".into(),
        (Some(low), Some(high)) if high >= 2.0 => format!("{}× to {}×", number(low), number(high)),
        (Some(low), Some(high)) => format!(
            "{:+.1} to {:+.1} %",
            (low - 1.0) * 100.0,
            (high - 1.0) * 100.0
        ),
        _ => "-".into(),
    }
}

fn unit(change: &Change) -> &'static str {
    if change.unit == Unit::Boots {
        "boot"
    } else {
        "round"
    }
}

pub fn verdict(change: &Change) -> Cell {
    let name = change.verdict.name();
    match (change.verdict, change.rounds_needed, change.note) {
        (Verdict::Slower, ..) => Tone::Bad.cell(format!("▲ {name}")),
        (Verdict::Faster, ..) => Tone::Good.cell(format!("▼ {name}")),
        (Verdict::Unclear, Some(needed), _) => Tone::Quiet.cell(format!(
            "{name}: needs {}",
            plural(needed as u64, unit(change))
        )),
        (Verdict::Unclear, _, Some(note)) => Tone::Quiet.cell(format!("{name}: {note}")),
        _ => name.into(),
    }
}

pub fn sides(comparison: &Comparison) -> Document {
    let mut document = Document::default();
    let p50 = comparison.threshold_percent;
    let p99 = comparison.p99_threshold_percent;
    let most = comparison
        .cases
        .iter()
        .map(|case| &case.p50)
        .max_by_key(|change| change.units);
    let basis = most.map(|change| {
        format!(
            "{} a side{}; ",
            plural(change.units as u64, unit(change)),
            if change.unit == Unit::PairedRounds {
                ", interleaved"
            } else {
                ""
            }
        )
    });
    let method = format!(
        "{}a change counts beyond {p50} % of a p50 and {p99} % of a p99",
        basis.unwrap_or_default()
    );
    document.facts([
        ("A", &comparison.a),
        ("B", &comparison.b),
        ("basis", &method),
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
                    .map(|meaning| (String::new(), format!("({meaning})"))),
            );
        }
        document.heading("What differs between the sides");
        document.facts(facts);
    }
    document.list(
        "Warnings",
        comparison
            .warnings
            .iter()
            .map(|warning| warning.message.clone()),
    );
    document
}

pub fn tables(comparison: &Comparison) -> Document {
    let mut document = Document::default();
    let percentiles: [(&str, Pick); 2] = [
        ("p50", |case| Some(&case.p50)),
        ("p99", |case| case.p99.as_ref()),
    ];
    for (percentile, pick) in percentiles {
        let mut table = Table::new(&[
            percentile,
            ">A",
            ">B",
            ">change",
            ">95 % interval",
            "verdict on B",
        ]);
        for (case, change) in comparison
            .cases
            .iter()
            .filter_map(|case| Some((case, pick(case)?)))
        {
            let verdict = verdict(change);
            let size = change.ratio.map_or("-".into(), ratio);
            let tone = if change.verdict.is_change() {
                verdict.tone
            } else {
                Tone::Plain
            };
            let cells = vec![
                shorten(&case.title(), 22).into(),
                time(change.a).into(),
                time(change.b).into(),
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
    let unmatched = comparison.unmatched.iter().map(|case| {
        let title = case.implementation.title(&case.id);
        if case.a == case.b {
            format!("{title}: on both sides {}", case.a)
        } else {
            format!("{title}: in A {}; in B {}", case.a, case.b)
        }
    });
    document.list("Not compared", unmatched);
    document
}

pub fn conclusion(comparison: &Comparison) -> Document {
    let mut document = Document::default();
    let describe = |case: &CaseChange| {
        let change = &case.p50;
        let size = change.ratio.map(ratio).unwrap_or_default();
        format!(
            "{} is {}: {} to {}, {size} ({})",
            case.title(),
            change.verdict.name(),
            time(change.a),
            time(change.b),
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
    document.paragraph(Tone::Strong.cell(&comparison.summary));
    document
}

pub fn describe(comparison: &Comparison) -> Document {
    let mut document = sides(comparison);
    document.append(tables(comparison));
    document.append(conclusion(comparison));
    document
}
