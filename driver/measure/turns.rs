//! The rounds of the user's commands, or of a pair of functions, which take turns until the budget ends or the answer is clear.

use super::group::CaseGroup;
use super::launch::Launcher;
use super::merge::Merged;
use super::pace::{MOST_ROUNDS, Pace, Turns};
use super::request::Question;
use super::side::{JobState, Side};
use crate::figure::means::{Means, mean_ns};
use crate::figure::thresholds::Allowance;
use latfloor::record::Round;
use latfloor::statistics::estimate::Estimate;
use latfloor::statistics::order::TRIM;
use latfloor::term::note;
use latfloor::term::progress::Progress;
use latfloor::term::units::{long_time, plural};
use std::time::Duration;

/// A round is one run unless that is shorter than this, so that the sides stay close in time.
const TIME_FOR_A_ROUND_NS: f64 = 30e6;
/// With this many runs, a round's median is the command's even if a third of its runs are slow.
const RUNS_FOR_TWO_SPEEDS: f64 = 9.0;
/// No round is so long that fewer than this many would fit into the budget.
const ROUNDS_TO_FIT: f64 = 12.0;
/// Unless the user has set a budget, it is long enough for six rounds, since fewer have hardly any power.
const ROUNDS_IN_THE_LEAST_BUDGET: f64 = 6.5;

/// The answer is looked at after this many rounds, and again whenever there are half as many more.
const ROUNDS_AT_THE_FIRST_LOOK: u32 = 8;
/// A shorter time may all fall within one disturbance.
const TIME_BEFORE_A_LOOK: Duration = Duration::from_secs(1);
/// There are a dozen looks at most, so together they take little of the verdict's 5 %.
const RISK_OF_A_LOOK: f64 = 0.001;

/// Each case's results on every side. Once it has failed on one, there is nothing left to compare.
fn still_working<'a>(turns: &Turns, sides: &'a [Side]) -> Vec<Vec<&'a Merged>> {
    let mut cases: Vec<Vec<&Merged>> = Vec::new();
    for side in sides {
        let included = side
            .jobs
            .iter()
            .filter(|state| turns.include(&state.job.info));
        for (place, state) in included.enumerate() {
            match cases.get_mut(place) {
                Some(results) => results.push(&state.merged),
                None => cases.push(vec![&state.merged]),
            }
        }
    }
    cases.retain(|results| results.iter().all(|merged| !merged.has_stopped()));
    cases
}

fn has_two_speeds(merged: &Merged) -> bool {
    let ends = merged.quantile(0.1).zip(merged.quantile(0.9));
    ends.is_some_and(|(fast, slow)| slow > 2.0 * fast)
}

/// Fixes the number of runs in each command's next round. A round that ended by the clock would end on a slow run.
fn plan_runs(turns: &Turns, sides: &mut [Side], budget: Duration) {
    let results = still_working(turns, sides).concat();
    let means = Vec::from_iter(results.iter().filter_map(|merged| mean_ns(merged.so_far())));
    let slowest_ns = means.iter().copied().fold(0.0, f64::max);
    let longest_round_ns = budget.as_nanos() as f64 / ROUNDS_TO_FIT / means.len() as f64;
    let fewest = if results.iter().copied().any(has_two_speeds) {
        RUNS_FOR_TWO_SPEEDS
    } else {
        1.0
    };

    let jobs = sides.iter_mut().flat_map(|side| &mut side.jobs);
    for JobState { job, merged } in jobs.filter(|state| state.job.info.whole_runs) {
        // Commands of about the same length get the same number, since a round's first run is a little slower.
        let ns = mean_ns(merged.so_far()).map(|ns| {
            if 3.0 * ns > slowest_ns {
                slowest_ns
            } else {
                ns
            }
        });
        let wanted = ns.map_or(1.0, |ns| {
            (TIME_FOR_A_ROUND_NS / ns)
                .max(fewest)
                .min(longest_round_ns / ns)
        });
        // The first few runs may all have been fast ones.
        let known = 2 * merged.so_far().samples as u32;
        // An odd number has a median that is one of the runs.
        job.runs = Some((wanted as u32).min(known) | 1);
    }
}

