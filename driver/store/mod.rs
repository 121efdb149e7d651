//! Reading and saving records, campaigns and limits files.

pub mod date;
pub mod destination;
pub mod folders;
pub mod logs;
mod migrate;
pub mod origin;
pub mod outputs;
pub mod read;
pub mod save;
pub mod selection;
pub mod text;
