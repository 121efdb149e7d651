//! What the units of two sides say of their ratio. Every value here is a logarithm of a ratio.

use super::split::Split;
use latfloor::statistics::estimate::Estimate;

#[derive(Debug, Clone, Copy)]
pub enum Evidence {
    Times(Estimate),
    /// The `margin` is the change that the null hypothesis allows for the drift between runs.
    Events {
        split: Split,
        margin: f64,
    },
}

impl Evidence {
    pub fn value(self) -> f64 {
        match self {
            Self::Times(estimate) => estimate.value,
            Self::Events { split, .. } => split.value(),
        }
    }

    pub fn interval(self) -> (f64, f64) {
        match self {
            Self::Times(estimate) => estimate.interval(),
            Self::Events { split, .. } => split.interval(),
        }
    }

    /// The two-sided p-value against there being no change.
    pub fn p_value(self) -> f64 {
        match self {
            Self::Times(estimate) => estimate.p_value(0.0),
            Self::Events { split, margin } => {
                let chance = split
                    .chance_of_more(margin)
                    .min(split.chance_of_fewer(-margin));
                (2.0 * chance).min(1.0)
            }
        }
    }

    /// The smallest rise whose p-value would be below `risk`. It is infinite if there is none.
    pub fn least_significant(self, risk: f64) -> f64 {
        match self {
            Self::Times(estimate) => estimate.half_width(risk),
            Self::Events { split, margin } => {
                let mut rises = (1..2000).map(|hundredths| f64::from(hundredths) / 100.0);
                let is_significant =
                    |rise: &f64| 2.0 * split.with_value(*rise).chance_of_more(margin) < risk;
                rises.find(is_significant).unwrap_or(f64::INFINITY)
            }
        }
    }

    /// Whether the whole 95 % interval lies within `threshold` of zero.
    pub fn is_within(self, threshold: f64) -> bool {
        const EACH_END: f64 = 0.025;
        match self {
            Self::Times(estimate) => {
                let nearest = threshold - estimate.value.abs();
                let is_tied = estimate.variance < 1e-18;
                nearest >= 0.0 && (is_tied || estimate.chance_of_error(nearest) <= EACH_END)
            }
            Self::Events { split, .. } => {
                split
                    .chance_of_more(-threshold)
                    .max(split.chance_of_fewer(threshold))
                    <= EACH_END
            }
        }
    }

    /// As it would be with `factor` times as many units.
    pub fn scaled(self, factor: f64) -> Self {
        match self {
            Self::Times(estimate) => Self::Times(estimate.scaled(factor)),
            Self::Events { split, margin } => Self::Events {
                split: split.scaled(factor),
                margin,
            },
        }
    }
}
