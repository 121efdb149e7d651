//! How a comparison opens: its verdict, the largest changes, and what it could have seen.

use super::case::{CaseChange, FigureChange};
use super::comparison::{Comparison, Names};
use super::versus_view;
use super::view::{listed, name, ratio, size};
use crate::figure::change::Change;
use crate::figure::estimate::SamplingUnit;
use crate::figure::thresholds::{FEWEST_RUNS, is_same_frequency};
use crate::figure::verdict::Verdict;
use latfloor::record::Quantity;
use latfloor::statistics::order::{median, quantile};
use latfloor::term::document::{Document, Tone};
use latfloor::term::text::bounded_name;
use latfloor::term::units::{number, plural};

/// A case with the size of its change.
fn sized(figure: &FigureChange) -> String {
    let mut size = size(figure.change).unwrap_or("from or to none".into());
    if figure.quantity != figure.case.lead() {
        size += &format!(" in {}", name(figure.quantity));
    }
    format!("{} ({size})", figure.case.title())
}

/// A side's letter, with its name if it has one.
fn called(letter: &str, name: &Option<String>) -> String {
    match name {
        Some(name) => format!("{letter} ({})", bounded_name(name)),
        None => letter.into(),
    }
}

pub fn headline(comparison: &Comparison, names: &Names) -> String {
    if comparison.is_versus {
        return versus_view::sentence(comparison, names);
    }

    let judged = comparison
        .gating()
        .filter(|case| case.any(Change::was_judged))
        .count();
    let of_all = |count| match judged {
        1 => String::new(),
        _ => format!(" in {count} of {judged} cases"),
    };
    let largest = |verdict| {
        let figures = comparison.with_verdict(verdict);
        let sizes = listed(figures.iter().map(sized))?;
        Some(format!("{}: {sizes}", of_all(figures.len().to_string())))
    };

    let [a, b] = [called("A", &names[0]), called("B", &names[1])];
    let mut text = if comparison.frequency_regression().is_some() {
        format!("{b} is slower than the baseline {a}, because its core ran at a lower frequency.")
    } else if let Some(cases) = largest(Verdict::Slower) {
        format!("{b} is slower than the baseline {a}{cases}.")
    } else if let Some(obstacle) = comparison.obstacles.first() {
        format!(
            "{b} was not shown to be slower than the baseline {a}, but it can't pass: {}.",
            obstacle.message
        )
    } else {
        format!(
            "{b} was not found slower than the baseline {a}{}.",
            of_all("any".into())
        )
    };
    if let Some(cases) = largest(Verdict::Faster) {
        text += &format!(" It is faster{cases}.");
    }
    text + match comparison.telling_warnings().len() {
        0 => "",
        1 => " Read the warning too.",
        _ => " Read the warnings too.",
    }
}

/// Where to look for the cause of a regression.
fn next_step(comparison: &Comparison) -> Option<String> {
    comparison.gating().find(|case| case.regressed())?;
    let keys = comparison
        .host_differences
        .iter()
        .map(|difference| difference.key.clone());
    Some(match listed(keys) {
        Some(keys) => format!("Start with the settings that differ between A and B: {keys}."),
        None => "No recorded setting differs between A and B, so look for a cause outside them, or measure B again.".into(),
    })
}

fn overall(comparison: &Comparison) -> Option<String> {
    let overall = comparison.overall.as_ref()?;
    let [middle, low, high] = [overall.ratio, overall.low, overall.high].map(ratio);
    let cases = overall.cases;
    (cases > 1).then(|| format!(
        "The {cases} steady cases, which are those whose floors usually repeat well, changed by {middle} on average \
         (95 % interval {low} to {high})."
    ))
}

fn frequency(comparison: &Comparison) -> Option<String> {
    let frequency = comparison.frequency.as_ref()?;
    let [a, b] = [frequency.a_ghz, frequency.b_ghz].map(number);
    let change = ratio(frequency.ratio);
    let effect = if is_same_frequency(frequency.a_ghz, frequency.b_ghz) {
        "Steady cases are judged in cycles, which leaves that out."
    } else {
        "That is so large a change that steady cases are judged in time."
    };
    ((frequency.ratio - 1.0).abs() >= 0.02)
        .then(|| format!("The core ran at {a} GHz in A and {b} GHz in B ({change}). {effect}"))
}

