//! What counting gives.

use latfloor::stalls::service::TimeSpent;
use serde::Serialize;

/// Each is `None` if it could not be counted.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Counts {
    pub syscalls: Option<u64>,
    pub switches: Option<u64>,
    pub faults: Option<u64>,
    pub processes: Option<u64>,
}

#[derive(Default, Serialize)]
pub struct Activity {
    /// What was counted, as the subject of a sentence.
    #[serde(skip)]
    pub subject: String,
    /// Set for a command, to the options that have `latfloor run` measure it, quoted for a shell.
    #[serde(skip)]
    pub options: Option<String>,
    pub cpu_ns: f64,
    pub wall_ns: f64,
    /// What counting is estimated to have added, which has been taken off the times.
    pub counting_ns: f64,
    pub counts: Counts,
    /// For a running process.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_spent: Option<TimeSpent>,
    /// Whether pages that were mapped in bulk, which cost far less, count as faults.
    #[serde(skip)]
    pub may_include_mapped_pages: bool,
    /// Why some counts are missing.
    pub reason: Option<String>,
}
