//! The rounds that `run --baseline` adds for whatever is suspect or undecided.
//!
//! They join the earlier rounds, which they soon outnumber. A state of the host or an unlucky speed that made a case
//! look slower then no longer sets its median, and a real change still does.

use super::case::{CaseChange, Role};
use super::comparison::Comparison;
use crate::figure::change::Change;
use crate::figure::thresholds::FEWEST_ROUNDS;
use crate::figure::verdict::Verdict;
use crate::measure::floor_search;
use crate::measure::request::Request;
use crate::measure::rounds::Sequel;
use crate::measure::schedule::{RunSoFar, Schedule, Step};
use crate::store::date::long_time;
use latfloor::record::{Case, Floor, Notice, Quantity, Record, RoundFloor};
use latfloor::statistics::order::median;
use latfloor::term::units::some_of;
use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

/// With the search for causes and the saving, a run then takes at most half as long again.
const SHARE_OF_THE_FIRST_LOOK: f64 = 0.45;
/// A short run gets this much for what only time can tell from a state of the host.
const LEAST_BUDGET: Duration = Duration::from_secs(10);
/// The rounds are spread over the budget in so many passes, and the figures are compared after every second one.
const PASSES: u32 = 24;
/// A steady floor that passes on so many rounds hides no change. One that fails gets all the passes, since a slow second
/// of the host can fill so many rounds.
const ROUNDS_THAT_SETTLE_A_FLOOR: usize = 15;
/// A round for a floor gives one only if the neighbour pauses, so each pass has several.
const FLOOR_ROUNDS_IN_A_PASS: usize = 3;
/// With so many, only the suspects get several, so that the others can't use up the budget.
const MANY_DOUBTS: usize = 10;

/// What more rounds may still tell of one case.
struct Doubt {
    id: String,
    is_of_floor: bool,
    is_steady: bool,
    /// Whether it would fail the check as it stands.
    is_suspect: bool,
}

/// Whether it has enough rounds, of which the latest still agree with it.
fn is_settled(floor: &Floor) -> bool {
    let value = |round: &RoundFloor| round.cycles.unwrap_or(round.ns);
    let all = median(floor.rounds.iter().map(value));
    let latest = median(floor.rounds.iter().rev().take(FEWEST_ROUNDS).map(value));
    floor.rounds.len() >= ROUNDS_THAT_SETTLE_A_FLOOR
        && all
            .zip(latest)
            .is_some_and(|(all, latest)| latest > 0.98 * all)
}

fn doubts_about(case: &CaseChange, now: &Record) -> Vec<Doubt> {
    let floors = now.case(&case.id, case.implementation).map(Case::floors);
    let is_floor_settled = case.is_steady && floors.into_iter().flatten().any(is_settled);
    let fails = |change: &Change| change.verdict == Verdict::Slower || change.looks_far_slower();

    let mut doubts = Vec::new();
    let mut doubt = |is_of_floor, is_suspect| {
        let id = case.id.clone();
        doubts.push(Doubt {
            id,
            is_of_floor,
            is_steady: case.is_steady,
            is_suspect,
        });
    };
    for figure in case.figures() {
        let is_of_floor = figure.quantity == Quantity::Floor;
        let is_leading = figure.quantity == case.lead();
        let is_suspect = fails(figure.change) || is_leading && case.is_undecided();
        let can_show_the_threshold = case.role == Role::Chosen || case.is_steady && is_of_floor;
        let may_hide_a_change = is_leading && can_show_the_threshold && figure.change.is_above(0.5);
        if is_suspect || may_hide_a_change && !(is_of_floor && is_floor_settled) {
            doubt(is_of_floor, is_suspect);
        }
    }
    if case.may_have_slow_runs {
        doubt(false, false);
    }
    if case.lacks_floor_in_b && !is_floor_settled {
        doubt(true, false);
    }
    doubts
}

/// `compare` holds a record to the baseline.
pub fn sequel<'a>(compare: &'a dyn Fn(&[Record]) -> Comparison, request: &Request) -> Sequel<'a> {
    let second_look = SecondLook {
        compare,
        end: request.budget,
        began: None,
        passes: 0,
        looked_at: BTreeSet::new(),
        doubts: Vec::new(),
        steps: VecDeque::new(),
    };
    Sequel {
        schedule: Box::new(second_look),
        // A budget that the user has set is for both looks together.
        time_before: Some(request.budget.map_or(Duration::MAX, |budget| {
            budget.div_f64(1.0 + SHARE_OF_THE_FIRST_LOOK)
        })),
        looks: None,
    }
}

