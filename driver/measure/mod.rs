//! Planning a run, launching its rounds, and merging them into records.

pub mod background;
mod job;
mod launch;
pub mod load;
mod merge;
mod observed;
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
mod settings;
mod side;
mod stopping;
pub mod suite;