/// A slowdown, as "5 %" or "2.4 times".
fn slowdown(size: f64) -> String {
    if size < 2.0 {
        format!("{:.0} %", (100.0 * (size - 1.0)).max(1.0))
    } else {
        format!("{size:.1} times")
    }
}

/// How small a change would have been caught, in how many cases, and what would do better.
pub fn sensitivity(comparison: &Comparison) -> Option<String> {
    let (steady, others): (Vec<&CaseChange>, Vec<&CaseChange>) = comparison
        .gating()
        .partition(|case| case.is_steady && case.lead() == Quantity::Floor);
    let other_kind = if steady.is_empty() {
        "case"
    } else {
        "other case"
    };

    let mut parts = Vec::new();
    for (cases, kind) in [(steady, "steady case"), (others, other_kind)] {
        let detectable = Vec::from_iter(cases.iter().filter_map(|case| case.leading().detectable));
        let Some(size) = quantile(detectable.iter().copied(), 0.9) else {
            continue;
        };
        let count = detectable.iter().filter(|own| **own <= size).count();
        let which = match cases.len() {
            1 => cases[0].title(),
            all if all == count => format!("all {}", plural(all as u64, kind)),
            all => format!("{count} of the {}", plural(all as u64, kind)),
        };
        parts.push(format!("{} in {which}", slowdown(size)));
    }
    let tails = comparison
        .gating()
        .filter_map(|case| case.of(Quantity::P99)?.detectable);
    let tails = median(tails).map_or(String::new(), |size| {
        format!(
            " A p99 is noisier, so it would usually have to slow by {} before that could be seen.",
            slowdown(size)
        )
    });

    let largest_unit = comparison.gating().map(|case| case.usual.unit).max()?;
    let is_at_threshold = |case: &CaseChange| {
        case.leading().detectable <= Some(1.001 + comparison.threshold_percent / 100.0)
    };
    let advice = match largest_unit {
        _ if comparison.gating().all(is_at_threshold) => "Smaller ones are below the --threshold.",
        SamplingUnit::PairedRounds => "To see smaller ones, give more --rounds.",
        SamplingUnit::Rounds => &format!(
            "To see smaller ones, give compare a folder of {FEWEST_RUNS} or more runs for each side."
        ),
        _ => "To see smaller ones, compare more runs a side.",
    };
    (!parts.is_empty()).then(|| {
        format!(
            "This comparison can see a slowdown of {}. {advice}{tails}",
            parts.join(", and of ")
        )
    })
}

/// The figures of which nothing can be said, not even that they are no slower.
fn not_judged(comparison: &Comparison) -> Option<String> {
    let is_judged = |case: &CaseChange| case.any(Change::was_judged);
    let lacks_tail = |case: &CaseChange| {
        case.cpu_time.is_none() && !case.tail.as_ref().is_some_and(Change::was_judged)
    };
    // Its p50 takes a far larger change.
    let lacks_floor = |case: &CaseChange| case.is_steady && case.lead() == Quantity::P50;
    let part = |name, is_lacking: fn(&CaseChange) -> bool| {
        let cases = comparison.titles_where(|case| is_judged(case) && is_lacking(case))?;
        Some(format!("the {name} of {cases}"))
    };

    let parts = [
        comparison.titles_where(|case| !is_judged(case)),
        part("floor", lacks_floor),
        part("typical time", |case| !case.leading().was_judged()),
        part("tail", lacks_tail),
    ];
    let parts: Vec<String> = parts.into_iter().flatten().collect();
    (!parts.is_empty()).then(|| format!("Nothing can be said of {}.", parts.join("; or of ")))
}

pub fn conclusion(comparison: &Comparison, names: &Names) -> Document {
    let mut document = Document::default();
    if let Some(headlines) = &comparison.headlines {
        document.append(headlines.document());
    }
    document.paragraph(Tone::Strong.cell(headline(comparison, names)));
    if comparison.is_versus {
        return document;
    }

    let facts = [
        ("Next", next_step(comparison)),
        ("Overall", overall(comparison)),
        ("Frequency", frequency(comparison)),
        ("Sensitivity", comparison.sensitivity.clone()),
        ("Not judged", not_judged(comparison)),
    ];
    document.facts(
        facts
            .into_iter()
            .filter_map(|(name, text)| Some((name, text?))),
    );
    document
}
