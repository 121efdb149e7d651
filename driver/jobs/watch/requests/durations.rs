//! How long a request took: which field of its line says so, and in what unit.

use super::fields::{Fields, is_in_a_word, letters};
use crate::refusal::Checked;
use latfloor::harness::parse;
use latfloor::statistics::sorting::Sorting;
use std::cmp::Reverse;
use std::collections::BTreeSet;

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

/// The words after the first that go on in smaller units, as in `1s 200ms`.
fn smaller_parts_ns(rest: &str, mut last_unit_ns: f64) -> f64 {
    let mut total_ns = 0.0;
    for word in rest.split(' ').skip(1) {
        let unit = word.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let number = word[..word.len() - unit.len()].parse::<f64>().ok();
        match number.zip(unit_ns(unit.trim_end_matches(|c| !is_in_a_word(c)))) {
            Some((number, ns)) if ns < last_unit_ns => {
                total_ns += number * ns;
                last_unit_ns = ns;
            }
            _ => break,
        }
    }
    total_ns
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

    /// The unit that follows a number. After a space it may be the next field's name, as in `rt=0.060 msec=17`.
    fn unit_after(&self, rest: &str) -> Option<f64> {
        let text = rest.trim_start();
        let word = text.split(|c| !is_in_a_word(c)).next()?;
        let marks_of_a_name: &[char] = match self.unit_ns {
            _ if text.len() == rest.len() => &[],
            Some(_) => &['=', ':'],
            None => &['='],
        };
        unit_ns(word).filter(|_| !text[word.len()..].starts_with(marks_of_a_name))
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
            let ns = match self.unit_after(rest) {
                Some(unit_ns) => Some(number * unit_ns + smaller_parts_ns(rest, unit_ns)),
                // As in 1m30.5s.
                None if rest.starts_with(char::is_alphabetic) => text
                    .split(|c: char| !c.is_alphanumeric() && c != '.')
                    .next()
                    .and_then(parse::nanoseconds)
                    .map(|ns| ns + smaller_parts_ns(rest, 60e9)),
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

    /// The usual field that most lines have, and whether enough of them give it a unit for it to be taken.
    pub fn likeliest(lines: &[Fields], enough: usize) -> Checked<Option<(Self, bool)>> {
        let keys = lines.iter().flat_map(|line| &line.named);
        let words = lines
            .iter()
            .flat_map(|line| line.text.split(|c| !is_in_a_word(c)));
        // An object's own key goes before one that is nested in it, or that is a part of its message.
        let mut fields = Self::usual_among(keys.map(|(key, _)| *key).collect(), lines);
        let is_common =
            |field: &Self| 5 * lines.iter().filter(|it| field.is_in(it)).count() >= lines.len();
        if !fields.iter().any(|(field, _)| is_common(field)) {
            fields.extend(Self::usual_among(words.collect(), lines));
        }
        fields.order_by_key(|(field, values)| (Reverse(values.len()), Self::rank(&field.name)));

        let Some((field, values)) = fields.first() else {
            return Ok(None);
        };
        let total_ns = |values: &[f64]| values.iter().sum::<f64>();
        let is_a_rival = |(_, others): &&(Self, Vec<f64>)| {
            2 * others.len() > values.len() && total_ns(others) > 1.5 * total_ns(values)
        };
        let is_taken = values.len() >= enough;
        match fields.iter().find(is_a_rival).filter(|_| is_taken) {
            Some((other, _)) => Err(format!(
                "both '{}' and '{}' may be a request's duration, and they differ; say which with --duration",
                field.name, other.name
            )),
            None => Ok(Some((field.clone(), is_taken))),
        }
    }

    /// Those of the names that are usual for a duration and hold a number, each with its values that have a unit.
    fn usual_among(names: BTreeSet<&str>, lines: &[Fields]) -> Vec<(Self, Vec<f64>)> {
        let mut fields = Vec::new();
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
            // A value that can't be read is reported later, with its line.
            let values = lines
                .iter()
                .filter_map(|line| field.read(line).unwrap_or(Some(0)));
            let values = Vec::from_iter(values.map(|ns| ns as f64));
            if !values.is_empty()
                || NAMES[rank] != "time" && lines.iter().any(|line| field.is_in(line))
            {
                fields.push((field, values));
            }
        }
        fields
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
