//! Telling a watch's log from a record.

use super::text;
use std::path::Path;

const KINDS: [&str; 6] = ["watch", "stall", "storm", "waits", "interval", "missed"];

/// Whether the file is a watch's log, and not a record. A line's type lies within its head, even with its keys sorted.
pub fn is_log(path: &Path) -> bool {
    let head = text::head(path).unwrap_or_default().replace(' ', "");
    KINDS
        .iter()
        .any(|kind| head.contains(&format!("\"type\":\"{kind}\"")))
}
