//! Change-point detection: finding where a series of runs moved to a new level and stayed there.
//!
//! A penalised least-squares fit of constant segments proposes more steps than there are. Backward
//! elimination then removes the weakest, until each remaining step is large compared with the
//! standard deviation on its two sides. All values are logarithms.

use crate::figure::digest::BoundedValue;
use latfloor::statistics::order::{median, quantile};

pub const FEWEST_BEFORE: usize = 2;
/// A new level needs this many runs, because one or two outliers in a row are common on a shared
/// host.
pub const FEWEST_AFTER: usize = 3;

/// A step must be at least this many standard deviations of a single run. The standard error alone
/// would be too lenient, because a host's state lasts longer than a run and so consecutive runs are
/// correlated.
const LEAST_STANDARD_DEVIATIONS: f64 = 4.0;
/// A step must also be this many standard errors of the difference between the two levels, which is
/// the stricter test when a level has few runs.
const LEAST_STANDARD_ERRORS: f64 = 6.0;
/// The degrees of freedom given to the runs' own standard error when it is pooled with the variance
/// between runs.
const WEIGHT_OF_OWN_ERROR: f64 = 3.0;

/// When the earlier level has only two runs, the least step is multiplied by this ratio.
const EXTRA_RATIO_AFTER_TWO_RUNS: f64 = 1.35;

/// Runs that vary too much to form a level still make a step if every one of them exceeds the
/// earlier level by the least step times this ratio.
const EXTRA_RATIO_FOR_UNEVEN_RUNS: f64 = 1.5;

pub struct StepFinder {
    pub logs: Vec<f64>,
    /// The standard error of a single run, estimated from the widths of the runs' own intervals.
    pub own_error: f64,
    pub least_step: f64,
}

pub fn level(logs: &[f64]) -> f64 {
    median(logs.iter().copied()).unwrap_or(0.0)
}

impl StepFinder {
    pub fn new(values: &[BoundedValue], least_ratio: f64) -> Self {
        let error =
            |bounded: &BoundedValue| (bounded.high.max(1e-3) / bounded.low.max(1e-3)).ln() / 4.0;
        Self {
            logs: values.iter().map(|bounded| bounded.log()).collect(),
            // Take the lower quartile, because a run with few rounds has a far wider interval than
            // its true error.
            own_error: quantile(values.iter().map(error), 0.25).unwrap_or(0.0),
            least_step: least_ratio.ln(),
        }
    }

    /// The change between the two levels that meet at `step`.
    pub fn size(&self, [start, step, end]: [usize; 3]) -> f64 {
        level(&self.logs[step..end]) - level(&self.logs[start..step])
    }

    /// The pooled standard deviation of the runs about their levels. The residuals are winsorised,
    /// so that one outlier cannot dominate it.
    pub fn scatter(&self, levels: &[&[f64]]) -> f64 {
        let mut residuals = Vec::new();
        for logs in levels {
            let level = level(logs);
            residuals.extend(logs.iter().map(|log| (log - level).abs()));
        }
        let cap = 3.0 * quantile(residuals.iter().copied(), 0.75).unwrap_or(0.0);
        let squares: f64 = residuals
            .iter()
            .map(|residual| residual.min(cap).powi(2))
            .sum();
        let degrees_of_freedom = (residuals.len() - levels.len()) as f64;
        ((squares + WEIGHT_OF_OWN_ERROR * self.own_error.powi(2))
            / (degrees_of_freedom + WEIGHT_OF_OWN_ERROR))
            .sqrt()
    }

    /// Finds the fit with the least penalised squared error, by optimal partitioning. Returns the
    /// start of each segment, followed by the number of runs.
    fn candidate_boundaries(&self) -> Vec<usize> {
        let count = self.logs.len();
        let moves = self.logs.windows(2).map(|pair| (pair[1] - pair[0]).abs());
        let penalty =
            (6.0 * median(moves).unwrap_or(0.0).powi(2)).max(self.least_step.powi(2) / 2.0);

        // A running median of three removes a single outlier and leaves a step where it is.
        let mut sums = vec![0.0];
        for run in 0..count {
            let first = run.saturating_sub(1).min(count - 3);
            sums.push(sums[run] + level(&self.logs[first..first + 3]) - self.logs[0]);
        }

        // For each end, this holds the least cost of the runs before it, and where the last segment
        // of that fit starts. The sum of squared values is the same for every fit, so the cost
        // omits it.
        let mut best = vec![(f64::INFINITY, 0); count + 1];
        best[0].0 = 0.0;
        for end in FEWEST_BEFORE..=count {
            for start in 0..=end.saturating_sub(FEWEST_AFTER) {
                let cost = best[start].0 + penalty
                    - (sums[end] - sums[start]).powi(2) / (end - start) as f64;
                if cost < best[end].0 {
                    best[end] = (cost, start);
                }
            }
        }

        let earlier = |end: &usize| (*end > 0).then(|| best[*end].1);
        let mut boundaries: Vec<usize> = std::iter::successors(Some(count), earlier).collect();
        boundaries.reverse();
        boundaries
    }

    /// The position between the adjacent steps at which this step gives the least absolute error.
    fn best_position(&self, [start, step, end]: [usize; 3]) -> usize {
        let before = level(&self.logs[start..step]);
        let after = level(&self.logs[step..end]);
        let earliest = start
            + if start == 0 {
                FEWEST_BEFORE
            } else {
                FEWEST_AFTER
            };

        let mut cost = 0.0;
        let mut best = (cost, earliest);
        for run in earliest..end - FEWEST_AFTER {
            cost += (self.logs[run] - before).abs() - (self.logs[run] - after).abs();
            if cost < best.0 {
                best = (cost, run + 1);
            }
        }
        best.1
    }

