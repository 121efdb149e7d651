//! A sweep's one record, and its curves.

use latfloor::record::{Case, Floor, Record, Sweep};
use latfloor::statistics::order::quantile;
use serde::Serialize;

const STEP: f64 = 1.25;
/// How far a point may lie from a straight line that is said to describe the curve.
const LINE_TOLERANCE: f64 = 0.15;

/// Joins the records of all values into one, so that a sweep can be saved, exported and compared
/// like any other run.
pub fn join(sweep: Sweep, points: &[Record]) -> Record {
    let mut joined = Record {
        cases: Vec::new(),
        warnings: Vec::new(),
        ..points[0].clone()
    };
    for (value, point) in sweep.values.iter().zip(points) {
        let rename = |case: &Case| Case {
            id: format!("{}@{}", case.id, value.text),
            ..case.clone()
        };
        joined.cases.extend(point.cases.iter().map(rename));
        joined.warn(point.warnings.clone());
    }

    if let Some(run) = &mut joined.run {
        run.pairing = None;
    }
    Record {
        sweep: Some(sweep),
        ..joined
    }
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Point<'a> {
    pub value: u64,
    #[serde(skip)]
    pub text: &'a str,
    #[serde(skip)]
    pub case: &'a Case,
    #[serde(skip)]
    floor: Option<&'a Floor>,
    pub ns: Option<f64>,
    /// The factor from the point before, where that is a step.
    pub step: Option<f64>,
    /// What each further unit added since the point before.
    pub ns_per_unit: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct Curve<'a> {
    pub id: &'a str,
    /// `floor` if every point has one at the same core-to-core latency, and otherwise `p50`.
    pub by: &'static str,
    pub points: Vec<Point<'a>>,
    /// The straight line that fits the curve, if one does. Such a curve has no steps.
    pub line: Option<LinearFit>,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct LinearFit {
    pub fixed_ns: f64,
    pub ns_per_unit: f64,
}

impl LinearFit {
    fn relative_error(self, &(x, y): &(f64, f64)) -> f64 {
        ((self.fixed_ns + self.ns_per_unit * x) / y - 1.0).abs()
    }
}

/// Fits a line by weighted least squares. It minimises the relative errors, because the values span
/// several orders of magnitude.
fn fit(points: &[(f64, f64)]) -> LinearFit {
    let total: f64 = points.iter().map(|(_, y)| y.powi(-2)).sum();
    let mean = |term: &dyn Fn(f64, f64) -> f64| {
        points
            .iter()
            .map(|&(x, y)| term(x, y) / y.powi(2))
            .sum::<f64>()
            / total
    };
    let [mean_x, mean_y] = [mean(&|x, _| x), mean(&|_, y| y)];
    let ns_per_unit =
        mean(&|x, y| (x - mean_x) * (y - mean_y)) / mean(&|x, _| (x - mean_x).powi(2));
    LinearFit {
        fixed_ns: mean_y - ns_per_unit * mean_x,
        ns_per_unit,
    }
}

fn straight_line(points: &[(f64, f64)]) -> Option<LinearFit> {
    let (last, others) = points.split_last().filter(|_| points.len() > 2)?;
    let line = fit(points);
    let fits = points
        .iter()
        .all(|point| line.relative_error(point) <= LINE_TOLERANCE);
    // A last point far from the others has enough leverage to set the slope by itself, so a fit of
    // the others must predict it.
    let is_flat = points
        .iter()
        .all(|(_, y)| (y / last.1 - 1.0).abs() <= LINE_TOLERANCE);
    let is_predicted = fit(others).relative_error(last) <= 2.0 * LINE_TOLERANCE;
    (fits && (is_flat || is_predicted)).then_some(line)
}

/// Gives every measured point its floor at the lowest core-to-core latency that they all have one
/// for. Returns false if there is no such latency.
fn choose_floors(points: &mut [Point]) -> bool {
    let measured = || points.iter().filter(|point| point.case.figures().is_some());
    let is_common = |core_to_core_ns: &Option<f64>| {
        measured().all(|point| {
            point
                .case
                .floors()
                .iter()
                .any(|floor| floor.is_at(*core_to_core_ns))
        })
    };
    let floors = measured().take(1).flat_map(|first| first.case.floors());
    let Some(core_to_core_ns) = floors.map(|floor| floor.core_to_core_ns).find(is_common) else {
        return false;
    };
    for point in points {
        point.floor = point
            .case
            .floors()
            .into_iter()
            .find(|floor| floor.is_at(core_to_core_ns));
    }
    true
}

/// Whether the interquartile ranges of two points' rounds are disjoint. They would overlap if the
/// difference were only noise.
fn are_apart(points: [(&Case, Option<&Floor>); 2]) -> bool {
    let [a, b] = points.map(|(case, floor)| {
        let rounds: Vec<f64> = match floor {
            Some(floor) => floor.rounds.iter().map(|round| round.ns).collect(),
            None => case
                .rounds
                .iter()
                .filter_map(|round| round.ns.p50)
                .collect(),
        };
        [0.25, 0.75].map(|share| quantile(rounds.iter().copied(), share))
    });
    let ([a_low, a_high], [b_low, b_high]) = (a, b);
    a_high < b_low || b_high < a_low
}

fn curve<'a>(record: &'a Record, sweep: &'a Sweep, id: &'a str) -> Curve<'a> {
    let mut points = Vec::new();
    for value in &sweep.values {
        let case = record
            .cases
            .iter()
            .find(|case| case.id.split_once('@') == Some((id, &value.text)));
        points.extend(case.map(|case| Point {
            value: value.value,
            text: &value.text,
            case,
            floor: None,
            ns: None,
            step: None,
            ns_per_unit: None,
        }));
    }

    let has_floors = choose_floors(&mut points);
    for point in &mut points {
        let figure = if has_floors {
            point.floor.map(|floor| floor.ns)
        } else {
            point.case.figures().and_then(|ns| ns.p50)
        };
        point.ns = figure.filter(|ns| *ns > 0.0);
    }

    let line = straight_line(&Vec::from_iter(
        points
            .iter()
            .filter_map(|point| Some((point.value as f64, point.ns?))),
    ));
    let mut before: Option<(Point, f64)> = None;
    for point in &mut points {
        let Some(ns) = point.ns else { continue };
        if let Some((earlier, earlier_ns)) =
            before.filter(|(earlier, _)| earlier.value < point.value)
        {
            let factor = ns / earlier_ns;
            let is_large = factor.max(1.0 / factor) >= STEP;
            let is_apart = are_apart([earlier, *point].map(|point| (point.case, point.floor)));
            point.step = (line.is_none() && is_large && is_apart).then_some(factor);
            point.ns_per_unit = Some((ns - earlier_ns) / (point.value - earlier.value) as f64);
        }
        before = Some((*point, ns));
    }
    Curve {
        id,
        by: if has_floors { "floor" } else { "p50" },
        points,
        line,
    }
}

