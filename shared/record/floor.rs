//! The floor of a case, and what the witnesses saw.

use serde::{Deserialize, Serialize};

/// What a case takes when it has its cores to itself.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Floor {
    pub ns: f64,
    /// The 95 % confidence interval.
    pub low: Option<f64>,
    pub high: Option<f64>,
    /// Estimated, and absent where a case waits for something other than the CPU.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cycles: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cycles_low: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cycles_high: Option<f64>,
    /// The part of the case's time that it rests on.
    pub share: f64,
    /// How long a cache line took from one of the two CPUs to the other.
    #[serde(rename = "distance_ns", skip_serializing_if = "Option::is_none")]
    pub core_to_core_ns: Option<f64>,
    pub rounds: Vec<RoundFloor>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RoundFloor {
    pub number: u32,
    /// Set where the round ran on a like core, and not on the case's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu: Option<usize>,
    pub ns: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cycles: Option<f64>,
}

/// Core-to-core latencies within this factor of each other count as the same.
pub const SAME_CORE_TO_CORE_FACTOR: f64 = 1.4;

/// `None` stands for a case on one CPU.
pub fn is_same_latency(core_to_core_ns: [Option<f64>; 2]) -> bool {
    match core_to_core_ns {
        [Some(a), Some(b)] => a.max(b) <= SAME_CORE_TO_CORE_FACTOR * a.min(b),
        [a, b] => a == b,
    }
}

impl Floor {
    /// Half the interval, as a share of the floor.
    pub fn uncertainty(&self) -> Option<f64> {
        Some((self.high? - self.low?) / 2.0 / self.ns).filter(|share| share.is_finite())
    }

    /// The same in cycles, which a wandering frequency does not move. In time where there are none.
    pub fn uncertainty_in_cycles(&self) -> Option<f64> {
        match self.cycles {
            Some(cycles) => Some((self.cycles_high? - self.cycles_low?) / 2.0 / cycles),
            None => self.uncertainty(),
        }
    }

    /// Too uncertain to draw a conclusion from.
    pub fn is_very_wide(&self) -> bool {
        self.uncertainty() >= Some(0.25)
    }
}

/// A case's slices, in the classes that the witnesses put them in.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Populations {
    /// Those that the floor rests on.
    pub alone: Option<Population>,
    /// Those in which another thread used one of the case's cores.
    pub shared: Option<Population>,
    /// Those in which another task ran on one of its CPUs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub crowded: Option<Population>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Population {
    /// The median of the slices' medians.
    pub ns: f64,
    pub share: f64,
    /// Of the slices' medians.
    pub histogram: Option<String>,
}

/// The state of the hardware over a whole run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Witnesses {
    /// The additions a cycle of an empty core. `None` if none was seen.
    #[serde(rename = "edge")]
    pub empty_core_width: Option<f64>,
    /// The window of an empty core, if half of it was seen too, so that it told the two apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window: Option<u16>,
    /// The part of the time in which the measuring core, or the peer's, was shared.
    pub shared: Option<f64>,
    pub peer_shared: Option<f64>,
    /// The 5th, 50th and 95th percentile of the frequency.
    pub ghz: [f64; 3],
    /// The core-to-core latencies that were seen, lowest first.
    #[serde(rename = "distances")]
    pub core_to_core: Vec<CoreToCoreLatency>,
    /// The part of the time in which our two CPUs were threads of one core.
    pub siblings: Option<f64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CoreToCoreLatency {
    pub ns: f64,
    pub share: f64,
}

/// The samples between two readings of the witnesses. No record holds these.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Slice {
    /// The median sample.
    pub ns: f64,
    pub length_ns: f32,
    /// Whether another task had one of the case's CPUs for much of it.
    pub crowded: bool,
    pub before: Reading,
    pub after: Reading,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    /// Independent additions a cycle, which another thread on the core holds back.
    pub width: f32,
    pub ghz: f32,
    /// The instructions that the core can have in flight, which is half as many while its other thread
    /// is awake. 0 where it was not measured.
    pub window: u16,
    pub peer: Option<PeerReading>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct PeerReading {
    /// These three are the peer's, taken at the same time as ours.
    pub width: f32,
    pub ghz: f32,
    pub window: u16,
    /// Ours again, while the peer paused.
    pub width_apart: f32,
    pub core_to_core_ns: f32,
}