struct SecondLook<'a> {
    compare: &'a dyn Fn(&[Record]) -> Comparison,
    began: Option<Duration>,
    end: Option<Duration>,
    passes: u32,
    looked_at: BTreeSet<String>,
    doubts: Vec<Doubt>,
    /// What is left of the latest pass: the position of a group, and whether its round is for the floor.
    steps: VecDeque<(usize, bool)>,
}

impl SecondLook<'_> {
    fn look(&mut self, run: &mut RunSoFar) {
        run.review_all();
        let record = [run.sides[0].record_so_far()];
        let comparison = (self.compare)(&record);
        self.doubts = comparison
            .gating()
            .flat_map(|case| doubts_about(case, &record[0]))
            .collect();
    }

    fn ids(&self) -> Vec<String> {
        let mut ids = Vec::from_iter(self.doubts.iter().map(|doubt| doubt.id.clone()));
        ids.dedup();
        ids
    }

    /// Returns how long to wait before it, or `None` if nothing is left to measure.
    fn begin_pass(&mut self, run: &mut RunSoFar, now: Duration) -> Option<Duration> {
        if self.passes.is_multiple_of(2) {
            self.look(run);
        }
        for doubt in &self.doubts {
            let id = std::slice::from_ref(&doubt.id);
            let mut groups = run.groups.iter();
            let position =
                groups.position(|it| it.has_case(run.sides, id) && it.can_go_on(run.sides));
            let Some(step) = position.map(|position| (position, doubt.is_of_floor)) else {
                continue;
            };
            let is_pressing =
                doubt.is_of_floor && (doubt.is_suspect || self.doubts.len() < MANY_DOUBTS);
            if !self.steps.contains(&step) {
                let rounds = if is_pressing {
                    FLOOR_ROUNDS_IN_A_PASS
                } else {
                    1
                };
                self.steps.extend(vec![step; rounds]);
            }
        }
        self.steps.front()?;

        let budget = now.mul_f64(SHARE_OF_THE_FIRST_LOOK).max(LEAST_BUDGET);
        let began = *self.began.get_or_insert(now);
        let end = *self.end.get_or_insert(now + budget);
        let budget = end.checked_sub(began)?;
        if self.passes == 0 {
            run.announcement = Some(format!(
                "Measuring {} again, for up to {}, to be sure.",
                some_of(&self.ids()),
                long_time(budget.as_nanos() as f64)
            ));
        }

        // No state of the host moves a steady floor for long, so there the passes need not fill the least budget.
        let has_only_floors = self
            .doubts
            .iter()
            .all(|doubt| doubt.is_of_floor && doubt.is_steady);
        let spread_over = if has_only_floors {
            budget.min(began.mul_f64(SHARE_OF_THE_FIRST_LOOK))
        } else {
            budget
        };
        let due = began + spread_over * self.passes / PASSES;
        self.passes += 1;
        Some(due.saturating_sub(now))
    }

    fn next_step(&mut self, run: &mut RunSoFar, now: Duration) -> Option<Step> {
        let mut pause = Duration::ZERO;
        if self.steps.is_empty() {
            pause = self.begin_pass(run, now)?;
        }
        let (began, end) = self.began.zip(self.end)?;
        let time_left = end.checked_sub(now + pause).filter(|it| !it.is_zero())?;
        let (group, is_for_floor) = self.steps.pop_front()?;

        let is_in_it =
            |id: &String| run.groups[group].has_case(run.sides, std::slice::from_ref(id));
        self.looked_at
            .extend(self.ids().into_iter().filter(is_in_it));
        Some(Step {
            group,
            for_floor: is_for_floor.then(|| floor_search::round(run, group, time_left)),
            pause,
            label: "a second look".into(),
            share_done: (now - began).div_duration_f64(end - began),
            ..Step::default()
        })
    }
}

impl Schedule for SecondLook<'_> {
    fn next(&mut self, run: &mut RunSoFar, now: Duration) -> Option<Step> {
        let step = self.next_step(run, now);
        if step.is_none() && !self.looked_at.is_empty() {
            let ids = some_of(&Vec::from_iter(self.looked_at.iter().cloned()));
            let message =
                format!("{ids} got further rounds, to tell whether the baseline was faster.");
            run.sides[0].warn(Notice::new("measured-again", message));
        }
        step
    }
}

#[cfg(test)]
mod tests;
