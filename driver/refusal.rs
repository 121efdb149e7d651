//! Refusing to begin.

use latfloor::error::cause;
use std::io;
use std::path::Path;

/// The error is a wrong argument or an unreadable input, found before anything was measured.
pub type Checked<T = ()> = Result<T, String>;

/// For `map_err`: "can't write PATH: the cause".
pub fn cannot(action: &str, path: &Path) -> impl Fn(io::Error) -> String {
    move |error| format!("can't {action} {}: {}", path.display(), cause(&error))
}

/// Why a record, a campaign or a log from a later release can't be read.
pub fn newer_format(theirs: u64, ours: u64) -> String {
    format!("its format, {theirs}, is newer than this latfloor's, {ours}; upgrade latfloor")
}
