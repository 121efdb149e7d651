//! The order of rounds. Every case gets one before any gets its next, so that each is spread over
//! the whole run. Between these passes, floors get further rounds while the core is empty.

use super::floor_search::FloorSearch;
use super::group::{CaseGroup, groups};
use super::launch::Launcher;
use super::pace::Pace;
use super::side::Side;
use super::turns;
use latfloor::floor::HardwareStates;
use latfloor::record::{StopReason, Stopping};
use latfloor::term::progress::Progress;
use std::time::Duration;

const LONGEST_SEARCH: Duration = Duration::from_secs(4);

/// How far the rounds went.
#[derive(Default)]
pub struct RoundsDone {
    pub groups: Vec<CaseGroup>,
    pub passes: u32,
    pub stopping: Option<Stopping>,
    pub looks: Option<u32>,
}

fn why_stopped(groups: &[CaseGroup], pace: &Pace, elapsed: Duration) -> Option<Stopping> {
    let goal = pace.goal?;
    let wanting = groups.iter().filter(|group| group.is_unsettled());
    let unsettled: Vec<String> = wanting.map(|group| group.info.id.clone()).collect();
    let has_floors = groups.iter().any(|group| group.needs.has_floor);
    let reason = if unsettled.is_empty() && has_floors {
        StopReason::Precision
    } else if unsettled.is_empty() {
        StopReason::Floorless
    } else if elapsed >= goal.budget {
        StopReason::Budget
    } else {
        StopReason::Rounds
    };
    Some(Stopping {
        reason,
        precision_percent: goal.precision_percent,
        budget_ms: goal.budget.as_millis() as u64,
        unsettled,
    })
}

struct Schedule<'a> {
    sides: &'a mut [Side],
    pace: &'a Pace,
    groups: Vec<CaseGroup>,
    passes: u32,
    progress: Progress,
    /// Of the measuring time that fixed rounds will take in all.
    share_done: f64,
}

impl Schedule<'_> {
    fn is_over_budget(&self, pass: u32, elapsed: Duration) -> bool {
        self.pace
            .goal
            .is_some_and(|goal| pass > goal.assured_rounds && elapsed >= goal.budget)
    }

    fn pass(&mut self, launcher: &mut impl Launcher) {
        self.passes += 1;
        let pace = self.pace;
        let planned = self
            .groups
            .iter()
            .map(|group| group.cost(pace))
            .sum::<Duration>()
            * pace.rounds;
        for position in 0..self.groups.len() {
            let elapsed = launcher.elapsed();
            let is_over_budget = self.is_over_budget(self.passes, elapsed);
            let group = &mut self.groups[position];
            // A settled case still gets a round now and then, so that it sees all of a long run.
            let is_stale = pace.goal.is_some() && elapsed - group.last_round > elapsed / 3;
            if is_over_budget || !(group.needs.regular_rounds || is_stale) {
                continue;
            }

            let of_all = pace
                .goal
                .map_or(format!(" of {}", pace.rounds), |_| String::new());
            self.progress.label = format!("round {}{of_all}, {}", self.passes, group.info.id);
            self.progress
                .show(pace.goal.map_or(self.share_done, |goal| {
                    elapsed.div_duration_f64(goal.budget)
                }));
            group.run_round(self.sides, launcher, pace, None);
            if pace.goal.is_some() {
                group.allow_for_slow_samples(self.sides, pace);
            }
            self.share_done += group.cost(pace).div_duration_f64(planned);
        }
    }

    fn review(&mut self) -> Vec<HardwareStates> {
        let states: Vec<HardwareStates> = self.sides.iter_mut().map(Side::learn_states).collect();
        for group in &mut self.groups {
            group.review(self.sides, &states, self.pace);
        }
        states
    }

    /// Runs rounds for the floors, for an even share of the time that the remaining passes will
    /// leave free. Returns whether any case could use more.
    fn search(
        &mut self,
        states: Vec<HardwareStates>,
        pass_took: Duration,
        launcher: &mut impl Launcher,
    ) -> bool {
        let Some(goal) = self.pace.goal else {
            return false;
        };
        let to_come = self.pace.rounds.saturating_sub(self.passes);
        let spare = goal
            .budget
            .saturating_sub(launcher.elapsed() + pass_took * to_come);
        let mut search = FloorSearch {
            pace: self.pace,
            states,
            until: launcher.elapsed()
                + (spare / (to_come + 1)).min(LONGEST_SEARCH.max(goal.budget / 20)),
            passes: self.passes as usize,
        };

        self.progress.label = "measuring while the core is free".into();
        self.progress
            .show(launcher.elapsed().div_duration_f64(goal.budget));
        search.run(&mut self.groups, self.sides, launcher);
        self.groups
            .iter()
            .any(|group| group.needs.floor && group.can_go_on(self.sides))
    }
}

pub fn run(sides: &mut [Side], pace: &Pace, launcher: &mut impl Launcher) -> RoundsDone {
    let (mut commands, others): (Vec<_>, Vec<_>) = groups(sides)
        .into_iter()
        .partition(|group| pace.turns.include(&group.info));
    let mut done = if others.is_empty() && !commands.is_empty() {
        RoundsDone::default()
    } else {
        // A budget that the user has set is for both kinds together.
        let shares = !commands.is_empty() && pace.turns.is_budget_given;
        let own = if shares {
            pace.within(pace.turns.budget / 2)
        } else {
            *pace
        };
        run_passes(others, sides, &own, launcher)
    };

    for group in &mut commands {
        if group.can_go_on(sides) && !launcher.is_interrupted() {
            turns::run(group, sides, pace, launcher);
        }
        done.passes = done.passes.max(group.rounds);
    }
    done.groups.extend(commands);
    done
}

fn run_passes(
    groups: Vec<CaseGroup>,
    sides: &mut [Side],
    pace: &Pace,
    launcher: &mut impl Launcher,
) -> RoundsDone {
    let mut schedule = Schedule {
        groups,
        sides,
        pace,
        passes: 0,
        progress: Progress::new(""),
        share_done: 0.0,
    };
    let most_passes = pace.rounds * if pace.goal.is_some() { 2 } else { 1 };
    let mut goes_on = true;
    while goes_on
        && !launcher.is_interrupted()
        && !schedule.is_over_budget(schedule.passes + 1, launcher.elapsed())
    {
        let start = launcher.elapsed();
        schedule.pass(launcher);
        let states = schedule.review();
        let floors_want_more = schedule.search(states, launcher.elapsed() - start, launcher);

        let passes_want_more = schedule
            .groups
            .iter()
            .any(|group| group.needs.regular_rounds);
        goes_on = floors_want_more || passes_want_more && schedule.passes < most_passes;
    }

    schedule.review();
    let stopping = why_stopped(&schedule.groups, pace, launcher.elapsed());
    RoundsDone {
        groups: schedule.groups,
        looks: None,
        passes: schedule.passes,
        stopping: stopping.filter(|_| !launcher.is_interrupted()),
    }
}

#[cfg(test)]
mod stopping_tests;
#[cfg(test)]
mod tests;
