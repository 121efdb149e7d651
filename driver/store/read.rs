//! Reading and validating records, which other programs or people may have edited.

use super::text;
use crate::refusal::{Checked, newer_format};
use latfloor::record::{Case, FORMAT, Record, encoding};
use latfloor::term::{self, naming::Named};
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::error::Category;
use serde_json::value::RawValue;
use std::collections::HashSet;
use std::path::Path;

const MOST_CASES: usize = 2000;
/// A parsed value takes up to a hundred times the memory of its text, so these are counted first. The longest
/// run that can be made has under a million objects.
const MOST_OBJECTS_AND_LISTS: usize = 1_000_000;
const MOST_VALUES: usize = 8_000_000;
/// Mending whole numbers takes a tree of all values, which is larger still.
const MOST_VALUES_MENDED: usize = 400_000;
/// A text up to this long is parsed at once, because it can't hold too much.
const ORDINARY_BYTES: usize = 2 << 20;
/// The limit on all of a record's histograms together, once they are decompressed.
const MOST_HISTOGRAM_BYTES: usize = 8 << 20;
/// About thirty years. A longer time can only come from a damaged file.
const LONGEST_NS: f64 = 1e18;

/// Just enough to tell what kind of file this is.
#[derive(serde::Deserialize)]
struct Outline {
    format: Option<Box<RawValue>>,
    cases: Option<IgnoredAny>,
}

/// Counts the cases, and keeps nothing of them.
#[derive(serde::Deserialize)]
struct CaseCount {
    cases: Vec<IgnoredAny>,
}

fn too_many_cases() -> String {
    format!("it has more cases than the limit of {MOST_CASES}")
}

fn refuse_too_many_values(bytes: &[u8]) -> Checked {
    let count = |is_it: fn(&&u8) -> bool| bytes.iter().filter(is_it).count();
    if count(|byte| matches!(byte, b'{' | b'[')) > MOST_OBJECTS_AND_LISTS {
        return Err("it has more than the limit of a million objects and lists".into());
    }
    if count(|byte| **byte == b',') > MOST_VALUES {
        return Err("it has more than the limit of 8 million values".into());
    }
    Ok(())
}

#[derive(Debug, PartialEq)]
pub enum Unreadable {
    /// The file is empty, or is some other kind of file.
    NoRecord(String),
    /// The file may well be a record, but it can't be used.
    Damaged(String),
}

impl From<String> for Unreadable {
    fn from(why: String) -> Self {
        Self::Damaged(why)
    }
}

impl Unreadable {
    pub fn why(&self) -> &str {
        let (Self::NoRecord(why) | Self::Damaged(why)) = self;
        why
    }

    pub fn explain(&self, path: &Path) -> String {
        format!("can't read {}: {}", path.display(), self.why())
    }

    pub fn warn_left_out(&self, path: &Path) {
        term::note(&format!(
            "warning: left out {}: {}",
            path.display(),
            self.why()
        ));
    }
}

fn check_outline(text: &str) -> Result<(), Unreadable> {
    use Unreadable::{Damaged, NoRecord};
    let outline: Outline = serde_json::from_str(text).map_err(|error| match error.classify() {
        Category::Eof => Damaged("it is cut short".into()),
        Category::Data => NoRecord("it is not a latfloor record".into()),
        _ if text.starts_with("{\"type\":\"watch\"") => {
            NoRecord("it is a watch's log, which only report and export read".into())
        }
        _ if text.contains("\"format\"") => Damaged(format!("it is not JSON: {error}")),
        _ => NoRecord(format!("it is not JSON: {error}")),
    })?;
    let number = outline
        .format
        .as_ref()
        .and_then(|raw| raw.get().parse::<f64>().ok());
    let whole = number.filter(|number| number.fract() == 0.0);
    match whole.map(|number| number as u64) {
        Some(newer) if newer > FORMAT.into() => Err(Damaged(newer_format(newer, FORMAT.into()))),
        Some(1..) if outline.cases.is_some() => Ok(()),
        None if outline.format.is_some() && outline.cases.is_some() => Err(Damaged(
            "its \"format\" is not written as a whole number".into(),
        )),
        _ => Err(NoRecord(
            "it is not a latfloor record: it lacks \"format\" or \"cases\"".into(),
        )),
    }
}

/// Many JSON tools have only floating-point numbers, and write a count as `235386.0`.
fn restore_whole_numbers(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(restore_whole_numbers),
        Value::Object(fields) => fields.values_mut().for_each(restore_whole_numbers),
        Value::Number(number) if number.is_f64() => {
            let float = number.as_f64().unwrap_or(f64::NAN);
            if float.fract() == 0.0 && float.abs() < 9e15 {
                *value = (float as i64).into();
            }
        }
        _ => {}
    }
}

