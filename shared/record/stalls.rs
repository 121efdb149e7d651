//! The long delays of a case that watches its CPUs.

use super::distribution::Exact;
use super::{CauseReport, Summary, rounded};
use crate::statistics::sorting::Sorting;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stalls {
    pub threshold_ns: f64,
    /// How long each CPU was watched.
    pub observed_ns: f64,
    /// Summed over the CPUs, as are the next two.
    pub count: u64,
    /// The stalls that were checked against the other CPUs: all, unless there were too many to
    /// keep.
    pub examined: u64,
    /// Those of them that every watched CPU had at once. `None` with one CPU.
    pub coincident: Option<u64>,
    pub per_cpu: Vec<CpuStalls>,
    /// The longest samples, stalls or not, longest first.
    pub worst: Vec<Stall>,
    #[serde(flatten)]
    pub cause_report: Option<CauseReport>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CpuStalls {
    pub cpu: usize,
    pub samples: u64,
    pub stalls: u64,
    /// The sum of the samples, where each is time taken from a spinning thread.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lost_ns: Option<f64>,
    pub ns: Summary,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stall {
    pub cpu: usize,
    /// When it began, on `CLOCK_MONOTONIC`.
    pub monotonic_s: f64,
    /// When it began, in the time watched with the rounds laid end to end.
    pub observed_s: f64,
    pub length_ns: f64,
}

impl Stalls {
    pub const WORST_KEPT: usize = 64;

    pub fn keep_the_worst(&mut self) {
        self.worst.order_by_number(|stall| -stall.length_ns);
        self.worst.truncate(Self::WORST_KEPT);
    }

    /// The time lost on all CPUs together. Only interruptions have any.
    pub fn lost_ns(&self) -> Option<f64> {
        self.per_cpu.iter().map(|cpu| cpu.lost_ns).sum()
    }

    /// Lays a later round of the same case end to end with these.
    pub fn append(&mut self, later: Self) {
        for mut stall in later.worst {
            let observed_us = stall.observed_s * 1e6 + self.observed_ns / 1e3;
            stall.observed_s = observed_us.round() / 1e6;
            self.worst.push(stall);
        }
        self.keep_the_worst();

        self.observed_ns += later.observed_ns;
        self.count += later.count;
        self.examined += later.examined;
        self.coincident = sum_of_both(self.coincident, later.coincident);
        for (cpu, later) in self.per_cpu.iter_mut().zip(later.per_cpu) {
            cpu.append(later);
        }
    }
}

impl CpuStalls {
    fn append(&mut self, later: Self) {
        let exact = Exact::of_parts([(self.samples, self.ns), (later.samples, later.ns)]);
        self.samples += later.samples;
        self.stalls += later.stalls;
        self.lost_ns = sum_of_both(self.lost_ns, later.lost_ns);

        // Percentiles can't be added, and a round keeps no histogram for each CPU.
        self.ns = Summary::default();
        if self.samples > 0 {
            self.ns.min = Some(exact.min);
            self.ns.max = Some(exact.max);
            self.ns.mean = Some(rounded(exact.mean));
        }
    }
}

fn sum_of_both<T: std::ops::Add<Output = T>>(first: Option<T>, second: Option<T>) -> Option<T> {
    Some(first? + second?)
}
