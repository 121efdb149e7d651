//! Parsers for command-line values. Each error names the valid choices.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

/// A time such as `1.5ms` or `1m30s`, in nanoseconds.
///
/// humantime says what each unit is worth. It is not given the numbers, because it refuses `.5s`,
/// `0.45ns` and `0.001h`, and reads `1 5s` as 15 seconds.
pub fn nanoseconds(text: &str) -> Option<f64> {
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    // The Greek letter mu looks the same as the micro sign, which is the one that humantime knows.
    let text = text.replace('\u{3bc}', "µ");

    let mut total = 0.0;
    let mut rest = text.trim();
    loop {
        let (number, after) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (unit, next) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let unit = humantime::parse_duration(&format!("1{unit}")).ok()?;
        total += number.parse::<f64>().ok()? * unit.as_nanos() as f64;

        if next.is_empty() {
            return Some(total);
        }
        rest = next;
    }
}

pub fn duration(text: &str, range: &RangeInclusive<Duration>) -> Result<Duration, String> {
    nanoseconds(text)
        .map(|ns| Duration::from_nanos(ns.round() as u64))
        .filter(|duration| range.contains(duration))
        .ok_or_else(|| {
            let low = spell(*range.start());
            let high = spell(*range.end());
            format!("give a time from {low} to {high}, with a unit: ns, us, ms, s, m or h")
        })
}

/// A duration as `duration` reads it, in the largest unit that keeps it whole.
pub fn spell(duration: Duration) -> String {
    let ns = duration.as_nanos();
    let units = [
        ("h", 3_600_000_000_000),
        ("m", 60_000_000_000),
        ("s", 1_000_000_000),
        ("ms", 1_000_000),
        ("us", 1000),
    ];
    let (unit, scale) = units
        .into_iter()
        .find(|(_, scale)| ns.is_multiple_of(*scale))
        .unwrap_or(("ns", 1));
    format!("{}{unit}", ns / scale)
}

/// The value of `--time`.
pub fn measuring_time(text: &str) -> Result<Duration, String> {
    duration(
        text,
        &(Duration::from_millis(1)..=Duration::from_secs(24 * 3600)),
    )
}

/// A time, or `none` for 0.
pub fn time_or_none(text: &str) -> Result<Duration, String> {
    if text == "none" {
        return Ok(Duration::ZERO);
    }
    measuring_time(text).map_err(|choices| choices + ", or none")
}

pub fn count(text: &str, range: &RangeInclusive<u64>) -> Result<u64, String> {
    let parsed = text.parse().ok().filter(|count| range.contains(count));
    parsed.ok_or_else(|| {
        format!(
            "give a whole number from {} to {}",
            range.start(),
            range.end()
        )
    })
}

/// In bytes. `K`, `KB` and `KiB` all mean 1,024, in either case.
pub fn size(text: &str, range: &RangeInclusive<u64>) -> Result<u64, String> {
    // The crate would round a fraction, and so read `4.096`, with its thousands separator, as 4.
    let is_whole = !text.contains(['.', '-']);
    let parsed = parse_size::Config::new()
        .with_binary()
        .parse_size(text.strip_prefix('+').unwrap_or(text))
        .ok()
        .filter(|_| is_whole);
    parsed.filter(|bytes| range.contains(bytes)).ok_or_else(|| {
        format!(
            "give a size from {} to {} bytes, as a whole number that may end in K, M or G",
            range.start(),
            range.end()
        )
    })
}

/// A size as `size` reads it, in the largest unit that keeps it whole.
pub fn spell_size(bytes: u64) -> String {
    let unit = [('G', 1 << 30), ('M', 1 << 20), ('K', 1 << 10)]
        .into_iter()
        .find(|(_, scale)| bytes > 0 && bytes.is_multiple_of(*scale));
    unit.map_or(bytes.to_string(), |(unit, scale)| {
        format!("{}{unit}", bytes / scale)
    })
}

pub fn folder(text: &str) -> Result<PathBuf, String> {
    Some(PathBuf::from(text))
        .filter(|path| path.is_dir())
        .ok_or("give a folder that exists".into())
}

