//! What else went on during a run: steal time and quota throttling.

use super::cgroup::{Quota, Throttling};
use super::files::Root;
use super::proc_stat::ProcStat;
use crate::record::{Activity, rounded};
use std::time::Instant;

/// What was stolen from a CPU between two readings, unless the counter fell or outran the clock, as
/// it can when a guest is migrated.
pub fn steal_between(
    before_ms: Option<f64>,
    after_ms: Option<f64>,
    elapsed_ms: f64,
) -> Option<f64> {
    const STEP_MS: f64 = 10.0;
    let stolen = after_ms? - before_ms?;
    (0.0..=elapsed_ms + 2.0 * STEP_MS)
        .contains(&stolen)
        .then(|| rounded(stolen.min(elapsed_ms)))
}

pub struct Meter {
    cpus: Vec<usize>,
    /// How many CPUs' worth of time a cgroup allows, if it sets a limit.
    pub quota_cpus: Option<f64>,
    throttling: Option<Throttling>,
    start: Activity,
    pub began: Instant,
}

fn totals(cpus: &[usize], throttling: Option<&Throttling>) -> Activity {
    let root = Root::system();
    let stat = ProcStat::read(&root);
    let steal: Option<f64> = cpus.iter().map(|cpu| stat.cpu(*cpu)?.steal_ms).sum();
    Activity {
        steal_ms: steal.map(|total| total / cpus.len() as f64),
        throttled_periods: throttling.and_then(|counters| counters.periods(&root)),
        throttled_ms: throttling.and_then(|counters| counters.ms(&root)),
    }
}

impl Meter {
    pub fn start(cpus: Vec<usize>) -> Self {
        let throttling = Throttling::find(&Root::system());
        Self {
            quota_cpus: Quota::read(&Root::system()).map(|quota| quota.cpus),
            began: Instant::now(),
            start: totals(&cpus, throttling.as_ref()),
            cpus,
            throttling,
        }
    }

    pub fn so_far(&self) -> Activity {
        let end = totals(&self.cpus, self.throttling.as_ref());
        let elapsed_ms = self.began.elapsed().as_secs_f64() * 1e3;
        let periods = self.start.throttled_periods.zip(end.throttled_periods);
        let ms = self.start.throttled_ms.zip(end.throttled_ms);
        Activity {
            steal_ms: steal_between(self.start.steal_ms, end.steal_ms, elapsed_ms),
            throttled_periods: periods.map(|(start, end)| end.saturating_sub(start)),
            throttled_ms: ms.map(|(start, end)| rounded((end - start).max(0.0))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steal_that_is_impossible_is_unknown() {
        let between = |before, after| steal_between(Some(before), Some(after), 1000.0);
        assert_eq!(between(500.0, 530.0), Some(30.0));
        assert_eq!(between(500.0, 500.0), Some(0.0));
        assert_eq!(between(500.0, 490.0), None);
        assert_eq!(between(500.0, 7e9), None);
    }
}
