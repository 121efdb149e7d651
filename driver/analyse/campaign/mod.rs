//! A campaign of boots: its configurations, which comes next, and which one a boot turned out to
//! be.

mod configuration;
pub mod costs;
pub mod editing;
mod parameters;
mod plan;
mod recognising;
#[cfg(test)]
mod tests;

pub use configuration::{BootConfiguration, survives_kexec};
pub use plan::{Campaign, UNFILED};
pub use recognising::Unrecognised;
