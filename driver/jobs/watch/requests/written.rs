//! A time as a log writes it, and the moment that it means.

use crate::refusal::Checked;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::{Offset, TimeZone};

/// Unix time, in any unit.
pub const UNIX: &str = "%s";
/// The years 2001 to 2096.
const UNIX_SECONDS: std::ops::Range<i64> = 1_000_000_000..4_000_000_000;
/// Several of these stand for more than one zone, so they only serve to check `--zone`.
const ABBREVIATIONS: &str = "WET WEST BST CET CEST EET EEST MSK IST HKT JST KST AEST AEDT NZST NZDT EST EDT CST CDT MST MDT PST PDT";

pub struct Written {
    time: BrokenDownTime,
    /// The digits after the seconds.
    pub decimals: usize,
    abbreviation: Option<&'static str>,
}

fn split_where(text: &str, goes_on: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !goes_on(c)).unwrap_or(text.len()))
}

fn split_digits(text: &str) -> (&str, &str) {
    split_where(text, |c| c.is_ascii_digit())
}

fn nanoseconds(decimals: &str) -> Option<i32> {
    format!("{decimals:0<9.9}").parse().ok()
}

/// Such as +01, +0100 or +01:00 at the start of the text. `may_be_short` allows +1.
fn offset(text: &str, may_be_short: bool) -> Option<Offset> {
    let (number, rest) = split_where(text.strip_prefix(['+', '-'])?, |c| {
        c.is_ascii_digit() || c == ':'
    });
    let number = number.trim_end_matches(':');
    let (hours, minutes) = number.split_once(':').unwrap_or(match number.len() {
        4 => number.split_at(2),
        _ => (number, "00"),
    });
    // Any other number is a part of the message.
    let is_a_zones = ["00", "30", "45"].contains(&minutes)
        && (hours.len() == 2 || may_be_short)
        && !rest.starts_with(char::is_alphanumeric);
    let hours = hours
        .parse::<i32>()
        .ok()
        .filter(|hours| is_a_zones && *hours < 15)?;
    let sign = if text.starts_with('-') { -1 } else { 1 };
    Offset::from_seconds(sign * (hours * 3600 + minutes.parse::<i32>().ok()? * 60)).ok()
}

/// For `--zone`.
pub fn zone(text: &str) -> Result<TimeZone, String> {
    let fixed = offset(
        text.trim_start_matches("UTC")
            .trim_start_matches("GMT")
            .trim(),
        true,
    );
    let zone = match text {
        "local" => TimeZone::try_system().ok(),
        "Z" | "UTC" | "utc" | "GMT" => Some(TimeZone::UTC),
        _ => fixed
            .map(TimeZone::fixed)
            .or_else(|| TimeZone::get(text).ok()),
    };
    zone.ok_or("give local, UTC, an offset such as +01:00, or a name from /usr/share/zoneinfo such as Europe/Berlin".into())
}

impl Written {
    /// Its unit follows from the number of its digits.
    fn unix(text: &str) -> Option<Self> {
        let (whole, rest) = split_digits(text);
        let (fraction, rest) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        let exponent = rest
            .strip_prefix(['e', 'E'])
            .map(|rest| split_digits(rest.trim_start_matches('+')).0);
        let length = whole.len() + exponent.map_or(Some(0), |it| it.parse::<u8>().ok())? as usize;
        let digits = [10, 13, 16, 19]
            .contains(&length)
            .then(|| [whole, fraction].concat())?;
        let (seconds, decimals) = digits.split_at_checked(10)?;

        let seconds = seconds
            .parse()
            .ok()
            .filter(|it| UNIX_SECONDS.contains(it))?;
        let mut time = BrokenDownTime::default();
        time.set_timestamp(Timestamp::new(seconds, nanoseconds(decimals)?).ok());
        Some(Self {
            time,
            decimals: decimals.len(),
            abbreviation: None,
        })
    }

