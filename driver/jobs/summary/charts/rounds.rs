//! Each round's p50 over the run, for a case and its reference.

use crate::output::axis::{Axis, percent};
use crate::output::chart::{CLASSES, curve, figure};
use latfloor::record::Case;
use latfloor::statistics::order::thinned;
use maud::{Markup, html};

const MOST_ROUNDS_DOTTED: usize = 20;

pub fn chart(cases: &[&Case], run_ms: u64) -> Markup {
    let points = |case: &&Case| -> Vec<(f64, f64)> {
        // Thinned, so that the longest runs stay a small page.
        thinned(&case.rounds, 100)
            .filter_map(|round| Some((round.start_ms as f64 * 1e6, round.ns.p50?)))
            .collect()
    };
    let series: Vec<Vec<(f64, f64)>> = cases.iter().map(points).collect();
    let x = Axis::elapsed(
        series
            .iter()
            .flatten()
            .map(|(at, _)| *at)
            .fold(run_ms as f64 * 1e6, f64::max),
    );
    let y = Axis::log_time(series.iter().flatten().map(|(_, ns)| *ns), 4);
    let draw = |(points, class): (&Vec<(f64, f64)>, &str)| {
        let positions = points.iter().map(|(at, ns)| (x.at(*at), y.at(*ns)));
        html! {
            (curve(class, positions.clone()))
            @if points.len() <= MOST_ROUNDS_DOTTED {
                g class={ "dot " (class) } {
                    @for (x, y) in positions {
                        circle cx=(percent(x)) cy=(percent(100.0 - y)) r="2.5" {}
                    }
                }
            }
        }
    };
    figure(
        "Each round's p50, over the run",
        &x,
        &y,
        series.iter().zip(CLASSES).map(draw),
    )
}
