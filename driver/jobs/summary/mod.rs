//! One run: its table, its findings, and its place among reference machines.

pub mod brief;
pub mod charts;
pub mod finding_words;
pub mod findings;
pub mod headlines;
pub mod host;
pub mod list;
pub mod reference;
pub mod references;
pub mod subjects;
pub mod table;
pub mod view;
