//! Reading records, which may have passed through other systems and other hands.

use crate::refusal::Checked;
use latfloor::error::cause;
use latfloor::record::encoding::{self, Damage};
use latfloor::record::{Case, FORMAT, Record};
use latfloor::term::naming::Named;
use std::borrow::Cow;
use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};

/// A default run's record is about half a megabyte.
const MOST_BYTES: u64 = 64 << 20;
const TOO_LARGE: &str = "it is larger than the limit of 64 MiB";
const MOST_CASES: usize = 2000;
/// Of all histograms together, once inflated.
const MOST_HISTOGRAM_BYTES: usize = 8 << 20;
/// Thirty years.
const LONGEST_NS: f64 = 1e18;

/// JSON starts with an ASCII character, so a zero among the first two bytes gives UTF-16 away even
/// without a mark.
fn to_text(bytes: &[u8]) -> Result<Cow<'_, str>, &'static str> {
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

/// Just enough to tell what kind of file this is.
#[derive(serde::Deserialize)]
struct Outline {
    format: Option<serde_json::Value>,
    cases: Option<serde::de::IgnoredAny>,
}

fn check_outline(text: &str) -> Checked {
    let outline: Outline = serde_json::from_str(text).map_err(|error| match error.classify() {
        serde_json::error::Category::Eof => "it is cut short".into(),
        serde_json::error::Category::Data => "it is not a latfloor record".into(),
        _ => format!("it is not JSON: {error}"),
    })?;
    match outline.format.as_ref().and_then(serde_json::Value::as_u64) {
        Some(newer) if newer > u64::from(FORMAT) => Err(format!(
            "its format, {newer}, is newer than this latfloor's, {FORMAT}; upgrade latfloor"
        )),
        Some(1..) if outline.cases.is_some() => Ok(()),
        None if outline.format.is_some() && outline.cases.is_some() => {
            Err("its \"format\" is not written as a whole number".into())
        }
        _ => Err("it is not a latfloor record: it lacks \"format\" or \"cases\"".into()),
    }
}

fn describe(damage: Damage) -> &'static str {
    match damage {
        Damage::CutShort => "it is cut short",
        Damage::NotBase64 => "it is not base64",
        Damage::OtherEncoding => "it is not a compressed V2 HdrHistogram",
        Damage::WrongLength => "its length is not the one that it states",
        Damage::Corrupt => "its compressed data is corrupt",
        Damage::TooLarge => "it inflates past the limit of 1 MiB",
        Damage::WrongHeader => "its header is wrong",
        Damage::ImpossibleValue => "it holds an impossible value",
        Damage::ImpossibleCount => "it holds an impossible count",
    }
}

fn check_case(case: &Case, histogram_bytes: &mut usize) -> Checked {
    let per_cpu = case
        .stalls
        .iter()
        .flat_map(|stalls| &stalls.per_cpu)
        .map(|cpu| &cpu.ns);
    let summaries = case
        .ns
        .iter()
        .chain(case.rounds.iter().map(|round| &round.ns))
        .chain(per_cpu);
    if case.batch == 0
        || summaries
            .flat_map(|ns| ns.values())
            .flatten()
            .any(|ns| !(0.0..LONGEST_NS).contains(&ns))
    {
        return Err(format!("{} has an impossible time or batch", case.title()));
    }
    let floors = case.floor.iter().chain(&case.other_floors);
    let is_time = |ns: f64| ns > 0.0 && ns < LONGEST_NS;
    for floor in floors {
        if !is_time(floor.ns) || !floor.rounds.iter().all(|round| is_time(round.ns)) {
            return Err(format!("{} has an impossible floor", case.title()));
        }
    }

    let populations = case
        .populations
        .iter()
        .flat_map(|both| both.alone.iter().chain(&both.shared));
    for text in populations
        .flat_map(|population| &population.histogram)
        .chain(&case.histogram)
    {
        let damaged = |why| {
            format!(
                "the histogram of {} is damaged: {}",
                case.title(),
                describe(why)
            )
        };
        *histogram_bytes += encoding::decode_counting_bytes(text).map_err(damaged)?.1;
    }
    if *histogram_bytes > MOST_HISTOGRAM_BYTES {
        Err("its histograms inflate past the limit of 8 MiB".into())
    } else {
        Ok(())
    }
}

pub fn parse(bytes: &[u8]) -> Checked<Record> {
    let text = to_text(bytes)?;
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.is_empty() {
        return Err("it is empty".into());
    }
    // The second pass is only for saying what is wrong, so a good record is read once.
    let mut record = match serde_json::from_str::<Record>(text) {
        Ok(record) if record.format == FORMAT && !record.cases.is_empty() => record,
        other => {
            check_outline(text).and(other.map_err(|error| format!("it is damaged: {error}")))?
        }
    };
    if record.cases.len() > MOST_CASES {
        return Err(format!("it has more cases than the limit of {MOST_CASES}"));
    }
    let mut seen = HashSet::new();
    let mut histogram_bytes = 0;
    for case in &record.cases {
        check_case(case, &mut histogram_bytes)?;
        if !seen.insert((&case.id, case.implementation)) {
            return Err(format!("it holds {} twice", case.title()));
        }
    }
    super::migrate::bring_up_to_date(&mut record);
    Ok(record)
}

