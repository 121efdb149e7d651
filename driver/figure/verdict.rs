//! The verdict on a change, and the test that gives it. The work is on logarithms, so that changes
//! are ratios.

use super::thresholds::{Repeatability, SUSPECT_FACTOR};
use latfloor::record::Quantity;
use latfloor::statistics::estimate::{Estimate, USUAL_RISK};
use serde::Serialize;

const MOST_UNITS_ADVISED: usize = 1000;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Slower,
    Faster,
    Same,
    #[default]
    Unclear,
}

impl Verdict {
    pub fn is_change(self) -> bool {
        matches!(self, Self::Slower | Self::Faster)
    }

    /// `None` unless it is a change.
    pub fn is_slower(self) -> Option<bool> {
        self.is_change().then_some(self == Self::Slower)
    }
}

/// What qualifies a verdict.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub enum Note {
    #[serde(rename = "a time of zero")]
    Zero,
    #[serde(rename = "a record is damaged")]
    Damaged,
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
    /// So small a change can't be told from a lasting state of the host, unless the sides alternate.
    #[serde(rename = "needs runs in turn")]
    NeedsTurns,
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
    pub quantity: Quantity,
    pub estimate: Estimate,
    /// The part of its variance that more runs would remove only if the sides took turns.
    pub lasting_variance: f64,
    pub repeatability: Repeatability,
    /// The smallest change that matters to the user.
    pub threshold: f64,
    /// The smallest changes that the conditions of the two sides can't account for. Neither is below the threshold.
    pub least_slower: f64,
    pub least_faster: f64,
    /// The smallest ratio that the clock's step lets the figure show.
    pub step: f64,
    /// Whether a side has too few runs to show the scatter between them.
    pub lacks_runs: bool,
}

impl Test {
    /// With Bonferroni's correction, which bounds the chance of even one false verdict among so many figures.
    pub fn p_value(&self, figures: usize) -> f64 {
        (self.estimate.p_value(0.0) * figures as f64).min(1.0)
    }

    /// The smallest change that counts, in the direction of the estimate.
    fn least(&self) -> f64 {
        if self.estimate.value > 0.0 {
            self.least_slower
        } else {
            self.least_faster
        }
    }

    pub fn size(&self) -> f64 {
        self.estimate.value.abs()
    }

    pub fn verdict(&self, figures: usize) -> Verdict {
        let is_large = self.size() > self.least().max(self.step);
        if is_large && self.p_value(figures) < USUAL_RISK {
            return if self.estimate.value > 0.0 {
                Verdict::Slower
            } else {
                Verdict::Faster
            };
        }
        if self.size() + self.estimate.half_width(USUAL_RISK) <= self.threshold {
            return Verdict::Same;
        }
        Verdict::Unclear
    }

    /// The smallest ratio that would have been called slower, among so many figures.
    pub fn detectable(&self, figures: usize) -> f64 {
        let significant = self.estimate.half_width(USUAL_RISK / figures as f64);
        significant.max(self.least_slower).max(self.step)
    }

    /// Whether even an unclear change should not pass.
    pub fn is_suspect(&self) -> bool {
        let (low, _) = self.estimate.interval();
        let is_surely_beyond = low > self.least_slower.max(self.step);
        let is_far_beyond = self.estimate.value > self.least_slower + SUSPECT_FACTOR.ln();
        match self.quantity {
            // A handful of events makes a large ratio.
            Quantity::TimeLost | Quantity::StallRate => is_surely_beyond,
            _ => is_far_beyond || is_surely_beyond && self.repeatability < Repeatability::Variable,
        }
    }

    /// For an unclear verdict: about how many units a side would settle it if the change and the
    /// variance stay as they are, or else why more would not.
    pub fn units_needed(&self, units: usize, figures: usize) -> Result<usize, Note> {
        let is_large = self.size() > self.threshold;
        if is_large && self.size() <= self.step {
            return Err(Note::WithinStep);
        }
        if self.lacks_runs {
            return Err(Note::NeedsRuns);
        }
        if is_large && self.size() <= self.least() {
            return Err(Note::DifferentConditions);
        }

        let lasting = self.lasting_variance;
        let mut count = units + 1;
        while count <= MOST_UNITS_ADVISED {
            let mut later = *self;
            let estimate = &mut later.estimate;
            estimate.variance -= lasting;
            *estimate = estimate.scaled(count as f64 / units as f64);
            estimate.variance += lasting;
            if later.verdict(figures) != Verdict::Unclear {
                return Ok(count);
            }
            count += count / 8 + 1;
        }
        Err(if lasting > 0.0 {
            Note::NeedsTurns
        } else {
            Note::NearThreshold
        })
    }
}