pub fn percentage(text: &str, range: &RangeInclusive<f64>) -> Result<f64, String> {
    let parsed = text.trim_end_matches(['%', ' ']).parse().ok();
    parsed
        .filter(|percent| range.contains(percent))
        .ok_or_else(|| {
            format!(
                "give a percentage from {} to {}",
                range.start(),
                range.end()
            )
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_need_a_unit_and_a_sane_size() {
        assert_eq!(measuring_time("1.5s"), Ok(Duration::from_millis(1500)));
        assert_eq!(measuring_time("2000\u{3bc}s"), Ok(Duration::from_millis(2)));
        assert_eq!(measuring_time("10m"), Ok(Duration::from_secs(600)));
        for bad in [
            "",
            "5",
            "0ms",
            "-1s",
            "1e99s",
            "nans",
            "1..2s",
            "99999999999999999999999h",
            "3 days",
            "1m30",
            "1 5s",
            "1,5s",
            "1s-5ms",
            "18446744073709551615s1000ms",
        ] {
            assert!(
                measuring_time(bad).unwrap_err().contains("1ms to 24h"),
                "{bad}"
            );
        }
    }

    #[test]
    fn times_may_have_several_parts_and_longer_units() {
        for (text, microseconds) in [
            ("1m30s", 90_000_000),
            ("1 min 30 sec", 90_000_000),
            ("10msec", 10_000),
            ("1500usec", 1500),
            ("2ms500us", 2500),
        ] {
            let expected = Duration::from_micros(microseconds);
            assert_eq!(measuring_time(text), Ok(expected), "{text}");
        }
    }

    fn random_digits(random: &mut fastrand::Rng, most: usize) -> String {
        let count = random.usize(0..=most);
        (0..count).map(|_| random.digit(10)).collect()
    }

    #[test]
    fn every_released_spelling_of_a_time_keeps_its_value() {
        let units = [
            ("ns", 1.0),
            ("us", 1e3),
            ("\u{b5}s", 1e3),
            ("\u{3bc}s", 1e3),
            ("ms", 1e6),
            ("s", 1e9),
            ("m", 60e9),
            ("min", 60e9),
            ("h", 3600e9),
        ];
        let spaces = ["", "", " ", "  ", "\t", "\u{a0}"];

        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..10_000 {
            let mut number = random_digits(&mut random, 6);
            if random.bool() {
                number = format!("{number}.{}", random_digits(&mut random, 24));
            }
            let (unit, scale) = random.choice(units).unwrap();
            let before = random.choice(spaces).unwrap();
            let after = random.choice(spaces).unwrap();
            let text = format!("{number}{before}{unit}{after}");

            let expected = number.parse::<f64>().ok();
            assert_eq!(
                duration(&text, &(Duration::ZERO..=Duration::MAX)).ok(),
                expected.map(|number| Duration::from_nanos((number * scale).round() as u64)),
                "{text}"
            );
        }
    }

    #[test]
    fn every_released_spelling_of_a_size_keeps_its_value() {
        let units = [
            ("", 1),
            ("k", 1 << 10),
            ("K", 1 << 10),
            ("m", 1 << 20),
            ("M", 1 << 20),
            ("g", 1 << 30),
            ("G", 1 << 30),
        ];

        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..10_000 {
            let prefix = random.choice(["", "", "+", "00"]).unwrap();
            let number = format!("{prefix}{}", random_digits(&mut random, 14));
            let (unit, scale) = random.choice(units).unwrap();
            let text = format!("{number}{unit}");

            let expected = number.parse::<u64>().ok();
            assert_eq!(
                size(&text, &(0..=u64::MAX)).ok(),
                expected.and_then(|number| number.checked_mul(scale)),
                "{text}"
            );
        }
    }

    #[test]
    fn a_spelled_time_reads_back() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let time = Duration::from_nanos(random.u64(1..5000) * 10u64.pow(random.u32(6..11)));
            assert_eq!(measuring_time(&spell(time)), Ok(time));
        }
    }

    #[test]
    fn sizes_take_units_in_either_case() {
        let read = |text| size(text, &(1..=1 << 40)).ok();
        assert_eq!(
            ["2300", "4k", "4K", "256m", "1G"].map(read),
            [2300, 4096, 4096, 256 << 20, 1 << 30].map(Some)
        );
        assert_eq!(
            ["0", "K", "4KK", "1.5M", "-1", "99999999999G"].map(read),
            [None; 6]
        );
        assert_eq!(
            ["4KiB", "4KB", "4kb", "4 KiB", "4096B"].map(read),
            [Some(4096); 5]
        );
        assert_eq!(["4.096", "4,096", "15e-1", "4ms"].map(read), [None; 4]);
        assert_eq!([0, 2300, 3 << 20].map(spell_size), ["0", "2300", "3M"]);
    }
}
