//! What the loop of rounds asks, and what it is told.

use super::group::CaseGroup;
use super::pace::Pace;
use super::side::Side;
use latfloor::floor::HardwareStates;
use std::time::Duration;

/// Decides the order of rounds, and when they end. It starts nothing, prints nothing and reads no clock.
pub trait Schedule {
    /// `now` is the time since the run began. `None` ends the schedule.
    fn next(&mut self, run: &mut RunSoFar, now: Duration) -> Option<Step>;
}

/// One round for each job of a group.
#[derive(Default)]
pub struct Step {
    /// Its position among the run's groups.
    pub group: usize,
    /// Set for a round that counts for the floor only, to how long it may wait for an empty core.
    pub wait: Option<Duration>,
    /// Whether the group's next round is made longer if this one has few samples.
    pub adapts_length: bool,
    /// These two are for the progress bar.
    pub label: String,
    pub share_done: f64,
}

pub struct RunSoFar<'a> {
    pub sides: &'a mut [Side],
    pub pace: Pace<'a>,
    pub groups: Vec<CaseGroup>,
    /// What each side's rounds had shown of the hardware when that was last worked out.
    pub states: Vec<HardwareStates>,
    /// How many passes through the groups have begun.
    pub passes: u32,
    /// What the user is to be told before anything else happens.
    pub announcement: Option<String>,
}

impl RunSoFar<'_> {
    pub fn learn_states(&mut self) {
        self.states = self.sides.iter_mut().map(Side::learn_states).collect();
    }

    /// Works out what the group in this position still needs.
    pub fn review(&mut self, position: usize) {
        self.groups[position].review(self.sides, &self.states, &self.pace);
    }

    pub fn review_all(&mut self) {
        self.learn_states();
        for position in 0..self.groups.len() {
            self.review(position);
        }
    }
}