fn bytes_of(path: &Path) -> Checked<Vec<u8>> {
    let file = std::fs::File::open(path).map_err(|error| cause(&error))?;
    let size = Some(file.metadata().map_or(0, |file| file.len()))
        .filter(|size| *size <= MOST_BYTES)
        .ok_or(TOO_LARGE)?;
    let mut bytes = Vec::with_capacity(size as usize + 1);
    file.take(MOST_BYTES + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| cause(&error))?;
    if bytes.len() as u64 > MOST_BYTES {
        Err(TOO_LARGE.into())
    } else {
        Ok(bytes)
    }
}

pub fn record(path: &Path) -> Checked<Record> {
    bytes_of(path)
        .and_then(|bytes| parse(&bytes))
        .map_err(|why| format!("can't read {}: {why}", path.display()))
}

/// The path itself, or the `.json` files in it if it is a folder.
pub fn files_in(path: &Path) -> Checked<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let entries = std::fs::read_dir(path)
        .map_err(|error| format!("can't read {}: {}", path.display(), cause(&error)))?;
    let visible = entries
        .flatten()
        .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
        .map(|entry| entry.path());
    let mut files: Vec<PathBuf> = visible
        .filter(|file| {
            file.extension()
                .is_some_and(|end| end.eq_ignore_ascii_case("json"))
        })
        .collect();
    files.sort();
    if files.is_empty() {
        Err(format!("there is no record (*.json) in {}", path.display()))
    } else {
        Ok(files)
    }
}

/// Reads on a few threads. `keep` takes what is needed of each record, so that they need not all
/// fit in memory.
pub fn each<T: Send>(
    files: &[PathBuf],
    keep: impl Fn(&Path, Record) -> T + Sync,
) -> Checked<Vec<T>> {
    let threads = std::thread::available_parallelism()
        .map_or(1, usize::from)
        .min(8);
    let read = |files: &[PathBuf]| {
        files
            .iter()
            .map(|file| Ok(keep(file, record(file)?)))
            .collect::<Checked<Vec<T>>>()
    };
    std::thread::scope(|scope| {
        let start = |share| {
            std::thread::Builder::new()
                .spawn_scoped(scope, move || read(share))
                .map_err(|_| share)
        };
        let started: Vec<_> = files
            .chunks(files.len().div_ceil(threads).max(1))
            .map(start)
            .collect();
        let mut kept = Vec::with_capacity(files.len());
        for share in started {
            kept.extend(share.map_or_else(read, |thread| {
                thread.join().unwrap_or(Err("a reading thread died".into()))
            })?);
        }
        Ok(kept)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::specimen::REAL;
    use serde_json::Value;

    #[test]
    fn windows_and_editors_change_nothing() {
        let mut sorted: Value = serde_json::from_str(REAL).unwrap();
        sorted["a key from the future"] = "ignored".into();
        let pretty = serde_json::to_string_pretty(&sorted)
            .unwrap()
            .replace('\n', "\r\n");
        let marked = format!("\u{feff}{pretty}");
        let wide = |text: &str, bytes: fn(u16) -> [u8; 2]| {
            text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>()
        };
        let forms = [
            wide(&marked, u16::to_le_bytes),
            wide(&marked, u16::to_be_bytes),
            wide(&pretty, u16::to_le_bytes),
            marked.into(),
            pretty.into(),
        ];
        let original = parse(REAL.as_bytes()).unwrap();
        assert!(
            forms
                .iter()
                .all(|form| parse(form).as_ref() == Ok(&original))
        );
    }

    #[test]
    fn each_kind_of_bad_file_gets_its_cause() {
        let one_case = |fields: &str| {
            format!(r#"{{"format":1,"cases":[{{"id":"a/b","impl":"c","status":"ok",{fields}}}]}}"#)
        };
        for (text, expected) in [
            (" \n", "empty"),
            (&REAL[..REAL.find("cases").unwrap()], "cut short"),
            ("a,b\n1,2", "not JSON"),
            ("[]", "not a latfloor record"),
            (r#"{"results":[]}"#, "not a latfloor record"),
            (r#"{"format":2,"cases":{"all":"new"}}"#, "newer"),
            (r#"{"format":"1","cases":[]}"#, "whole number"),
            (
                &one_case(r#""histogram":"HISTFAAA""#),
                "histogram of a/b (C) is damaged",
            ),
            (&one_case(r#""ns":{"p50":-1}"#), "impossible"),
            (&one_case(r#""samples":"many""#), "damaged"),
        ] {
            assert!(
                parse(text.as_bytes()).unwrap_err().contains(expected),
                "{expected}"
            );
        }
    }
}
