//! Charts, as inline SVG. The second series is always dashed or hollow, so that colour is never the
//! only signal.

use super::axis::{Axis, percent};
use latfloor::record::distribution::Distribution;
use maud::{Markup, html};

pub const CLASSES: [&str; 2] = ["first", "second"];
pub const HISTOGRAM_SLOTS: usize = 48;
const POINTS_PER_DECADE: f64 = 8.0;

pub fn legend(names: &[&str]) -> Markup {
    html! {
        p.legend {
            @for (name, class) in names.iter().zip(CLASSES) {
                span {
                    svg.key aria-hidden="true" {
                        line class={ "curve " (class) } x2="26" y1="6" y2="6" {}
                    }
                    (name)
                }
            }
        }
    }
}

/// A path through points that are percentages from the bottom left.
pub fn curve(class: &str, points: impl Iterator<Item = (f64, f64)>) -> Markup {
    let points: Vec<String> = points
        .map(|(x, y)| format!("{x:.1},{:.1}", 100.0 - y))
        .collect();
    html! {
        svg viewBox="0 0 100 100" preserveAspectRatio="none" {
            polyline class={ "curve " (class) } points=(points.join(" ")) {}
        }
    }
}

pub fn figure(caption: &str, x: &Axis, y: &Axis, marks: impl Iterator<Item = Markup>) -> Markup {
    html! {
        figure {
            figcaption { (caption) }
            svg.plot role="img" aria-label=(caption) {
                @for (value, label) in &y.ticks {
                    @let level = percent(100.0 - y.at(*value));
                    line.grid x2="100%" y1=(level) y2=(level) {}
                    text x="-5" y=(level) dy="4" { (label) }
                }
                (x.grid())
                @for mark in marks { (mark) }
            }
            (x.labels())
        }
    }
}

fn extent(series: &[Distribution]) -> impl Iterator<Item = f64> {
    series
        .iter()
        .flat_map(|distribution| [0.0, 1.0].map(|share| distribution.quantile(share)))
        .flatten()
}

/// A histogram's outline. `height` places a slot's count.
pub fn outline(
    distribution: &Distribution,
    class: &str,
    x: &Axis,
    height: impl Fn(f64) -> f64,
) -> Markup {
    let counts = distribution.on_log_axis(x.low, x.high, HISTOGRAM_SLOTS);
    let edge = |slot: usize| slot as f64 * 100.0 / HISTOGRAM_SLOTS as f64;
    let mut points = vec![(0.0, 0.0)];
    let mut slot = 0;
    for run in counts.chunk_by(|a, b| a == b) {
        let height = height(run[0] as f64);
        points.extend([(edge(slot), height), (edge(slot + run.len()), height)]);
        slot += run.len();
    }
    points.push((100.0, 0.0));
    curve(&format!("{class} area"), points.into_iter())
}

pub fn histogram(series: &[Distribution]) -> Markup {
    let x = Axis::log_time(extent(series), 4);
    let rarest = 0.5
        / series
            .iter()
            .map(Distribution::count)
            .max()
            .unwrap_or(1)
            .max(10) as f64;
    let stride = (-rarest.log10() / 4.0).ceil() as usize;
    let label = |power: i32| {
        (
            10f64.powi(-power),
            if power < 6 {
                format!("{} %", 100.0 / 10f64.powi(power))
            } else {
                format!("1e-{power}")
            },
        )
    };
    let y = Axis::log(
        rarest,
        1.0,
        (0..20)
            .step_by(stride)
            .map(label)
            .filter(|(share, _)| *share > rarest)
            .collect(),
    );
    let draw = |(distribution, class): (&Distribution, &str)| {
        let total = distribution.count().max(1) as f64;
        outline(distribution, class, &x, |count| y.at(count / total))
    };
    figure(
        "Share of samples",
        &x,
        &y,
        series.iter().zip(CLASSES).map(draw),
    )
}

/// A percentile is drawn only with as many samples as the record demands for it: 1,000 for p99.9.
pub fn percentiles(series: &[Distribution]) -> Markup {
    let decades = |distribution: &Distribution| distribution.count().max(10).ilog10();
    let most = series.iter().map(decades).max().unwrap_or(1);
    // From the median out, against how rare a slower sample is.
    let points = |distribution: &Distribution| -> Vec<(f64, f64)> {
        let rarities = (3..=(f64::from(decades(distribution)) * POINTS_PER_DECADE) as u32)
            .map(|step| 10f64.powf(f64::from(step) / POINTS_PER_DECADE));
        let rarities = [2.0]
            .into_iter()
            .chain(rarities)
            .filter(|rarity| *rarity <= distribution.count().max(2) as f64 + 0.5);
        rarities
            .filter_map(|rarity| Some((rarity, distribution.quantile(1.0 - 1.0 / rarity)?)))
            .collect()
    };
    let curves: Vec<Vec<(f64, f64)>> = series.iter().map(points).collect();
    let name = |nines: u32| match nines {
        1 => "p90".into(),
        2 => "p99".into(),
        3..=5 => format!("p99.{}", "9".repeat(nines as usize - 2)),
        _ => format!("{nines} nines"),
    };
    let stride = if most <= 3 { 1 } else { most.div_ceil(2) };
    let labelled = (1..=most)
        .rev()
        .step_by(stride as usize)
        .filter(|nines| most <= 3 || *nines > 1)
        .map(|nines| (10f64.powi(nines as i32), name(nines)));
    let x = Axis::log(
        2.0,
        10f64.powi(most as i32),
        [(2.0, "p50".into())].into_iter().chain(labelled).collect(),
    );
    let y = Axis::log_time(curves.iter().flatten().map(|(_, ns)| *ns), 4);
    let draw = |(points, class): (&Vec<(f64, f64)>, &str)| {
        curve(
            class,
            points.iter().map(|(rarity, ns)| (x.at(*rarity), y.at(*ns))),
        )
    };
    figure(
        "By percentile",
        &x,
        &y,
        curves.iter().zip(CLASSES).map(draw),
    )
}
