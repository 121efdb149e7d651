//! Planning a run, launching its rounds, and merging them into records.

pub mod background;
pub mod boots;
pub mod deciding;
pub mod experiments;
mod group;
mod job;
mod launch;
pub mod load;
mod lookout;
mod merge;
mod observed;
pub mod pace;
mod plan;
mod process;
mod programs;
mod quiet;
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
mod votes;
mod warning;
