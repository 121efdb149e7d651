//! Noticing that the machine itself ran at another speed in two separate runs.
//!
//! This is used for cases that have no floor. The control is the clock's overhead: two counter
//! reads, which involve no kernel code and no memory.

use super::values::SamplingUnit;
use super::verdict::{Change, Note, Verdict};
use super::warning::ComparisonWarning;
use latfloor::clock::Source;
use latfloor::record::Record;

/// A busy neighbour slows most cases by up to this many times as much as it slows the overhead.
const GAIN: f64 = 3.0;
const WORTH_A_WARNING: f64 = 0.05;

/// Each side's overhead, in nanoseconds.
#[derive(Debug, Clone, Copy)]
pub struct Drift([f64; 2]);

impl Drift {
    /// `None` without an overhead to trust: the cost of `clock_gettime` may depend on the kernel.
    pub fn between(a: &[Record], b: &[Record]) -> Option<Self> {
        let overhead = |record: &Record| {
            Some(record.clock.floor_ns)
                .filter(|ns| *ns > 0.0 && record.clock.source != Source::Monotonic.name())
        };
        let typical = |side: &[Record]| {
            latfloor::statistics::order::median(
                side.iter().map(overhead).collect::<Option<Vec<_>>>()?,
            )
        };
        Some(Self([typical(a)?, typical(b)?]))
    }

    fn log_ratio(self) -> f64 {
        (self.0[1] / self.0[0]).ln()
    }

    /// Takes away a verdict that the drift may explain, and returns it. A test over boots or over
    /// paired rounds allows for drift already, so its verdict stands.
    pub fn discount(self, change: &mut Change) -> Option<Verdict> {
        let nearest = match change.verdict {
            Verdict::Slower if self.log_ratio() > 0.0 => change.low?,
            Verdict::Faster if self.log_ratio() < 0.0 => change.high?,
            _ => return None,
        };
        if change.unit != SamplingUnit::Rounds || nearest.ln().abs() > GAIN * self.log_ratio().abs()
        {
            return None;
        }
        Some(change.explain_away(Note::Drifted))
    }

    pub fn warning(self, took_a_verdict: bool) -> Option<ComparisonWarning> {
        let [a_ns, b_ns] = self.0;
        (took_a_verdict || self.log_ratio().abs() > WORTH_A_WARNING)
            .then_some(ComparisonWarning::Drift { a_ns, b_ns })
    }
}
