//! `latfloor watch`. A `sleeper` on each CPU reports its delays to one `collector`, which explains them and merges
//! them into stalls. The `reporter` hands those on as the lines of a `log`, and `night` adds a log up.

mod census;
mod clocks;
pub mod collector;
mod counters;
mod delays;
mod disk;
mod explaining;
pub mod hook;
mod identity;
pub mod lines;
pub mod log;
mod merging;
mod message;
pub mod metrics;
pub mod night;
mod outlet;
pub mod reporter;
mod sleeper;
mod storms;
pub mod view;
