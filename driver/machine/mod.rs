//! What a record says of its machine: its facts, and the mitigations that its kernel runs.

pub mod facts;
pub mod mitigations;
