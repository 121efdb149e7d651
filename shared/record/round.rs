//! What one round found. It is the same from a probe and from a C reference (`c-reference/harness/raw.c`), and is
//! never saved, so it may change with any release.

use super::distribution::{Distribution, Exact};
use super::{Build, Clock, DiskActivity, Host, Matrix, Notice, Placement, Slice, Stalls};
use crate::error::Result;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Raise it, here and in `c-reference/harness/raw.h`, whenever a round's arguments or its reply change. The driver
/// refuses the programs of any other.
pub const PROTOCOL: u32 = 1;

/// The one line of JSON that a round prints.
#[derive(Debug, Serialize, Deserialize)]
pub struct Reply {
    pub result: Result<RoundResult>,
    /// About the process, whatever came of its case.
    #[serde(default)]
    pub notices: Vec<Notice>,
    #[serde(default)]
    pub build: Build,
    #[serde(default)]
    pub placement: Placement,
    /// As seen from that placement, if the driver asked for it.
    pub host: Option<Host>,
}

/// One measurement of one case. The fields that a `Case` or a `Round` has too mean what they do there.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RoundResult {
    pub cpus: Vec<usize>,
    pub batch: u64,
    pub revision: u32,
    pub clock: Clock,
    pub samples: Samples,
    pub slices: Vec<Slice>,
    /// Why it has no slices, if that is known.
    pub floor_reason: Option<String>,
    pub waited_ns: Option<f64>,
    pub slowest_of_wait_ns: Option<f64>,
    /// How much slower the slowest turn of the sampling loop was than the fastest.
    pub longest_pause_ns: f64,
    pub first_ns: Option<f64>,
    pub warm_up_max_ns: Option<f64>,
    pub cpu_ns: Option<f64>,
    pub settings: BTreeMap<String, serde_json::Value>,
    pub counts: BTreeMap<String, u64>,
    pub usage: BTreeMap<String, f64>,
    pub stalls: Option<Stalls>,
    pub disk: Option<DiskActivity>,
    pub matrix: Option<Matrix>,
    #[serde(default)]
    pub notices: Vec<Notice>,
}

/// Samples in ticks: rounded in the bins, and exact in the extremes and the sum.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Samples {
    /// For one operation, where a sample spans several.
    pub ns_per_tick: f64,
    pub min: i64,
    pub max: i64,
    pub sum: f64,
    pub bins: Vec<Bin>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Bin {
    /// Its middle.
    pub ticks: u64,
    pub count: u64,
}

impl Samples {
    pub fn max_ns(&self) -> f64 {
        self.max as f64 * self.ns_per_tick
    }

    pub fn to_time(&self) -> (Distribution, Exact) {
        let ps = |ticks| (ticks as f64 * self.ns_per_tick * 1e3).round() as u64;
        let distribution =
            Distribution::new(self.bins.iter().map(|bin| (ps(bin.ticks), bin.count)));
        let exact = Exact {
            min: self.min as f64 * self.ns_per_tick,
            max: self.max_ns(),
            mean: self.sum / distribution.count().max(1) as f64 * self.ns_per_tick,
        };
        (distribution, exact)
    }
}
