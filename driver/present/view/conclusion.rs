//! How a comparison opens: its verdict, the largest changes, and what it could have seen.

use super::cautions::case_title;
use super::comparison::{interval, name, ratio, sides, size, tables, values, verdict_in_words};
use crate::analyse::compare::{CaseChange, Comparison};
use crate::figure::change::Change;
use crate::figure::thresholds::FEWEST_RUNS;
use crate::figure::values::SamplingUnit;
use crate::figure::verdict::Verdict;
use latfloor::record::Quantity;
use latfloor::statistics::order::{median, quantile};
use latfloor::statistics::sorting::Sorting;
use latfloor::term::document::{Document, Tone};
use latfloor::term::units::{number, plural, some_of};

const LARGEST_SHOWN: usize = 5;

fn titles<'a>(cases: impl Iterator<Item = &'a CaseChange>) -> Vec<String> {
    cases.map(|case| case_title(&case.name)).collect()
}

fn headline(comparison: &Comparison) -> String {
    let slower = titles(comparison.regressions());
    let judged = comparison
        .gating()
        .filter(|case| case.leading().was_judged());
    let judged = plural(judged.count() as u64, "case");

    let mut text = if !slower.is_empty() {
        format!(
            "B is slower in {} of {judged}: {}.",
            slower.len(),
            some_of(&slower)
        )
    } else if comparison.frequency_regression().is_some() {
        "B is slower, because its core ran at a lower frequency.".into()
    } else if let Some(obstacle) = comparison.obstacles.first() {
        format!(
            "No case was shown to be slower, but that is no pass: {}.",
            super::cautions::obstacle(obstacle)
        )
    } else {
        format!("B was not found slower in any of {judged}.")
    };

    let is_faster = |case: &&CaseChange| case.leading().verdict == Verdict::Faster;
    let faster = titles(comparison.gating().filter(is_faster));
    if !faster.is_empty() {
        text += &format!(" It is faster in {}: {}.", faster.len(), some_of(&faster));
    }
    if !comparison.warnings.is_empty() {
        text += &format!(
            " It comes with {}.",
            plural(comparison.warnings.len() as u64, "warning")
        );
    }
    text
}

/// The change in a case's leading figure if it has one, and otherwise in its p50 or its tail.
fn main_change(case: &CaseChange) -> Option<(Quantity, &Change)> {
    case.changes()
        .find(|(_, change)| change.verdict.is_change())
}

fn largest_changes(comparison: &Comparison) -> Vec<String> {
    let mut changes = Vec::new();
    for case in comparison.gating() {
        changes.extend(main_change(case).map(|(quantity, change)| (case, quantity, change)));
    }
    changes
        .order_by_number(|(_, _, change)| -change.ratio.map_or(f64::MAX, |ratio| ratio.ln().abs()));

    let describe = |(case, quantity, change): (&CaseChange, Quantity, &Change)| {
        let [a, b] = values(quantity, change);
        let unit = if change.cycles.is_some() {
            " cycles"
        } else {
            ""
        };
        let size = size(change)
            .map(|size| format!(", {size}"))
            .unwrap_or_default();
        format!(
            "{} is {}, in {}: {a} to {b}{unit}{size} ({})",
            case_title(&case.name),
            change.verdict,
            name(quantity),
            interval(change)
        )
    };
    changes
        .into_iter()
        .take(LARGEST_SHOWN)
        .map(describe)
        .collect()
}

fn together(comparison: &Comparison) -> Vec<(&'static str, String)> {
    let mut facts = Vec::new();
    if let Some(overall) = comparison
        .overall
        .as_ref()
        .filter(|overall| overall.cases > 1)
    {
        let [middle, low, high] = [overall.ratio, overall.low, overall.high].map(ratio);
        let cases = overall.cases;
        facts.push(("overall", format!("The floors of the {cases} steady cases changed by {middle} on average ({low} to {high}).")));
    }
    if let Some(frequency) = &comparison.frequency {
        let [a, b] = [frequency.a_ghz, frequency.b_ghz].map(number);
        let change = ratio(frequency.ratio);
        facts.push(("frequency", format!("The core ran at {a} GHz in A and {b} GHz in B ({change}). Steady cases are judged in cycles, which leaves that out.")));
    }
    facts
}

