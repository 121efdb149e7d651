//! The ways in which logs write a time, and choosing the one that a file uses.

use super::fields::Fields;
use super::written::{UNIX, Written};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// Each ends with the seconds. Their decimals, AM or PM and the zone are read after any of them.
const LAYOUTS: [&str; 19] = [
    // RFC 3339, Java, Python, PostgreSQL and MySQL.
    "%Y-%m-%dT%H:%M:%S",
    "%Y-%m-%dt%H:%M:%S",
    "%Y-%m-%d %H:%M:%S",
    UNIX,
    "%Y%m%dT%H%M%S",
    // Go, nginx's errors and Gin.
    "%Y/%m/%d %H:%M:%S",
    "%Y/%m/%d - %H:%M:%S",
    // Access logs, HAProxy, Django, Redis, Tomcat and PHP.
    "%d/%b/%Y:%H:%M:%S",
    "%d/%b/%Y %H:%M:%S",
    "%d %b %Y %H:%M:%S",
    "%d-%b-%Y %H:%M:%S",
    // Spreadsheets, Apache's errors and java.util.logging.
    "%d.%m.%Y %H:%M:%S",
    "%b %d %H:%M:%S%.f %Y",
    "%b %d, %Y %H:%M:%S",
    // syslog, the journal and klog, which have no year.
    "%b %d %H:%M:%S",
    "%m%d %H:%M:%S",
    // These are recognised only to be refused, since they don't tell the day.
    "%m/%d/%Y %H:%M:%S",
    "%d/%m/%Y %H:%M:%S",
    "%H:%M:%S",
];
/// So many of the first may be mixed in one file.
const STANDARD_LAYOUTS: usize = 4;
const REFUSED_LAYOUTS: usize = 3;

/// The likeliest first.
const KEYS: [&str; 15] = [
    "time",
    "timestamp",
    "ts",
    "start",
    "date",
    "t",
    "__realtime_timestamp",
    "datetime",
    "asctime",
    "msec",
    "time_iso8601",
    "time_local",
    "start_time",
    "started",
    "started_at",
];
/// In plain text, the other names may well be a part of the message.
const KEYS_IN_TEXT: usize = 3;
/// A layout is looked for only this far into each line.
const BYTES_SEARCHED: usize = 2000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Start,
    Key(&'static str),
    Anywhere,
}

/// Where a file's lines have their time, and how they write it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Layout<'a> {
    place: Place,
    pattern: &'a str,
}

/// The first time in the text that has one of the patterns. A number is a time only if `is_plausible` says so.
fn search<'a>(
    text: &str,
    patterns: &[&'a str],
    is_plausible: &dyn Fn(&Written) -> bool,
) -> Option<(&'a str, Written)> {
    let mut previous = ' ';
    for (at, c) in text.char_indices().take(if patterns.len() > 1 {
        BYTES_SEARCHED
    } else {
        usize::MAX
    }) {
        let goes_on = c.is_ascii_digit() && previous.is_ascii_digit()
            || c.is_alphabetic() && previous.is_alphabetic();
        previous = c;
        for &pattern in patterns {
            // Failing to parse is slow, so most places are ruled out here.
            let may_begin = match pattern.as_bytes() {
                [b'%', b'b', ..] => c.is_alphabetic() && !goes_on,
                [b'%', b'Y' | b'd' | b'm' | b'H' | b's', ..] => c.is_ascii_digit() && !goes_on,
                [b'%', ..] => c.is_alphanumeric() && !goes_on,
                _ => pattern.starts_with(c),
            };
            let written = may_begin
                .then(|| Written::parse(pattern, &text[at..]))
                .flatten();
            if let Some(written) = written.filter(|it| pattern != UNIX || is_plausible(it)) {
                return Some((pattern, written));
            }
        }
    }
    None
}

impl Place {
    fn find<'a>(
        self,
        line: &Fields,
        patterns: &[&'a str],
        is_plausible: &dyn Fn(&Written) -> bool,
    ) -> Option<(Layout<'a>, Written)> {
        let at_start = |text: &str| {
            // A tab begins the later lines of a statement, which may hold a time of its own.
            let text = text.trim_start_matches([' ', '[', '"']);
            patterns
                .iter()
                .find_map(|&pattern| Some((pattern, Written::parse(pattern, text)?)))
        };
        let (pattern, written) = match self {
            Self::Start => at_start(line.parts().next()?),
            Self::Key(key) if line.named.is_empty() => line.after(key).find_map(at_start),
            Self::Key(key) => search(line.key(key)?, patterns, &|_| true),
            Self::Anywhere => line
                .parts()
                .find_map(|part| search(part, patterns, is_plausible)),
        }?;
        Some((
            Layout {
                place: self,
                pattern,
            },
            written,
        ))
    }
}

/// The places that say by themselves that they hold the line's own time, the likeliest first.
fn sure_places(line: &Fields) -> impl Iterator<Item = Place> {
    let has_keys = !line.named.is_empty();
    let keys = if has_keys {
        &KEYS[..]
    } else {
        &KEYS[..KEYS_IN_TEXT]
    };
    let first = (!has_keys).then_some(Place::Start);
    first
        .into_iter()
        .chain(keys.iter().copied().map(Place::Key))
        .chain(has_keys.then_some(Place::Start))
}

impl<'a> Layout<'a> {
    /// For `--time-format`.
    pub fn given(pattern: &'a str) -> Self {
        // No library reads a zone's abbreviation, and it is looked for after any time.
        let pattern = pattern.trim_end_matches("%Z").trim();
        Self {
            place: Place::Anywhere,
            pattern,
        }
    }

    /// That of the line's own time.
    pub fn of(line: &Fields, is_plausible: &dyn Fn(&Written) -> bool) -> Option<Self> {
        let mut places = sure_places(line).chain([Place::Anywhere]);
        Some(
            places
                .find_map(|place| place.find(line, &LAYOUTS, is_plausible))?
                .0,
        )
    }

    /// The one that most lines have. A time within a line counts for less, since it may be a part of the message.
    pub fn commonest(layouts: impl Iterator<Item = Self>) -> Option<Self> {
        let mut votes: BTreeMap<Self, usize> = BTreeMap::new();
        for layout in layouts {
            *votes.entry(layout).or_default() += if layout.place == Place::Anywhere {
                1
            } else {
                20
            };
        }
        Some(
            votes
                .into_iter()
                .min_by_key(|(_, votes)| Reverse(*votes))?
                .0,
        )
    }

    pub fn leaves_the_day_in_doubt(self) -> bool {
        LAYOUTS[LAYOUTS.len() - REFUSED_LAYOUTS..].contains(&self.pattern)
    }

    pub fn is_of_the_start(self) -> bool {
        matches!(self.place, Place::Key(key) if key.starts_with("start"))
    }

    pub fn read(self, line: &Fields, is_plausible: &dyn Fn(&Written) -> bool) -> Option<Written> {
        let standard = &LAYOUTS[..STANDARD_LAYOUTS];
        let in_another_standard_way = || {
            let is_standard = self.place != Place::Anywhere && standard.contains(&self.pattern);
            let may_differ =
                |place: &Place| is_standard && (*place == Place::Start || !line.named.is_empty());
            sure_places(line)
                .filter(may_differ)
                .find_map(|place| place.find(line, standard, is_plausible))
        };
        let found = self
            .place
            .find(line, &[self.pattern], is_plausible)
            .map(|(_, written)| written);
        found.or_else(|| Some(in_another_standard_way()?.1))
    }
}
