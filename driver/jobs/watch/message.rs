//! What the watching threads tell the collector. All times are on `CLOCK_MONOTONIC`.

use super::lines::Line;
use super::merging::Piece;
use latfloor::stalls::live::TracedPart;

/// One late wake of a CPU's thread, and what that thread can tell of it.
#[derive(Debug, Clone, Default)]
pub struct Delay {
    pub cpu: usize,
    pub from_ns: i64,
    pub to_ns: i64,
    /// How much of it the thread spent in the run queue.
    pub waited_ns: i64,
    /// Whether the thread blocked more often than it slept, which a stop or a freezer makes it do.
    pub was_stopped: bool,
    /// Whether it had to fetch a page of its own from disk.
    pub faulted: bool,
    /// `None` without tracepoints, or if events were lost.
    pub traced: Option<Vec<TracedPart>>,
}

impl Delay {
    pub fn length_ns(&self) -> i64 {
        self.to_ns - self.from_ns
    }
}

pub enum Message {
    Delay(Delay),
    /// The CPU's thread should have woken by now, so whoever holds it up can be caught at it.
    Overdue {
        cpu: usize,
    },
    SlowSync(Piece),
    /// Something that the watch does not see, or sees again.
    Missed(Line),
}
