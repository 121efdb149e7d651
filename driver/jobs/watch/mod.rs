//! `latfloor watch`. A `sleeper` on each CPU reports its late wakes to one `collector`, which joins them into delays
//! on each `lane`, has them explained, and merges them into stalls. With `--pid` the stalls are those that
//! `following` finds in a service. The `reporter` hands them on as the lines of a `log`. `night` adds a log up, and holds
//! it against the `requests` in the service's own log.

mod clocks;
pub mod collector;
mod delays;
mod disk;
mod following;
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
pub mod requests;
mod sleeper;
mod storms;
pub mod view;
mod waits;
mod watchers;
