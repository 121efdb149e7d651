//! `latfloor watch`. A `sleeper` on each CPU reports its late wakes to one `collector`, which joins them into delays
//! on each `lane`, has them explained, and merges them into stalls. The `reporter` hands those on as the lines of a
//! `log`, and `night` adds a log up.

mod clocks;
pub mod collector;
mod delays;
mod disk;
pub mod hook;
mod lane;
pub mod lines;
pub mod log;
mod merging;
mod message;
pub mod metrics;
pub mod night;
pub mod outlet;
pub mod parts;
pub mod reporter;
mod sleeper;
mod storms;
pub mod view;
mod watchers;
