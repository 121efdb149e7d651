//! Noticing another task on a sleeping case's CPUs, by the idle time that they lack.

use super::usage::Usage;
use crate::system::files::Root;
use crate::system::proc_stat::ProcStat;
use std::time::Instant;

/// For a case that mostly sleeps. Such a case preempts another task as soon as it wakes, so it
/// never waits in the run queue. The other task shows only in that the CPU is never idle.
pub struct IdleTimeCheck {
    cpus: Vec<usize>,
    began: Instant,
    before: ProcStat,
}

impl IdleTimeCheck {
    pub fn start(cpus: &[usize]) -> Self {
        Self {
            cpus: cpus.into(),
            before: ProcStat::read(&Root::system()),
            began: Instant::now(),
        }
    }

    /// `ours` is what the case has used since.
    pub fn was_kept_busy(&self, ours: Usage) -> bool {
        let after = ProcStat::read(&Root::system());
        let elapsed_ms = self.began.elapsed().as_secs_f64() * 1e3;
        let others_ms = |cpu: usize| {
            let unused_ms = after.cpu(cpu)?.unused_ms - self.before.cpu(cpu)?.unused_ms;
            Some(elapsed_ms - unused_ms - ours.cpu_ns() as f64 / 1e6)
        };
        self.cpus
            .iter()
            .any(|cpu| others_ms(*cpu) > Some(10.0 + 0.4 * elapsed_ms))
    }
}
