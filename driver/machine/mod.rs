//! What a record says of its machine: its facts, the mitigations that its kernel runs, and its figures.

pub mod facts;
pub mod mitigations;
pub mod runs;
