//! Reading and writing dates and long times.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use latfloor::record::Record;
use latfloor::term::units::time;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

const EPOCH: DateTime = jiff::civil::datetime(1970, 1, 1, 0, 0, 0, 0);

/// Reads an RFC 3339 or ISO 8601 time from 1970 on. One without an offset is taken as UTC.
fn moment(text: &str) -> Option<SystemTime> {
    // RFC 3339 allows any number of decimals, and jiff only nine.
    let mut text = text.to_owned();
    if let Some(point) = text.find('.') {
        let decimals = text[point + 1..]
            .bytes()
            .take_while(u8::is_ascii_digit)
            .count();
        text.drain(point + 1 + decimals.min(9)..point + 1 + decimals);
    }

    let written = Pieces::parse(&text).ok()?;
    let local = written.date().to_datetime(written.time()?);
    let offset = written.to_numeric_offset().unwrap_or(Offset::UTC);
    // Neither is a zone that can be placed: a name alone takes a database, and no offset reaches a day.
    let is_only_named = written.offset().is_none() && written.time_zone_annotation().is_some();
    if is_only_named || offset.seconds().abs() >= 24 * 3600 {
        return None;
    }

    let local_epoch = SystemTime::try_from(offset.to_timestamp(EPOCH).ok()?).ok()?;
    Some(local_epoch + Duration::try_from(local.duration_since(EPOCH)).ok()?)
}

pub fn started(record: &Record) -> Option<SystemTime> {
    moment(record.started.as_deref()?)
}

/// Reads a time as nanoseconds since 1970.
pub fn ns_since_1970(text: &str) -> Option<i64> {
    let since_1970 = moment(text)?.duration_since(UNIX_EPOCH).ok()?;
    since_1970.as_nanos().try_into().ok()
}

/// Writes nanoseconds since 1970 as an RFC 3339 time in UTC, cut off after so many decimals of a second.
pub fn utc(ns: i64, decimals: usize) -> String {
    let moment = Timestamp::UNIX_EPOCH + Duration::from_nanos(ns.max(0) as u64);
    format!("{moment:.decimals$}")
}

/// A length of time as `time` gives it, but a long one in its two largest units.
pub fn long_time(ns: f64) -> String {
    let seconds = (ns / 1e9).round() as u64;
    let (large, small) = match seconds {
        0..120 => return time(ns),
        120..3600 => (format!("{} min", seconds / 60), (seconds % 60, "s")),
        3600..172_800 => (format!("{} h", seconds / 3600), (seconds / 60 % 60, "min")),
        _ => (
            format!("{} days", seconds / 86_400),
            (seconds / 3600 % 24, "h"),
        ),
    };
    match small {
        (0, _) => large,
        (count, unit) => format!("{large} {count} {unit}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_writing_one_moment_gives_that_moment() {
        let read = |text: &str| {
            started(&Record {
                started: Some(text.into()),
                ..Record::default()
            })
        };
        let moment = SystemTime::UNIX_EPOCH + Duration::from_secs(86_400 + 1800);

        for text in [
            "1970-01-02T00:30:00Z",
            "1970-01-02 00:30:00",
            "1970-01-02t00:30:00.000000000999z",
            "1970-01-02T01:30:00+01:00",
            "1970-01-01T19:00:00.000-05:30",
        ] {
            assert_eq!(read(text), Some(moment), "{text}");
        }
        assert_eq!(read("last night"), None);
    }

    #[test]
    fn the_edges_of_the_calendar_are_read_or_refused() {
        assert_eq!(
            moment("2016-12-31T23:59:60Z"),
            moment("2016-12-31T23:59:59Z")
        );
        for text in ["9999-12-31T23:59:59-23:59", "1970-01-01T00:00:00+01:00"] {
            assert!(
                moment(text).is_some() && ns_since_1970(text).is_none(),
                "{text}"
            );
        }
        for text in [
            "2026-03-01",
            "2026-02-29T00:00:00Z",
            "1969-12-31T23:59:59Z",
            "2026-03-01T02:15:07+24:00",
            "2026-03-01T02:15:07[Asia/Tokyo]",
            ".",
        ] {
            assert_eq!(moment(text), None, "{text}");
        }
    }

    #[test]
    fn a_time_is_written_in_utc_and_never_rounded_up() {
        assert_eq!(
            utc(1_772_331_307_999_900_000, 3),
            "2026-03-01T02:15:07.999Z"
        );
        assert_eq!(utc(1_772_331_307_999_900_000, 0), "2026-03-01T02:15:07Z");
        assert_eq!(utc(-1, 3), "1970-01-01T00:00:00.000Z");
        assert_eq!(utc(i64::MAX, 0), "2262-04-11T23:47:16Z");
    }
}
