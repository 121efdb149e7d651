//! Trying the remedies that need no change to the machine.

pub mod experiments;
pub mod remedies;
pub mod report;
