//! All that the rounds need of the world outside, so that tests can script it.

use super::job::Job;
use latfloor::error::Result;
use latfloor::harness::events::Events;
use latfloor::harness::hints::{HostDetail, Trial};
use latfloor::record::Reply;
use std::time::Duration;

/// One round to run.
#[derive(Clone, Copy, Default)]
pub struct Order {
    pub pass: Pass,
    pub time: Duration,
    /// Set for a round that counts for the floor only.
    pub for_floor: Option<FloorRound>,
    /// The window of an empty core, once the run has seen it.
    pub full_window: Option<u16>,
    /// What it is to find out about the host, if anything.
    pub host: Option<HostDetail>,
}

impl Order {
    pub fn new(pass: Pass, time: Duration) -> Self {
        Self {
            pass,
            time,
            ..Self::default()
        }
    }

    pub fn longest_time(&self) -> Duration {
        self.time + self.for_floor.unwrap_or_default().wait
    }
}

#[derive(Clone, Copy, Default)]
pub struct FloorRound {
    /// How long it may go on past its time, until it has seen an empty core.
    pub wait: Duration,
    /// A like core to run on, in place of the case's own.
    pub moved_to: Option<usize>,
}

/// What a launch is for. Only the times of the first are published.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Pass {
    #[default]
    Times,
    Trial(Trial),
    Events(Events),
    Causes,
}

pub trait Launcher {
    /// Runs a fresh process to its end, for the side in this position. The error says why it gave no reply.
    fn launch(&mut self, side: usize, job: &Job, order: Order) -> Result<Reply>;

    /// Since the run began.
    fn elapsed(&self) -> Duration;

    fn pause(&mut self, time: Duration);

    fn is_interrupted(&self) -> bool;
}
