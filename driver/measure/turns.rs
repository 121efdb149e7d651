//! The rounds of the user's commands, or of a pair of functions, which take turns until the budget ends or the answer is clear.

use super::pace::Pace;
use super::request::Question;
use super::schedule::{RunSoFar, Schedule, Step};
use super::side::JobState;
use crate::figure::cases::CaseFigures;
use crate::figure::change::Change;
use crate::figure::means::{Means, mean_ns};
use crate::figure::thresholds::{Criteria, USUAL_THRESHOLD_PERCENT};
use crate::store::date::long_time;
use latfloor::record::{Quantity, Record};
use latfloor::term::units::plural;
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

/// Each case's job on every side. Once it has failed on one, there is nothing left to compare.
fn still_working<'a>(run: &'a RunSoFar) -> Vec<Vec<&'a JobState>> {
    let mut cases: Vec<Vec<&JobState>> = Vec::new();
    for side in run.sides.iter() {
        let included = side
            .jobs
            .iter()
            .filter(|state| run.pace.takes_turns(&state.job.info));
        for (place, state) in included.enumerate() {
            match cases.get_mut(place) {
                Some(states) => states.push(state),
                None => cases.push(vec![state]),
            }
        }
    }
    cases.retain(|states| states.iter().all(|state| !state.has_stopped));
    cases
}

/// It takes a tenth of the runs to see a second speed, and far fewer to go on seeing it. With one bound for both, each
/// slow run would cross it, and a command that is slow every tenth time would have that run in a round of its own.
fn has_two_speeds(state: &JobState, had_them: bool) -> bool {
    let share = if had_them { 0.02 } else { 0.1 };
    let times = &state.sum.distribution;
    let ends = times.quantile(share).zip(times.quantile(1.0 - share));
    ends.is_some_and(|(fast, slow)| slow > 2.0 * fast)
}

