//! Axes. Positions are percentages, so that a chart can widen while its text keeps its size.

use crate::store::date;
use latfloor::term::units::time;
use maud::{Markup, html};

#[derive(Clone)]
pub struct Axis {
    pub low: f64,
    pub high: f64,
    logarithmic: bool,
    /// Each value that has a label.
    pub ticks: Vec<(f64, String)>,
}

/// A position, as an attribute takes it.
pub fn percent(position: f64) -> String {
    format!("{}%", (position * 10.0).round() / 10.0)
}

/// A round time without its trailing zeros.
fn round_time(ns: f64) -> String {
    let text = time(ns);
    let (number, unit) = text.split_once(' ').unwrap_or_default();
    match ns {
        0.0 => "0".into(),
        ..0.01 => format!("{:.0} ps", ns * 1e3),
        _ => format!("{} {unit}", number.parse().unwrap_or(ns)),
    }
}

/// At most `most` values from `low` to `high`, evenly spaced and round.
fn even_ticks(low: f64, high: f64, most: usize) -> Vec<f64> {
    let rough = (high - low) / most as f64;
    let step = [1.0, 2.0, 5.0, 10.0]
        .map(|factor| factor * 10f64.powf(rough.log10().floor()))
        .into_iter()
        .find(|step| *step > rough)
        .unwrap_or(rough);
    (0..most)
        .map(|index| ((low / step).ceil() + index as f64) * step)
        .filter(|value| *value <= high)
        .collect()
}

impl Axis {
    pub fn log(low: f64, high: f64, ticks: Vec<(f64, String)>) -> Self {
        Self {
            low,
            high,
            logarithmic: true,
            ticks,
        }
    }

    fn linear(low: f64, high: f64, ticks: Vec<(f64, String)>) -> Self {
        Self {
            logarithmic: false,
            ..Self::log(low, high, ticks)
        }
    }

    fn from_zero(high: f64, label: fn(f64) -> String) -> Self {
        let ticks = even_ticks(0.0, high, 4).into_iter();
        Self::linear(
            0.0,
            high,
            ticks.map(|value| (value, label(value))).collect(),
        )
    }

    /// A log axis that holds all `values`, with at most `most` labels.
    pub fn log_time(values: impl IntoIterator<Item = f64>, most: usize) -> Self {
        let mut low = f64::MAX;
        let mut high = 1e-3f64;
        for ns in values {
            low = low.min(ns.max(1e-3));
            high = high.max(ns);
        }
        Self::log_time_between(low.min(high) / 1.15, high * 1.15, most)
    }

    /// Apart from `log_time`, which is compiled again for each caller.
    fn log_time_between(low: f64, high: f64, most: usize) -> Self {
        let within = |factors: &[f64], stride: i32| -> Vec<f64> {
            let decades = (-3..19).filter(|power| power % stride == 0);
            decades
                .flat_map(|power| factors.iter().map(move |factor| factor * 10f64.powi(power)))
                .filter(|ns| (low..high).contains(ns))
                .collect()
        };
        let choices = [
            within(&[1.0, 2.0, 5.0], 1),
            within(&[1.0, 3.0], 1),
            within(&[1.0], 1),
            within(&[1.0], 2),
            within(&[1.0], 3),
            within(&[1.0], 6),
        ];
        let ticks = if high / low < 4.0 {
            even_ticks(low, high, most)
        } else {
            choices
                .into_iter()
                .find(|ticks| ticks.len() <= most)
                .unwrap_or_default()
        };
        let mut axis = Self::log(low, high, Vec::new());
        for ns in ticks {
            if axis
                .ticks
                .last()
                .is_none_or(|(last, _)| axis.at(ns) - axis.at(*last) >= 100.0 / most as f64)
            {
                axis.ticks.push((ns, round_time(ns)));
            }
        }
        axis
    }

    /// From zero, for the passing of time.
    pub fn elapsed(high_ns: f64) -> Self {
        Self::from_zero(high_ns.max(1e6), round_time)
    }

    /// From the first run to the last, evenly spaced. Each run has one of the `labels`.
    pub fn runs(labels: &[&str]) -> Self {
        let high = labels.len().max(2) as f64;
        let whole = even_ticks(1.0, high, 3)
            .into_iter()
            .filter(|run| run.fract() == 0.0);
        let ticks = whole.filter_map(|run| Some((run, labels.get(run as usize - 1)?.to_string())));
        Self::linear(1.0, high, ticks.collect())
    }

    /// Between two moments in nanoseconds since 1970, labelled in UTC.
    pub fn time_of_day(low: f64, high: f64) -> Self {
        const STEPS_S: [f64; 16] = [
            1.0, 2.0, 5.0, 15.0, 30.0, 60.0, 120.0, 300.0, 900.0, 1800.0, 3600.0, 7200.0, 10_800.0,
            21_600.0, 43_200.0, 86_400.0,
        ];
        let rough_s = (high - low) / 4e9;
        let step_s = STEPS_S.into_iter().find(|step| *step >= rough_s);
        let step_s = step_s.unwrap_or((rough_s / 86_400.0).ceil() * 86_400.0);
        let shown = match step_s {
            ..60.0 => 11..19,
            ..86_400.0 => 11..16,
            _ => 5..10,
        };

        let first = (low / 1e9 / step_s).ceil();
        let ticks = (0..5)
            .map(|index| (first + f64::from(index)) * step_s * 1e9)
            .filter(|ns| *ns <= high);
        let label = |ns: f64| {
            (
                ns,
                date::utc(ns as i64 + 1_000_000, 0)[shown.clone()].to_owned(),
            )
        };
        Self::linear(low, high, ticks.map(label).collect())
    }

    /// From zero, for a part of a whole.
    pub fn share(high: f64) -> Self {
        Self::from_zero(high, |share| format!("{:.0} %", share * 100.0))
    }

    pub fn at(&self, value: f64) -> f64 {
        let scale = |value: f64| {
            if self.logarithmic {
                value.max(1e-9).ln()
            } else {
                value
            }
        };
        let share = (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low));
        if share.is_nan() {
            0.0
        } else {
            (share.clamp(0.0, 1.0) * 1000.0).round() / 10.0
        }
    }

    /// The labels, as a strip to go under or over a chart.
    pub fn labels(&self) -> Markup {
        html! {
            svg.x-axis aria-hidden="true" {
                @for (value, label) in &self.ticks {
                    text x=(percent(self.at(*value))) y="13" { (label) }
                }
            }
        }
    }

    /// Upright grid lines.
    pub fn grid(&self) -> Markup {
        html! {
            @for (value, _) in &self.ticks {
                @let x = percent(self.at(*value));
                line.grid x1=(x) x2=(x) y2="100%" {}
            }
        }
    }
}
