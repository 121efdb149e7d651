//! Reading the times of an application's own events, such as its slow requests.

use crate::refusal::Checked;
use crate::store::{date, text};
use latfloor::term::text::shorten;
use serde_json::Value;
use std::path::Path;

const TIME_KEYS: [&str; 7] = [
    "time",
    "timestamp",
    "ts",
    "@timestamp",
    "start",
    "date",
    "t",
];
const SECOND_NS: i64 = 1_000_000_000;
/// The years 2001 to 2096. A smaller number is something else, and a larger one is in a finer unit.
const UNIX_SECONDS: std::ops::Range<i64> = 1_000_000_000..4_000_000_000;
const NO_TIME: &str =
    "it does not begin with a time, such as 2026-03-01T02:15:07.120Z or 1772331307.120";

/// Something happened at some moment from `ns` until one `resolution_ns` later.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Event {
    /// Since 1970.
    pub ns: i64,
    pub resolution_ns: i64,
}

impl Event {
    /// `decimals` begins with the digits after the decimal point, if there are any.
    fn at(whole_ns: i64, decimals: &str) -> Self {
        let mut ns = whole_ns;
        let mut resolution_ns = SECOND_NS;
        for digit in decimals.bytes().take_while(u8::is_ascii_digit).take(9) {
            resolution_ns /= 10;
            ns = ns.saturating_add(i64::from(digit - b'0') * resolution_ns);
        }
        Self { ns, resolution_ns }
    }
}

fn from_unix_seconds(word: &str) -> Checked<Event> {
    let (whole, decimals) = word.split_once('.').unwrap_or((word, ""));
    let seconds: i64 = whole.parse().map_err(|_| NO_TIME)?;
    if seconds >= UNIX_SECONDS.end {
        return Err(format!(
            "{word} is too large for Unix seconds; if it is in milliseconds, divide it by 1,000"
        ));
    }
    if !UNIX_SECONDS.contains(&seconds) {
        return Err(NO_TIME.into());
    }
    Ok(Event::at(seconds * SECOND_NS, decimals))
}

/// `text` begins with the date, and may go on after the time.
fn from_date(text: &str) -> Checked<Event> {
    let (day, rest) = text.split_once(['T', 't', ' ']).ok_or(NO_TIME)?;
    let (clock, rest) = rest.split_at_checked("00:00:00".len()).ok_or(NO_TIME)?;
    let decimals = rest.strip_prefix(['.', ',']).unwrap_or_default();
    let rest = if decimals.is_empty() {
        rest
    } else {
        decimals.trim_start_matches(|c: char| c.is_ascii_digit())
    };

    let zone = rest
        .trim_start()
        .split([' ', '\t', ']', '"', ',', ';', '|'])
        .next()
        .unwrap_or_default();
    let digits = zone.replace(':', "");
    let offset = match zone.trim_end_matches(':') {
        "Z" | "z" | "UTC" | "GMT" => "Z",
        _ if zone.starts_with(['+', '-']) && matches!(digits.len(), 3 | 5) => &digits,
        _ => "",
    };

    let whole_ns = date::ns_since_1970(&format!("{day}T{clock}{offset}"));
    let whole_ns = whole_ns
        .filter(|_| clock.matches(':').count() == 2)
        .ok_or(NO_TIME)?;
    if offset.is_empty() {
        return Err(format!(
            "the time {day} {clock} has no zone; add Z if it is UTC, or an offset such as +01:00"
        ));
    }
    Ok(Event::at(whole_ns, decimals))
}

fn from_text(line: &str) -> Checked<Event> {
    let line = line.trim_start_matches(['[', '"']);
    if line.as_bytes().get(4) == Some(&b'-') {
        return from_date(line);
    }
    let length = line
        .find(|c: char| !c.is_ascii_digit() && c != '.')
        .unwrap_or(line.len());
    from_unix_seconds(&line[..length])
}

fn parse(line: &str) -> Checked<Event> {
    if !line.starts_with('{') {
        return from_text(line);
    }
    let object: Value =
        serde_json::from_str(line).map_err(|error| format!("it is not JSON: {error}"))?;
    match TIME_KEYS.iter().find_map(|key| object.get(key)) {
        Some(Value::String(text)) => from_text(text),
        // A number has lost its trailing zeros, which say nothing of the clock's resolution.
        Some(Value::Number(number)) if number.is_f64() => {
            from_text(&format!("{:.6}", number.as_f64().unwrap_or(0.0)))
        }
        Some(other) => from_text(&other.to_string()),
        None => Err(format!(
            "it has no time under any of the keys {}",
            TIME_KEYS.join(", ")
        )),
    }
}

pub fn read(path: &Path, mut take: impl FnMut(Event)) -> Checked {
    let read = text::each_line(path, |number, line| {
        let event =
            parse(line).map_err(|why| format!("line {number} ({}): {why}", shorten(line, 60)));
        event.map(&mut take)
    });
    let whole = read.and_then(|cut| {
        cut.map_or(Ok(()), |line| {
            Err(format!("it is cut short at line {line}"))
        })
    });
    whole.map_err(|why| format!("--events: can't read {}: {why}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_usual_way_of_writing_a_time_gives_the_same_moment() {
        for line in [
            "2026-03-01T02:15:07.120Z GET /slow 900ms",
            "[2026-03-01 03:15:07,120 +0100] slow",
            "2026-02-28T20:45:07.120-05:30,slow",
            "2026-03-01 02:15:07.120 UTC [812] LOG: duration",
            "2026-03-01 04:15:07.120+02 slow",
            "1772331307.120 slow",
            r#"{"level":"warn","ts":1772331307.12}"#,
            r#"{"time":"2026-03-01T02:15:07.120Z"}"#,
        ] {
            assert_eq!(parse(line).unwrap().ns, 1_772_331_307_120_000_000, "{line}");
        }
        let resolution_ns = |line| parse(line).unwrap().resolution_ns;
        assert_eq!(
            ["1772331307", "2026-03-01T02:15:07.1Z"].map(resolution_ns),
            [SECOND_NS, SECOND_NS / 10]
        );
    }

    #[test]
    fn what_is_ambiguous_is_named() {
        for (line, words) in [
            ("2026-03-01T02:15:07.120 slow", "no zone"),
            ("2026-03-01 02:15:07 CET slow", "no zone"),
            ("2026-03-01 02:15:07 - slow", "no zone"),
            ("1772331307120 slow", "milliseconds"),
            ("404 not found", "does not begin with a time"),
            ("   at Main.java:12", "does not begin with a time"),
            ("2026-03-01 0é:15:07é", "does not begin with a time"),
            (r#"{"message":"slow"}"#, "no time under"),
        ] {
            assert!(parse(line).unwrap_err().contains(words), "{line}");
        }
    }
}
