//! A sweep's report: its curves, and then the page of any other run.

use super::charts::figure;
use super::curves::{Curve, LINE_TOLERANCE, Point, curves};
use crate::jobs::compare::view::name;
use crate::jobs::summary::header;
use crate::jobs::summary::report::Summary;
use crate::output::report::{Form, Report};
use crate::output::text::signed;
use latfloor::record::{Record, Sweep, SweptUnit, SweptValue};
use latfloor::term::document::{Document, Table, Tone};
use latfloor::term::naming::Named;
use latfloor::term::summary::warnings;
use latfloor::term::units::{number, time, time_or_dash};
use serde::Serialize;

const BAR_WIDTH: f64 = 30.0;

/// The unit that a cost is given for, and its size.
fn unit(sweep: &Sweep) -> (&'static str, f64) {
    match sweep.unit {
        SweptUnit::Number => ("unit", 1.0),
        SweptUnit::Bytes if sweep.values.iter().all(|each| each.value < 64 << 20) => {
            ("KiB", 1024.0)
        }
        SweptUnit::Bytes => ("MiB", 1_048_576.0),
        SweptUnit::Ns => ("ms", 1e6),
    }
}

/// The factor of a point's step, if it has one.
fn factor(point: &Point) -> Option<String> {
    let doubt = if point.step_is_unsure { ", unsure" } else { "" };
    Some(format!("{}×{doubt}", number(point.step?)))
}

fn conclusion(sweep: &Sweep, curve: &Curve) -> String {
    if curve.points.iter().filter_map(|point| point.ns).count() < 2 {
        return "Too little was measured to tell its shape.".into();
    }

    let (unit, size) = unit(sweep);
    if let Some(line) = curve.line {
        let span = curve.points.last().map_or(0.0, |point| point.value as f64);
        if (line.ns_per_unit * span).abs() < LINE_TOLERANCE * line.fixed_ns {
            return format!("It stays at about {}.", time(line.fixed_ns));
        }
        return format!(
            "It takes about {}, and {} for each {unit}.",
            signed(line.fixed_ns),
            signed(line.ns_per_unit * size)
        );
    }

    let describe = |point: &Point| Some(format!("{} ({})", point.text, factor(point)?));
    match Vec::from_iter(curve.points.iter().filter_map(describe)).join(", ") {
        none if none.is_empty() => "It has no clear step of 25 % or more.".into(),
        steps if curve.points.iter().any(|point| point.step_is_unsure) => format!(
            "It steps at {steps}. Beside an unsure step the rounds were too few or too scattered to fix its \
             place and size, as at the edge of a shared cache. More --rounds may settle it."
        ),
        steps => format!("It steps at {steps}."),
    }
}

fn table(sweep: &Sweep, curve: &Curve) -> Table {
    let (unit, size) = unit(sweep);
    let times = || curve.points.iter().filter_map(|point| point.ns);
    let fastest = times().fold(f64::MAX, f64::min);
    let span = (times().fold(0.0, f64::max) / fastest).max(2.0).ln();

    let value = format!(">{}", sweep.option);
    let basis = format!(">{}", name(curve.by));
    let slope = format!(">for a further {unit}");
    let mut table = Table::new(
        curve.id,
        &[&value, &basis, ">p99", &slope, "step", "(log scale)?"],
    );
    for point in &curve.points {
        let Some(ns) = point.ns else {
            let why = match point.case.figures() {
                Some(_) if point.case.samples > 0 => "too few samples in its rounds".into(),
                _ => point.case.excuse(),
            };
            table.remark(point.text, Tone::Quiet.cell(why));
            continue;
        };
        let arrow = if point.step > Some(1.0) { '▲' } else { '▼' };
        let step = factor(point).map(|factor| format!("{arrow} {factor}"));
        table.row([
            point.text.into(),
            Tone::Strong.cell(time(ns)),
            time_or_dash(point.case.ns.and_then(|ns| ns.p99)).into(),
            Tone::Quiet.cell(point.ns_per_unit.map_or("-".into(), |ns| signed(ns * size))),
            Tone::Strong.cell(step.unwrap_or_default()),
            "█"
                .repeat(1 + ((ns / fastest).ln() / span * BAR_WIDTH) as usize)
                .into(),
        ]);
    }
    table
}

#[derive(Serialize)]
struct Measured<'a> {
    #[serde(flatten)]
    value: &'a SweptValue,
    record: &'a Record,
}

#[derive(Serialize)]
pub struct SweepReport<'a> {
    #[serde(flatten)]
    summary: Summary<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    points: Option<Vec<Measured<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    curves: Option<Vec<Curve<'a>>>,
}

impl<'a> SweepReport<'a> {
    /// `points` are the records that were joined, one for each value.
    pub fn of_run(joined: &'a Record, points: &'a [Record]) -> Self {
        let values = joined.sweep.iter().flat_map(|sweep| &sweep.values);
        let points = values
            .zip(points)
            .map(|(value, record)| Measured { value, record });
        Self {
            summary: Summary::of_run(joined, &[], None),
            points: Some(points.collect()),
            curves: Some(curves(joined)),
        }
    }

    pub fn of_saved(summary: Summary<'a>) -> Self {
        Self {
            summary,
            points: None,
            curves: None,
        }
    }
}

impl Report for SweepReport<'_> {
    fn title(&self) -> (&'static str, String) {
        self.summary.title()
    }

    fn document(&self, form: Form) -> Document {
        let record = self.summary.record;
        let mut document = Document::default();
        let Some(sweep) = &record.sweep else {
            return document;
        };

        if form.has_charts() {
            for curve in curves(record) {
                document.heading(curve.id);
                document.paragraph(conclusion(sweep, &curve));
                document.chart(figure(sweep, &curve).unwrap_or_default());
            }
            self.summary.add_charts(&mut document);
        } else {
            document.facts(header::facts(record));
            for curve in curves(record) {
                document.table(table(sweep, &curve));
                document.paragraph(conclusion(sweep, &curve));
            }
            warnings(record, &mut document);
        }
        document
    }
}
