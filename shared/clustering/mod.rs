//! Which CPUs are near each other, judged from a matrix of core-to-core latencies.
//!
//! A CPU is given by its position in the matrix, which need not be its number.

pub mod pairs;
pub mod tiers;
pub mod topology;
