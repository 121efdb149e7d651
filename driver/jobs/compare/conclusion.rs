//! How a comparison opens: its verdict, the largest changes, and what it could have seen.

use super::caution_words::case_title;
use super::changes::{self, ShownChange, with_verdict};
use super::view::{called, name, ratio, sides, size};
use super::{CaseChange, Comparison};
use crate::figure::change::Change;
use crate::figure::thresholds::FEWEST_RUNS;
use crate::figure::values::SamplingUnit;
use crate::figure::verdict::Verdict;
use latfloor::record::Quantity;
use latfloor::statistics::order::{median, quantile};
use latfloor::term::document::{Document, Tone};
use latfloor::term::units::{number, plural, some_of};

fn titles<'a>(cases: impl Iterator<Item = &'a CaseChange>) -> Vec<String> {
    cases.map(|case| case_title(&case.name)).collect()
}

/// The largest few, each with its size.
fn largest(changes: &[ShownChange]) -> String {
    let describe = |ShownChange {
                        case,
                        quantity,
                        change,
                    }: &ShownChange| {
        let figure = if *quantity == case.lead() {
            String::new()
        } else {
            format!(" in {}", name(*quantity))
        };
        format!(
            "{} ({}{figure})",
            case_title(&case.name),
            size(change).unwrap_or("from or to none".into())
        )
    };
    some_of(&Vec::from_iter(changes.iter().map(describe)))
}

fn headline(comparison: &Comparison) -> String {
    let slower = with_verdict(comparison, Verdict::Slower);
    let judged = comparison
        .gating()
        .filter(|case| case.leading().was_judged())
        .count();
    let of_all = |count| {
        if judged == 1 {
            String::new()
        } else {
            format!(" in {count} of {judged} cases")
        }
    };

    let [a, b] = [called("A", &comparison.a), called("B", &comparison.b)];
    let mut text = if !slower.is_empty() {
        format!(
            "{b} is slower than the baseline {a}{}: {}.",
            of_all(slower.len().to_string()),
            largest(&slower)
        )
    } else if comparison.frequency_regression().is_some() {
        format!("{b} is slower than the baseline {a}, because its core ran at a lower frequency.")
    } else if let Some(obstacle) = comparison.obstacles.first() {
        format!(
            "{b} was not shown to be slower than the baseline {a}, but it can't pass: {}.",
            super::caution_words::obstacle(obstacle)
        )
    } else {
        format!(
            "{b} was not found slower than the baseline {a}{}.",
            of_all("any".into())
        )
    };

    let faster = with_verdict(comparison, Verdict::Faster);
    if !faster.is_empty() {
        text += &format!(
            " It is faster{}: {}.",
            of_all(faster.len().to_string()),
            largest(&faster)
        );
    }
    if !comparison.warnings.is_empty() {
        text += &format!(
            " Read the {} too.",
            if comparison.warnings.len() == 1 {
                "warning"
            } else {
                "warnings"
            }
        );
    }
    text
}

/// Where to look for the cause of a regression.
fn next_step(comparison: &Comparison) -> Option<String> {
    comparison.regressions().next()?;
    let keys = comparison
        .host_differences
        .iter()
        .map(|difference| difference.key.clone());
    Some(match Vec::from_iter(keys) {
        none if none.is_empty() => "No recorded setting differs between A and B, so look for a cause outside them, or measure B again.".into(),
        keys => format!("Start with the settings that differ between A and B: {}.", some_of(&keys)),
    })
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
        facts.push(("Overall", format!("The {cases} steady cases, which are those whose floors usually repeat well, changed by {middle} on average (95 % interval {low} to {high}).")));
    }
    if let Some(frequency) = comparison
        .frequency
        .as_ref()
        .filter(|frequency| (frequency.ratio - 1.0).abs() >= 0.02)
    {
        let [a, b] = [frequency.a_ghz, frequency.b_ghz].map(number);
        let change = ratio(frequency.ratio);
        facts.push(("Frequency", format!("The core ran at {a} GHz in A and {b} GHz in B ({change}). Steady cases are judged in cycles, which leaves that out.")));
    }
    facts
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
            1 => case_title(&cases[0].name),
            all if all == count => format!("all {}", plural(all as u64, kind)),
            all => format!("{count} of the {}", plural(all as u64, kind)),
        };
        parts.push(format!("{} in {which}", slowdown(size)));
    }
    let tails = comparison
        .gating()
        .filter_map(|case| case.of(Quantity::P99)?.detectable);
    let tails = median(tails).map(|size| {
        format!(
            " A p99 is noisier, so it would usually have to slow by {} before that could be seen.",
            slowdown(size)
        )
    });
    let tails = tails.unwrap_or_default();

    let largest_unit = comparison.gating().map(|case| case.usual.unit).max()?;
    let is_at_threshold = |case: &CaseChange| {
        case.leading().detectable <= Some(1.001 + comparison.threshold_percent / 100.0)
    };
    let advice = match largest_unit {
        _ if comparison.gating().all(is_at_threshold) => {
            "Smaller ones are below the --threshold.".into()
        }
        SamplingUnit::PairedRounds => "To see smaller ones, give more --rounds.".into(),
        SamplingUnit::Rounds => format!(
            "To see smaller ones, give compare a folder of {FEWEST_RUNS} or more runs for each side."
        ),
        SamplingUnit::Runs | SamplingUnit::Boots => {
            "To see smaller ones, compare more runs a side.".into()
        }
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
    (!parts.is_empty()).then(|| format!("Nothing can be said of {}.", parts.join("; or of ")))
}

/// Counts the verdicts in a sentence or two, for the JSON.
pub fn sum_up(comparison: &Comparison) -> String {
    if comparison.is_versus {
        return super::versus_view::sentence(comparison);
    }
    let same = "the same";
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
    if comparison.is_versus {
        return super::versus_view::verdict(comparison);
    }
    let mut facts = Vec::from_iter(next_step(comparison).map(|text| ("Next", text)));
    facts.extend(together(comparison));
    facts.extend(sensitivity(comparison).map(|text| ("Sensitivity", text)));
    facts.extend(not_judged(comparison).map(|text| ("Not judged", text)));

    let mut document = Document::default();
    document.paragraph(Tone::Strong.cell(headline(comparison)));
    if !facts.is_empty() {
        document.facts(facts);
    }
    document
}

pub fn describe(comparison: &Comparison) -> Document {
    let mut document = sides(comparison);
    document.append(changes::describe(comparison));
    document.lead_with(conclusion(comparison));
    document
}
