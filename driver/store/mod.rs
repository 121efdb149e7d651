//! Reading and saving records, campaigns and limits files.

pub mod campaign;
pub mod date;
pub mod destination;
pub mod events;
pub mod folders;
pub mod limits;
pub mod log;
mod migrate;
pub mod outputs;
pub mod read;
pub mod rule;
pub mod save;
pub mod selection;
mod text;
