//! Reading and saving records.

pub mod destination;
mod migrate;
pub mod read;
pub mod save;
