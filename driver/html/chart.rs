//! Charts, as inline SVG. The second series is always dashed or hollow, so that colour is never the
//! only signal.

use super::axis::Axis;
use super::escape;
use latfloor::record::distribution::Distribution;
use latfloor::record::{Case, Stalls};
use latfloor::term::units::time;

const CLASSES: [&str; 2] = ["first", "second"];
const HISTOGRAM_SLOTS: usize = 48;
const POINTS_PER_DECADE: f64 = 8.0;
const MOST_ROUNDS_DOTTED: usize = 20;

pub fn legend(names: &[&str]) -> String {
    let entry = |(name, class): (&&str, &str)| {
        format!(
            "<span><svg class=key aria-hidden=true><line class=\"curve {class}\" x2=26 y1=6 \
             y2=6 /></svg>{}</span>",
            escape(name)
        )
    };
    format!(
        "<p class=legend>{}</p>",
        names.iter().zip(CLASSES).map(entry).collect::<String>()
    )
}

/// A path through points that are percentages from the bottom left.
fn curve(class: &str, points: impl Iterator<Item = (f64, f64)>) -> String {
    let points: Vec<String> = points
        .map(|(x, y)| format!("{x:.1},{:.1}", 100.0 - y))
        .collect();
    format!(
        "<svg viewBox=\"0 0 100 100\" preserveAspectRatio=none><polyline class=\"curve \
         {class}\" points=\"{}\"/></svg>",
        points.join(" ")
    )
}

fn figure(caption: &str, x: &Axis, y: &Axis, marks: &str) -> String {
    let level = |(value, text): &(f64, String)| {
        format!(
            "<line class=grid x2=\"100%\" y1=\"{0:.1}%\" y2=\"{0:.1}%\"/><text x=-5 \
             y=\"{0:.1}%\" dy=4>{text}</text>",
            100.0 - y.at(*value)
        )
    };
    let (levels, grid, labels): (String, _, _) =
        (y.ticks.iter().map(level).collect(), x.grid(), x.labels());
    format!(
        "<figure><figcaption>{caption}</figcaption><svg class=plot role=img \
         aria-label=\"{caption}\">{levels}{grid}{marks}</svg>{labels}</figure>"
    )
}

fn extent(series: &[Distribution]) -> impl Iterator<Item = f64> {
    series
        .iter()
        .flat_map(|distribution| [0.0, 1.0].map(|share| distribution.quantile(share)))
        .flatten()
}

pub fn histogram(series: &[Distribution]) -> String {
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
    let outline = |(distribution, class): (&Distribution, &str)| {
        let counts = distribution.on_log_axis(x.low, x.high, HISTOGRAM_SLOTS);
        let edge = |slot: usize| slot as f64 * 100.0 / HISTOGRAM_SLOTS as f64;
        let mut points = vec![(0.0, 0.0)];
        let mut slot = 0;
        for run in counts.chunk_by(|a, b| a == b) {
            let height = y.at(run[0] as f64 / distribution.count().max(1) as f64);
            points.extend([(edge(slot), height), (edge(slot + run.len()), height)]);
            slot += run.len();
        }
        curve(
            &format!("{class} area"),
            points.into_iter().chain([(100.0, 0.0)]),
        )
    };
    figure(
        "Share of samples",
        &x,
        &y,
        &series.iter().zip(CLASSES).map(outline).collect::<String>(),
    )
}

/// A percentile is drawn only with as many samples as the record demands for it: 1,000 for p99.9.
pub fn percentiles(series: &[Distribution]) -> String {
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
        &curves.iter().zip(CLASSES).map(draw).collect::<String>(),
    )
}

pub fn rounds(cases: &[&Case], run_ms: u64) -> String {
    let points = |case: &&Case| -> Vec<(f64, f64)> {
        // Thinned, so that the longest runs stay a small page.
        let rounds = case
            .rounds
            .iter()
            .step_by(case.rounds.len().div_ceil(100).max(1));
        rounds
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
        let dot = |(at, ns): &(f64, f64)| {
            format!(
                "<circle cx=\"{}%\" cy=\"{:.1}%\" r=2.5 />",
                x.at(*at),
                100.0 - y.at(*ns)
            )
        };
        let dots: String = points
            .iter()
            .filter(|_| points.len() <= MOST_ROUNDS_DOTTED)
            .map(dot)
            .collect();
        curve(class, points.iter().map(|(at, ns)| (x.at(*at), y.at(*ns))))
            + &format!("<g class=\"dot {class}\">{dots}</g>")
    };
    figure(
        "Each round's p50, over the run",
        &x,
        &y,
        &series.iter().zip(CLASSES).map(draw).collect::<String>(),
    )
}

/// A row of a chart that has one for each thing, all on one axis.
pub fn rung(name: &str, axis: &Axis, marks: &str, figures: &str) -> String {
    format!(
        "<div class=rung><span>{name}</span><svg \
         aria-hidden=true>{}{marks}</svg><span>{figures}</span></div>\n",
        axis.grid()
    )
}

pub fn rung_heading(title: &str, axis: &Axis, figures: &str) -> String {
    format!(
        "<div class=\"rung head\"><span>{}</span>{}<span>{figures}</span></div>\n",
        escape(title),
        axis.labels()
    )
}

pub fn span(class: &str, from: f64, to: f64) -> String {
    format!("<line class=\"{class}\" x1=\"{from}%\" x2=\"{to}%\" y1=\"50%\" y2=\"50%\"/>")
}

pub fn dot(class: &str, at: f64) -> String {
    format!("<circle class=\"dot {class}\" cx=\"{at}%\" cy=\"50%\" r=4 />")
}

/// The worst delays of each CPU on one time axis, so that those that coincide line up.
pub fn stalls(stalls: &Stalls) -> String {
    let x = Axis::elapsed(stalls.observed_ns);
    let height = Axis::log_time(stalls.worst.iter().map(|stall| stall.length_ns), 1);
    let mut html = rung_heading("Time watched", &x, "<b>longest</b>");
    for cpu in stalls.per_cpu.iter().filter(|cpu| {
        stalls.per_cpu.len() <= 16 || stalls.worst.iter().any(|stall| stall.cpu == cpu.cpu)
    }) {
        let mark = |stall: &latfloor::record::Stall| {
            let class = if stall.length_ns > stalls.threshold_ns {
                "stall"
            } else {
                "delay"
            };
            let at = x.at(stall.observed_s * 1e9);
            let top = 75.0 - 0.7 * height.at(stall.length_ns);
            format!(
                "<line class={class} x1=\"{at}%\" x2=\"{at}%\" y1=\"{top:.0}%\" \
                 y2=\"95%\"><title>{}</title></line>",
                time(stall.length_ns)
            )
        };
        let marks: String = stalls
            .worst
            .iter()
            .filter(|stall| stall.cpu == cpu.cpu)
            .map(mark)
            .collect();
        html += &rung(
            &format!("CPU {}", cpu.cpu),
            &x,
            &marks,
            &format!("<b>{}</b>", latfloor::term::units::time_or_dash(cpu.ns.max)),
        );
    }
    format!(
        "<div class=\"ladder lanes\">{html}</div><p class=quiet>The {} longest samples, with \
         the rounds laid end to end. Taller is longer, and a thick mark is a stall above {}.</p>",
        stalls.worst.len(),
        time(stalls.threshold_ns)
    )
}
