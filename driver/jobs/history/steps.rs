//! Change-point detection: finding where a figure moved to a new level and stayed there.
//!
//! A penalised least-squares fit of constant segments proposes more steps than there are. The smallest that the test
//! does not confirm is then removed, until it confirms all that remain.

use crate::figure::change::Change;
use crate::figure::thresholds::{Criteria, FAILING_FREQUENCY_RATIO, USUAL_THRESHOLD_PERCENT};
use crate::figure::verdict::Verdict;
use crate::figure::{Figure, RunValues};
use crate::machine::runs::MOST_RUNS_OF_A_SIDE;
use latfloor::statistics::order::{median, thinned};
use std::ops::Range;

pub const FEWEST_BEFORE: usize = 2;
/// A new level needs this many runs, because one or two outliers in a row are common on a shared
/// host.
pub const FEWEST_AFTER: usize = 3;

/// One figure over the runs that have it. Its methods count only those runs.
pub struct Course<'a> {
    pub figure: &'a Figure,
    /// The logarithms that steps are proposed from.
    pub logs: Vec<f64>,
    /// How many cases are followed together with this one.
    pub cases: usize,
}

/// Like the test, this takes a steady floor in cycles, unless the frequency has fallen far.
fn logs_of(figure: &Figure) -> Vec<f64> {
    let in_time = |run: &RunValues| run.value.max(1e-3).ln();
    if figure.ghz().is_none() {
        return figure.runs.iter().map(in_time).collect();
    }

    let in_cycles = |run: &RunValues| run.in_cycles.unwrap_or_default().value;
    let frequency = |run: &RunValues| in_cycles(run) - run.in_time.value;
    let highest = figure.runs.iter().map(frequency).fold(f64::MIN, f64::max);
    let log = |run: &RunValues| match highest - frequency(run) {
        fall if fall > -0.75 * FAILING_FREQUENCY_RATIO.ln() => in_cycles(run) + fall,
        _ => in_cycles(run),
    };
    figure.runs.iter().map(log).collect()
}

impl<'a> Course<'a> {
    pub fn new(figure: &'a Figure, cases: usize) -> Self {
        Self {
            logs: logs_of(figure),
            figure,
            cases,
        }
    }

    pub fn level(&self, runs: Range<usize>) -> f64 {
        median(self.logs[runs].iter().copied()).unwrap_or(0.0)
    }

    /// The median of what these runs' records state.
    pub fn value(&self, runs: Range<usize>) -> f64 {
        median(self.figure.runs[runs].iter().map(|run| run.value.max(1e-3))).unwrap_or(0.0)
    }

    /// The change from some of its runs to others.
    pub fn change(&self, before: &[usize], after: &[usize]) -> Option<Change> {
        let side = |runs: &[usize]| {
            let some = thinned(runs, MOST_RUNS_OF_A_SIDE);
            self.figure.of_runs(some.map(|run| &self.figure.runs[*run]))
        };
        Some(Change::between(
            &side(before)?,
            &side(after)?,
            Criteria::OVER_TIME,
        ))
    }

    /// The ratio from some of its runs to others, if the test confirms that these are slower.
    pub fn slowdown(&self, before: &[usize], after: &[usize]) -> Option<f64> {
        let change = self.change(before, after)?;
        let is_slower = change.verdict_among(self.cases) == Verdict::Slower;
        is_slower.then(|| change.ratio.unwrap_or(f64::MAX))
    }

    /// Finds the fit with the least penalised squared error, by optimal partitioning. Returns the
    /// start of each segment, followed by the number of runs.
    pub fn proposed_boundaries(&self) -> Vec<usize> {
        let count = self.logs.len();
        if count < FEWEST_BEFORE + FEWEST_AFTER {
            return vec![0, count];
        }

        let moves = self.logs.windows(2).map(|pair| (pair[1] - pair[0]).abs());
        let least_step = (USUAL_THRESHOLD_PERCENT / 100.0).ln_1p();
        let penalty = (6.0 * median(moves).unwrap_or(0.0).powi(2)).max(least_step.powi(2) / 2.0);

        // A running median of three removes a single outlier and leaves a step where it is.
        let mut sums = vec![0.0];
        for run in 0..count {
            let first = run.saturating_sub(1).min(count - 3);
            sums.push(sums[run] + self.level(first..first + 3) - self.logs[0]);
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
        let before = self.level(start..step);
        let after = self.level(step..end);
        let earliest = match start {
            0 => FEWEST_BEFORE,
            _ => start + FEWEST_AFTER,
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

    /// The size of a step that is not confirmed. `None` if it is.
    fn size_if_weak(&self, [start, step, end]: [usize; 3]) -> Option<f64> {
        let [before, after] = [self.level(start..step), self.level(step..end)];
        // Three quarters of a level's runs must be nearer to it than to the other, and so all of two or three.
        let holds = |runs: Range<usize>, own: f64, other: f64| {
            let strays = self.logs[runs.clone()].iter();
            let strays = strays.filter(|log| (*log - own).abs() >= (*log - other).abs());
            4 * strays.count() <= runs.len()
        };

        // A step is shown in time, so that is the direction which the test must confirm, even where it counts cycles.
        let shown = if self.value(step..end) > self.value(start..step) {
            Verdict::Slower
        } else {
            Verdict::Faster
        };

        // A step could have been proposed at any of so many places.
        let tests = self.cases * (self.logs.len() / FEWEST_AFTER);
        let is_confirmed = holds(start..step, before, after)
            && holds(step..end, after, before)
            && self
                .change(&Vec::from_iter(start..step), &Vec::from_iter(step..end))
                .is_some_and(|change| change.verdict_among(tests) == shown);
        (!is_confirmed).then_some((after - before).abs())
    }

    /// The position at which each level starts, followed by the number of runs.
    pub fn boundaries(&self) -> Vec<usize> {
        let mut boundaries = self.proposed_boundaries();
        let mut weak = vec![None; boundaries.len()];
        let mut to_review = 1..boundaries.len() - 1;
        loop {
            for index in to_review {
                let around = |all: &[usize]| [all[index - 1], all[index], all[index + 1]];
                boundaries[index] = self.best_position(around(&boundaries));
                weak[index] = self.size_if_weak(around(&boundaries));
            }
            let sizes = (0..weak.len()).filter_map(|index| Some((index, weak[index]?)));
            let Some((smallest, _)) = sizes.min_by(|(_, a), (_, b)| a.total_cmp(b)) else {
                return boundaries;
            };
            boundaries.remove(smallest);
            weak.remove(smallest);
            to_review = (smallest - 1).max(1)..(smallest + 1).min(boundaries.len() - 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::figure::cases::CaseFigures;
    use crate::specimen::{beside_neighbour, record};
    use latfloor::record::Quantity;

    fn steps(logs: &[f64]) -> Vec<usize> {
        let run =
            |log: &f64| CaseFigures::all_in(&record([beside_neighbour(100.0 * log.exp(), 0.0)]));
        let case = CaseFigures::gather(logs.iter().map(run)).remove(0);
        let boundaries = Course::new(case.get(Quantity::Floor).unwrap(), 60).boundaries();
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
            placed >= 370 && invented <= 4,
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
