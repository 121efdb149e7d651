//! What else went on during a run: steal time and quota throttling.

use super::cgroup::Quota;
use super::files::{Root, field};
use crate::record::{Activity, rounded};

/// The milliseconds stolen from a CPU since boot. `cpu` is its name in `/proc/stat`.
pub fn steal_ms(proc_stat: &str, cpu: &str) -> Option<f64> {
    let ticks: f64 = field(proc_stat, cpu)?
        .split_whitespace()
        .nth(7)?
        .parse()
        .ok()?;
    Some(ticks * 1e3 / rustix::param::clock_ticks_per_second() as f64)
}

pub struct Meter {
    cpus: Vec<usize>,
    quota: Option<Quota>,
    start: Activity,
}

impl Meter {
    pub fn start(cpus: Vec<usize>) -> Self {
        let mut meter = Self {
            cpus,
            quota: Quota::read(&Root::system()).flatten(),
            start: Activity::default(),
        };
        meter.start = meter.totals();
        meter
    }

    fn totals(&self) -> Activity {
        let root = Root::system();
        let stat = root.text("proc/stat").unwrap_or_default();
        let steal: Option<f64> = self
            .cpus
            .iter()
            .map(|cpu| steal_ms(&stat, &format!("cpu{cpu}")))
            .sum();
        let throttling = self
            .quota
            .as_ref()
            .and_then(|quota| quota.throttling(&root));
        Activity {
            steal_ms: steal.map(|total| total / self.cpus.len() as f64),
            throttled_periods: throttling.map(|(periods, _)| periods),
            throttled_ms: throttling.map(|(_, ms)| ms),
        }
    }

    /// How many CPUs' worth of time a cgroup allows, if it sets a limit.
    pub fn quota_cpus(&self) -> Option<f64> {
        self.quota.as_ref().map(|quota| quota.cpus)
    }

    pub fn so_far(&self) -> Activity {
        let start = &self.start;
        let end = self.totals();
        let since = |end: Option<f64>, start: Option<f64>| Some(rounded((end? - start?).max(0.0)));
        Activity {
            steal_ms: since(end.steal_ms, start.steal_ms),
            throttled_periods: end
                .throttled_periods
                .zip(start.throttled_periods)
                .map(|(e, s)| e.saturating_sub(s)),
            throttled_ms: since(end.throttled_ms, start.throttled_ms),
        }
    }
}
