//! Using a neighbour's pauses: wait until the core is empty, then measure the case that needs it
//! most.

use super::group::CaseGroup;
use super::launch::Launcher;
use super::pace::Pace;
use super::side::Side;
use crate::analyse::compare::values::FEWEST_ROUNDS;
use latfloor::floor::HardwareStates;
use latfloor::harness::witness::work::least_width;
use latfloor::statistics::sorting::Sorting;
use std::collections::BTreeMap;
use std::time::Duration;

const BETWEEN_LOOKS: Duration = Duration::from_millis(2);

/// The case with the lowest value goes first. The time that a case has had counts too, so that one
/// that never gets a floor can't take every pause.
fn priority(group: &CaseGroup) -> Duration {
    let rounds = group.needs.rounds_with_floor.min(FEWEST_ROUNDS) as u32;
    let enough_for_a_verdict = if rounds as usize == FEWEST_ROUNDS {
        400
    } else {
        0
    };
    let had = group.floor_round_time / 2
        + Duration::from_millis(u64::from(40 * rounds) + enough_for_a_verdict);
    // Two empty cores are a much rarer chance than one.
    if group.info.cpus.len() > 1 {
        had / 4
    } else {
        had
    }
}

pub struct FloorSearch<'a> {
    pub pace: &'a Pace,
    pub states: &'a [HardwareStates],
    pub until: Duration,
    /// Only cases with fewer rounds that gave a floor take part.
    pub enough: usize,
}

impl FloorSearch<'_> {
    fn takes_part(&self, group: &CaseGroup) -> bool {
        let has_room = self
            .pace
            .goal
            .is_some_and(|goal| group.rounds < goal.most_rounds);
        group.needs.floor && group.needs.rounds_with_floor < self.enough && has_room
    }

    pub fn has_work(&self, groups: &[CaseGroup]) -> bool {
        groups.iter().any(|group| self.takes_part(group))
    }

    /// The neediest case whose cores are all empty now.
    fn choose<'g>(
        &self,
        groups: &'g mut [CaseGroup],
        launcher: &mut impl Launcher,
    ) -> Option<&'g mut CaseGroup> {
        let edges = self
            .states
            .iter()
            .filter_map(|states| states.empty_core_width);
        let least = 0.94 * edges.reduce(f64::min).unwrap_or_else(least_width);
        let mut seen = BTreeMap::new();
        let mut is_empty = |cpu: &usize| {
            *seen.entry(*cpu).or_insert_with(|| {
                launcher
                    .look(*cpu)
                    .is_none_or(|width| f64::from(width) >= least)
            })
        };

        let mut waiting: Vec<&mut CaseGroup> = groups
            .iter_mut()
            .filter(|group| self.takes_part(group))
            .collect();
        waiting.order_by_key(|group| priority(group));
        waiting
            .into_iter()
            .find(|group| group.info.cpus.iter().take(2).all(&mut is_empty))
    }

    pub fn run(&self, groups: &mut [CaseGroup], sides: &mut [Side], launcher: &mut impl Launcher) {
        while launcher.elapsed() < self.until && !launcher.is_interrupted() && self.has_work(groups)
        {
            match self.choose(groups, launcher) {
                Some(group) => {
                    group.run_round(sides, launcher, self.pace, true);
                    group.review(sides, self.states, self.pace);
                }
                None => launcher.pause(BETWEEN_LOOKS),
            }
        }
    }
}
