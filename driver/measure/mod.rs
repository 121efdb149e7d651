//! Planning a run, launching its rounds, and merging them into records.

pub mod floor_search;
mod group;
mod job;
pub mod launch;
pub mod load;
mod observations;
pub mod own_cases;
pub mod pace;
mod passes;
mod plan;
pub mod process;
mod programs;
pub mod request;
pub mod rounds;
pub mod schedule;
#[cfg(test)]
pub mod scripted;
pub mod session;
pub mod settings;
pub mod side;
mod stopping;
pub mod suite;
mod trials;
mod turns;
