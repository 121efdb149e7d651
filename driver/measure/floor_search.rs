//! The rounds that count for the floor only. Each stays ready until its core is empty, so it can use
//! a neighbour's pause that is far shorter than the start of a process.

use super::group::CaseGroup;
use super::launch::Launcher;
use super::pace::Pace;
use super::side::Side;
use latfloor::floor::HardwareStates;
use latfloor::floor::interval::FEWEST_ROUNDS_TO_SETTLE;
use std::time::Duration;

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

pub struct FloorSearch<'a> {
    pub pace: &'a Pace,
    pub states: Vec<HardwareStates>,
    pub until: Duration,
    /// How many passes through all cases have been made.
    pub passes: usize,
}

impl FloorSearch<'_> {
    /// A case may get only a little ahead of the passes, which spreads its rounds over the whole run.
    fn takes_part(&self, group: &CaseGroup, sides: &[Side]) -> bool {
        const AHEAD_IF_IMPRECISE: usize = 3;
        // Fewer rounds than this say nothing yet of how precise the floor will be.
        const PASSES_TO_JUDGE: usize = 3;

        let may_get_ahead = group.needs.is_imprecise && self.passes >= PASSES_TO_JUDGE;
        let enough = self.passes * if may_get_ahead { AHEAD_IF_IMPRECISE } else { 1 };
        group.needs.floor && group.needs.rounds_with_floor < enough && group.can_go_on(sides)
    }

    pub fn run(
        &mut self,
        groups: &mut [CaseGroup],
        sides: &mut [Side],
        launcher: &mut impl Launcher,
    ) {
        while launcher.elapsed() < self.until && !launcher.is_interrupted() {
            let waiting = groups
                .iter_mut()
                .filter(|group| self.takes_part(group, sides));
            let Some(group) = waiting.min_by_key(|group| priority(group)) else {
                return;
            };

            let wait = LONGEST_WAIT.min(self.until.saturating_sub(launcher.elapsed()));
            let had = group.needs.rounds_with_floor;
            group.run_round(sides, launcher, self.pace, Some(wait));
            group.review(sides, &self.states, self.pace);

            // The round may have met an empty core, or a core-to-core latency, that is new to the run.
            if group.needs.floor && group.needs.rounds_with_floor <= had {
                self.states = sides.iter_mut().map(Side::learn_states).collect();
                group.review(sides, &self.states, self.pace);
            }
        }
    }
}
