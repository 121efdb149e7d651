//! Whether a case is known well enough. Only the width of its own intervals counts, and never a
//! comparison's verdict, since stopping as soon as one appears would give false verdicts.

use super::pace::{Goal, Pace};
use latfloor::floor::interval::FEWEST_ROUNDS_TO_SETTLE;
use latfloor::floor::reason::NoFloor;
use latfloor::floor::{CaseSlices, HardwareStates};
use latfloor::record::{Case, CaseSum, Floor, Implementation};
use std::time::Duration;

#[derive(Debug, Clone, Copy, Default)]
pub struct Needs {
    /// Whether it needs rounds at any moment, which give the percentiles of all samples.
    pub regular_rounds: bool,
    /// Whether it needs rounds that wait for an empty core.
    pub floor: bool,
    /// Whether its floor's interval is wider than the goal, even if it is to get no more rounds.
    pub is_imprecise: bool,
    pub has_floor: bool,
    /// Whether it has none yet, and may get one.
    pub lacks_floor: bool,
    pub rounds_with_floor: usize,
}

/// A variable case that has a floor gets at most one part in this many of the budget for more.
const SHARES_FOR_VARIABLE_CASES: u32 = 100;
/// In a default run, a case whose floor rests on this many rounds gets no more for it, however wide its interval.
const MOST_FLOOR_ROUNDS: usize = 14;

/// A variable case moves between runs by more than its interval, so a narrower one would tell nothing.
fn is_held_to_precision(case: &Case, goal: &Goal) -> bool {
    case.steady.unwrap_or(!case.waits) || goal.includes_variable_cases
}

/// A C reference only checks its probe, and is never imprecise.
fn is_imprecise(case: &Case, floor: &Floor, goal: &Goal) -> bool {
    let is_narrow = |share: f64| share * 100.0 <= goal.precision_percent;
    is_held_to_precision(case, goal)
        && case.implementation == Implementation::Rust
        && !floor.uncertainty_in_cycles().is_some_and(is_narrow)
}

/// `spent` is what the case's rounds for the floor have taken.
pub fn needs(sum: &CaseSum, states: &HardwareStates, pace: &Pace, spent: Duration) -> Needs {
    let case = &sum.case;
    let rounds = case.rounds.len() as u32;
    let Some(goal) = &pace.goal else {
        return Needs {
            regular_rounds: rounds < pace.rounds,
            ..Needs::default()
        };
    };

    let slices = CaseSlices::new(sum, states);
    let nearest = slices.nearest_floor();
    let rounds_with_floor = slices.rounds_with_floor();
    let is_imprecise = nearest
        .as_ref()
        .is_ok_and(|floor| is_imprecise(case, floor, goal));
    let has_had_its_share =
        !is_held_to_precision(case, goal) && spent >= goal.budget / SHARES_FOR_VARIABLE_CASES;
    let has_had_its_rounds =
        !goal.includes_variable_cases && rounds_with_floor >= MOST_FLOOR_ROUNDS;
    let floor = match &nearest {
        Ok(_) if has_had_its_share || has_had_its_rounds => false,
        Ok(floor) => is_imprecise || floor.rounds.len() < FEWEST_ROUNDS_TO_SETTLE,
        Err(NoFloor::NeverEmpty | NoFloor::Crowded | NoFloor::RarelyAlone) => true,
        // More rounds would not bring one.
        Err(_) => false,
    };

    let lacks_p99 = case.kind.makes_samples() && case.samples < 100 && rounds < 2 * pace.rounds;
    Needs {
        regular_rounds: rounds < pace.rounds || lacks_p99,
        floor,
        is_imprecise,
        has_floor: nearest.is_ok(),
        lacks_floor: floor && nearest.is_err(),
        rounds_with_floor,
    }
}
