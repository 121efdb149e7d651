//! Trying the remedies that need no change to the machine.

pub mod charts;
pub mod experiments;
pub mod json;
pub mod remedies;
pub mod view;
