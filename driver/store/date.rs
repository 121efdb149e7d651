//! Reading dates and times.

use latfloor::record::Record;
use std::time::{Duration, SystemTime};
use toml_datetime::{Datetime, Offset};

/// Reads an RFC 3339 time with any offset. One without an offset is taken as UTC.
pub fn started(record: &Record) -> Option<SystemTime> {
    moment(record.started.as_deref()?.parse().ok()?)
}

/// The same in nanoseconds since 1970.
pub fn unix_ns(written: Datetime) -> Option<i64> {
    let since_1970 = moment(written)?
        .duration_since(SystemTime::UNIX_EPOCH)
        .ok()?;
    since_1970.as_nanos().try_into().ok()
}

fn moment(written: Datetime) -> Option<SystemTime> {
    let local =
        humantime::parse_rfc3339_weak(&format!("{}T{}", written.date?, written.time?)).ok()?;

    let Some(Offset::Custom { minutes }) = written.offset else {
        return Some(local);
    };
    let offset = Duration::from_secs(60 * u64::from(minutes.unsigned_abs()));
    if minutes < 0 {
        local.checked_add(offset)
    } else {
        local.checked_sub(offset)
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
            "1970-01-02T01:30:00+01:00",
            "1970-01-01T19:00:00.000-05:30",
        ] {
            assert_eq!(read(text), Some(moment), "{text}");
        }
        assert_eq!(read("last night"), None);
    }
}
