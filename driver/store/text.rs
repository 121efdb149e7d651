//! Turning a file into text: decompressing it, decoding it, and taking off a Markdown fence.

use crate::refusal::Checked;
use encoding_rs_io::DecodeReaderBytesBuilder;
use latfloor::error::cause;
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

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

/// A pipe can be read only once, so one whose beginning has been looked at waits here, with that beginning.
static PEEKED: Mutex<BTreeMap<PathBuf, Source>> = Mutex::new(BTreeMap::new());

type Source = Box<dyn Read + Send>;

/// A file, or standard input for `-`.
fn source(path: &Path) -> Checked<Source> {
    Ok(
        match PEEKED
            .lock()
            .ok()
            .and_then(|mut peeked| peeked.remove(path))
        {
            Some(source) => source,
            None if path == Path::new("-") => Box::new(io::stdin()),
            None => Box::new(File::open(path).map_err(|error| cause(&error))?),
        },
    )
}

/// The first few kilobytes as text. A pipe can still be read whole afterwards.
pub fn head(path: &Path) -> Checked<String> {
    const BYTES: u64 = 16 << 10;
    let mut source = source(path)?;
    let mut raw = Vec::new();
    let _ = source.by_ref().take(BYTES).read_to_end(&mut raw);
    if let (false, Ok(mut peeked)) = (path.is_file(), PEEKED.lock()) {
        peeked.insert(
            path.into(),
            Box::new(Cursor::new(raw.clone()).chain(source)),
        );
    }

    let mut text = Vec::new();
    let _ = as_text(Box::new(Cursor::new(raw)))?
        .take(BYTES)
        .read_to_end(&mut text);
    Ok(decode(&text).into())
}

/// Reads all of a source, and decompresses it if it is in gzip format.
pub fn bytes_of(path: &Path) -> Checked<Vec<u8>> {
    let bytes = within_limit(source(path)?, path.metadata().map_or(0, |file| file.len()))?;
    if !bytes.starts_with(&[0x1f, 0x8b]) {
        return Ok(bytes);
    }
    within_limit(flate2::bufread::MultiGzDecoder::new(&bytes[..]), 0)
        .map_err(|why| format!("it can't be unpacked: {why}"))
}

/// As `bytes_of` and `decode`, for a file of any length that is read as it goes.
fn as_text(source: Source) -> Checked<Box<dyn BufRead>> {
    let mut source: Box<dyn BufRead> = Box::new(BufReader::new(source));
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

/// Hands over each line that is not blank, with its number, until `take` gives an error. If a compressed file
/// ends too early, it returns the number of the first line that is missing.
pub fn each_line(
    path: &Path,
    mut take: impl FnMut(usize, &str) -> Checked,
) -> Checked<Option<usize>> {
    let mut source = as_text(source(path)?)?;
    let mut bytes = Vec::new();
    let mut number = 0;
    loop {
        let room = LONGEST_LINE + 1 - bytes.len() as u64;
        match (&mut source).take(room).read_until(b'\n', &mut bytes) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                return Ok(Some(number + 1));
            }
            Err(error) => return Err(cause(&error)),
            Ok(_) if bytes.is_empty() => return Ok(None),
            Ok(_) => {}
        }

        // Some programs end a line with a carriage return alone.
        let mut whole = bytes.len();
        if whole as u64 > LONGEST_LINE {
            let end = bytes.iter().rposition(|byte| *byte == b'\r');
            whole = 1 + end.ok_or(format!(
                "line {} is longer than the limit of 4 MiB",
                number + 1
            ))?;
        }
        for line in decode(bytes[..whole].trim_ascii_end()).split('\r') {
            number += 1;
            if !line.trim().is_empty() {
                take(number, line.trim_end())?;
            }
        }
        bytes.drain(..whole);
    }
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
