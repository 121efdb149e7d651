//! What the units of two sides say of their ratio. Every value here is a logarithm of a ratio.

use super::split::Split;
use latfloor::statistics::estimate::Estimate;

#[derive(Debug, Clone, Copy)]
pub enum Evidence {
    Times(Estimate),
    Events(Split),
}

impl Evidence {
    pub fn value(self) -> f64 {
        match self {
            Self::Times(estimate) => estimate.value,
            Self::Events(split) => split.value(),
        }
    }

    pub fn interval(self) -> (f64, f64) {
        match self {
            Self::Times(estimate) => estimate.interval(),
            Self::Events(split) => split.interval(),
        }
    }

    /// The two-sided p-value against a true value within `margin` of zero.
    pub fn p_value(self, margin: f64) -> f64 {
        match self {
            Self::Times(estimate) => estimate.p_value(margin),
            Self::Events(split) => {
                let chance = split
                    .chance_of_more(margin)
                    .min(split.chance_of_fewer(-margin));
                (2.0 * chance).min(1.0)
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
            Self::Events(split) => {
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
            Self::Events(split) => Self::Events(split.scaled(factor)),
        }
    }
}
