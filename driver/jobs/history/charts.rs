//! The page of a machine's history.

use super::view;
use super::view::extent;
use super::{CaseHistory, History};
use crate::output::axis::{Axis, percent};
use crate::output::html::{class, render};
use crate::output::{chart, ladder};
use latfloor::statistics::order::median;
use latfloor::term::units::plural;
use maud::{Markup, html};

const MOST_POINTS: usize = 200;

fn rung(history: &History, case: &CaseHistory, x: &Axis) -> Markup {
    let (low, high) = extent(case);
    let y = Axis::log(low, high, Vec::new());
    let height = |value: f64| 12.0 + 0.76 * y.at(value);
    let stride = case.values.len().div_ceil(MOST_POINTS).max(1);
    let point = |(index, runs): (usize, &[Option<f64>])| {
        Some((
            x.at((index * stride + 1) as f64),
            height(median(runs.iter().flatten().copied())?),
        ))
    };

    let marks = html! {
        @for level in &case.levels {
            @let [from, to] = level.runs.map(|run| percent(x.at(run as f64 + 1.0)));
            @let at = percent(100.0 - height(level.value));
            line.level x1=(from) x2=(to) y1=(at) y2=(at) {}
        }
        @for [_, level] in case.steps() {
            @let at = percent(x.at(level.runs[0] as f64 + 1.0));
            line.step x1=(at) x2=(at) y2="100%" { title { (history.runs[level.runs[0]].started) } }
        }
        (chart::curve("first", case.values.chunks(stride).enumerate().filter_map(point)))
    };
    let step = view::latest_change(history, case)
        .map(view::step)
        .unwrap_or_default();
    let figures = html! { b { (view::latest_level(case)) } b class=[class(&step)] { (step.text) } };
    ladder::rung(&case.id, x, marks, figures)
}

pub fn page(history: &History) -> String {
    let dates = history
        .runs
        .iter()
        .map(|run| run.started.get(..10).unwrap_or_default());
    let x = Axis::runs(&Vec::from_iter(dates));
    let body = html! {
        section.answer { (render(&view::answer(history))) }
        (render(&view::period(history)))
        h2 { "Each case over the runs" }
        (ladder::legend(&["thin: each run", "thick: its level", "dashed: a step", "each chart has its own scale"]))
        div.ladder.courses {
            @for cases in history.cases.chunks(20) {
                section {
                    (ladder::heading("", &x, &["level", "last step"]))
                    @for case in cases { (rung(history, case, &x)) }
                }
            }
        }
        (render(&view::steps(history)))
    };
    crate::output::page::page(
        "History of the latency floor",
        &plural(history.runs.len() as u64, "run"),
        body,
    )
}
