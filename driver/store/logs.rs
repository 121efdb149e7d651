//! Telling a watch's log from a record.

use super::text;
use std::io::{self, BufRead, Read};
use std::path::Path;

const KINDS: [&str; 5] = ["watch", "stall", "storm", "interval", "missed"];
/// A line's type lies within this many bytes, even with its keys sorted.
const BYTES_PEEKED: u64 = 16 << 10;

fn has_a_lines_type(head: &[u8]) -> bool {
    let head = text::decode(head).replace(' ', "");
    KINDS
        .iter()
        .any(|kind| head.contains(&format!("\"type\":\"{kind}\"")))
}

/// Whether the file is a watch's log, and not a record. Of pipes, only standard input can be looked into
/// without using it up.
pub fn is_log(path: &Path) -> bool {
    if path == Path::new("-") {
        return io::stdin().lock().fill_buf().is_ok_and(has_a_lines_type);
    }
    let mut head = Vec::new();
    if path.is_file()
        && let Ok(source) = text::open(path)
    {
        let _ = source.take(BYTES_PEEKED).read_to_end(&mut head);
    }
    has_a_lines_type(&head)
}
