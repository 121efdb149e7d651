//! How long each round is, and what decides how many there are.

use super::request::{Effort, Question, Request};
use crate::figure::thresholds::USUAL_THRESHOLD_PERCENT;
use latfloor::harness::catalogue::CaseInfo;
use latfloor::harness::cli::Conditions;
use latfloor::record::{Case, Kind};
use std::time::Duration;

const USUAL_PRECISION_PERCENT: f64 = 1.5;
/// With starting, the count of events, the search for causes, and saving, a run stays within its minute.
const BUDGET_PER_SIDE: Duration = Duration::from_secs(50);
/// Enough to find the period of a task that comes once a second.
const TIME_FOR_INTERRUPTIONS: Duration = Duration::from_secs(4);

/// A few cases should not wait a whole minute for a neighbour.
const BUDGET_PER_WEIGHT: Duration = Duration::from_secs(2);
const LEAST_BUDGET: Duration = Duration::from_secs(10);
/// Many short rounds tell more than a few long ones, since each sees the host in another state.
const ADAPTIVE_TIME: Duration = Duration::from_millis(7);
/// With the first runs, the answer to "which is faster?" comes within half a minute.
const BUDGET_FOR_A_PAIR: Duration = Duration::from_secs(28);
const ADAPTIVE_ROUNDS: u32 = 6;
const ADAPTIVE_ROUNDS_INTERLEAVED: u32 = 14;
const MOST_FLOOR_ROUNDS: usize = 14;
pub const MOST_ROUNDS: u32 = 1000;

#[derive(Debug, Clone, Copy)]
pub struct Pace {
    /// How many regular rounds every case gets.
    pub rounds: u32,
    pub goal: Option<Goal>,
    pub is_quick: bool,
    pub turns: Turns,
    time_per_weight: Duration,
    /// The same for every case, whatever its weight.
    fixed_time: Option<Duration>,
}

/// Leaves the number of rounds to the figures.
#[derive(Debug, Clone, Copy)]
pub struct Goal {
    pub precision_percent: f64,
    pub budget: Duration,
    /// How many rounds are run even if they exceed the budget.
    pub assured_rounds: u32,
    /// A case whose floor rests on this many rounds gets no more for it, however wide its interval.
    pub most_floor_rounds: usize,
    /// Whether the precision is asked of the variable cases too.
    pub includes_variable_cases: bool,
}

/// What decides the number of rounds of the cases that need no floor.
#[derive(Debug, Clone, Copy)]
pub struct Turns {
    /// Set if the user has fixed it.
    pub rounds: Option<u32>,
    pub budget: Duration,
    pub is_budget_given: bool,
    pub has_limits: bool,
    pub question: Question,
    pub threshold_percent: f64,
}

impl Turns {
    const USUAL: Self = Self {
        rounds: None,
        budget: Duration::from_secs(10),
        is_budget_given: false,
        has_limits: false,
        question: Question::HowLong,
        threshold_percent: USUAL_THRESHOLD_PERCENT,
    };

    /// A command can have no floor, and the verdict on a pair of functions does not use theirs.
    pub fn include(&self, case: &CaseInfo) -> bool {
        case.whole_runs || self.question == Question::WhichIsFaster
    }

    /// `commands` counts those of every side.
    fn new(request: &Request, commands: u32) -> Self {
        let threshold_percent = request.threshold_percent.unwrap_or(USUAL_THRESHOLD_PERCENT);
        let for_small_changes = (USUAL_THRESHOLD_PERCENT / threshold_percent).clamp(1.0, 2.5);
        let usual_budget = match (request.effort, request.question) {
            (Effort::Quick, _) => Duration::from_secs(2) * commands,
            (Effort::Usual, Question::WhichIsFaster) => BUDGET_FOR_A_PAIR,
            (Effort::Usual, _) => Self::USUAL.budget.mul_f64(for_small_changes) * commands,
            (Effort::Thorough, _) => Duration::from_secs(120) * commands,
        };
        let may_end_early = request.rounds.is_none() && request.effort != Effort::Thorough;
        Self {
            rounds: request.rounds,
            budget: request.budget.unwrap_or(usual_budget),
            is_budget_given: request.budget.is_some(),
            has_limits: request.deciding.is_some(),
            question: if may_end_early {
                request.question
            } else {
                Question::HowLong
            },
            threshold_percent,
        }
    }
}

