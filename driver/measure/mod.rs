//! Planning a run, launching its rounds, and merging them into records.

pub mod again;
pub mod background;
pub mod boots;
pub mod counting;
mod deciding;
pub mod experiments;
mod floor_search;
mod group;
mod job;
mod launch;
pub mod load;
mod majority;
mod merge;
mod observations;
pub mod own_cases;
pub mod pace;
mod plan;
mod process;
mod programs;
mod raw;
pub mod request;
mod rounds;
#[cfg(test)]
mod scripted;
pub mod session;
pub mod settings;
mod side;
mod stopping;
pub mod suite;
pub mod sweep;
mod trials;
mod turns;
mod warning;
pub mod watch;
