//! A campaign of boots, which prices kernel parameters by measuring with them and without.

pub mod booting;
mod charts;
mod configuration;
mod costs;
mod editing;
pub mod folder;
pub mod parameters;
mod plan;
mod recognising;
pub mod report;
pub mod step;
#[cfg(test)]
mod tests;
pub mod unattended;

pub use plan::{Campaign, UNFILED};
