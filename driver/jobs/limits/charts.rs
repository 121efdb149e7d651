//! The page of `check`.

use super::view::{describe, verdict};
use super::{Judged, Judgement};
use crate::output::axis::Axis;
use crate::output::html::{class, render};
use crate::output::ladder;
use latfloor::term::units::plural;
use maud::{Markup, html};

fn rung(name: &str, judgement: &Judgement, axis: &Axis) -> Markup {
    let at = |value: f64| axis.at(value / judgement.rule.limit);
    let word = verdict(judgement.verdict);
    let marks = html! {
        @if let Some(value) = judgement.value {
            (ladder::span("thick", at(judgement.low), judgement.high.as_ref().map_or(100.0, |high| at(*high))))
            (ladder::dot("first", at(value)))
        }
    };
    ladder::rung(
        name,
        axis,
        marks,
        html! { b class=[class(&word)] { (word.text) } },
    )
}

pub fn page(records: &[Judged]) -> String {
    let ticks = [(0.1, "a tenth"), (1.0, "the limit"), (10.0, "10×")];
    let axis = Axis::log(
        0.02,
        50.0,
        ticks.map(|(ratio, label)| (ratio, label.into())).into(),
    );
    let rules = records
        .iter()
        .take(1)
        .flat_map(|record| &record.judgements)
        .enumerate();
    let body = html! {
        (render(&describe(records)))
        h2 { "Each figure and its interval, against the limit" }
        @for (position, first) in rules {
            h3 { (crate::output::html::prose(&first.rule.text)) }
            div.ladder.changes {
                (ladder::heading("", &axis, &[]))
                @for record in records { (rung(&record.name, &record.judgements[position], &axis)) }
            }
        }
    };
    crate::output::page::page("Limits", &plural(records.len() as u64, "record"), body)
}