    /// The size of the step, divided by the least size that would be accepted. A step with a
    /// strength below 1 is removed.
    fn strength(&self, [start, step, end]: [usize; 3]) -> f64 {
        let sides = [&self.logs[start..step], &self.logs[step..end]];
        let [before, after] = sides.map(level);
        let size = (after - before).abs();

        // At least three quarters of the runs must lie within half a step of their own level. For a
        // level of two or three runs, that means all of them.
        let holds = |logs: &[f64], level: f64| {
            4 * logs
                .iter()
                .filter(|log| (*log - level).abs() >= size / 2.0)
                .count()
                <= logs.len()
        };
        let error = (1.0 / sides[0].len() as f64 + 1.0 / sides[1].len() as f64).sqrt();

        let least = if sides[0].len() < FEWEST_AFTER {
            self.least_step + EXTRA_RATIO_AFTER_TWO_RUNS.ln()
        } else {
            self.least_step
        };
        let strength = size
            / (self.scatter(&sides) * LEAST_STANDARD_DEVIATIONS.max(LEAST_STANDARD_ERRORS * error))
                .max(least);
        let is_even = holds(sides[0], before) && holds(sides[1], after);
        self.strength_of_uneven_rise(sides).max(if is_even {
            strength
        } else {
            strength.min(0.99)
        })
    }

    /// The strength of a rise to runs that vary widely among themselves. It is judged by how far
    /// the lowest of them lies above the earlier level.
    fn strength_of_uneven_rise(&self, [before, after]: [&[f64]; 2]) -> f64 {
        let least = (2.0 * LEAST_STANDARD_DEVIATIONS * self.scatter(&[before]))
            .max(self.least_step + EXTRA_RATIO_FOR_UNEVEN_RUNS.ln());
        let nearest = after.iter().copied().fold(f64::MAX, f64::min);
        if before.len() > FEWEST_AFTER {
            (nearest - level(before)) / least
        } else {
            0.0
        }
    }

    /// The position at which each level starts, followed by the number of runs.
    pub fn boundaries(&self) -> Vec<usize> {
        if self.logs.len() < FEWEST_BEFORE + FEWEST_AFTER {
            return vec![0, self.logs.len()];
        }
        let mut boundaries = self.candidate_boundaries();
        let mut strengths = vec![f64::INFINITY; boundaries.len()];
        let mut to_review = 1..boundaries.len() - 1;
        loop {
            for index in to_review {
                boundaries[index] = self.best_position([
                    boundaries[index - 1],
                    boundaries[index],
                    boundaries[index + 1],
                ]);
                strengths[index] = self.strength([
                    boundaries[index - 1],
                    boundaries[index],
                    boundaries[index + 1],
                ]);
            }
            let weak = (1..boundaries.len() - 1).filter(|index| strengths[*index] < 1.0);
            let Some(weakest) = weak.min_by(|a, b| strengths[*a].total_cmp(&strengths[*b])) else {
                return boundaries;
            };
            boundaries.remove(weakest);
            strengths.remove(weakest);
            to_review = (weakest - 1).max(1)..(weakest + 1).min(boundaries.len() - 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn steps(logs: &[f64]) -> Vec<usize> {
        let boundaries = StepFinder {
            logs: logs.into(),
            own_error: 0.005,
            least_step: 0.05,
        }
        .boundaries();
        boundaries[1..boundaries.len() - 1].into()
    }

    /// A standard deviation of about 1 %, with an occasional outlier.
    fn noise(random: &mut fastrand::Rng, count: usize) -> Vec<f64> {
        let run = |_| {
            0.02 * (random.f64() + random.f64() + random.f64())
                + if random.u8(0..40) == 0 { 0.3 } else { 0.0 }
        };
        (0..count).map(run).collect()
    }

    #[test]
    fn a_step_is_placed_on_its_run_and_noise_has_none() {
        let mut random = fastrand::Rng::with_seed(23);
        let (mut placed, mut invented) = (0, 0);
        for _ in 0..400 {
            let mut logs = noise(&mut random, 30);
            invented += steps(&logs).len();
            let step = random.usize(5..=27);
            logs[step..].iter_mut().for_each(|log| *log += 1.1f64.ln());
            placed += i32::from(steps(&logs) == [step]);
        }
        assert!(
            placed >= 370 && invented == 0,
            "{placed} placed, {invented} invented"
        );
    }

    #[test]
    fn a_level_takes_three_runs_and_several_are_told_apart() {
        let levels = |levels: &[(usize, f64)]| {
            steps(&Vec::from_iter(
                levels.iter().flat_map(|(runs, log)| vec![*log; *runs]),
            ))
        };
        assert_eq!(levels(&[(2, 0.0), (3, 0.6)]), [2]);
        assert_eq!(
            levels(&[(9, 0.0), (4, 0.6), (3, 0.1), (20, -0.4)]),
            [9, 13, 16]
        );
        assert_eq!(levels(&[(7, 0.0), (1, 0.7), (1, 1.6), (1, 0.7)]), [7]);
        assert!(levels(&[(9, 0.0), (2, 0.6)]).is_empty());
        assert!(levels(&[(9, 0.0), (2, 0.6), (9, 0.0)]).is_empty());
        assert!(levels(&[(9, 0.0), (9, 0.04)]).is_empty());
        assert!(levels(&[(2, 0.0), (2, 0.6)]).is_empty());
    }
}
