//! Turning a file into text: decompressing it, decoding it, and taking off a Markdown fence.

use crate::refusal::Checked;
use encoding_rs_io::DecodeReaderBytesBuilder;
use latfloor::error::cause;
use std::borrow::Cow;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

/// A default run's record is under a megabyte.
const MOST_BYTES: u64 = 64 << 20;
const LONGEST_LINE: u64 = 4 << 20;
const TOO_LARGE: &str = "it is larger than the limit of 64 MiB";

/// `expected` is the size if that is known beforehand, and otherwise 0.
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

/// Reads a file, or standard input for `-`, and decompresses it if it is in gzip format.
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

/// As `bytes_of` and `decode`, for a file of any length that is read as it goes.
pub fn open(path: &Path) -> Checked<Box<dyn BufRead>> {
    let mut source: Box<dyn BufRead> = if path == Path::new("-") {
        Box::new(std::io::stdin().lock())
    } else {
        Box::new(BufReader::new(
            std::fs::File::open(path).map_err(|error| cause(&error))?,
        ))
    };
    if source
        .fill_buf()
        .map_err(|error| cause(&error))?
        .starts_with(&[0x1f, 0x8b])
    {
        source = Box::new(BufReader::new(flate2::bufread::MultiGzDecoder::new(source)));
    }
    let decoded = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(source);
    Ok(Box::new(BufReader::with_capacity(1 << 16, decoded)))
}

/// Hands over each line that is not blank, with its number, until `take` gives an error.
pub fn each_line(path: &Path, mut take: impl FnMut(usize, &str) -> Checked) -> Checked {
    let mut source = open(path)?;
    let mut bytes = Vec::new();
    let mut number = 0;
    loop {
        bytes.clear();
        let length = (&mut source)
            .take(LONGEST_LINE + 1)
            .read_until(b'\n', &mut bytes);
        match length.map_err(|error| cause(&error))? as u64 {
            0 => break,
            length if length > LONGEST_LINE => {
                return Err(format!(
                    "line {} is longer than the limit of 4 MiB",
                    number + 1
                ));
            }
            _ => {}
        }

        // Some programs end a line with a carriage return alone.
        for line in decode(bytes.trim_ascii_end()).split('\r') {
            number += 1;
            if !line.trim().is_empty() {
                take(number, line.trim())?;
            }
        }
    }
    Ok(())
}

/// Reads UTF-8, or UTF-16 if a byte-order mark says so. Each invalid byte becomes U+FFFD.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let (text, _encoding, _had_errors) = encoding_rs::UTF_8.decode(bytes);
    text
}

/// Neither JSON nor TOML allows a zero byte. Their parsers would point at it without saying why it
/// is there, and the user can't see it in an editor.
pub fn refuse_zero_bytes(text: &str) -> Checked {
    if text.contains('\0') {
        return Err(
            "it holds zero bytes, so it is binary, or UTF-16 without a byte-order mark; save it \
             as UTF-8"
                .into(),
        );
    }
    Ok(())
}

/// The first JSON object inside a Markdown fence, or else the whole text.
pub fn unfence(text: &str) -> &str {
    let text = text.trim();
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
