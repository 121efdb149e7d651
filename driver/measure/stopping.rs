//! Whether a case is known well enough. Only the width of its own intervals counts, and never a
//! comparison's verdict, since stopping as soon as one appears would give false verdicts.

use super::pace::Pace;
use super::side::{JobState, Learnt};
use crate::figure::lookup::is_headline;
use latfloor::floor::reason::NoFloor;
use latfloor::floor::{CaseSlices, ROUNDS_WANTED};
use latfloor::record::Floor;
use std::time::Duration;

#[derive(Debug, Clone, Copy, Default)]
pub struct Needs {
    /// Whether it needs rounds at any moment, which give the percentiles of all samples.
    pub regular_rounds: bool,
    /// Set if it needs rounds that wait for an empty core, to how many rounds with a floor it counts as having.
    pub floor: Option<usize>,
    /// Whether its floor's interval is wider than the goal, even if it is to get no more rounds.
    pub is_imprecise: bool,
    pub has_floor: bool,
    /// Whether its row in a report would be without a floor, though it may yet get one.
    pub is_blank: bool,
    /// How many of its rounds have given a floor.
    pub rounds_with_floor: usize,
}

impl Needs {
    /// What either of two jobs needs.
    pub fn and(self, other: Self) -> Self {
        Self {
            regular_rounds: self.regular_rounds || other.regular_rounds,
            floor: self.floor.into_iter().chain(other.floor).min(),
            is_imprecise: self.is_imprecise || other.is_imprecise,
            has_floor: self.has_floor || other.has_floor,
            is_blank: self.is_blank || other.is_blank,
            rounds_with_floor: self.rounds_with_floor + other.rounds_with_floor,
        }
    }
}

/// A variable case that has a floor gets at most one part in this many of the budget for more.
const SHARES_FOR_VARIABLE_CASES: u32 = 100;
const SHARES_OF_A_HEADLINE: u32 = 4;
/// In a default run, a case whose floor rests on this many rounds gets no more for it, however wide its interval.
const MOST_FLOOR_ROUNDS: usize = 14;
/// A C reference only checks the method, so it counts as having had so many rounds before the run.
const HEAD_START_OF_A_CHECK: u32 = 2;

/// `spent` is what the case's rounds for the floor have taken.
pub fn needs(state: &JobState, learnt: &Learnt, pace: &Pace, spent: Duration) -> Needs {
    if state.has_stopped {
        return Needs::default();
    }
    let sum = &state.sum;
    let case = &sum.case;
    let Some(goal) = &pace.goal else {
        return Needs {
            regular_rounds: (case.rounds.len() as u32) < pace.rounds,
            ..Needs::default()
        };
    };

    let is_check = state.job.is_check();
    let head_start = if is_check { HEAD_START_OF_A_CHECK } else { 0 };
    let rounds = case.rounds.len() as u32 + head_start;
    let slices = CaseSlices::new(sum, &learnt.states);
    let rounds_with_floor = slices.rounds_with_floor() + head_start as usize;
    let nearest = slices
        .nearest_floor()
        .map(|floor| learnt.pool.with_interval(floor, sum.is_steady()));

    // A variable case moves between runs by more than its interval, so a narrower one would tell nothing.
    let is_held_to_precision = !is_check && (sum.is_steady() || goal.includes_variable_cases);
    let is_wide =
        |floor: &Floor| floor.uncertainty_in_cycles() > Some(goal.precision_percent / 100.0);
    let is_unsettled = nearest.as_ref().is_ok_and(is_wide) || nearest == Err(NoFloor::AboveTypical);
    let is_imprecise = is_held_to_precision && is_unsettled;
    let is_headline = !is_check && is_headline(&case.id);
    let is_unsure_headline = is_headline && nearest.as_ref().is_ok_and(Floor::is_very_wide);

    let share = goal.budget / SHARES_FOR_VARIABLE_CASES
        * if is_headline { SHARES_OF_A_HEADLINE } else { 1 };
    let has_had_its_share = !is_held_to_precision && !is_unsure_headline && spent >= share;
    let has_had_its_rounds =
        !goal.includes_variable_cases && rounds_with_floor >= MOST_FLOOR_ROUNDS;
    let needs_floor = match &nearest {
        Ok(_) if has_had_its_share || has_had_its_rounds => false,
        Ok(floor) => {
            is_imprecise
                || is_unsure_headline
                || floor.rounds.len() + (head_start as usize) < ROUNDS_WANTED
        }
        Err(why) => !why.is_lasting() && !has_had_its_rounds,
    };

    let lacks_p99 = case.kind.makes_samples() && case.samples < 100 && rounds < 2 * pace.rounds;
    Needs {
        regular_rounds: rounds < pace.rounds || lacks_p99,
        floor: needs_floor.then_some(rounds_with_floor),
        is_imprecise,
        has_floor: nearest.is_ok(),
        is_blank: needs_floor && !is_check && (nearest.is_err() || is_unsure_headline),
        rounds_with_floor,
    }
}