    /// From the start of the text.
    pub fn parse(pattern: &str, text: &str) -> Option<Self> {
        if pattern == UNIX {
            return Self::unix(text);
        }
        let (mut time, length) = BrokenDownTime::parse_prefix(pattern, text).ok()?;
        let mut rest = text.get(length..)?;
        let is_cut_short = rest.starts_with(|c: char| c.is_ascii_digit())
            && text[..length].ends_with(|c: char| c.is_ascii_digit());
        if is_cut_short
            || time
                .year()
                .is_some_and(|year| !(1970..2200).contains(&year))
        {
            return None;
        }

        let mut decimals = time.subsec_nanosecond().map_or(0, |_| 3);
        let (digits, after) = rest
            .strip_prefix(['.', ',', ':'])
            .map_or(("", rest), split_digits);
        // Unless they follow a point, they may be the next column.
        let may_be_a_column =
            !rest.starts_with('.') && (digits.len() % 3 != 0 || after.starts_with(','));
        if pattern.ends_with(['S', 'T']) && !digits.is_empty() && !may_be_a_column {
            time.set_subsec_nanosecond(nanoseconds(digits)).ok()?;
            decimals = digits.len();
            rest = after;
        }

        fn next_word(text: &str) -> (&str, &str) {
            split_where(text.trim_start_matches(' '), char::is_alphanumeric)
        }
        if let (half @ ("AM" | "PM" | "am" | "pm"), after) = next_word(rest) {
            time.set_hour(
                time.hour()
                    .map(|hour| hour % 12 + if half.starts_with(['P', 'p']) { 12 } else { 0 }),
            )
            .ok()?;
            rest = after;
        }
        let (word, after) = next_word(rest);
        let zone = match word {
            "Z" | "z" => Some(Offset::UTC),
            "UTC" | "GMT" => offset(after.trim_start(), true).or(Some(Offset::UTC)),
            "" => offset(after, false),
            _ => None,
        };
        time.set_offset(time.offset().or(zone));
        let abbreviation = ABBREVIATIONS
            .split(' ')
            .find(|known| word.ends_with(['T', 'K']) && *known == word);
        Some(Self {
            time,
            decimals,
            abbreviation,
        })
    }

    pub fn is_a_whole_second(&self) -> bool {
        let of_timestamp = self.time.timestamp().map(Timestamp::subsec_nanosecond);
        self.time.subsec_nanosecond().or(of_timestamp).unwrap_or(0) == 0
    }

    pub fn has_seconds(&self) -> bool {
        self.time.second().is_some() || self.time.timestamp().is_some()
    }

    /// In nanoseconds since 1970. `None` if the clocks were changed then, so that it may mean two moments that were both
    /// `watched`, or none.
    pub fn moment(&self, zone: Option<&TimeZone>, watched: (i64, i64)) -> Checked<Option<i64>> {
        if let Some(timestamp) = self.time.timestamp() {
            return Ok(timestamp.as_nanosecond().try_into().ok());
        }
        let distance_ns = |moment: &Timestamp| {
            let ns = moment.as_nanosecond() as i64;
            ns.abs_diff(ns.clamp(watched.0, watched.1))
        };

        let in_year = |year| {
            let date = Date::new(year, self.time.month()?, self.time.day()?).ok()?;
            Some(date.to_datetime(self.time.to_time().ok()?))
        };
        let local = match self.time.year() {
            Some(_) => self.time.to_datetime().ok(),
            None => {
                let year = 1970 + (watched.0 / 31_556_952_000_000_000) as i16;
                let in_years = (year - 1..=year + 1).filter_map(in_year);
                in_years.min_by_key(|local| {
                    Offset::UTC
                        .to_timestamp(*local)
                        .ok()
                        .as_ref()
                        .map(distance_ns)
                })
            }
        };
        let local = local.ok_or("its time has no valid date")?;

        let fixed = self.time.offset().map(TimeZone::fixed);
        let zone = fixed.as_ref().or(zone).ok_or(
            "its time does not tell its offset from UTC; give --zone, such as local, UTC or Europe/Berlin",
        )?;
        let either = zone.to_ambiguous_timestamp(local);
        let mut moments = Vec::from_iter([either.earlier(), either.later()].into_iter().flatten());
        moments.dedup();
        moments.retain(|moment| zone.to_datetime(*moment) == local);
        if let Some(written) = self
            .abbreviation
            .filter(|_| zone.to_fixed_offset().is_err() || *zone == TimeZone::UTC)
        {
            moments.retain(|moment| zone.to_offset_info(*moment).abbreviation() == written);
            moments.first().ok_or_else(|| {
                format!("its time is marked {written}, which --zone did not have on that day")
            })?;
        }
        let is_in_doubt =
            moments.len() > 1 && moments.iter().all(|moment| distance_ns(moment) == 0);
        let nearest = moments
            .into_iter()
            .min_by_key(distance_ns)
            .filter(|_| !is_in_doubt);
        Ok(nearest.map(|moment| moment.as_nanosecond() as i64))
    }
}
