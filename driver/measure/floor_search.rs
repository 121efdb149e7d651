//! The rounds that count for the floor only. Each stays ready until its core is empty, so it can use
//! a neighbour's pause that is far shorter than the start of a process.

use super::group::CaseGroup;
use super::schedule::{RunSoFar, Step};
use latfloor::floor::interval::FEWEST_ROUNDS_TO_SETTLE;
use std::time::Duration;

const LONGEST_SEARCH: Duration = Duration::from_secs(4);
/// A round gives up after this long, so that a case that needs two empty cores can't take all of the
/// time from those that need one.
const LONGEST_WAIT: Duration = Duration::from_millis(300);
/// In the order of the cases, each round that gave a floor counts as this much time already had.
const WORTH_OF_A_ROUND: Duration = Duration::from_millis(400);

/// The case with the lowest value goes first. The time that a case has had counts too, so that one that
/// never gets a floor can't take every pause.
fn priority(group: &CaseGroup) -> Duration {
    let rounds = group.needs.rounds_with_floor.min(FEWEST_ROUNDS_TO_SETTLE) as u32;
    let rank = if group.needs.lacks_floor {
        // Two empty cores are a much rarer chance than one, so the cases on one CPU get theirs first.
        2 * u32::from(group.info.cpus.len() > 1)
    } else {
        rounds + 2
    };
    WORTH_OF_A_ROUND * rank + group.floor_round_time
}

/// A case may get only a little ahead of the passes, which spreads its rounds over the whole run.
fn takes_part(group: &CaseGroup, run: &RunSoFar) -> bool {
    const AHEAD_IF_IMPRECISE: u32 = 3;
    // Fewer rounds than this say nothing yet of how precise the floor will be.
    const PASSES_TO_JUDGE: u32 = 3;

    let may_get_ahead = group.needs.is_imprecise && run.passes >= PASSES_TO_JUDGE;
    let enough = run.passes * if may_get_ahead { AHEAD_IF_IMPRECISE } else { 1 };
    group.needs.floor
        && group.needs.rounds_with_floor < enough as usize
        && group.can_go_on(run.sides)
}

/// A search gets an even share of the time that the remaining passes will leave free.
pub fn length(run: &RunSoFar, pass_took: Duration, now: Duration) -> Duration {
    let budget = run.pace.goal.map_or(Duration::ZERO, |goal| goal.budget);
    let to_come = run.pace.rounds.saturating_sub(run.passes);
    let spare = budget.saturating_sub(now + pass_took * to_come);
    (spare / (to_come + 1)).min(LONGEST_SEARCH.max(budget / 20))
}

pub fn next(run: &RunSoFar, until: Duration, now: Duration) -> Option<Step> {
    let goal = run.pace.goal.filter(|_| now < until)?;
    let waiting = (0..run.groups.len()).filter(|position| takes_part(&run.groups[*position], run));
    Some(Step {
        group: waiting.min_by_key(|position| priority(&run.groups[*position]))?,
        wait: Some(LONGEST_WAIT.min(until - now)),
        adapts_length: false,
        label: "measuring while the core is free".into(),
        share_done: now.div_duration_f64(goal.budget),
    })
}

/// Takes in the round that the group in this position has just had.
pub fn review(run: &mut RunSoFar, position: usize) {
    let had = run.groups[position].needs.rounds_with_floor;
    run.review(position);

    // The round may have met an empty core, or a core-to-core latency, that is new to the run.
    let needs = run.groups[position].needs;
    if needs.floor && needs.rounds_with_floor <= had {
        run.learn_states();
        run.review(position);
    }
}
