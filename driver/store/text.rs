//! From a file, as other programs and people have left it, to the text of a record.

use crate::refusal::Checked;
use latfloor::error::cause;
use std::borrow::Cow;
use std::io::Read;
use std::path::Path;

/// A default run's record is under a megabyte.
const MOST_BYTES: u64 = 64 << 20;
const TOO_LARGE: &str = "it is larger than the limit of 64 MiB";

fn within_limit(source: impl Read, expected: u64) -> Checked<Vec<u8>> {
    if expected > MOST_BYTES {
        return Err(TOO_LARGE.into());
    }
    let mut bytes = Vec::with_capacity(expected as usize + 1);
    source
        .take(MOST_BYTES + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| cause(&error))?;
    if bytes.len() as u64 > MOST_BYTES {
        Err(TOO_LARGE.into())
    } else {
        Ok(bytes)
    }
}

/// `-` is standard input. What gzip has packed is unpacked.
pub fn bytes_of(path: &Path) -> Checked<Vec<u8>> {
    let bytes = if path == Path::new("-") {
        within_limit(std::io::stdin().lock(), 0)?
    } else {
        let file = std::fs::File::open(path).map_err(|error| cause(&error))?;
        within_limit(&file, file.metadata().map_or(0, |file| file.len()))?
    };
    if !bytes.starts_with(&[0x1f, 0x8b]) {
        return Ok(bytes);
    }
    within_limit(flate2::bufread::MultiGzDecoder::new(&bytes[..]), 0)
        .map_err(|why| format!("it can't be unpacked: {why}"))
}

/// JSON starts with an ASCII character, so a zero among the first two bytes gives UTF-16 away even
/// without a mark.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, &'static str> {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let (pairs, rest) = bytes.as_chunks();
        let text =
            char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<String, _>>();
        text.ok()
            .filter(|_| rest.is_empty())
            .map(Cow::Owned)
            .ok_or("it is cut short, or is not text")
    };
    match bytes {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => utf16(u16::from_be_bytes),
        _ => std::str::from_utf8(bytes)
            .map(Cow::Borrowed)
            .map_err(|error| match error.error_len() {
                None => "it is cut short",
                Some(_) => "it is not UTF-8 or UTF-16 text",
            }),
    }
}

/// The first JSON object inside a Markdown fence, or else the whole text.
pub fn unfence(text: &str) -> &str {
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.starts_with('{') {
        return text;
    }

    let mut start = None;
    let mut position = 0;
    for line in text.split_inclusive('\n') {
        if line.trim_start().starts_with("```") || line.trim_start().starts_with("~~~") {
            match start.take().map(|start| text[start..position].trim()) {
                Some(block) if block.starts_with('{') => return block,
                Some(_) => {}
                None => start = Some(position + line.len()),
            }
        }
        position += line.len();
    }
    text
}