/// Whether the change from the first side to the second is surely beyond the threshold, or surely within it.
fn is_clear(results: &[&Merged], value: fn(&Round) -> Option<f64>, threshold_percent: f64) -> bool {
    let [a, b] = results else {
        return false;
    };
    // More rounds will tell whether the slow runs that were seen are the program's or the machine's.
    if Means::apart(a.so_far(), b.so_far()).is_some_and(|means| !means.is_sure) {
        return false;
    }
    let pairs = a.so_far().rounds.iter().zip(&b.so_far().rounds);
    let changes = pairs
        .filter(|(a, b)| a.number == b.number)
        .filter_map(|(a, b)| Some((value(b)? / value(a)?).ln()));
    let changes = Vec::from_iter(changes.filter(|change| change.is_finite()));

    let threshold = Allowance::of_threshold(threshold_percent).threshold;
    Estimate::of(&changes, TRIM).is_some_and(|change| {
        (change.value.abs() - threshold).abs() > change.half_width(RISK_OF_A_LOOK)
    })
}

fn is_answered(turns: &Turns, sides: &[Side]) -> bool {
    still_working(turns, sides).iter().all(|results| {
        let is_clear_in = |value| is_clear(results, value, turns.threshold_percent);
        match turns.question {
            Question::HowLong => false,
            Question::AnyChange => {
                is_clear_in(|round| round.ns.p50) && is_clear_in(|round| round.cpu_ns)
            }
            Question::WhichIsFaster => is_clear_in(|round| round.ns.p50),
        }
    })
}

fn announce(turns: &Turns, budget: Duration) {
    let time = long_time(budget.as_nanos() as f64);
    note(&match (turns.rounds, turns.question) {
        (Some(rounds), _) => format!("Timing {} of runs.", plural(rounds.into(), "round")),
        (None, Question::HowLong) if turns.has_limits => {
            format!(
                "Timing runs for about {time}, and then for as long as the limits need, within their budget."
            )
        }
        (None, Question::HowLong) => format!("Timing runs for up to about {time}."),
        (None, _) => format!("Measuring until the answer is clear, for up to about {time}."),
    });
}

pub fn run(group: &mut CaseGroup, sides: &mut [Side], pace: &Pace, launcher: &mut impl Launcher) {
    let turns = &pace.turns;
    let began = launcher.elapsed();
    let mut budget = if turns.is_budget_given {
        turns.budget.saturating_sub(began)
    } else {
        turns.budget
    };
    let mut next_look = ROUNDS_AT_THE_FIRST_LOOK;
    let mut progress = Progress::new("");
    loop {
        if !pace.has_fixed_time() {
            let time = turns.rounds.map_or(budget, |_| Duration::MAX);
            plan_runs(turns, sides, time);
        }
        let start = launcher.elapsed();
        progress.label = format!("round {}", group.rounds + 1);
        progress.show(match turns.rounds {
            Some(rounds) => f64::from(group.rounds) / f64::from(rounds),
            None => (start - began).div_duration_f64(budget).min(1.0),
        });
        group.run_round(sides, launcher, pace, None);
        let took = launcher.elapsed() - start;
        let spent = launcher.elapsed() - began;
        if launcher.is_interrupted() || still_working(turns, sides).is_empty() {
            return;
        }

        if group.rounds == 1 {
            if !turns.is_budget_given {
                budget = budget.max(took.mul_f64(ROUNDS_IN_THE_LEAST_BUDGET));
            }
            drop(progress);
            announce(turns, budget.max(took));
            progress = Progress::new("");
        }
        let has_room = turns.rounds.is_some() || spent + took <= budget;
        if !has_room || group.rounds >= turns.rounds.unwrap_or(MOST_ROUNDS) {
            return;
        }
        if group.rounds >= next_look && spent >= TIME_BEFORE_A_LOOK {
            next_look = group.rounds + group.rounds / 2;
            if is_answered(turns, sides) {
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests;
