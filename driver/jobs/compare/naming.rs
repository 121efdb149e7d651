//! Naming the two sides of `ab` by what differs between them.

use super::comparison::Names;
use crate::measure::load::Load;
use crate::measure::own_cases::OwnCases;
use latfloor::system::command_line::{CommandLine, without_folder};
use std::path::Path;

/// A longer text is cut down to its first word and the words that differ.
const LONGEST_SHOWN_WHOLE: usize = 36;

/// All that can set a side apart.
#[derive(PartialEq)]
pub struct Traits<'a> {
    /// Set if the side has a command or a function of its own.
    pub own_case: Option<&'a OwnCases>,
    pub wrapper: Option<&'a str>,
    pub folder: Option<&'a Path>,
    pub load: Option<Load>,
}

impl Traits<'_> {
    fn own_text(&self) -> Option<&str> {
        let own = self.own_case?;
        own.command
            .first()
            .or(own.call.first())
            .map(|text| text.trim())
    }
}

fn what_differs(text: &str, other: &str) -> String {
    let words = Vec::from_iter(text.split_whitespace());
    if text.len().max(other.len()) <= LONGEST_SHOWN_WHOLE {
        return words.join(" ");
    }

    let others = Vec::from_iter(other.split_whitespace());
    let mut shown: Vec<&str> = Vec::new();
    for (position, word) in words.iter().enumerate() {
        if position == 0 || !others.contains(word) {
            shown.push(word);
        } else if shown.last() != Some(&"…") {
            shown.push("…");
        }
    }
    shown.join(" ")
}

/// Only a typed name has arguments and paths.
fn name(side: &Traits, other: &Traits, is_typed: bool) -> Option<String> {
    let quote = |text: &str, other: Option<&str>, is_function: bool| match CommandLine::read(
        "", text, true,
    ) {
        _ if is_typed => what_differs(text, other.unwrap_or_default()),
        Ok(command) if !is_function => command.name,
        _ => without_folder(text).into(),
    };

    let mut parts = Vec::new();
    let is_function = side.own_case.is_some_and(|own| own.command.is_empty());
    parts.extend(
        side.own_text()
            .map(|text| quote(text, other.own_text(), is_function)),
    );
    if side.wrapper != other.wrapper {
        let under = |text| format!("under {}", quote(text, other.wrapper, false));
        parts.push(side.wrapper.map_or("with no wrapper".into(), under));
    }
    if side.folder != other.folder {
        parts.push(match side.folder {
            None => "with this build".into(),
            Some(path) if is_typed => format!("with the build in {}", path.display()),
            Some(_) => "with another build".into(),
        });
    }
    if side.load != other.load {
        parts.push(side.load.map_or("with no load".into(), |load| {
            format!("beside a {load} load")
        }));
    }
    (!parts.is_empty()).then(|| parts.join(" "))
}

/// With `is_typed` they have the user's arguments, and are for the terminal only. Without, they are fit for
/// records and pages.
pub fn names([a, b]: &[Traits; 2], is_typed: bool) -> Names {
    let [a, b] = [name(a, b, is_typed), name(b, a, is_typed)];
    if a != b {
        return [a, b];
    }
    // Two sides must not have one name.
    [(a, "first"), (b, "second")].map(|(name, which)| Some(format!("{} ({which})", name?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wrapped(wrapper: Option<&str>) -> Traits<'_> {
        Traits {
            own_case: None,
            wrapper,
            folder: None,
            load: None,
        }
    }

    #[test]
    fn a_long_command_is_cut_down_to_what_differs() {
        let [old, new] = ["-1", "-9"]
            .map(|level| format!("gzip --keep --force {level} some/long/path/to/the/data"));
        assert_eq!(what_differs(&new, &old), "gzip … -9 …");
        assert_eq!(what_differs("sleep  0.1", "sleep 0.2"), "sleep 0.1");
    }

    #[test]
    fn only_the_terminals_names_hold_arguments() {
        let sides = [
            wrapped(Some("env KEY=one")),
            wrapped(Some("/bin/env KEY=two")),
        ];
        assert_eq!(
            names(&sides, true).map(Option::unwrap),
            ["under env KEY=one", "under /bin/env KEY=two"]
        );
        assert_eq!(
            names(&sides, false).map(Option::unwrap),
            ["under env (first)", "under env (second)"]
        );
        assert_eq!(names(&[wrapped(None), wrapped(None)], false), [None, None]);
    }
}
