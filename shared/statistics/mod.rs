//! The general mathematics, which knows nothing of records.

pub mod estimate;
pub mod order;
pub mod sorting;
