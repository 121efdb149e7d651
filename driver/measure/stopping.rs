//! Whether a case is known well enough. Only the width of its own intervals counts, and never a
//! comparison's verdict, since stopping as soon as one appears would give false verdicts.

use super::pace::{Goal, Pace};
use crate::analyse::compare::values::FEWEST_ROUNDS;
use latfloor::floor::interval::log_interval;
use latfloor::floor::reason::NoFloor;
use latfloor::floor::{HardwareStates, nearest_floor, rounds_with_floor};
use latfloor::record::{Case, Floor};
use latfloor::statistics::estimate::USUAL_RISK;

/// Half of what a comparison takes for the smallest change of a p99.
const TAIL_PRECISION: f64 = 0.125;

fn is_floor_known(floor: &Floor, goal: &Goal) -> bool {
    let is_narrow = floor
        .uncertainty()
        .is_some_and(|share| share * 100.0 <= goal.precision_percent);
    is_narrow && floor.rounds.len() >= FEWEST_ROUNDS
}

fn is_tail_known(case: &Case) -> bool {
    let p99s: Option<Vec<f64>> = case.rounds.iter().map(|round| round.ns.p99).collect();
    p99s.and_then(|p99s| log_interval(p99s, USUAL_RISK))
        .is_some_and(|(low, high)| high / low <= 1.0 + 2.0 * TAIL_PRECISION)
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Needs {
    /// Whether it needs rounds at any moment, which give the percentiles of all samples.
    pub regular_rounds: bool,
    pub floor: bool,
    pub has_floor: bool,
    pub rounds_with_floor: usize,
}

/// `case` holds its rounds so far, with their slices.
pub fn needs(case: &Case, states: &HardwareStates, pace: &Pace) -> Needs {
    let rounds = case.rounds.len() as u32;
    let Some(goal) = &pace.goal else {
        return Needs {
            regular_rounds: rounds < pace.rounds,
            ..Needs::default()
        };
    };

    let nearest = nearest_floor(case, states);
    let has_floor = nearest.is_ok();
    let floor = match nearest {
        Ok(floor) => !is_floor_known(&floor, goal),
        Err(NoFloor::NeverEmpty | NoFloor::Crowded | NoFloor::RarelyAlone) => true,
        // More rounds would not bring one.
        Err(_) => false,
    };
    let lacks_p99 = case.kind.makes_samples() && case.samples < 100 && rounds < 2 * pace.rounds;
    Needs {
        // Some tails never settle, so they hold a case back only so long.
        regular_rounds: rounds < goal.least_rounds
            || lacks_p99
            || rounds < pace.rounds && !is_tail_known(case),
        floor,
        has_floor,
        rounds_with_floor: rounds_with_floor(case, states),
    }
}
