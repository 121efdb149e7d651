//! Noticing that the machine itself ran at another speed in two separate runs.
//!
//! It serves where a case has no floor. The control is the clock's overhead: two counter reads,
//! which involve no kernel code and no memory.

use super::values::Unit;
use super::verdict::{Change, Note, Verdict};
use latfloor::clock::Source;
use latfloor::record::Record;
use latfloor::term::warning::Warning;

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
            latfloor::record::order::median(side.iter().map(overhead).collect::<Option<Vec<_>>>()?)
        };
        Some(Self([typical(a)?, typical(b)?]))
    }

    fn log(self) -> f64 {
        (self.0[1] / self.0[0]).ln()
    }

    /// Takes away a verdict that the drift may explain, and returns it. Boots and pairs account for
    /// drift already.
    pub fn discount(self, change: &mut Change) -> Option<Verdict> {
        let nearest = match change.verdict {
            Verdict::Slower if self.log() > 0.0 => change.low?,
            Verdict::Faster if self.log() < 0.0 => change.high?,
            _ => return None,
        };
        if change.unit != Unit::Rounds || nearest.ln().abs() > GAIN * self.log().abs() {
            return None;
        }
        Some(change.excuse(Note::Drifted))
    }

    pub fn warning(self, took_a_verdict: bool) -> Option<Warning> {
        let [a_ns, b_ns] = self.0;
        (took_a_verdict || self.log().abs() > WORTH_A_WARNING)
            .then_some(Warning::Drift { a_ns, b_ns })
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Comparison, compare};
    use super::*;
    use crate::specimen::{case, record};

    fn run(floor_ns: f64, level: f64) -> Record {
        let mut run = record([case("a/b", &[level; 10])]);
        run.clock.source = "tsc".into();
        run.clock.floor_ns = floor_ns;
        run
    }

    fn outcome(comparison: Comparison) -> (Verdict, bool, usize) {
        let warned = comparison
            .warnings
            .iter()
            .any(|warning| warning.code == "drift");
        (
            comparison.cases[0].usual.verdict,
            warned,
            comparison.obstacles.len(),
        )
    }

    #[test]
    fn drift_explains_only_changes_of_its_own_direction_and_size_and_never_passes_a_check() {
        let against =
            |floor_ns, level| outcome(compare(&[run(20.0, 100.0)], &[run(floor_ns, level)], 5.0));
        assert_eq!(against(20.0, 130.0), (Verdict::Slower, false, 0));
        assert_eq!(against(23.0, 130.0), (Verdict::Unclear, true, 1));
        assert_eq!(against(23.0, 200.0), (Verdict::Slower, true, 0));
        assert_eq!(against(17.0, 130.0), (Verdict::Slower, true, 0));
        assert_eq!(against(17.0, 75.0), (Verdict::Unclear, true, 0));
    }

    #[test]
    fn another_cpu_or_a_clock_from_the_kernel_is_no_control() {
        let sides = || [[run(20.0, 100.0)], [run(23.0, 130.0)]];
        let [mut a, mut b] = sides();
        a[0].host.cpu = "old".into();
        b[0].host.cpu = "new".into();
        assert_eq!(outcome(compare(&a, &b, 5.0)), (Verdict::Slower, false, 0));
        let [mut a, mut b] = sides();
        a[0].clock.source = "monotonic".into();
        b[0].clock.source = "monotonic".into();
        assert_eq!(outcome(compare(&a, &b, 5.0)), (Verdict::Slower, false, 0));
    }
}