impl Pace {
    pub fn fixed(effort: Effort, interleaved: bool) -> Self {
        let (rounds, milliseconds) = match (effort, interleaved) {
            (Effort::Quick, false) => (5, 2),
            (Effort::Quick, true) => (6, 3),
            (Effort::Usual, false) => (10, 18),
            (Effort::Usual, true) => (20, 12),
            (Effort::Thorough, false) => (30, 90),
            (Effort::Thorough, true) => (60, 30),
        };
        Self {
            rounds,
            goal: None,
            is_quick: effort == Effort::Quick,
            turns: Turns::USUAL,
            time_per_weight: Duration::from_millis(milliseconds),
            fixed_time: None,
        }
    }

    /// `cases` has those of every side.
    pub fn new(request: &Request, sides: u32, cases: &[&CaseInfo]) -> Self {
        let weight: u32 = cases.iter().map(|case| case.weight.min(100)).sum();
        let commands = cases.iter().filter(|case| case.whole_runs).count();
        let mut pace = Self::fixed(request.effort, sides > 1);
        pace.turns = Turns::new(request, commands as u32);
        pace.rounds = request.rounds.unwrap_or(pace.rounds);
        pace.fixed_time = request.conditions.time;

        let was_asked = request.precision_percent.is_some() || request.budget.is_some();
        let is_usual = request.effort == Effort::Usual;
        if !was_asked && (!is_usual || request.rounds.is_some() || pace.fixed_time.is_some()) {
            return pace;
        }

        if is_usual {
            pace = pace.adaptive(sides);
        }
        let usual_budget =
            (BUDGET_PER_WEIGHT * weight * sides).clamp(LEAST_BUDGET, BUDGET_PER_SIDE * sides);
        let usual_budget = if was_asked {
            BUDGET_PER_SIDE * sides
        } else {
            usual_budget
        };
        let to_tell_threshold = request
            .threshold_percent
            .map_or(f64::MAX, |percent| percent / 3.0);
        // Interleaved sides meet the same moments, so for them more rounds help in every case.
        let includes_variable_cases = was_asked || sides > 1;
        pace.goal = Some(Goal {
            precision_percent: request
                .precision_percent
                .unwrap_or(USUAL_PRECISION_PERCENT.min(to_tell_threshold)),
            budget: request.budget.unwrap_or(usual_budget),
            assured_rounds: if request.budget.is_some() {
                1
            } else {
                pace.rounds
            },
            most_floor_rounds: if includes_variable_cases {
                MOST_ROUNDS as usize
            } else {
                MOST_FLOOR_ROUNDS
            },
            includes_variable_cases,
        });
        pace
    }

    /// The regular rounds of a run that adds rounds for its floors.
    pub fn adaptive(self, sides: u32) -> Self {
        Self {
            rounds: if sides > 1 {
                ADAPTIVE_ROUNDS_INTERLEAVED
            } else {
                ADAPTIVE_ROUNDS
            },
            time_per_weight: ADAPTIVE_TIME,
            ..self
        }
    }

    /// The same, with no more than this budget.
    pub fn within(mut self, budget: Duration) -> Self {
        if let Some(goal) = &mut self.goal {
            goal.budget = goal.budget.min(budget);
        }
        self.turns.budget = self.turns.budget.min(budget);
        self
    }

    pub fn has_fixed_time(&self) -> bool {
        self.fixed_time.is_some()
    }

    pub fn time(&self, case: &CaseInfo) -> Duration {
        self.time_at_least(case, Duration::ZERO)
    }

    /// The length of a round, which is at least `least` unless the user has fixed it.
    pub fn time_at_least(&self, case: &CaseInfo, least: Duration) -> Duration {
        let by_weight = self.time_per_weight * case.weight.clamp(1, 100);
        self.fixed_time.unwrap_or(by_weight.max(least))
    }

    /// How long to search for the causes of the case's stalls. `None` if there is to be no search.
    pub fn time_for_causes(&self, case: &Case, conditions: &Conditions) -> Option<Duration> {
        let time = conditions
            .time_for_causes(case)
            .filter(|_| !self.is_quick || conditions.causes.is_some())?;
        let is_ours_to_choose = conditions.causes.is_none()
            && self.goal.is_some_and(|goal| goal.budget >= LEAST_BUDGET);
        Some(match case.kind {
            Kind::Interruptions if is_ours_to_choose => time.max(TIME_FOR_INTERRUPTIONS),
            _ => time,
        })
    }

    /// Rounds for the floor are shorter, so that more of them fit into a neighbour's pause.
    pub fn floor_round_time(&self, case: &CaseInfo) -> Duration {
        self.fixed_time.unwrap_or(self.time(case) / 2)
    }
}

/// The most time to spend on deciding limits.
pub fn budget_for_limits(request: &Request) -> Duration {
    request.budget.unwrap_or(match request.effort {
        Effort::Quick => Duration::from_secs(8),
        Effort::Usual => BUDGET_PER_SIDE,
        Effort::Thorough => 10 * BUDGET_PER_SIDE,
    })
}
