//! A matrix as a heat map.

use crate::output::html::prose;
use latfloor::record::Case;
use latfloor::term::matrix::{HeatMap, conclusions};
use latfloor::term::units::{number, time};
use maud::{Markup, html};

const MOST_LABELS: usize = 16;
const MOST_WITH_FIGURES: usize = 12;

pub fn chart(case: &Case) -> Option<Markup> {
    let matrix = case
        .matrix
        .as_ref()
        .filter(|matrix| matrix.cpus.len() > 1)?;
    let map = HeatMap::of(matrix);
    let count = map.labels.len();
    let side = (480 / count).min(40);
    let size = side * count;

    let cell = |row: usize, column: usize, ns: f64| {
        let [x, y] = [column * side, row * side];
        html! {
            rect.bar x=(x) y=(y) width=(side) height=(side) opacity=(format!("{:.2}", 0.08 + 0.6 * map.heat(ns))) {
                title { (map.labels[row]) " to " (map.labels[column]) ": " (time(ns)) }
            }
            @if count <= MOST_WITH_FIGURES {
                text.figure x=(x + side / 2) y=(y + side / 2 + 4) { (number(ns)) }
            }
        }
    };

    let range = format!(
        "The core-to-core latency runs from {} to {}.",
        time(map.fastest_ns),
        time(map.slowest_ns)
    );
    Some(html! {
        p.quiet { (prose(&range)) " A stronger colour is slower, and near CPUs are side by side." }
        svg.matrix role="img" aria-label="From CPU to CPU" width=(size + 70) viewBox=(format!("-70 0 {} {size}", size + 70)) {
            @for (row, cells) in map.ns.iter().enumerate() {
                @if row % count.div_ceil(MOST_LABELS) == 0 {
                    text x="-6" y=(row * side + side / 2 + 4) { (map.labels[row]) }
                }
                @for (column, ns) in cells.iter().enumerate() {
                    @if let Some(ns) = ns { (cell(row, column, *ns)) }
                }
            }
        }
        ul { @for line in conclusions(matrix) { li { (prose(&line)) } } }
    })
}
