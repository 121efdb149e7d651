//! One run: its table, its findings, and its place among reference machines.

mod beside_references;
pub mod brief;
pub mod charts;
pub mod finding_words;
pub mod findings;
mod headlines;
pub mod host;
pub mod list;
pub mod reference;

mod subjects;
mod table;
pub mod view;
