//! Reading the requests in an application's own log.

mod durations;
mod fields;
mod layouts;
mod options;
mod reader;
#[cfg(test)]
mod tests;
mod written;

pub use options::{LoggedAt, Options};
pub use reader::{Reading, Request, read};
