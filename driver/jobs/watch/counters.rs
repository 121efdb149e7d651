//! The machine's own counters, kept for a few seconds, so that a delay can be held against the latest
//! reading from before it began.

use latfloor::clock::monotonic_ns;
use latfloor::system::activity::steal_ms;
use latfloor::system::cgroup::Throttling;
use latfloor::system::disk::pressure_ns;
use latfloor::system::files::{Root, field};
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
    /// `/proc/stat`, without its long lines about interrupts.
    cpu_times: String,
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

fn interrupts_ms(cpu_times: &str, cpu: &str) -> Option<f64> {
    let hard_and_soft = field(cpu_times, cpu)?.split_whitespace().skip(5).take(2);
    let ticks: f64 = hard_and_soft
        .filter_map(|ticks| ticks.parse::<f64>().ok())
        .sum();
    Some(ticks * 1e3 / rustix::param::clock_ticks_per_second() as f64)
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
        let stat = root.text("proc/stat").unwrap_or_default();

        let reading = Reading {
            throttled_ms: self
                .throttling
                .as_ref()
                .and_then(|counters| counters.ms(root))
                .unwrap_or(0.0),
            memory_pressure_ns: pressure_ns(root, "memory").unwrap_or(0.0),
            reclaims: reclaims.sum(),
            cpu_times: stat.split("\nintr").next().unwrap_or_default().into(),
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
        let name = format!("cpu{cpu}");
        let grown_ns = |ms: fn(&str, &str) -> Option<f64>| {
            let [before, after] =
                [before, after].map(|reading| ms(&reading.cpu_times, &name).unwrap_or(0.0));
            (after - before) * 1e6
        };
        Growth {
            throttled_ns: (after.throttled_ms - before.throttled_ms) * 1e6,
            memory_pressure_ns: after.memory_pressure_ns - before.memory_pressure_ns,
            reclaims: after.reclaims.saturating_sub(before.reclaims),
            stolen_ns: grown_ns(steal_ms),
            in_interrupts_ns: grown_ns(interrupts_ms),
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
