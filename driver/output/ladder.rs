//! Charts that have a row for each thing, all on one axis.

use super::axis::{Axis, percent};
use super::html::class;
use latfloor::record::{CpuStalls, Stall, Stalls};
use latfloor::term::document::Cell;
use latfloor::term::units::{time, time_or_dash};
use maud::{Markup, Render, html};

const RUNGS_UNDER_AN_AXIS: usize = 20;

pub fn legend(entries: &[&str]) -> Markup {
    html! { p.legend { @for entry in entries { span { (entry) } } } }
}

pub fn figures(texts: impl IntoIterator<Item = impl Render>) -> Markup {
    html! { @for text in texts { b { (text) } } }
}

pub fn heading(title: &str, axis: &Axis, columns: &[&str]) -> Markup {
    html! { div.rung.head { span { (title) } (axis.labels()) span { (figures(columns)) } } }
}

pub fn rung(name: impl Render, axis: &Axis, marks: Markup, figures: Markup) -> Markup {
    html! {
        div.rung {
            span { (name) }
            svg aria-hidden="true" { (axis.grid()) (marks) }
            span { (figures) }
        }
    }
}

/// The rungs under their axis, which is repeated so that it stays in view. `class` chooses the widths of the columns.
pub fn in_sections(
    class: &str,
    axis: &Axis,
    columns: &[&str],
    rungs: impl Iterator<Item = Markup>,
) -> Markup {
    let rungs: Vec<Markup> = rungs.collect();
    html! {
        div class={ "ladder " (class) } {
            @for some in rungs.chunks(RUNGS_UNDER_AN_AXIS) {
                section { (heading("", axis, columns)) @for rung in some { (rung) } }
            }
        }
    }
}

/// A figure or a verdict at the end of a rung, in its colour.
pub fn toned(cell: &Cell) -> Markup {
    html! { b class=[class(cell)] { (cell.text) } }
}

pub fn span(class: &str, from: f64, to: f64) -> Markup {
    html! { line class=(class) x1=(percent(from)) x2=(percent(to)) y1="50%" y2="50%" {} }
}

pub fn dot(class: &str, at: f64) -> Markup {
    html! { circle class={ "dot " (class) } cx=(percent(at)) cy="50%" r="4" {} }
}

/// The worst delays of each CPU on one time axis, so that those that coincide line up.
pub fn stalls(stalls: &Stalls) -> Markup {
    let x = Axis::elapsed(stalls.observed_ns);
    let height = Axis::log_time(stalls.worst.iter().map(|stall| stall.length_ns), 1);
    let mark = |stall: &Stall| {
        let class = if stall.length_ns > stalls.threshold_ns {
            "stall"
        } else {
            "delay"
        };
        let at = percent(x.at(stall.observed_s * 1e9));
        let top = percent(75.0 - 0.7 * height.at(stall.length_ns));
        html! {
            line class=(class) x1=(at) x2=(at) y1=(top) y2="95%" {
                title { (time(stall.length_ns)) }
            }
        }
    };
    let lane = |cpu: &CpuStalls| {
        let worst: Vec<&Stall> = stalls
            .worst
            .iter()
            .filter(|stall| stall.cpu == cpu.cpu)
            .collect();
        let is_shown = stalls.per_cpu.len() <= 16 || !worst.is_empty();
        let marks = html! { @for stall in worst { (mark(stall)) } };
        let longest = figures([time_or_dash(cpu.ns.max)]);
        is_shown.then(|| rung(format!("CPU {}", cpu.cpu), &x, marks, longest))
    };

    html! {
        div.ladder.lanes {
            (heading("Time watched", &x, &["longest"]))
            @for lane in stalls.per_cpu.iter().filter_map(lane) { (lane) }
        }
        p.quiet {
            "The " (stalls.worst.len()) " longest samples, with the rounds laid end to end. "
            "Taller is longer, and a thick mark is a stall above " span.whole { (time(stalls.threshold_ns)) } "."
        }
    }
}
