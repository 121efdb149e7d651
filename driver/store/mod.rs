//! Reading and saving records.

pub mod campaign;
pub mod destination;
pub mod folders;
pub mod limits;
mod migrate;
pub mod read;
pub mod rule;
pub mod save;
mod text;
