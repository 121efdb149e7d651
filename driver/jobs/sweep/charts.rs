//! A curve as a chart.

use super::curves::Curve;
use crate::jobs::compare::view::name;
use crate::output::axis::{Axis, percent};
use crate::output::chart;
use latfloor::record::Sweep;
use latfloor::term::units::time;
use maud::{Markup, html};

const MOST_LABELS: usize = 5;

/// A value of zero stands one doubling to the left of the next.
fn place(sweep: &Sweep, value: u64) -> f64 {
    let least = sweep
        .values
        .iter()
        .map(|each| each.value)
        .filter(|value| *value > 0)
        .min();
    (value as f64).max(least.unwrap_or(1) as f64 / 2.0)
}

pub fn figure(sweep: &Sweep, curve: &Curve) -> Option<Markup> {
    let points: Vec<_> = curve
        .points
        .iter()
        .filter_map(|point| Some((place(sweep, point.value), point.ns?, point)))
        .collect();
    let labelled = points
        .iter()
        .step_by(points.len().div_ceil(MOST_LABELS).max(1));
    let x = Axis::log(
        points.first()?.0,
        points.last()?.0,
        labelled
            .map(|(at, _, point)| (*at, point.text.into()))
            .collect(),
    );
    let y = Axis::log_time(points.iter().map(|(_, ns, _)| *ns), 6);

    let marks = html! {
        @for pair in points.windows(2).filter(|pair| pair[1].2.step.is_some()) {
            @let between = percent((x.at(pair[0].0) + x.at(pair[1].0)) / 2.0);
            line.step x1=(between) x2=(between) y2="100%" {}
        }
        (chart::curve("first", points.iter().map(|(at, ns, _)| (x.at(*at), y.at(*ns)))))
        @for (at, ns, point) in &points {
            circle.dot.first cx=(percent(x.at(*at))) cy=(percent(100.0 - y.at(*ns))) r="3" {
                title { (point.text) ": " (time(*ns)) }
            }
        }
    };
    let caption = format!(
        "Its {} against {}; a dashed line marks a step",
        name(curve.by),
        sweep.option
    );
    Some(html! { div.curves { (chart::figure(&caption, &x, &y, [marks].into_iter())) } })
}
