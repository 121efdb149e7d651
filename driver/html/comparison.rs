//! The page of a comparison.

use super::axis::Axis;
use super::{chart, element, escape, render};
use crate::compare::verdict::Change;
use crate::compare::{CaseChange, Comparison};
use crate::mitigations::{Price, RebootOnly};
use crate::view::{
    self,
    comparison::{ratio, verdict},
};
use latfloor::record::distribution::Distribution;
use latfloor::record::{Host, Record};
use latfloor::term::summary::machine;
use latfloor::term::units::time;

/// Wide enough for every change and the threshold. Intervals that go further run to its edge.
fn ratio_axis(comparison: &Comparison) -> Axis {
    let ratios = || {
        comparison
            .cases
            .iter()
            .filter_map(|case| case.p50.ratio)
            .map(|ratio| ratio.clamp(1e-3, 1e3))
    };
    let margin = 1.1 + comparison.threshold_percent / 100.0;
    let low = ratios().fold(1.0, f64::min) / margin;
    let high = ratios().fold(1.0, f64::max) * margin;
    let mut axis = Axis::log(low, high, vec![(1.0, "0".into())]);
    for value in [
        10.0, 0.1, 100.0, 0.01, 2.0, 0.5, 5.0, 0.2, 3.0, 1.5, 1.2, 0.8, 1.1, 0.9,
    ] {
        let has_room = axis
            .ticks
            .iter()
            .all(|(other, _)| (axis.at(*other) - axis.at(value)).abs() > 18.0);
        if (low..high).contains(&value) && has_room {
            axis.ticks.push((
                value,
                if (0.5..2.0).contains(&value) {
                    format!("{:+.0} %", (value - 1.0) * 100.0)
                } else {
                    format!("{value}×")
                },
            ));
        }
    }
    axis
}

fn changes(comparison: &Comparison) -> String {
    let axis = ratio_axis(comparison);
    let threshold = 1.0 + comparison.threshold_percent / 100.0;
    let from = axis.at(1.0 / threshold);
    let to = axis.at(threshold);
    let band = format!(
        "<rect class=band x=\"{from}%\" width=\"{:.1}%\" height=\"100%\"/>",
        to - from
    );
    let rung = |case: &CaseChange| {
        let Change {
            low,
            high,
            ratio: size,
            verdict: judged,
            ..
        } = case.p50;
        let interval = low.zip(high).map(|(low, high)| {
            chart::span(
                &format!("thick {}", judged.name()),
                axis.at(low),
                axis.at(high),
            )
        });
        let dot = size.map(|size| {
            chart::dot(
                if judged.is_change() {
                    judged.name()
                } else {
                    "hollow"
                },
                axis.at(size),
            )
        });
        let mut word = verdict(&case.p50);
        word.text
            .truncate(word.text.find(':').unwrap_or(word.text.len()));
        let figures = format!(
            "<b>{}</b>{}",
            size.map_or("-".into(), ratio),
            element("b", &word, "")
        );
        chart::rung(
            &escape(&case.title()),
            &axis,
            &[Some(band.clone()), interval, dot]
                .into_iter()
                .flatten()
                .collect::<String>(),
            &figures,
        )
    };
    let group = |cases: &[CaseChange]| {
        format!(
            "<section>{}{}</section>",
            chart::rung_heading("", &axis, ""),
            cases.iter().map(rung).collect::<String>()
        )
    };
    format!(
        "<h2>The change in each p50</h2><p class=legend><span>● a real change</span><span>○ the \
         same, or unclear</span><span>━ 95 % interval</span><span>shaded: within the \
         threshold</span></p><div class=\"ladder changes\">{}</div>",
        comparison.cases.chunks(20).map(group).collect::<String>(),
    )
}

fn overlay(case: &CaseChange, sides: [&[Record]; 2]) -> String {
    let series = sides.map(|side| {
        let mut all = Distribution::default();
        for case in side
            .iter()
            .filter_map(|record| record.case(&case.id, case.implementation))
        {
            all.add(&Distribution::of_case(case));
        }
        all
    });
    if series.iter().any(|distribution| distribution.count() == 0) {
        return String::new();
    }
    let legend = chart::legend(&[
        &format!("A: p50 {}", time(case.p50.a)),
        &format!("B: p50 {}", time(case.p50.b)),
    ]);
    let title = escape(&case.title());
    let judged = element("small", &verdict(&case.p50), "");
    format!(
        "<article><h3>{title} {judged}</h3>{legend}<div class=charts>{}{}</div></article>\n",
        chart::histogram(&series),
        chart::percentiles(&series)
    )
}

fn body(comparison: &Comparison, a: &[Record], b: &[Record]) -> String {
    let unchanged = comparison
        .cases
        .iter()
        .filter(|case| !case.p50.verdict.is_change());
    let overlays: String = comparison
        .largest_changes()
        .into_iter()
        .chain(unchanged)
        .map(|case| overlay(case, [a, b]))
        .collect();
    let [sides, conclusion, tables] = [
        view::comparison::sides,
        view::comparison::conclusion,
        view::comparison::tables,
    ]
    .map(|view| render(&view(comparison)));
    format!(
        "{sides}{conclusion}{}<h2>The figures</h2>{tables}<h2>The distributions, largest change \
         first</h2>{overlays}",
        changes(comparison)
    )
}

pub fn page(comparison: &Comparison, a: &[Record], b: &[Record]) -> String {
    super::page(
        "Latency comparison",
        &b.first()
            .map(|record| machine(&record.host))
            .unwrap_or_default(),
        &body(comparison, a, b),
    )
}

pub fn mitigations_page(
    host: &Host,
    baseline: &[Record],
    prices: &[Price],
    reboot_only: &[RebootOnly],
) -> String {
    let section = |price: &Price| {
        let reason = price
            .reason
            .as_ref()
            .map(|reason| format!("<p>Not measured: {}.</p>", escape(reason)));
        let priced = price
            .comparison
            .as_ref()
            .map(|comparison| body(comparison, baseline, price.record.as_slice()));
        format!(
            "<h2 class=part>{}</h2>{}",
            escape(&view::mitigations::heading(price)),
            reason.or(priced).unwrap_or_default()
        )
    };
    let html = prices.iter().map(section).collect::<String>()
        + &render(&view::mitigations::reboot_only(host, reboot_only));
    super::page("The price of mitigations", &machine(host), &html)
}
