//! The machine's own counters, kept for a few seconds, so that a delay can be held against the latest
//! reading from before it began.

use latfloor::clock::monotonic_ns;
use latfloor::system::cgroup::Throttling;
use latfloor::system::disk::pressure_ns;
use latfloor::system::files::Root;
use latfloor::system::proc_stat::ProcStat;
use std::collections::VecDeque;

/// The latest few readings of something, each with its time.
pub struct Readings<T>(VecDeque<(i64, T)>);

impl<T> Readings<T> {
    const KEPT: usize = 8;

    pub fn new() -> Self {
        Self(VecDeque::new())
    }

    /// The oldest stays for as long as it is the only one from before `needed_from_ns`.
    pub fn push(&mut self, at_ns: i64, reading: T, needed_from_ns: i64) {
        if self.0.len() == Self::KEPT {
            let oldest_is_needed = self.0[1].0 > needed_from_ns;
            self.0.remove(usize::from(oldest_is_needed));
        }
        self.0.push_back((at_ns, reading));
    }

    pub fn latest(&self) -> Option<&(i64, T)> {
        self.0.back()
    }

    /// The latest reading from before that time, or else the oldest.
    pub fn before(&self, ns: i64) -> Option<&(i64, T)> {
        self.0
            .iter()
            .rfind(|(at_ns, _)| *at_ns <= ns)
            .or(self.0.front())
    }
}

struct Reading {
    throttled_ms: f64,
    memory_pressure_ns: f64,
    reclaims: u64,
    stat: ProcStat,
}

/// What the counters grew by, from before a delay until after it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Growth {
    /// Added up over all CPUs.
    pub throttled_ns: f64,
    pub memory_pressure_ns: f64,
    /// How often a task had to reclaim or compact memory itself.
    pub reclaims: u64,
    /// These two are for the delay's CPU, and move in steps of 10 ms.
    pub stolen_ns: f64,
    pub in_interrupts_ns: f64,
}

pub struct Counters {
    root: Root,
    throttling: Option<Throttling>,
    readings: Readings<Reading>,
}

impl Counters {
    pub fn new() -> Self {
        let root = Root::system();
        Self {
            throttling: Throttling::find(&root),
            root,
            readings: Readings::new(),
        }
    }

    pub fn read(&mut self, needed_from_ns: i64) {
        let root = &self.root;
        let vmstat = root.text("proc/vmstat").unwrap_or_default();
        let reclaims = vmstat
            .lines()
            .filter(|line| line.starts_with("allocstall") || line.starts_with("compact_stall"))
            .filter_map(|line| line.split_once(' ')?.1.parse::<u64>().ok());

        let reading = Reading {
            throttled_ms: self
                .throttling
                .as_ref()
                .and_then(|counters| counters.ms(root))
                .unwrap_or(0.0),
            memory_pressure_ns: pressure_ns(root, "memory").unwrap_or(0.0),
            reclaims: reclaims.sum(),
            stat: ProcStat::read(root),
        };
        self.readings.push(monotonic_ns(), reading, needed_from_ns);
    }

    pub fn read_at_ns(&self) -> i64 {
        self.readings.latest().map_or(0, |(at_ns, _)| *at_ns)
    }

    /// Until the latest reading.
    pub fn growth_since(&self, ns: i64, cpu: usize) -> Growth {
        let Some(((_, before), (_, after))) = self.readings.before(ns).zip(self.readings.latest())
        else {
            return Growth::default();
        };
        let earlier = before.stat.cpu(cpu).unwrap_or_default();
        let later = after.stat.cpu(cpu).unwrap_or_default();
        Growth {
            throttled_ns: (after.throttled_ms - before.throttled_ms) * 1e6,
            memory_pressure_ns: after.memory_pressure_ns - before.memory_pressure_ns,
            reclaims: after.reclaims.saturating_sub(before.reclaims),
            stolen_ns: (later.steal_ms.unwrap_or(0.0) - earlier.steal_ms.unwrap_or(0.0)) * 1e6,
            in_interrupts_ns: (later.in_interrupts_ms - earlier.in_interrupts_ms) * 1e6,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reading_from_before_a_long_delay_outlasts_the_later_ones() {
        let mut readings = Readings::new();
        for at_ns in 0..100 {
            readings.push(at_ns, (), at_ns.min(20));
        }
        assert_eq!([20, 97].map(|ns| readings.before(ns).unwrap().0), [20, 97]);
    }
}
