//! Each figure and its interval, against its limit.

use super::view::verdict;
use super::{Judged, Judgement};
use crate::output::axis::Axis;
use crate::output::html::prose;
use crate::output::ladder;
use maud::{Markup, html};

fn rung(name: &str, judgement: &Judgement, axis: &Axis) -> Markup {
    let at = |value: f64| axis.at(value / judgement.rule.limit);
    let marks = html! {
        @if let Some(value) = judgement.sum.value {
            (ladder::span("thick", at(judgement.sum.low), judgement.sum.high.as_ref().map_or(100.0, |high| at(*high))))
            (ladder::dot("first", at(value)))
        }
    };
    ladder::rung(
        name,
        axis,
        marks,
        ladder::toned(&verdict(judgement.verdict)),
    )
}

pub fn against_limits(records: &[Judged]) -> Markup {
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
    html! {
        h2 { "Each figure and its interval, against the limit" }
        @for (position, first) in rules {
            h3 { (prose(&first.rule.text)) }
            @let rungs = records.iter().map(|record| rung(&record.name, &record.judgements[position], &axis));
            (ladder::in_sections("changes", &axis, &[], rungs))
        }
    }
}
