//! `latfloor watch`: a thread on each CPU reports its delays to one collector, which explains them,
//! merges them into stalls and hands on the lines of the log.

mod census;
mod clocks;
pub mod collector;
mod counters;
mod delays;
mod disk;
mod explaining;
pub mod hook;
pub mod log;
mod merging;
mod message;
pub mod night;
pub mod outlet;
mod sleeper;
mod storms;
pub mod view;