/// The smallest slowdown that would have been caught in so large a share of the changes, and in how
/// many of them that is.
fn caught(changes: &[&Change], share: f64) -> Option<String> {
    let detectable = Vec::from_iter(changes.iter().filter_map(|change| change.detectable));
    let size = quantile(detectable.iter().copied(), share)?;
    let count = detectable.iter().filter(|own| **own <= size).count();
    Some(format!("{} in {count} of {}", ratio(size), changes.len()))
}

/// How small a change would have been caught, in how many cases, and what would do better.
pub fn sensitivity(comparison: &Comparison) -> Option<String> {
    let (steady, others): (Vec<&CaseChange>, Vec<&CaseChange>) = comparison
        .gating()
        .partition(|case| case.is_steady && case.lead() == Quantity::Floor);
    let steady = Vec::from_iter(steady.iter().map(|case| case.leading()));
    let others = Vec::from_iter(others.iter().map(|case| case.leading()));
    let tails = comparison
        .gating()
        .filter_map(|case| case.of(Quantity::P99)?.detectable);

    let kind = if steady.is_empty() {
        "cases"
    } else {
        "other cases"
    };
    let parts = [
        caught(&steady, 0.9).map(|caught| format!("{caught} steady cases")),
        caught(&others, 0.9).map(|caught| format!("{caught} {kind}")),
        median(tails).map(|size| format!("{} in the typical p99", ratio(size))),
    ];
    let parts: Vec<String> = parts.into_iter().flatten().collect();

    let largest_unit = comparison.gating().map(|case| case.usual.unit).max()?;
    let advice = match largest_unit {
        SamplingUnit::PairedRounds => "More --rounds would catch smaller ones.".into(),
        SamplingUnit::Rounds => format!(
            "For smaller ones, compare {FEWEST_RUNS} or more runs a side, or use latfloor ab."
        ),
        SamplingUnit::Runs | SamplingUnit::Boots => {
            "More runs a side would catch smaller ones.".into()
        }
    };
    (!parts.is_empty()).then(|| {
        format!(
            "It would have caught a slowdown of {}. {advice}",
            parts.join("; ")
        )
    })
}

/// The figures of which nothing can be said, not even that they are no slower.
fn not_judged(comparison: &Comparison) -> Option<String> {
    let is_open = |case: &&CaseChange| !case.leading().was_judged();
    let lacks_tail = |case: &&CaseChange| {
        !is_open(case)
            && case.cpu_time.is_none()
            && !case.tail.as_ref().is_some_and(Change::was_judged)
    };
    let whole = titles(comparison.gating().filter(is_open));
    let tails = titles(comparison.gating().filter(lacks_tail));
    let lacks_floor = |case: &&CaseChange| !is_open(case) && case.lacks_floors();
    let floors = titles(comparison.gating().filter(lacks_floor));

    let parts = [
        (!whole.is_empty()).then(|| some_of(&whole)),
        (!floors.is_empty()).then(|| format!("the floor of {}", some_of(&floors))),
        (!tails.is_empty()).then(|| format!("the tail of {}", some_of(&tails))),
    ];
    let parts: Vec<String> = parts.into_iter().flatten().collect();
    (!parts.is_empty()).then(|| parts.join("; "))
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
        "{}; of {} that could be judged, its p99 is slower in {} and faster in {}.",
        tally(Quantity::P50, "p50"),
        comparison
            .changes_in(Quantity::P99)
            .filter(|change| change.was_judged())
            .count(),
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
    let mut facts = together(comparison);
    facts.extend(sensitivity(comparison).map(|text| ("sensitivity", text)));
    facts.extend(not_judged(comparison).map(|text| ("not judged", text)));

    let mut document = Document::default();
    document.paragraph(Tone::Strong.cell(headline(comparison)));
    document.list("The largest changes", largest_changes(comparison));
    if !facts.is_empty() {
        document.facts(facts);
    }
    document
}

pub fn describe(comparison: &Comparison) -> Document {
    let mut document = sides(comparison);
    document.append(tables(comparison));
    document.paragraph(Tone::Quiet.cell(sum_up(comparison, &verdict_in_words(Verdict::Same))));
    document.lead_with(conclusion(comparison));
    document
}
