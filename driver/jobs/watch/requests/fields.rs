//! The named parts of a line: JSON's keys, a table's columns, and names in the text such as `took=5ms`.

use serde_json::value::RawValue;
use std::collections::BTreeMap;

/// The heading of a table.
pub struct Columns {
    delimiter: char,
    names: Vec<String>,
}

fn cells(line: &str, delimiter: char) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    let cells = line.split(move |c| {
        is_quoted ^= c == '"';
        c == delimiter && !is_quoted
    });
    cells.map(|cell| cell.trim().trim_matches('"'))
}

impl Columns {
    /// `None` unless the two lines have the same number of cells.
    pub fn of(heading: &str, row: &str) -> Option<Self> {
        ['\t', ';', ',', '|'].into_iter().find_map(|delimiter| {
            let names = Vec::from_iter(cells(heading, delimiter).map(String::from));
            let fits = names.len() > 1 && names.len() == cells(row, delimiter).count();
            // As in 03:15:07,150 INFO, under a line that happens to have a comma.
            let goes_on = |cell: &str| {
                cell.trim_start_matches(|c: char| c.is_ascii_digit()).len() + 3 == cell.len()
                    && cell[3..].starts_with([' ', ']'])
            };
            let splits_a_time = delimiter == ',' && row.split(',').nth(1).is_some_and(goes_on);
            (fits && !splits_a_time).then_some(Self { delimiter, names })
        })
    }
}

/// A name without its case and its punctuation, so that `Duration (ms)` is `duration_ms`.
pub fn letters(name: &str) -> impl Iterator<Item = char> {
    name.chars()
        .filter(|c| c.is_alphanumeric())
        .map(|c| c.to_ascii_lowercase())
}

pub fn is_in_a_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

pub struct Fields<'a> {
    pub text: &'a str,
    /// The keys of a JSON object or the columns of a table, with their values.
    pub named: Vec<(&'a str, &'a str)>,
    /// For a row of a table.
    pub delimiter: Option<char>,
}

impl<'a> Fields<'a> {
    pub fn new(text: &'a str, columns: Option<&'a Columns>) -> Self {
        let mut named = Vec::new();
        if let Some(columns) = columns {
            named.extend(
                columns
                    .names
                    .iter()
                    .map(String::as_str)
                    .zip(cells(text, columns.delimiter)),
            );
        } else if text.trim_start().starts_with('{') {
            let object: BTreeMap<&str, &RawValue> = serde_json::from_str(text).unwrap_or_default();
            named.extend(
                object
                    .into_iter()
                    .map(|(key, value)| (key, value.get().trim_matches('"'))),
            );
        }
        Self {
            text,
            named,
            delimiter: columns.map(|columns| columns.delimiter),
        }
    }

    /// A row's cells, or else the whole line.
    pub fn parts(&self) -> impl Iterator<Item = &'a str> {
        let cells = self.named.iter().filter(|_| self.delimiter.is_some());
        cells
            .map(|(_, cell)| *cell)
            .chain(self.delimiter.is_none().then_some(self.text))
    }

    pub fn key(&self, name: &str) -> Option<&'a str> {
        let found = self
            .named
            .iter()
            .find(|(key, _)| letters(key).eq(letters(name)));
        found.map(|(_, value)| *value)
    }

    /// The rest of the line after each time that the word is in it, from where a value would begin.
    pub fn after(&self, word: &str) -> impl Iterator<Item = &'a str> {
        let text = self.text;
        text.match_indices(word).filter_map(move |(at, word)| {
            let rest = &text[at + word.len()..];
            // What is in a URL is the client's word.
            let is_whole = !text[..at].ends_with(|c| is_in_a_word(c) || "?&/".contains(c))
                && !rest.starts_with(is_in_a_word);
            is_whole.then(|| rest.trim_start_matches([' ', '=', ':', '"', '\'', '\\']))
        })
    }

    /// The last cell or word, or the one with that number, counted from 1.
    pub fn at(&self, position: &str) -> Option<&'a str> {
        let parts = match self.delimiter {
            Some(_) => Vec::from_iter(self.parts()),
            None => Vec::from_iter(self.text.split_whitespace()),
        };
        let number = if position == "last" {
            parts.len()
        } else {
            position.parse().ok()?
        };
        Some(
            parts
                .get(number.checked_sub(1)?)?
                .trim_start_matches(['"', '(', '[']),
        )
    }
}
