//! A thread's waits in the run queue, which show for each gap whether another task took the time.

use crate::record::{CauseKind, Culprit, Part};
use crate::system::schedstat::Schedstat;

/// This divides short gaps from long ones. Few interrupts last longer, and few pauses by the host
/// are shorter.
const SHORT_NS: f64 = 100_000.0;
const WAITS_KEPT: usize = 1024;

pub fn unseen_task() -> Culprit {
    Culprit::new(CauseKind::Task, "a task that can't be seen")
}

pub fn short_gaps() -> Culprit {
    Culprit::new(CauseKind::Unexplained, "short gaps")
}

fn long_gaps() -> Culprit {
    Culprit::new(CauseKind::Unexplained, "long gaps")
}

pub struct Waits {
    schedstat: Option<Schedstat>,
    waited_ns: i64,
    /// The start and the length of the first few.
    pub seen: Vec<(i64, f64)>,
}

impl Waits {
    pub fn of_this_thread() -> Self {
        let mut waits = Self {
            schedstat: Schedstat::of_this_thread(),
            waited_ns: 0,
            seen: Vec::new(),
        };
        waits.since_last();
        waits
    }

    pub fn since_last(&mut self) -> f64 {
        let now = self
            .schedstat
            .as_ref()
            .and_then(Schedstat::read)
            .map_or(self.waited_ns, |times| times.waited_ns);
        (now - std::mem::replace(&mut self.waited_ns, now)) as f64
    }

    pub fn split(&mut self, (from, to): (i64, i64)) -> Vec<Part> {
        let length = (to - from) as f64;
        let waited = self.since_last().min(length);
        if waited > SHORT_NS && self.seen.len() < WAITS_KEPT {
            self.seen.push((from, waited));
        }
        let rest = if length - waited < SHORT_NS {
            short_gaps()
        } else {
            long_gaps()
        };
        vec![
            Part {
                culprit: unseen_task(),
                ns: waited,
            },
            Part {
                culprit: rest,
                ns: length - waited,
            },
        ]
    }
}
