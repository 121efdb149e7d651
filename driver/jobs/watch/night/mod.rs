//! The report of a watch's logs. Times are in nanoseconds since 1970.

mod charts;
mod losses;
mod matching;
mod mixing;
mod spans;
mod summary;
mod tally;
#[cfg(test)]
mod tests;
mod verdict;
#[cfg(test)]
mod verdict_tests;
mod view;

pub use summary::Night;

use super::{log, requests};
use crate::refusal::Checked;
use std::path::PathBuf;
use tally::Tally;

pub fn read(logs: &[PathBuf], options: &requests::Options) -> Checked<Night> {
    if options.events.len() > 1 {
        return Err("--events takes one file; join several, as in zcat -f A B | latfloor report LOG --events -".into());
    }
    let mut tally = Tally::new(!options.events.is_empty());
    for path in logs {
        tally.night.damaged_lines += log::read(path, |line| tally.add(line))?;
    }
    tally.add_lasting()?;
    let Some(path) = options.events.first() else {
        return Ok(tally.finish());
    };

    let mut matcher = tally.matcher(options);
    let mut night = tally.finish();
    let watched = night.watched.extent().unwrap_or_default();
    let reading = requests::read(path, options, watched, |request| matcher.add(request))?;
    night.conclude(matcher.finish(), reading);
    Ok(night)
}
