//! The kinds of result that a case can have.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Each sample is how long one operation took.
    #[default]
    Latency,
    /// Each sample is time that was taken from a busy thread. Few or none is a result too.
    Interruptions,
}

/// Something about a case that is better when it is smaller.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Quantity {
    Floor,
    P50,
    P99,
    /// Of one run of a command.
    CpuTime,
    /// In nanoseconds a second, for each CPU.
    TimeLost,
    /// In stalls a second, for each CPU.
    StallRate,
}

impl Kind {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// What two results of this kind are compared by first.
    pub fn usual(self) -> Quantity {
        match self {
            Self::Latency => Quantity::P50,
            Self::Interruptions => Quantity::TimeLost,
        }
    }

    pub fn tail(self) -> Quantity {
        match self {
            Self::Latency => Quantity::P99,
            Self::Interruptions => Quantity::StallRate,
        }
    }

    /// Whether the case makes its samples, and does not just wait for them.
    pub fn makes_samples(self) -> bool {
        self == Self::Latency
    }
}
