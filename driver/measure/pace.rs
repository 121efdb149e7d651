//! How many rounds a case gets, and how long each is.

use super::request::Effort;
use latfloor::harness::catalogue::CaseInfo;
use std::time::Duration;

#[derive(Debug, Clone, Copy)]
pub struct Pace {
    pub rounds: u32,
    time_per_weight: Duration,
    /// The same for every case, whatever its weight.
    pub fixed_time: Option<Duration>,
}

impl Pace {
    /// `docs/figures.md` shows why the time goes into more rounds and not into longer ones.
    pub fn new(effort: Effort, interleaved: bool) -> Self {
        let (rounds, milliseconds) = match (effort, interleaved) {
            (Effort::Quick, false) => (5, 3),
            (Effort::Quick, true) => (6, 3),
            (Effort::Usual, false) => (10, 18),
            (Effort::Usual, true) => (20, 12),
            (Effort::Thorough, false) => (30, 90),
            (Effort::Thorough, true) => (60, 30),
        };
        Self {
            rounds,
            time_per_weight: Duration::from_millis(milliseconds),
            fixed_time: None,
        }
    }

    pub fn time(&self, case: &CaseInfo) -> Duration {
        let by_weight = self.time_per_weight * case.weight.clamp(1, 100);
        self.fixed_time.unwrap_or(by_weight)
    }
}
