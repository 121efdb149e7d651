//! The rounds that count for the floor only. Each stays ready until its core is empty, so it can use
//! a neighbour's pause that is far shorter than the start of a process.

use super::group::CaseGroup;
use super::launch::FloorRound;
use super::schedule::{RunSoFar, Step};
use super::side::Learnt;
use crate::figure::lookup::is_headline;
use latfloor::floor::ROUNDS_WANTED;
use latfloor::harness::floor_rounds::LONGEST_WAIT;
use std::time::Duration;

const LONGEST_SEARCH: Duration = Duration::from_secs(4);
/// In the order of the cases, each round that gave a floor counts as this much time already had.
const WORTH_OF_A_ROUND: Duration = Duration::from_millis(100);

/// The case with the lowest value goes first. The time that a case has had counts too, so that one that
/// never gets a floor can't take every pause.
fn priority(group: &CaseGroup) -> Duration {
    let rounds = group.needs.floor.unwrap_or(0).min(ROUNDS_WANTED) as u32;
    let (rank, favour) = match (group.needs.is_blank, is_headline(&group.info.id)) {
        (true, true) => (0, 8),
        (false, true) => (rounds, 2),
        (true, false) if group.info.cpus.len() == 1 => (1, 4),
        // Two empty cores are a much rarer chance than one.
        (true, false) => (3, 1),
        (false, false) if group.info.steady == Some(false) => (rounds + 3, 1),
        (false, false) => (rounds + 1, 1),
    };
    WORTH_OF_A_ROUND * rank + group.floor_round_time / favour
}

/// A case may get only a little ahead of the passes, which spreads its rounds over the whole run.
fn takes_part(group: &CaseGroup, run: &RunSoFar) -> bool {
    const AHEAD_IF_IMPRECISE: u32 = 3;

    let is_wide = group.needs.is_imprecise || group.needs.is_blank;
    // Until then, the passes that are still to come may well narrow it enough.
    let may_get_ahead = is_wide && 2 * run.passes > run.pace.rounds;
    let enough = run.passes * if may_get_ahead { AHEAD_IF_IMPRECISE } else { 1 };
    let is_behind = |rounds| rounds < enough as usize;
    group.needs.floor.is_some_and(is_behind) && group.can_go_on(run.sides)
}

/// A default run has a longer one where a core is seldom free, since its floors would rest on too few rounds.
pub fn budget(run: &RunSoFar) -> Duration {
    const SELDOM: f64 = 0.25;
    match run.pace.goal {
        Some(goal) if run.learnt.iter().any(|side| side.share_free < SELDOM) => goal.most,
        Some(goal) => goal.budget,
        None => Duration::ZERO,
    }
}

fn is_blank_headline(group: &CaseGroup) -> bool {
    group.needs.is_blank && is_headline(&group.info.id)
}

/// When the run has to end. It goes past its budget while a headline case lacks its floor.
pub fn deadline(run: &RunSoFar) -> Duration {
    let keeps_it_going = |group| is_blank_headline(group) && group.can_go_on(run.sides);
    match run.pace.goal {
        Some(goal) if run.groups.iter().any(keeps_it_going) => goal.most,
        _ => budget(run),
    }
}

/// A search gets an even share of the time that the remaining passes will leave free.
pub fn length(run: &RunSoFar, pass_took: Duration, now: Duration) -> Duration {
    let budget = run.pace.goal.map_or(Duration::ZERO, |goal| goal.budget);
    let to_come = run.pace.rounds.saturating_sub(run.passes);
    let end = if to_come == 0 { deadline(run) } else { budget };
    let spare = end.saturating_sub(now + pass_took * to_come);
    (spare / (to_come + 1)).min(LONGEST_SEARCH.max(budget / 20))
}

pub fn next(run: &RunSoFar, until: Duration, now: Duration) -> Option<Step> {
    let deadline = deadline(run);
    let time_left = until
        .min(deadline)
        .checked_sub(now)
        .filter(|left| !left.is_zero())?;
    let is_overtime = now >= budget(run);
    let groups = run.groups.iter().enumerate();
    let (position, _) = groups
        .filter(|(_, group)| takes_part(group, run) && (!is_overtime || is_blank_headline(group)))
        .min_by_key(|(_, group)| priority(group))?;

    Some(Step {
        group: position,
        for_floor: Some(round(run, position, time_left)),
        label: "measuring while the core is free".into(),
        share_done: now.div_duration_f64(deadline),
        ..Step::default()
    })
}

/// The next round of the group in this position.
pub fn round(run: &RunSoFar, position: usize, time_left: Duration) -> FloorRound {
    let group = &run.groups[position];
    FloorRound {
        wait: LONGEST_WAIT.max(2 * group.least_time).min(time_left),
        moved_to: run
            .pace
            .like_core
            .filter(|_| run.is_on_like_core && group.info.may_move()),
    }
}

/// Takes in the round that the group in this position has just had.
pub fn review(run: &mut RunSoFar, position: usize) {
    let had = run.groups[position].needs.rounds_with_floor;
    run.review(position);
    let group = &run.groups[position];
    if group.needs.rounds_with_floor > had {
        return;
    }

    // A neighbour tends to stay as busy for a second or so, and the other core's has other habits.
    run.is_on_like_core ^= group.info.may_move();

    // The round may have been the first to meet an empty core, or two.
    let is_on_two_cpus = group.info.cpus.len() > 1;
    let has_seen_none = |side: &Learnt| {
        side.states.empty_core.is_none() || is_on_two_cpus && side.states.core_to_core.is_empty()
    };
    if run.learnt.iter().any(has_seen_none) {
        run.learn();
        run.review(position);
    }
}