/// A curve for each case. The list is empty for a record that is not a sweep.
pub fn curves(record: &Record) -> Vec<Curve<'_>> {
    let mut ids = Vec::new();
    for (id, _) in record
        .cases
        .iter()
        .filter_map(|case| case.id.split_once('@'))
    {
        if !ids.contains(&id) {
            ids.push(id);
        }
    }
    record
        .sweep
        .iter()
        .flat_map(|sweep| ids.iter().map(|id| curve(record, sweep, id)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::specimen::{case, floor, record};
    use latfloor::record::SweptValue;

    fn swept(ns: fn(u64) -> f64) -> Record {
        swept_over(10..20, |value| case("a/b", &[ns(value)]))
    }

    fn swept_over(powers: impl IntoIterator<Item = u32>, case: impl Fn(u64) -> Case) -> Record {
        let values: Vec<_> = powers
            .into_iter()
            .map(|power| SweptValue {
                value: 1 << power,
                text: power.to_string(),
            })
            .collect();
        let points: Vec<_> = values
            .iter()
            .map(|each| record([case(each.value)]))
            .collect();
        join(
            Sweep {
                values,
                ..Sweep::default()
            },
            &points,
        )
    }

    #[test]
    fn plateaus_have_steps_between_them() {
        let record = swept(|bytes| match bytes {
            ..=32_768 => 1.5,
            32_769..=262_144 => 4.5,
            _ => 27.0,
        });
        let curve = &curves(&record)[0];
        let steps: Vec<_> = curve
            .points
            .iter()
            .filter_map(|point| Some((point.value, point.step?)))
            .collect();
        assert_eq!(steps, [(65_536, 3.0), (524_288, 6.0)]);
    }

    #[test]
    fn a_steady_cost_for_each_unit_is_no_step() {
        let record = swept(|bytes| 9000.0 + 0.25 * bytes as f64);
        let curve = &curves(&record)[0];
        let line = curve.line.unwrap();
        assert!((line.fixed_ns - 9000.0).abs() < 1e-3 && (line.ns_per_unit - 0.25).abs() < 1e-9);
        assert!(curve.points.iter().all(|point| point.step.is_none()));
    }

    #[test]
    fn points_whose_rounds_mingle_are_no_step() {
        let with = |rounds: &[f64]| case("a/b", rounds);
        let steady = with(&[100.0, 101.0, 99.0, 140.0, 100.0]);
        let is_apart = |rounds| are_apart([(&steady, None), (&with(rounds), None)]);
        assert!(is_apart(&[130.0, 131.0, 129.0, 99.0, 132.0]));
        assert!(!is_apart(&[130.0, 95.0, 180.0, 99.0, 132.0]));
    }

    #[test]
    fn a_far_last_point_is_a_step_and_no_slope() {
        let ns = |bytes| if bytes < 1 << 20 { 1.7 } else { 9.6 };
        let record = swept_over([12, 15, 20], |bytes| case("a/b", &[ns(bytes)]));
        let curve = &curves(&record)[0];
        assert!(curve.line.is_none() && curve.points[2].step.is_some());
    }

    #[test]
    fn floors_are_taken_at_a_core_to_core_latency_that_every_point_met() {
        let [near, far] = [floor(11e3, Some(30.0)), floor(22e3, Some(120.0))];
        let record = swept_over(6..10, |bytes| Case {
            floor: Some(if bytes == 128 { &far } else { &near }.clone()),
            other_floors: Vec::from_iter((bytes != 128).then(|| far.clone())),
            ..case("a/b", &[15e3])
        });
        let figures = Vec::from_iter(curves(&record)[0].points.iter().map(|point| point.ns));
        assert_eq!(figures, [Some(22e3); 4]);
    }
}
