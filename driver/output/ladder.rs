//! Charts that have a row for each thing, all on one axis.

use super::axis::{Axis, percent};
use super::html::class;
use latfloor::term::document::Cell;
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