/// An ordinary record is parsed once. Any other is parsed again, to restore its whole numbers or to
/// find out what is wrong with it.
fn deserialize(text: &str) -> Result<Record, Unreadable> {
    if text.len() > ORDINARY_BYTES
        && serde_json::from_str(text).is_ok_and(|count: CaseCount| count.cases.len() > MOST_CASES)
    {
        return Err(too_many_cases().into());
    }

    let mut parsed = Record::from_json(text);
    if !parsed
        .as_ref()
        .is_ok_and(|record| record.format == FORMAT && !record.cases.is_empty())
    {
        check_outline(text)?;
    }
    if let Err(error) = &parsed
        && error.to_string().contains("floating point")
        && text.matches(['{', ',']).count() <= MOST_VALUES_MENDED
        && let Ok(mut value) = serde_json::from_str(text)
    {
        restore_whole_numbers(&mut value);
        parsed = Record::from_json(&value.to_string());
    }
    Ok(parsed.map_err(|error| format!("it is damaged: {error}"))?)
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
    if case
        .matrix
        .as_ref()
        .is_some_and(|matrix| !matrix.is_square())
    {
        return Err(format!(
            "the matrix of {} does not fit its CPUs",
            case.title()
        ));
    }

    let is_time = |ns: f64| ns > 0.0 && ns < LONGEST_NS;
    for floor in case.floor.iter().chain(&case.other_floors) {
        if !is_time(floor.ns) || !floor.rounds.iter().all(|round| is_time(round.ns)) {
            return Err(format!("{} has an impossible floor", case.title()));
        }
    }

    let populations = case
        .populations
        .iter()
        .flat_map(|both| both.alone.iter().chain(&both.shared).chain(&both.crowded));
    for text in populations
        .flat_map(|population| &population.histogram)
        .chain(&case.histogram)
    {
        let damaged = |why| format!("the histogram of {} is damaged: {why}", case.title());
        *histogram_bytes += encoding::decode_counting_bytes(text).map_err(damaged)?.1;
    }
    if *histogram_bytes > MOST_HISTOGRAM_BYTES {
        Err("its histograms inflate past the limit of 8 MiB".into())
    } else {
        Ok(())
    }
}

pub fn parse(bytes: &[u8]) -> Result<Record, Unreadable> {
    if bytes.len() > ORDINARY_BYTES {
        refuse_too_many_values(bytes)?;
    }
    let text = text::decode(bytes);
    if let Err(why) = text::refuse_zero_bytes(&text) {
        let starts_like_a_record = text.trim_start_matches('\0').starts_with('{');
        return Err(if starts_like_a_record {
            Unreadable::Damaged(why)
        } else {
            Unreadable::NoRecord(why)
        });
    }

    let text = text::unfence(&text);
    if text.is_empty() {
        return Err(Unreadable::NoRecord("it is empty".into()));
    }

    let mut record = deserialize(text)?;
    if record.cases.len() > MOST_CASES {
        return Err(too_many_cases().into());
    }
    let mut seen = HashSet::new();
    let mut histogram_bytes = 0;
    for case in &record.cases {
        check_case(case, &mut histogram_bytes)?;
        if !seen.insert((&case.id, case.implementation)) {
            return Err(format!("it holds {} twice", case.title()).into());
        }
    }
    super::migrate::bring_up_to_date(&mut record);
    Ok(record)
}

pub fn file(path: &Path) -> Result<Record, Unreadable> {
    parse(&text::bytes_of(path)?)
}

pub fn record(path: &Path) -> Checked<Record> {
    file(path).map_err(|fault| fault.explain(path))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::specimen::REAL;

    fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(bytes).collect()
    }

    #[test]
    fn utf16_without_a_byte_order_mark_is_named_as_the_cause() {
        for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
            let fault = parse(&utf16(REAL, bytes)).unwrap_err();
            assert!(matches!(fault, Unreadable::Damaged(_)));
            assert!(fault.why().contains("UTF-16 without a byte-order mark"));
        }
    }

    #[test]
    fn a_byte_that_is_not_utf8_costs_only_its_character() {
        let record = parse(b"{\"format\":1,\"label\":\"50 \xb5s\",\"cases\":[]}").unwrap();
        assert_eq!(record.label.unwrap(), "50 \u{fffd}s");
    }

    #[test]
    fn windows_and_editors_change_nothing() {
        let mut sorted: Value = serde_json::from_str(REAL).unwrap();
        sorted["a key from the future"] = "ignored".into();
        let pretty = serde_json::to_string_pretty(&sorted)
            .unwrap()
            .replace('\n', "\r\n");
        let marked = format!("\u{feff}{pretty}");
        let forms = [
            utf16(&marked, u16::to_le_bytes),
            utf16(&marked, u16::to_be_bytes),
            format!("Here it is:\n```sh\nlatfloor run\n```\n```json\r\n{pretty}\r\n```\nThanks")
                .into(),
            REAL.replace("\"format\":1,", "\"format\":1.0,")
                .replace("\"batch\":1,", "\"batch\":1.0,")
                .into(),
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
    fn too_many_parts_are_refused_before_they_are_parsed() {
        for (part, count, limit) in [
            ("{}", 1_100_000, "a million objects"),
            ("{}", 800_000, "2000"),
            ("0", 8_100_000, "8 million"),
        ] {
            let text = format!(
                r#"{{"format":1,"cases":[{}{part}]}}"#,
                format!("{part},").repeat(count)
            );
            assert!(
                parse(text.as_bytes()).unwrap_err().why().contains(limit),
                "{limit}"
            );
        }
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
                parse(text.as_bytes()).unwrap_err().why().contains(expected),
                "{expected}"
            );
        }
    }
}
