//! What the loop of rounds asks, and what it is told.

use super::group::CaseGroup;
use super::launch::FloorRound;
use super::pace::Pace;
use super::side::{Learnt, Side};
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
    /// Set for a round that counts for the floor only.
    pub for_floor: Option<FloorRound>,
    /// Whether the group's next round is made longer if this one has few samples.
    pub adapts_length: bool,
    /// How long to wait before it.
    pub pause: Duration,
    /// These two are for the progress bar.
    pub label: String,
    pub share_done: f64,
}

pub struct RunSoFar<'a> {
    pub sides: &'a mut [Side],
    pub pace: Pace<'a>,
    pub groups: Vec<CaseGroup>,
    /// What each side's rounds had shown when that was last worked out.
    pub learnt: Vec<Learnt>,
    /// Whether the next round for a floor goes to the like core, if there is one and its case may.
    pub is_on_like_core: bool,
    /// How many passes through the groups have begun.
    pub passes: u32,
    /// What the user is to be told before anything else happens.
    pub announcement: Option<String>,
}

impl RunSoFar<'_> {
    pub fn learn(&mut self) {
        self.learnt = self.sides.iter_mut().map(Side::learn).collect();
    }

    /// Works out what the group in this position still needs.
    pub fn review(&mut self, position: usize) {
        self.groups[position].review(self.sides, &self.learnt, &self.pace);
    }

    pub fn review_all(&mut self) {
        self.learn();
        for position in 0..self.groups.len() {
            self.review(position);
        }
    }
}
