//! The verdict on a change, and the test that gives it. The work is on logarithms, so that changes
//! are ratios.

use super::evidence::Evidence;
use super::thresholds::{Allowance, SUSPECT_FACTOR, SUSPECT_FACTOR_WHEN_STEADY};
use latfloor::statistics::estimate::USUAL_RISK;
use latfloor::statistics::sorting::Sorting;
use serde::Serialize;

const MOST_UNITS_ADVISED: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Slower,
    Faster,
    Same,
    Unclear,
}

impl Verdict {
    pub fn is_change(self) -> bool {
        matches!(self, Self::Slower | Self::Faster)
    }
}

/// What qualifies a verdict.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub enum Note {
    #[serde(rename = "a time of zero")]
    Zero,
    #[serde(rename = "different settings")]
    DifferentSettings,
    #[serde(rename = "different timed code")]
    DifferentRevision,
    /// Only one of two functions was timed in batches.
    #[serde(rename = "only one was batched")]
    DifferentBatches,
    /// The averages contradict the typical times.
    #[serde(rename = "the averages disagree")]
    UnevenRuns,
    #[serde(rename = "missed its cache")]
    MissedCache,
    #[serde(rename = "a mixed side")]
    MixedSide,
    #[serde(rename = "within a clock step")]
    WithinStep,
    /// It takes more runs, and not more rounds, to see so small a change.
    #[serde(rename = "needs 3 runs a side")]
    NeedsRuns,
    /// One side had more of a neighbour, or its CPUs were farther apart.
    #[serde(rename = "the host was busier")]
    DifferentConditions,
    #[serde(rename = "near the threshold")]
    NearThreshold,
    #[serde(rename = "none seen")]
    NoneSeen,
    #[serde(rename = "the verdict is that of the time lost")]
    OfTimeLost,
    #[serde(rename = "the verdict is that of the stall rate")]
    OfStallRate,
}

impl std::fmt::Display for Note {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

/// All that is needed for a verdict but the number of figures that are tested together.
#[derive(Debug, Clone, Copy)]
pub struct Test {
    pub evidence: Evidence,
    pub allowance: Allowance,
    /// The logarithm of the smallest ratio that the clock's step lets the figure show.
    pub step: f64,
    /// Whether a side has too few runs to show the scatter between them.
    pub lacks_runs: bool,
    pub is_of_steady_floor: bool,
}

impl Test {
    pub fn p_value(&self) -> f64 {
        self.evidence.p_value()
    }

    /// The smallest change that counts, in the direction of the estimate.
    fn least(&self) -> f64 {
        if self.evidence.value() > 0.0 {
            self.allowance.least_slower
        } else {
            self.allowance.least_faster
        }
    }

    fn size(&self) -> f64 {
        self.evidence.value().abs()
    }

    /// `p` has been corrected for the number of figures.
    pub fn verdict(&self, p: f64) -> Verdict {
        let is_change = p < USUAL_RISK && self.size() > self.least().max(self.step);
        match is_change {
            true if self.evidence.value() > 0.0 => Verdict::Slower,
            true => Verdict::Faster,
            false if self.evidence.is_within(self.allowance.threshold) => Verdict::Same,
            false => Verdict::Unclear,
        }
    }

    /// The logarithm of the smallest ratio that would have been called slower, among so many figures.
    pub fn detectable(&self, figures: usize) -> f64 {
        let significant = self.evidence.least_significant(USUAL_RISK / figures as f64);
        significant.max(self.allowance.least_slower).max(self.step)
    }

    /// The logarithm of the ratio beyond which even an unclear change should not pass.
    pub fn suspect(&self) -> f64 {
        let (low, _) = self.evidence.interval();
        let factor = if self.is_of_steady_floor && low > 0.0 {
            SUSPECT_FACTOR_WHEN_STEADY
        } else {
            SUSPECT_FACTOR
        };
        self.allowance.least_slower + factor.ln()
    }

    /// For an unclear verdict: about how many units a side would settle it if the change and the
    /// variance stay as they are, or else why more would not.
    pub fn units_needed(&self, units: usize, figures: usize) -> Result<usize, Note> {
        let is_large = self.size() > self.allowance.threshold;
        if is_large && self.size() <= self.step {
            return Err(Note::WithinStep);
        }
        if self.lacks_runs {
            return Err(Note::NeedsRuns);
        }
        if is_large && self.size() <= self.least() {
            return Err(Note::DifferentConditions);
        }

        let mut count = units + 1;
        while count <= MOST_UNITS_ADVISED {
            let evidence = self.evidence.scaled(count as f64 / units as f64);
            let settles = if is_large {
                evidence.p_value() * (figures as f64) < USUAL_RISK
            } else {
                evidence.is_within(self.allowance.threshold)
            };
            if settles {
                return Ok(count);
            }
            count += count / 8 + 1;
        }
        Err(Note::NearThreshold)
    }
}

/// Holm's adjustment, which bounds the chance of even one false verdict among all.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..p_values.len()).collect();
    order.order_by(|a, b| p_values[*a].total_cmp(&p_values[*b]));
    let mut adjusted = vec![1.0; p_values.len()];
    let mut highest = 0f64;
    for (rank, index) in order.into_iter().enumerate() {
        highest = highest.max(p_values[index] * (p_values.len() - rank) as f64);
        adjusted[index] = highest.min(1.0);
    }
    adjusted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holm_steps_down_and_never_reorders() {
        assert_eq!(
            holm(&[0.125, 0.03125, 0.5, 0.0390625]),
            [0.25, 0.125, 0.5, 0.125]
        );
    }
}
