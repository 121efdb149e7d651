//! The machine's own counters, kept for a few seconds, so that a delay can be held against the readings around it.

use super::delay::Delay;
use crate::clock::monotonic_ns;
use crate::system::cgroup::Throttling;
use crate::system::disk::pressure_ns;
use crate::system::files::Root;
use crate::system::proc_stat::{CpuTimes, ProcStat};
use crate::system::processes;
use std::collections::VecDeque;

/// Steal, the time in interrupts and the time of a process's reaped children move in such steps.
pub const STEP_NS: i64 = 10_000_000;
pub const KEPT_FOR_NS: i64 = 10_000_000_000;
/// Readings that cover this much more than a delay say nothing of it.
const MOST_SLACK_NS: i64 = 1_200_000_000;

#[derive(Default)]
struct Reading {
    at_ns: i64,
    throttled_ns: Option<f64>,
    memory_pressure_ns: Option<f64>,
    reclaims: u64,
    children_ns: u64,
    has_command: bool,
    cpus: Vec<(usize, CpuTimes)>,
}

/// What the counters grew by, from before a delay until after it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Growth {
    /// Added up over all CPUs.
    pub throttled_ns: i64,
    pub memory_pressure_ns: i64,
    /// How often a task had to reclaim or compact memory itself.
    pub reclaims: u64,
    /// The most CPU time that what this process has started may have used.
    pub children_ns: i64,
    /// These two are for the delay's CPU. What they gain as a rule outside
    /// delays is taken off.
    pub stolen_ns: i64,
    pub in_interrupts_ns: i64,
}

#[derive(Default)]
pub struct Counters {
    /// A command of this process's that is running.
    pub command: Option<u32>,
    throttling: Option<Throttling>,
    /// A quota may be set at any time, so it is looked for again.
    next_search_ns: i64,
    readings: VecDeque<Reading>,
}

impl Counters {
    pub fn read(&mut self, root: &Root, cpus: &[usize]) {
        if self.throttling.is_none() && monotonic_ns() > self.next_search_ns {
            self.throttling = Throttling::find(root);
            self.next_search_ns = monotonic_ns() + KEPT_FOR_NS / 4;
        }
        let throttled_ms = self
            .throttling
            .as_ref()
            .and_then(|counters| counters.ms(root));
        let vmstat = root.text("proc/vmstat").unwrap_or_default();
        let reclaims = vmstat
            .lines()
            .filter(|line| line.starts_with("allocstall") || line.starts_with("compact_stall"))
            .filter_map(|line| line.split_once(' ')?.1.parse::<u64>().ok());
        let stat = ProcStat::read(root);
        let command = self.command.and_then(|pid| processes::totals(root, pid));

        let reading = Reading {
            throttled_ns: throttled_ms.map(|ms| ms * 1e6),
            memory_pressure_ns: pressure_ns(root, "memory"),
            reclaims: reclaims.sum(),
            children_ns: processes::cpu_time_of_reaped_children_ns()
                + command.map_or(0, |it| it.cpu_ns),
            has_command: command.is_some(),
            cpus: Vec::from_iter(cpus.iter().filter_map(|cpu| Some((*cpu, stat.cpu(*cpu)?)))),
            at_ns: monotonic_ns(),
        };
        // One older reading stays, for a delay in which none could be taken.
        let is_old = |kept: &Reading| kept.at_ns < reading.at_ns - KEPT_FOR_NS;
        while self.readings.get(1).is_some_and(is_old) {
            self.readings.pop_front();
        }
        self.readings.push_back(reading);
    }

    pub fn read_at_ns(&self) -> i64 {
        self.readings.back().map_or(0, |reading| reading.at_ns)
    }

    /// `None` unless there are readings close before and after the delay.
    pub fn growth(&self, delay: &Delay) -> Option<Growth> {
        let first = self.readings.front()?;
        let before = self.readings.iter().rfind(|it| it.at_ns <= delay.from_ns)?;
        let after = self.readings.iter().find(|it| it.at_ns >= delay.to_ns)?;
        let slack_ns = after.at_ns - before.at_ns - delay.late_ns;

        let grown = |counter: fn(&Reading) -> Option<f64>| {
            Some((counter(after)? - counter(before)?) as i64)
        };
        let beyond_usual = |counter: fn(CpuTimes) -> f64| {
            let ms = |reading: &Reading| {
                let (_, times) = reading.cpus.iter().find(|(cpu, _)| *cpu == delay.cpu)?;
                Some(counter(*times))
            };
            let usual_rate =
                (ms(before)? - ms(first)?) / (before.at_ns - first.at_ns).max(1) as f64;
            // A counter that moves at all outside delays may have taken a step just then.
            let usual_ms = usual_rate * slack_ns as f64;
            let step_ns = if usual_ms > 0.0 { STEP_NS } else { 0 };
            Some(((ms(after)? - ms(before)? - usual_ms) * 1e6) as i64 - step_ns)
        };
        let children_ns = after.children_ns.saturating_sub(before.children_ns) as i64;
        (slack_ns < MOST_SLACK_NS.max(delay.late_ns / 4)).then(|| Growth {
            throttled_ns: grown(|it| it.throttled_ns).unwrap_or(0),
            memory_pressure_ns: grown(|it| it.memory_pressure_ns).unwrap_or(0),
            reclaims: after.reclaims.saturating_sub(before.reclaims),
            children_ns: children_ns + STEP_NS * i64::from(after.has_command && children_ns > 0),
            stolen_ns: beyond_usual(|times| times.steal_ms.unwrap_or(0.0)).unwrap_or(0),
            in_interrupts_ns: beyond_usual(|times| times.in_interrupts_ms).unwrap_or(0),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: i64 = 1_000_000;

    /// For a delay from 5,480 to 5,500 ms, with the total steal at each time of reading.
    fn stolen_ms(readings: &[(i64, f64)]) -> Option<i64> {
        let reading = |&(at_ms, steal_ms): &(i64, f64)| {
            let times = CpuTimes {
                steal_ms: Some(steal_ms),
                ..CpuTimes::default()
            };
            Reading {
                at_ns: at_ms * MS,
                cpus: vec![(1, times)],
                ..Reading::default()
            }
        };
        let counters = Counters {
            readings: readings.iter().map(reading).collect(),
            ..Counters::default()
        };
        let growth = counters.growth(&Delay::new(1, 5480 * MS, 5500 * MS))?;
        Some((growth.stolen_ns.max(0) + MS / 2) / MS)
    }

    #[test]
    fn steal_counts_only_from_the_delays_own_time() {
        assert_eq!(
            stolen_ms(&[(0, 0.0), (4980, 0.0), (5500, 20.0), (6000, 90.0)]),
            Some(20)
        );
        assert_eq!(
            stolen_ms(&[(0, 0.0), (4980, 199.2), (5500, 229.2)]),
            Some(0)
        );
        assert_eq!(stolen_ms(&[(0, 0.0), (5500, 55.0)]), None);
        assert_eq!(stolen_ms(&[(4980, 0.0), (5490, 20.0)]), None);
    }
}
