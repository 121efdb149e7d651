//! The report of a watch's logs. Times are in nanoseconds since 1970.

mod charts;
mod coincidence;
mod events;
mod mixing;
mod spans;
mod summary;
mod tally;
#[cfg(test)]
mod tests;
mod view;

pub use summary::Night;

use super::log;
use crate::refusal::Checked;
use std::path::{Path, PathBuf};
use tally::Tally;

/// `own_events` is the file of `--events`.
pub fn read(logs: &[PathBuf], own_events: Option<&Path>) -> Checked<Night> {
    let mut tally = Tally::default();
    for path in logs {
        tally.night.damaged_lines += log::read(path, |line| tally.add(line))?;
    }
    tally.add_lasting()?;
    if let Some(path) = own_events {
        let mut counter = tally.event_counter();
        events::read(path, |event| counter.add(event))?;
        tally.night.events = Some(counter.finish());
    }
    Ok(tally.finish())
}