/// Fixes the number of runs in each command's next round. A round that ended by the clock would end on a slow run.
fn plan_runs(run: &mut RunSoFar, budget: Duration, has_two_speeds: bool) {
    let mean_of = |state: &JobState| mean_ns(&state.sum.case.rounds);
    let means = Vec::from_iter(still_working(run).into_iter().flatten().filter_map(mean_of));
    let slowest_ns = means.iter().copied().fold(0.0, f64::max);
    let longest_round_ns = budget.as_nanos() as f64 / ROUNDS_TO_FIT / means.len() as f64;
    let fewest = if has_two_speeds {
        RUNS_FOR_TWO_SPEEDS
    } else {
        1.0
    };

    let jobs = run.sides.iter_mut().flat_map(|side| &mut side.jobs);
    for state in jobs.filter(|state| state.job.info.whole_runs) {
        // Commands of about the same length get the same number, since a round's first run is a little slower.
        let ns = mean_of(state).map(|ns| {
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
        let known = 2 * state.sum.case.samples as u32;
        // An odd number has a median that is one of the runs.
        state.job.runs = Some((wanted as u32).min(known) | 1);
    }
}

/// Whether the change from the first side to the second is surely beyond the threshold, or surely within it.
fn is_clear(states: &[&JobState], quantity: Quantity, threshold_percent: f64) -> bool {
    let [a, b] = states else {
        return false;
    };
    let [a, b] = [a, b].map(|state| &state.sum.case);
    let sides = [a, b].map(|case| CaseFigures::of_run(&Record::default(), case));
    let Some((from, to)) = sides[0].get(quantity).zip(sides[1].get(quantity)) else {
        return false;
    };
    let change = Change::between(from, to, Criteria::interleaved(threshold_percent));

    // More rounds will tell whether the slow runs that were seen are the program's or the machine's. That is not
    // needed where the typical times give the same verdict.
    let could_overturn =
        |means: Means| !means.is_sure && means.verdict() != change.verdict_among(1);
    change.is_settled(RISK_OF_A_LOOK)
        && !Means::apart(&a.rounds, &b.rounds).is_some_and(could_overturn)
}

fn is_answered(run: &RunSoFar) -> bool {
    let threshold_percent = run
        .pace
        .request
        .threshold_percent
        .unwrap_or(USUAL_THRESHOLD_PERCENT);
    still_working(run).iter().all(|states| {
        let is_clear_in = |quantity| is_clear(states, quantity, threshold_percent);
        match run.pace.question() {
            Question::HowLong => false,
            Question::AnyChange => is_clear_in(Quantity::P50) && is_clear_in(Quantity::CpuTime),
            Question::WhichIsFaster => is_clear_in(Quantity::P50),
        }
    })
}

pub struct Turns {
    /// Its position among the run's groups.
    group: usize,
    has_sequel: bool,
    began: Duration,
    budget: Duration,
    /// After how many rounds the answer is looked at next.
    next_look: u32,
    /// Whether any of the commands has both fast and slow runs.
    has_two_speeds: bool,
}

impl Turns {
    pub fn new(group: usize, pace: &Pace, has_sequel: bool, now: Duration) -> Self {
        // A budget that the user has set is for the whole run.
        let used = pace.request.budget.map_or(Duration::ZERO, |_| now);
        Self {
            group,
            has_sequel,
            began: now,
            budget: pace.budget_for_turns.saturating_sub(used),
            next_look: ROUNDS_AT_THE_FIRST_LOOK,
            has_two_speeds: false,
        }
    }

    fn announcement(&self, pace: &Pace, first_round: Duration) -> String {
        let time = long_time(self.budget.max(first_round).as_nanos() as f64);
        match (pace.request.rounds, pace.question()) {
            (Some(rounds), _) => format!("Timing {} of runs.", plural(rounds.into(), "round")),
            (None, Question::HowLong) if self.has_sequel => format!(
                "Timing runs for about {time}, and then for as long as the verdict needs, within its budget."
            ),
            (None, Question::HowLong) => format!("Timing runs for up to about {time}."),
            (None, _) => format!("Measuring until the answer is clear, for up to about {time}."),
        }
    }

    /// Whether the round that has just ended was the last.
    fn is_over(&mut self, run: &mut RunSoFar, now: Duration) -> bool {
        if still_working(run).is_empty() {
            return true;
        }
        let group = &run.groups[self.group];
        let rounds = group.rounds;
        let took = now - group.last_round;
        let spent = now - self.began;
        if rounds == 1 {
            if run.pace.request.budget.is_none() {
                self.budget = self.budget.max(took.mul_f64(ROUNDS_IN_THE_LEAST_BUDGET));
            }
            run.announcement = Some(self.announcement(&run.pace, took));
        }

        if let Some(fixed) = run.pace.request.rounds {
            return rounds >= fixed;
        }
        let is_look_due = rounds >= self.next_look && spent >= TIME_BEFORE_A_LOOK;
        if is_look_due {
            self.next_look = rounds + rounds / 2;
        }
        spent + took > self.budget || is_look_due && is_answered(run)
    }
}

impl Schedule for Turns {
    fn next(&mut self, run: &mut RunSoFar, now: Duration) -> Option<Step> {
        let rounds = run.groups[self.group].rounds;
        if rounds > 0 && self.is_over(run, now) || !run.groups[self.group].can_go_on(run.sides) {
            return None;
        }

        let (time, share_done) = match run.pace.request.rounds {
            Some(fixed) => (Duration::MAX, f64::from(rounds) / f64::from(fixed)),
            None => (
                self.budget,
                (now - self.began).div_duration_f64(self.budget).min(1.0),
            ),
        };
        if run.pace.request.conditions.time.is_none() {
            let mut states = still_working(run).into_iter().flatten();
            self.has_two_speeds = states.any(|state| has_two_speeds(state, self.has_two_speeds));
            plan_runs(run, time, self.has_two_speeds);
        }
        run.passes = run.passes.max(rounds + 1);
        Some(Step {
            group: self.group,
            label: format!("round {}", rounds + 1),
            share_done,
            ..Step::default()
        })
    }
}

#[cfg(test)]
mod tests;
