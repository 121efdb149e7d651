//! What several formats need to know of a record.

use crate::store::date;
use latfloor::record::Record;
use std::time::UNIX_EPOCH;

/// When the run started, in seconds since 1970.
pub fn start_s(record: &Record) -> Option<u64> {
    let since_1970 = date::started(record)?.duration_since(UNIX_EPOCH);
    Some(since_1970.ok()?.as_secs())
}

/// Replaces spaces, commas and the like, for the formats in which they have a meaning.
pub fn plain_name(text: &str) -> String {
    text.replace(
        |c: char| !c.is_ascii_alphanumeric() && !"/_-.".contains(c),
        "_",
    )
}
