//! A campaign of boots: its configurations, which comes next, and which one a boot turned out to
//! be.

pub mod booting;
pub mod charts;
mod configuration;
pub mod costs;
pub mod editing;
pub mod folder;
pub mod json;
mod parameters;
mod plan;
mod recognising;
#[cfg(test)]
mod tests;
pub mod view;

pub use configuration::{BootConfiguration, survives_kexec};
pub use plan::{Campaign, UNFILED};
pub use recognising::Unrecognised;
