//! Text that may come from someone else's record.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Escapes what would act on a terminal or reorder a line instead of showing.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        let is_layout_mark = matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}');
        let is_isolate = ('\u{2066}'..='\u{2069}').contains(&c);
        if c.is_control() || is_layout_mark || is_isolate {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

pub fn width(text: &str) -> usize {
    text.width()
}

pub fn shorten(text: &str, most: usize) -> String {
    if text.chars().count() <= most {
        text.into()
    } else {
        text.chars().take(most - 1).chain(['…']).collect()
    }
}

/// Splits a word that is too long for a line into parts that fit.
fn split_word(word: &str, columns: usize) -> Vec<String> {
    let mut parts = Vec::new();
    let mut part = String::new();
    for c in word.chars() {
        if !part.is_empty() && width(&part) + c.width().unwrap_or(0) > columns {
            parts.push(std::mem::take(&mut part));
        }
        part.push(c);
    }
    parts.push(part);
    parts
}

/// Cuts only a name that is far longer than any real one, as a damaged record's may be.
pub fn bounded_name(name: &str) -> String {
    shorten(name, 60)
}

/// Splits at spaces, but never between a number and its unit.
pub fn words(text: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match words.last_mut() {
            Some(number)
                if ["ns", "µs", "ms", "s", "min", "%", "GHz", "MHz"]
                    .contains(&word.trim_end_matches([',', '.', ';', ')', ':'])) =>
            {
                *number += &format!(" {word}")
            }
            _ => words.push(word.into()),
        }
    }
    words
}

/// There is at least one line.
pub fn wrap(text: &str, columns: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in words(text) {
        match lines.last_mut() {
            Some(line) if width(line) + 1 + width(&word) <= columns => *line += &format!(" {word}"),
            _ => lines.extend(split_word(&word, columns)),
        }
    }
    lines
}
