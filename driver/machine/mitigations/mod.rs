//! Which mitigations run on a machine, what turns each off, and what they cost.

pub mod mechanism;
pub mod protection;
pub mod running;
pub mod table;
#[cfg(test)]
mod tests;
pub mod words;
