//! A sweep's one record, and its curves.

use crate::figure::Figure;
use crate::figure::change::{self, Change};
use crate::figure::lookup::side_by_side;
use crate::figure::thresholds::Criteria;
use latfloor::record::{Case, Quantity, Record, Sweep};
use serde::Serialize;

/// A sweep's values are measured in turn, so their rounds met the same conditions.
const STEP: Criteria = Criteria::interleaved(25.0);
/// A change by this factor is a step even if the rounds can't prove it. The point at the edge of a cache
/// fits in some rounds and not in others, so the largest steps are the hardest to prove.
const GLARING_FACTOR: f64 = 2.0;
/// How far a point may lie from a straight line that is said to describe the curve.
pub const LINE_TOLERANCE: f64 = 0.15;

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

    pub ns: Option<f64>,
    /// The factor from the point before, where that is a step.
    pub step: Option<f64>,
    /// Whether the rounds were too few, or scattered too widely, to prove that step.
    pub step_is_unsure: bool,
    /// What each further unit added since the point before.
    pub ns_per_unit: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct Curve<'a> {
    pub id: &'a str,
    /// `floor` if every point has one at the same core-to-core latency, and otherwise `p50`.
    pub by: Quantity,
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

/// Gives each point its step and its slope from the point before.
fn mark_steps(points: &mut [&mut Point], figures: &[Figure], has_line: bool) {
    let between = |pair: &[Figure]| Change::between(&pair[0], &pair[1], STEP);
    let mut changes: Vec<Change> = figures.windows(2).map(between).collect();
    change::judge(changes.iter_mut());

    let size = |index: usize| {
        (figures[index + 1].value() / figures[index].value())
            .ln()
            .abs()
    };
    // The test is of the rounds, which may differ where the figures that are shown do not.
    let is_proved = |index: &usize| {
        changes[*index].verdict.is_change()
            && size(*index) > (STEP.threshold_percent / 100.0).ln_1p()
    };
    // No change goes unnamed beside a smaller one that is named.
    let proved = (0..changes.len()).filter(is_proved);
    let least_step = proved.map(size).fold(GLARING_FACTOR.ln(), f64::min);

    for index in 0..changes.len() {
        let added = points[index + 1].value.saturating_sub(points[index].value);
        let before = figures[index].value();
        let after = figures[index + 1].value();
        if added > 0 && before.min(after) > 0.0 {
            let point = &mut points[index + 1];
            point.step = (!has_line && size(index) >= least_step).then_some(after / before);
            point.step_is_unsure = point.step.is_some() && !is_proved(&index);
            point.ns_per_unit = Some((after - before) / added as f64);
        }
    }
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
            ns: None,
            step: None,
            step_is_unsure: false,
            ns_per_unit: None,
        }));
    }

    // A round that was cut short may leave one point without a figure, which must not cost the others theirs.
    let has_p50s = |case: &Case| {
        let has_own = case.figures().is_some_and(|ns| ns.p50.is_some());
        has_own && side_by_side(record, &[case]).is_some()
    };
    let mut measured: Vec<&mut Point> = points
        .iter_mut()
        .filter(|point| has_p50s(point.case))
        .collect();
    let cases = Vec::from_iter(measured.iter().map(|point| point.case));
    let figures = side_by_side(record, &cases).unwrap_or_default();
    for (point, figure) in measured.iter_mut().zip(&figures) {
        point.ns = Some(figure.value()).filter(|ns| *ns > 0.0);
    }

    let pairs = measured
        .iter()
        .filter_map(|point| Some((point.value as f64, point.ns?)));
    let line = straight_line(&Vec::from_iter(pairs));
    mark_steps(&mut measured, &figures, line.is_some());

    Curve {
        id,
        by: figures
            .first()
            .map_or(Quantity::P50, |first| first.quantity),
        points,
        line,
    }
}

/// A curve for each case. The list is empty for a record that is not a sweep.
pub fn curves(record: &Record) -> Vec<Curve<'_>> {
    let mut curves: Vec<Curve> = Vec::new();
    for case in &record.cases {
        if let (Some(sweep), Some((id, _))) = (&record.sweep, case.id.split_once('@'))
            && curves.iter().all(|known| known.id != id)
        {
            curves.push(curve(record, sweep, id));
        }
    }
    curves
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::specimen::{case, floor, record};
    use latfloor::record::SweptValue;

    fn swept(ns: fn(u64) -> f64) -> Record {
        swept_over(10..20, |value| case("a/b", &[ns(value); 5]))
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
        let has_step = |rounds: [f64; 5]| {
            let record = swept_over([1, 2], |value| match value {
                2 => case("a/b", &[100.0, 101.0, 99.0, 140.0, 100.0]),
                _ => case("a/b", &rounds),
            });
            curves(&record)[0].points[1].step.is_some()
        };
        assert!(has_step([130.0, 131.0, 129.0, 99.0, 132.0]));
        assert!(!has_step([130.0, 95.0, 180.0, 99.0, 132.0]));
    }

    #[test]
    fn the_largest_steps_are_named_however_their_rounds_scatter() {
        let rounds: [&[f64]; 8] = [
            &[1.2; 5],
            &[4.0, 4.1, 3.9, 4.2, 4.0],
            &[5.2, 2.5, 5.1, 12.0, 9.0],
            &[8.0; 5],
            &[12.0; 5],
            &[16.0, 153.0, 20.0, 129.0, 18.0],
            &[155.0, 160.0, 151.0, 158.0, 149.0],
            &[150.0, 240.0, 200.0, 140.0, 205.0],
        ];
        let steps = |first: u32, count: usize| {
            let record = swept_over(first..8, |value| {
                case("a/b", &rounds[value.ilog2() as usize][..count])
            });
            let points = curves(&record).remove(0).points.into_iter();
            let steps = points.filter(|point| point.step.is_some());
            Vec::from_iter(steps.map(|point| (point.value.ilog2(), point.step_is_unsure)))
        };
        assert_eq!(
            steps(0, 5),
            [(1, false), (3, true), (4, false), (5, true), (6, true)]
        );
        // With no smaller step beside it, and with too few rounds for any test.
        assert_eq!(steps(5, 5), [(6, true)]);
        assert_eq!(steps(4, 1), [(6, true)]);
    }

    #[test]
    fn a_far_last_point_is_a_step_and_no_slope() {
        let ns = |bytes| if bytes < 1 << 20 { 1.7 } else { 9.6 };
        let record = swept_over([12, 15, 20], |bytes| case("a/b", &[ns(bytes); 5]));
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

    #[test]
    fn a_point_whose_rounds_lack_a_median_costs_the_others_nothing() {
        let mut record = swept(|_| 100.0);
        for round in &mut record.cases[3].rounds {
            round.ns.p50 = None;
        }
        let points = &curves(&record)[0].points;
        let lacking = Vec::from_iter((0..points.len()).filter(|at| points[*at].ns.is_none()));
        assert_eq!(lacking, [3]);
    }
}
