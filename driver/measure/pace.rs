//! How long each round is, and what decides how many there are.

use super::request::{Effort, Question, Request};
use crate::figure::thresholds::USUAL_THRESHOLD_PERCENT;
use latfloor::harness::catalogue::CaseInfo;
use latfloor::record::{Case, Kind};
use std::time::Duration;

/// For a run by itself, and for sides that are to be compared.
const USUAL_PRECISION_PERCENT: f64 = 2.5;
const PRECISION_OF_SIDES_PERCENT: f64 = 1.5;
/// With starting, the count of events, the search for causes, and saving, a default run takes under half a minute.
const BUDGET_OF_A_DEFAULT_RUN: Duration = Duration::from_secs(23);
/// Likewise, no run takes over a minute for each side.
pub const BUDGET_PER_SIDE: Duration = Duration::from_secs(50);
/// Enough to find the period of a task that comes once a second.
const TIME_FOR_INTERRUPTIONS: Duration = Duration::from_secs(4);

/// A few cases should not wait a whole minute for a neighbour.
const BUDGET_PER_WEIGHT: Duration = Duration::from_secs(2);
const LEAST_BUDGET: Duration = Duration::from_secs(10);
/// For each command on each side.
const BUDGET_FOR_A_COMMAND: Duration = Duration::from_secs(10);
/// With the first runs, the answer to "which is faster?" comes within half a minute.
const BUDGET_FOR_A_PAIR: Duration = Duration::from_secs(28);
pub const MOST_ROUNDS: u32 = 1000;

#[derive(Clone, Copy)]
pub struct Pace<'a> {
    pub request: &'a Request,
    /// How many regular rounds every case gets.
    pub rounds: u32,
    pub time_per_weight: Duration,
    pub goal: Option<Goal>,
    /// For the cases that take turns, and so need no floor.
    pub budget_for_turns: Duration,
    /// Where the cases on one CPU may take their floors too.
    pub like_core: Option<usize>,
}

/// Leaves the number of rounds to the figures.
#[derive(Debug, Clone, Copy)]
pub struct Goal {
    pub precision_percent: f64,
    pub budget: Duration,
    /// On a busy host, a default run may go past its budget, up to this.
    pub most: Duration,
    /// How many rounds are run even if they exceed the budget.
    pub assured_rounds: u32,
    /// Whether the precision is asked of the variable cases too.
    pub includes_variable_cases: bool,
}

impl Goal {
    /// `weight` is that of the cases of all sides, and `rounds` how many regular ones each gets.
    fn new(request: &Request, sides: u32, weight: u32, rounds: u32) -> Self {
        let is_default_run = sides == 1 && !request.sets_a_goal();
        let longest = BUDGET_PER_SIDE * sides;
        let most = request.budget.unwrap_or(if request.sets_a_goal() {
            longest
        } else {
            (BUDGET_PER_WEIGHT * weight * sides).clamp(LEAST_BUDGET, longest)
        });
        let (usual_precision, budget) = if is_default_run {
            (USUAL_PRECISION_PERCENT, most.min(BUDGET_OF_A_DEFAULT_RUN))
        } else {
            (PRECISION_OF_SIDES_PERCENT, most)
        };
        let to_tell_threshold = request
            .threshold_percent
            .map_or(f64::MAX, |percent| percent / 3.0);
        Self {
            precision_percent: request
                .precision_percent
                .unwrap_or(usual_precision.min(to_tell_threshold)),
            budget,
            most,
            assured_rounds: if request.budget.is_some() { 1 } else { rounds },
            // Interleaved sides meet the same moments, so for them more rounds help in every case.
            includes_variable_cases: !is_default_run,
        }
    }
}

/// `commands` counts those of every side.
fn usual_budget_for_turns(request: &Request, commands: u32) -> Duration {
    let for_small_changes = request.threshold_percent.map_or(1.0, |percent| {
        (USUAL_THRESHOLD_PERCENT / percent).clamp(1.0, 2.5)
    });
    match (request.effort, request.question) {
        (Effort::Quick, _) => Duration::from_secs(2) * commands,
        (Effort::Usual, Question::WhichIsFaster) => BUDGET_FOR_A_PAIR,
        (Effort::Usual, _) => BUDGET_FOR_A_COMMAND.mul_f64(for_small_changes) * commands,
        (Effort::Thorough, _) => Duration::from_secs(120) * commands,
    }
}

impl<'a> Pace<'a> {
    /// `cases` has those of every side.
    pub fn new(request: &'a Request, sides: u32, cases: &[&CaseInfo]) -> Self {
        let has_goal =
            request.sets_a_goal() || request.effort == Effort::Usual && !request.fixes_rounds();
        let (rounds, milliseconds) = match (request.effort, sides > 1) {
            (Effort::Quick, false) => (5, 2),
            (Effort::Quick, true) => (6, 3),
            // Many short rounds tell more than a few long ones, since each sees the host in another state. The
            // floors add theirs to these.
            (Effort::Usual, false) if has_goal => (6, 5),
            (Effort::Usual, true) if has_goal => (14, 7),
            (Effort::Usual, false) => (10, 18),
            (Effort::Usual, true) => (20, 12),
            (Effort::Thorough, false) => (30, 90),
            (Effort::Thorough, true) => (60, 30),
        };

        let weight = cases.iter().map(|case| case.weight.min(100)).sum();
        let commands = cases.iter().filter(|case| case.whole_runs).count() as u32;
        Self {
            request,
            rounds: request.rounds.unwrap_or(rounds),
            time_per_weight: Duration::from_millis(milliseconds),
            goal: has_goal.then(|| Goal::new(request, sides, weight, rounds)),
            budget_for_turns: request
                .budget
                .unwrap_or(usual_budget_for_turns(request, commands)),
            like_core: None,
        }
    }

    /// The same, with no more than this budget.
    pub fn within(mut self, budget: Duration) -> Self {
        if let Some(goal) = &mut self.goal {
            goal.budget = goal.budget.min(budget);
            goal.most = goal.most.min(budget);
        }
        self.budget_for_turns = self.budget_for_turns.min(budget);
        self
    }

    /// The question whose answer ends the turns early. A fixed or thorough run does not end early.
    pub fn question(&self) -> Question {
        if self.request.rounds.is_some() || self.request.effort == Effort::Thorough {
            return Question::HowLong;
        }
        self.request.question
    }

    /// A command can have no floor, and the verdict on a pair of functions does not use theirs.
    pub fn takes_turns(&self, case: &CaseInfo) -> bool {
        case.whole_runs || self.question() == Question::WhichIsFaster
    }

    /// How long to search for the causes of the case's stalls. `None` if there is to be no search.
    pub fn time_for_causes(&self, case: &Case) -> Option<Duration> {
        let conditions = &self.request.conditions;
        let time = conditions
            .time_for_causes(case)
            .filter(|_| self.request.effort != Effort::Quick || conditions.causes.is_some())?;
        let is_ours_to_choose = conditions.causes.is_none()
            && self.goal.is_some_and(|goal| goal.budget >= LEAST_BUDGET);
        Some(match case.kind {
            Kind::Interruptions if is_ours_to_choose => time.max(TIME_FOR_INTERRUPTIONS),
            _ => time,
        })
    }
}
