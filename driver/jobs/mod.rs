//! A folder for each job, with all that only it needs: its files, its rules, their sentences and its charts.

pub mod boots;
pub mod compare;
pub mod cost;
pub mod explain;
pub mod export;
pub mod fleet;
pub mod history;
pub mod limits;
pub mod mitigations;
pub mod summary;
pub mod sweep;
#[cfg(test)]
mod tests;
pub mod watch;
