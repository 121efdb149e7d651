//! What turns a probe's few lines into a program.

pub mod bench;
pub mod catalogue;
pub mod causes;
pub mod child;
pub mod cli;
mod coincidence;
pub mod echo;
pub mod events;
mod histogram;
mod idle_time;
mod pairs;
pub mod parse;
pub mod peer;
pub mod probe;
pub mod recording;
mod resolution;
mod run_queue;
mod runner;
mod sampler;
pub mod scratch;
mod slicer;
pub mod spec;
pub mod usage;
pub mod wait;
mod watchdog;
pub mod watching;
pub mod witness;
