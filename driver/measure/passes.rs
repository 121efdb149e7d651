//! The usual order of rounds. Every case gets one before any gets its next, so that each is spread over
//! the whole run. Between these passes, floors get further rounds while the core is empty.

use super::floor_search;
use super::schedule::{RunSoFar, Schedule, Step};
use latfloor::record::{StopReason, Stopping};
use std::ops::Range;
use std::time::Duration;

#[derive(Default)]
pub struct Passes {
    /// When the latest pass began.
    began: Duration,
    /// The positions of the groups that it has still to visit.
    to_visit: Range<usize>,
    /// Set once it is over, to when the search for floors that follows it ends.
    search_until: Option<Duration>,
}

fn is_over_budget(run: &RunSoFar, pass: u32, now: Duration) -> bool {
    let is_assured = run.pace.goal.is_none_or(|goal| pass <= goal.assured_rounds);
    !is_assured && now >= floor_search::deadline(run)
}

fn wants_another_pass(run: &RunSoFar) -> bool {
    let most_passes = run.pace.rounds * if run.pace.goal.is_some() { 2 } else { 1 };
    run.groups.iter().any(|group| {
        group.needs.floor.is_some() && group.can_go_on(run.sides)
            || group.needs.regular_rounds && run.passes < most_passes
    })
}

fn is_over(run: &mut RunSoFar, now: Duration) -> bool {
    let is_done =
        |run: &RunSoFar| !wants_another_pass(run) || is_over_budget(run, run.passes + 1, now);
    if !is_done(run) {
        return false;
    }
    // The latest rounds may have changed how the earlier ones are classified, and so have taken a floor away.
    run.review_all();
    is_done(run)
}

/// Of the measuring time that a fixed number of rounds will take in all.
fn share_of_fixed_rounds(run: &RunSoFar) -> f64 {
    let mut done = Duration::ZERO;
    let mut planned = Duration::ZERO;
    for group in &run.groups {
        done += group.cost(&run.pace) * group.rounds;
        planned += group.cost(&run.pace) * run.pace.rounds;
    }
    done.div_duration_f64(planned)
}

impl Passes {
    fn next_in_pass(&mut self, run: &RunSoFar, now: Duration) -> Option<Step> {
        let goal = run.pace.goal;
        let position = self.to_visit.find(|position| {
            let group = &run.groups[*position];
            // A settled case still gets a round now and then, so that it sees all of a long run.
            let is_stale = goal.is_some() && now - group.last_round > now / 3;
            (group.needs.regular_rounds || is_stale) && !is_over_budget(run, run.passes, now)
        })?;

        let (of_all, share_done) = match goal {
            Some(_) => (
                String::new(),
                now.div_duration_f64(floor_search::budget(run)),
            ),
            None => (
                format!(" of {}", run.pace.rounds),
                share_of_fixed_rounds(run),
            ),
        };
        Some(Step {
            group: position,
            adapts_length: goal.is_some(),
            label: format!(
                "round {}{of_all}, {}",
                run.passes, run.groups[position].info.id
            ),
            share_done,
            ..Step::default()
        })
    }

    fn next_in_search(&mut self, run: &mut RunSoFar, now: Duration) -> Option<Step> {
        if self.search_until.is_none() {
            run.review_all();
            self.search_until = Some(now + floor_search::length(run, now - self.began, now));
        }
        floor_search::next(run, self.search_until?, now)
    }
}

impl Schedule for Passes {
    fn next(&mut self, run: &mut RunSoFar, now: Duration) -> Option<Step> {
        // A pass and its search may have no round at all. Counting them lets the floors have more.
        loop {
            if run.passes > 0 {
                let step = self
                    .next_in_pass(run, now)
                    .or_else(|| self.next_in_search(run, now));
                if step.is_some() {
                    return step;
                }
                if is_over(run, now) {
                    return None;
                }
            }

            run.passes += 1;
            *self = Self {
                began: now,
                to_visit: 0..run.groups.len(),
                search_until: None,
            };
        }
    }
}

/// `None` if the number of rounds was fixed.
pub fn why_stopped(run: &mut RunSoFar, now: Duration) -> Option<Stopping> {
    let goal = run.pace.goal?;
    run.review_all();

    let wanting = run.groups.iter().filter(|group| group.is_unsettled());
    let unsettled: Vec<String> = wanting.map(|group| group.info.id.clone()).collect();
    let budget = if now >= goal.most {
        goal.most
    } else {
        floor_search::budget(run)
    };
    let has_floors = run.groups.iter().any(|group| group.needs.has_floor);
    let reason = match unsettled.is_empty() {
        true if has_floors => StopReason::Precision,
        true => StopReason::Floorless,
        false if now >= budget => StopReason::Budget,
        false => StopReason::Rounds,
    };
    Some(Stopping {
        reason,
        precision_percent: goal.precision_percent,
        budget_ms: budget.as_millis() as u64,
        unsettled,
    })
}
