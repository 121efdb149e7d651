//! How long a request took: which field of its line says so, and in what unit.

use super::fields::{Fields, is_in_a_word, letters};
use crate::refusal::Checked;
use latfloor::harness::parse;
use std::collections::{BTreeMap, BTreeSet};

/// The usual names, the likeliest first. Each may end in a unit.
const NAMES: [&str; 12] = [
    "duration",
    "requesttime",
    "querytime",
    "responsetime",
    "took",
    "elapsed",
    "latency",
    "elapsedtime",
    "timetaken",
    "dur",
    "rt",
    "time",
];
/// nginx and MySQL write these in seconds, with decimals.
const IN_SECONDS: [&str; 3] = ["request_time", "rt", "Query_time"];
const UNITS: [(f64, &str); 4] = [
    (1.0, "ns nsec nanos nanoseconds"),
    (1e3, "us µs μs usec micros microseconds"),
    (1e6, "ms msec millis milliseconds"),
    (1e9, "s sec secs second seconds"),
];
/// A larger number is no duration, and is most likely a Unix time.
const LONGEST_NS: f64 = 1e16;

fn unit_ns(word: &str) -> Option<f64> {
    let unit = UNITS
        .iter()
        .find(|(_, names)| names.split(' ').any(|name| name.eq_ignore_ascii_case(word)));
    unit.map(|(ns, _)| *ns)
}

#[derive(Debug, Clone, PartialEq)]
pub struct DurationField {
    pub name: String,
    /// For a value that has no unit of its own.
    unit_ns: Option<f64>,
}

/// A number at the start of the text, with the text after it.
fn number(text: &str, has_decimal_comma: bool) -> Checked<Option<(f64, &str)>> {
    let length = text.find(|c: char| !c.is_ascii_digit() && !".,".contains(c));
    let mut written = text[..length.unwrap_or(text.len())].trim_end_matches(['.', ',']);
    let rest = &text[written.len()..];
    if let Some(exponent) = rest
        .strip_prefix(['e', 'E'])
        .and_then(|it| it.strip_prefix(['-', '+']))
    {
        written = &text[..text.len()
            - exponent
                .trim_start_matches(|c: char| c.is_ascii_digit())
                .len()];
    }

    let plain = match written.split_once(',') {
        Some((_, after)) if after.contains('.') => written.replace(',', ""),
        Some((before, after)) if after.len() == 3 && before != "0" && !has_decimal_comma => {
            return Err(format!(
                "the comma in its duration, {written}, may mark decimals or thousands"
            ));
        }
        _ => written.replace(',', "."),
    };
    Ok(plain
        .parse()
        .ok()
        .map(|number| (number, &text[written.len()..])))
}

impl DurationField {
    /// For `--duration`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (name, unit) = text.rsplit_once(':').unwrap_or((text, ""));
        let given_ns = unit_ns(unit);
        if name.is_empty() || given_ns.is_none() && !unit.is_empty() {
            return Err(
                "give a field's name or number, or last, and then perhaps :ns, :us, :ms or :s"
                    .into(),
            );
        }
        let field = Self::named(name);
        Ok(Self {
            unit_ns: given_ns.or(field.unit_ns),
            ..field
        })
    }

    /// With the unit that the name ends in.
    fn named(name: &str) -> Self {
        let last_word = name
            .trim_end_matches([')', ']'])
            .rsplit(|c: char| !c.is_alphanumeric())
            .next();
        let from_last_capital = name.rfind(char::is_uppercase).map(|at| &name[at..]);
        let ending = last_word
            .into_iter()
            .chain(from_last_capital)
            .filter(|it| *it != name);
        Self {
            name: name.into(),
            unit_ns: ending.filter_map(unit_ns).next(),
        }
    }

    /// Its place among the usual names.
    fn rank(name: &str) -> Option<usize> {
        let name = String::from_iter(letters(name));
        NAMES.iter().position(|usual| {
            name.strip_prefix(usual)
                .is_some_and(|end| end.is_empty() || unit_ns(end).is_some())
        })
    }

    fn values<'a>(&self, line: &Fields<'a>) -> impl Iterator<Item = &'a str> {
        let is_a_position = self.name == "last" || self.name.parse::<usize>().is_ok();
        let own = if is_a_position {
            line.at(&self.name)
        } else {
            line.key(&self.name)
        };
        own.into_iter().chain(
            line.after(&self.name)
                .take_while(move |_| own.is_none() && !is_a_position),
        )
    }

    /// In nanoseconds. Of several values it takes the largest, since the others are parts of the request.
    pub fn read(&self, line: &Fields) -> Checked<Option<i64>> {
        let mut longest_ns = None;
        for mut text in self.values(line) {
            // HAProxy ends a row of times with the total.
            while let Some(later) = text
                .trim_start_matches(|c: char| c.is_ascii_digit() || c == '-')
                .strip_prefix('/')
            {
                text = later;
            }
            let Some((number, rest)) = number(text, line.delimiter == Some(';'))? else {
                continue;
            };
            let word = rest
                .trim_start()
                .split(|c: char| !c.is_alphabetic())
                .next()
                .unwrap_or_default();
            let ns = match unit_ns(word) {
                Some(unit_ns) => Some(number * unit_ns),
                // As in 1m30.5s.
                None if rest.starts_with(char::is_alphabetic) => text
                    .split(|c: char| !c.is_alphanumeric() && c != '.')
                    .next()
                    .and_then(parse::nanoseconds),
                None => self
                    .unit_ns
                    .filter(|_| !rest.starts_with([':', '-']))
                    .map(|unit_ns| number * unit_ns),
            };
            longest_ns = longest_ns.max(ns.filter(|ns| *ns < LONGEST_NS).map(|ns| ns as i64));
        }
        Ok(longest_ns)
    }

    /// Whether the line has a number there, with or without a unit.
    pub fn is_in(&self, line: &Fields) -> bool {
        Self {
            unit_ns: Some(1e6),
            ..self.clone()
        }
        .read(line)
            != Ok(None)
    }

    /// The usual field that most lines have, with the number of those that give it a unit.
    pub fn likeliest(lines: &[Fields]) -> Option<(Self, usize)> {
        let mut names = BTreeSet::new();
        for line in lines {
            names.extend(line.named.iter().map(|(key, _)| *key));
            names.extend(line.text.split(|c| !is_in_a_word(c)));
        }

        let mut fields = BTreeMap::new();
        for (rank, name) in names
            .into_iter()
            .filter_map(|name| Some((Self::rank(name)?, name)))
        {
            let mut field = Self::named(name);
            let has_decimals = |value: &str| {
                value
                    .trim_start_matches(|c: char| c.is_ascii_digit())
                    .starts_with('.')
            };
            if IN_SECONDS.contains(&name)
                && lines
                    .iter()
                    .flat_map(|line| field.values(line))
                    .any(has_decimals)
            {
                field.unit_ns = Some(1e9);
            }
            let with_unit = lines
                .iter()
                .filter(|line| field.read(line) != Ok(None))
                .count();
            if with_unit > 0 || NAMES[rank] != "time" && lines.iter().any(|line| field.is_in(line))
            {
                fields.insert((usize::MAX - with_unit, rank), (field, with_unit));
            }
        }
        fields.into_values().next()
    }
}

impl std::fmt::Display for DurationField {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let unit = UNITS.iter().find(|(ns, _)| Some(*ns) == self.unit_ns);
        match unit.and_then(|(_, names)| names.rsplit(' ').next()) {
            Some(unit) => write!(f, "the field '{}', in {unit}", self.name),
            None => write!(f, "the field '{}'", self.name),
        }
    }
}
