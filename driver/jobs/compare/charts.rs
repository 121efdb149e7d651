//! The charts of a comparison.

use super::case::CaseChange;
use super::comparison::Comparison;
use super::view::{bare_verdict, ratio, verdict};
use crate::figure::thresholds::threshold_percent;
use crate::output::axis::{Axis, percent};
use crate::output::html::class;
use crate::output::{chart, ladder};
use latfloor::record::Record;
use latfloor::record::distribution::Distribution;
use latfloor::term::units::time;
use maud::{Markup, html};

/// Wide enough for every change and the threshold. Longer intervals are cut off at its ends.
fn ratio_axis(comparison: &Comparison) -> Axis {
    let ratios = || {
        comparison
            .cases
            .iter()
            .filter_map(|case| case.leading().ratio)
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

fn rung(case: &CaseChange, axis: &Axis, threshold: f64) -> Markup {
    let change = case.leading();
    let from = axis.at(1.0 / threshold);
    let to = axis.at(threshold);
    let colour = change.verdict.to_string();
    let fill = if change.verdict.is_change() {
        &colour
    } else {
        "hollow"
    };
    let marks = html! {
        rect.band x=(percent(from)) width=(percent(to - from)) height="100%" {}
        @if let (Some(low), Some(high)) = (change.low, change.high) {
            (ladder::span(&format!("thick {colour}"), axis.at(low), axis.at(high)))
        }
        @if let Some(size) = change.ratio { (ladder::dot(fill, axis.at(size))) }
    };

    let word = bare_verdict(change);
    let figures = html! {
        b { (change.ratio.map_or("-".into(), ratio)) }
        b class=[class(&word)] { (word.text) }
    };
    ladder::rung(case.title(), axis, marks, figures)
}

pub fn changes(comparison: &Comparison) -> Markup {
    let axis = ratio_axis(comparison);
    let threshold = |case: &CaseChange| {
        1.0 + threshold_percent(case.lead(), comparison.threshold_percent) / 100.0
    };
    let legend = [
        "● a real change",
        "○ within the threshold, or unclear",
        "━ 95 % interval",
        "shaded: within the threshold",
    ];
    html! {
        h2 { "How much each case changed from A to B" }
        p.legend-text { "Each is the change in the floor, which is the median with the core to itself. A case without one shows its p50." }
        (ladder::legend(&legend))
        @let rungs = comparison.changed_first().into_iter().map(|case| rung(case, &axis, threshold(case)));
        (ladder::in_sections("changes", &axis, &[], rungs))
        h2 { "The figures" }
    }
}

fn overlay(case: &CaseChange, sides: &[Vec<Record>; 2]) -> Markup {
    let series = sides.each_ref().map(|side| {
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
        return Markup::default();
    }

    let [a, b] = case.p50s.map(time);
    let judged = verdict(case.leading());
    html! {
        article {
            h3 { (case.title()) " " small class=[class(&judged)] { (judged.text) } }
            (chart::legend(&[&format!("A: p50 {a}"), &format!("B: p50 {b}")]))
            div.charts { (chart::histogram(&series)) (chart::percentiles(&series)) }
        }
    }
}

pub fn distributions(comparison: &Comparison) -> Markup {
    html! {
        h2 { "The distributions, largest change first" }
        @for case in comparison.changed_first() { (overlay(case, &comparison.records)) }
    }
}
