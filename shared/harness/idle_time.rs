//! Noticing another task on a sleeping case's CPUs, by the idle time that they lack.

use super::usage::Usage;
use crate::clock::monotonic_ns;
use crate::system::files::Root;
use crate::system::proc_stat::ProcStat;

/// For a case that mostly sleeps. Such a case preempts another task as soon as it wakes, so it
/// never waits in the run queue. The other task shows only in that the CPU is never idle.
pub struct IdleTimeCheck {
    cpus: Vec<usize>,
    start_ns: i64,
    unused_ms: Vec<Option<f64>>,
}

impl IdleTimeCheck {
    pub fn start(cpus: Vec<usize>) -> Self {
        let stat = ProcStat::read(&Root::system());
        let unused_ms = |cpu: &usize| Some(stat.cpu(*cpu)?.unused_ms);
        Self {
            unused_ms: cpus.iter().map(unused_ms).collect(),
            start_ns: monotonic_ns(),
            cpus,
        }
    }

    /// `ours` is what the case has used since.
    pub fn was_kept_busy(self, ours: Usage) -> bool {
        let end = Self::start(self.cpus);
        let elapsed_ms = (end.start_ns - self.start_ns) as f64 / 1e6;
        let ours_ms = (ours.user_ns + ours.system_ns) as f64 / 1e6;
        self.unused_ms
            .iter()
            .zip(end.unused_ms)
            .any(|(before, after)| {
                let others_ms = before
                    .zip(after)
                    .map(|(before, after)| elapsed_ms - (after - before) - ours_ms);
                others_ms > Some(10.0 + 0.4 * elapsed_ms)
            })
    }
}
