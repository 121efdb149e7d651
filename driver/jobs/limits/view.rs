//! The verdicts of limits.

use super::LimitVerdict::{Exceeded, Met, Undecided};
use super::rule::{Basis, LimitUnit, Rule};
use super::{Judged, Judgement, LimitVerdict};
use crate::jobs::compare::view::{figure, listed};
use crate::store::date::long_time;
use latfloor::record::{Quantity, rounded};
use latfloor::statistics::sorting::Sorting;
use latfloor::term::document::{Cell, Document, Row, Table, Tone};
use latfloor::term::units::{number, percent, plural, time};
use std::cmp::Reverse;

fn amount(value: f64, unit: LimitUnit) -> String {
    match unit {
        LimitUnit::Ns => time(value),
        LimitUnit::StallsASecond => format!("{}/s", number(value)),
        LimitUnit::NsASecond if value == 0.0 => percent(0.0),
        LimitUnit::NsASecond => figure(Quantity::TimeLost, value),
    }
}

pub fn verdict(verdict: LimitVerdict) -> Cell {
    let tone = match verdict {
        Met => Tone::Good,
        Undecided => Tone::Strong,
        Exceeded => Tone::Bad,
    };
    tone.cell(verdict.to_string())
}

fn interval(judgement: &Judgement) -> Option<String> {
    let amount = |value| amount(value, judgement.rule.unit);
    let is_only_maxima = judgement
        .rule
        .terms
        .iter()
        .all(|term| term.basis == Basis::Max);
    if let Some(watched_ns) = judgement.watched_ns.filter(|_| is_only_maxima) {
        return Some(format!("the longest seen in {}", time(watched_ns)));
    }

    let low = judgement.sum.low;
    let ends = match judgement.sum.high {
        Ok(high) => Some(format!("{} to {}", amount(low), amount(high))),
        Err(_) => (low > 0.0).then(|| format!("at least {}", amount(low))),
    };
    // A case that waits between its samples, or takes turns with others, is watched for only a part of its run.
    let watched = judgement.watched_ns.map(|ns| match judgement.runs_ns {
        span_ns if span_ns > 2.0 * ns => {
            format!("watched for {} within {}", time(ns), long_time(span_ns))
        }
        _ => format!("watched for {}", time(ns)),
    });
    let parts = Vec::from_iter(ends.into_iter().chain(watched));
    (!parts.is_empty()).then(|| parts.join(", "))
}

fn noun(records: &[Judged]) -> &'static str {
    match records.iter().any(|each| each.runs > 1) {
        true => "machine",
        false => "record",
    }
}

pub fn counted(records: &[Judged]) -> String {
    plural(records.len() as u64, noun(records))
}

fn value(judgement: &Judgement) -> Option<String> {
    Some(amount(judgement.sum.value?, judgement.rule.unit))
}

const OF_BATCHES: &str =
    "its figures are of batch averages, which hide the tail of single operations";

/// What a sum of terms stands for.
fn coverage(rule: &Rule) -> Option<String> {
    let mut text = match rule.share_covered()? {
        1.0.. => "this sum of maxima covers only what was seen while measuring".into(),
        ..=0.5 => "this sum adds up typical times, and covers no part of the tail".into(),
        share => format!(
            "a sum of percentiles is no percentile: it covers at least {} % of such paths",
            rounded(100.0 * share)
        ),
    };
    if rule.terms.iter().any(|term| term.id.starts_with("wake/")) {
        text += ". wake/chain times a whole path of wakes";
    }
    Some(text)
}

fn beside_load(judgement: &Judgement) -> Option<String> {
    Some(format!(
        "measured beside a {} load",
        judgement.load.as_ref()?
    ))
}

fn tally(verdicts: impl Iterator<Item = LimitVerdict> + Clone) -> String {
    let count = |verdict| verdicts.clone().filter(|each| *each == verdict).count();
    let counts = [Met, Exceeded, Undecided].map(|verdict| format!("{} {verdict}", count(verdict)));
    counts.join(", ")
}

/// The verdicts of a single record.
pub fn answer(judged: &Judged) -> Document {
    let mut facts = Vec::new();
    for judgement in &judged.judgements {
        let figures = match (value(judgement), interval(judgement)) {
            (Some(value), Some(interval)) => Some(format!("{value} ({interval})")),
            (value, interval) => value.or(interval),
        };
        let remarks = [
            figures,
            (judgement.runs < judged.runs).then(|| format!("from {} of the runs", judgement.runs)),
            judgement.reason(),
            judgement.cause.clone(),
            judgement.is_of_batches.then(|| OF_BATCHES.into()),
            beside_load(judgement),
            coverage(judgement.rule),
        ];
        let remarks: Vec<String> = remarks.into_iter().flatten().collect();
        facts.push((
            judgement.verdict.to_string(),
            format!("{}: {}", judgement.rule.text, remarks.join("; ")),
        ));
    }

    let mut document = Document::default();
    let over = match judged.runs {
        1 => String::new(),
        runs => format!(", over {runs} runs of one machine"),
    };
    let verdicts = judged.judgements.iter().map(|each| each.verdict);
    document.heading(format!("Limits{over}: {}", tally(verdicts)));
    document.facts(facts);
    document
}

fn remark_rows(
    name: &str,
    remarks: impl IntoIterator<Item = Option<String>>,
) -> impl Iterator<Item = Row> {
    let remarks = remarks.into_iter().flatten();
    remarks.map(|remark| Row::Remark(name.into(), Tone::Quiet.cell(remark)))
}

fn table(records: &[Judged], position: usize) -> Table {
    let mut all: Vec<(&str, &Judgement)> = records
        .iter()
        .map(|record| (record.name.as_str(), &record.judgements[position]))
        .collect();
    all.order_by_number(|(_, judgement)| -judgement.sum.value.unwrap_or(0.0));
    all.order_by_key(|(_, judgement)| Reverse(judgement.verdict));

    let mut table = Table::new(
        &all[0].1.rule.text,
        &[noun(records), "verdict", ">measured", "interval"],
    );
    for (name, judgement) in &all {
        let or_dash = |text: Option<String>| text.unwrap_or("-".into()).into();
        table.row([
            (*name).into(),
            verdict(judgement.verdict),
            or_dash(value(judgement)),
            or_dash(interval(judgement)),
        ]);
        let reason = judgement.reason().filter(|_| judgement.sum.high.is_err());
        table.rows.extend(remark_rows(
            "",
            [reason, judgement.cause.clone(), beside_load(judgement)],
        ));
    }

    let has_batches = all.iter().any(|(_, judgement)| judgement.is_of_batches);
    let of_all = [
        has_batches.then(|| OF_BATCHES.into()),
        coverage(all[0].1.rule),
    ];
    table.rows.extend(remark_rows("all", of_all));
    table
}

pub fn describe(records: &[Judged]) -> Document {
    if let [only] = records {
        return answer(only);
    }
    let mut answer = Document::default();
    let verdicts = records.iter().map(Judged::verdict);
    answer.heading(format!(
        "Limits in {}: {}",
        counted(records),
        tally(verdicts)
    ));

    let named = |verdict: LimitVerdict| {
        let with_it = records.iter().filter(|record| record.verdict() == verdict);
        Some((
            verdict.to_string(),
            listed(with_it.map(|record| record.name.clone()))?,
        ))
    };
    answer.facts([Exceeded, Undecided, Met].into_iter().filter_map(named));

    let mut document = Document::led_by(answer);
    for position in 0..records.first().map_or(0, |record| record.judgements.len()) {
        document.table(table(records, position));
    }
    document
}
