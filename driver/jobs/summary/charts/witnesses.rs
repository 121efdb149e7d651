//! Charts of what the witnesses saw.

use crate::output::axis::{Axis, percent};
use crate::output::chart;
use crate::output::chart::{CLASSES, HISTOGRAM_SLOTS};
use latfloor::record::distribution::Distribution;
use latfloor::record::{Case, Record, Round};
use latfloor::statistics::order::thinned;
use maud::{Markup, html};

const MOMENTS: usize = 120;
const MOST_DOTS: usize = 300;

/// Histograms of the samples with the core to themselves and of those beside a neighbour, each
/// scaled by its share of the time.
pub fn populations(case: &Case) -> Option<Markup> {
    let both = case.populations.as_ref()?;
    let mut series = Vec::new();
    for (population, class) in [&both.alone, &both.shared].into_iter().zip(CLASSES) {
        if let Some(population) = population {
            let distribution = Distribution::decode(population.histogram.as_deref());
            let weight = population.share.min(1.0) / distribution.count().max(1) as f64;
            series.push((distribution, weight, class));
        }
    }

    // The tails have a chart of their own.
    let mut extent = Vec::new();
    for (distribution, ..) in &series {
        extent.extend([distribution.quantile(0.01)?, distribution.quantile(0.95)?]);
    }
    let x = Axis::log_time(extent, 3);
    let mut tallest = 0.04f64;
    for (distribution, weight, _) in &series {
        let counts = distribution.on_log_axis(x.low, x.high, HISTOGRAM_SLOTS);
        tallest = tallest.max(counts.into_iter().max()? as f64 * weight);
    }

    let y = Axis::share(tallest * 1.05);
    let outlines = series.iter().map(|(distribution, weight, class)| {
        chart::outline(distribution, class, &x, |count| y.at(count * weight))
    });
    Some(chart::figure(
        "Core to itself (filled), or shared (dashed)",
        &x,
        &y,
        outlines,
    ))
}

fn neighbour(rounds: &[&Round], x: &Axis) -> Markup {
    let mut moments = vec![Vec::new(); MOMENTS];
    for round in rounds {
        let moment = x.at(round.start_ms as f64 * 1e6) / 100.0 * MOMENTS as f64;
        moments[(moment as usize).min(MOMENTS - 1)].extend(round.shared);
    }

    let y = Axis::share(1.0);
    let width = 100.0 / MOMENTS as f64;
    let bar = |(moment, shares): (usize, &Vec<f64>)| {
        let height = y.at(shares.iter().sum::<f64>() / shares.len().max(1) as f64);
        html! {
            rect.bar x=(percent(moment as f64 * width)) y=(percent(100.0 - height))
                width=(percent(width)) height=(percent(height)) {}
        }
    };
    let caption = "How much of the time a neighbour shared the core";
    chart::figure(caption, x, &y, moments.iter().enumerate().map(bar))
}

fn core_to_core_latency(rounds: &[&Round], x: &Axis) -> Option<Markup> {
    let point = |round: &&Round| Some((round.start_ms as f64 * 1e6, round.core_to_core_ns?));
    let points: Vec<(f64, f64)> = rounds.iter().filter_map(point).collect();
    points.first()?;

    let y = Axis::log_time(points.iter().map(|(_, ns)| *ns), 4);
    let dot = |(at, ns): &(f64, f64)| {
        let cy = percent(100.0 - y.at(*ns));
        html! { circle.dot.first cx=(percent(x.at(*at))) cy=(cy) r="1" {} }
    };
    let dots = thinned(&points, MOST_DOTS).map(dot);
    Some(chart::figure(
        "The core-to-core latency between the two CPUs",
        x,
        &y,
        dots,
    ))
}

pub fn over_time(record: &Record) -> Option<Markup> {
    record.witnesses.as_ref()?.empty_core_width?;
    let rounds: Vec<&Round> = record.cases.iter().flat_map(|case| &case.rounds).collect();
    let x = Axis::elapsed(record.duration_ms as f64 * 1e6);
    Some(html! {
        h2 { "The hardware over the run" }
        p.legend-text {
            "A neighbour is whatever runs on the other hardware thread of the same core, which in a VM is usually another tenant. "
            "The core-to-core latency is the time to hand a cache line over, and changes when the host moves a virtual CPU."
        }
        div.charts {
            (neighbour(&rounds, &x))
            @if let Some(chart) = core_to_core_latency(&rounds, &x) { (chart) }
        }
    })
}
