//! From the kernel's events and counters to the causes of one delay. A run's `search` adds the answers up, and
//! a watch prints them. Times are on `CLOCK_MONOTONIC`.
//!
//! ```text
//! a thread's own counters --> Delay --+
//! service, a followed one's --> Delay +
//! tracing --> (history) --> replay ---+
//! census --> blame -------------------+--> evidence --> explain --> causes
//! counters ---------------------------+
//! ```

mod blame;
pub mod cause;
mod census;
mod counters;
pub mod delay;
pub mod evidence;
mod explain;
pub mod history;
pub mod period;
mod replay;
pub mod search;
mod senders;
pub mod service;
pub mod tracing;
