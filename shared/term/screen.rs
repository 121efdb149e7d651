//! Lines of text for a terminal, wrapped to its width and coloured where that is wanted.

use super::document::Tone;
use super::text::{printable, width, wrap};
use anstyle::{AnsiColor, Style};
use std::io::{IsTerminal, stdout};
use std::mem::take;
use std::os::fd::AsFd;

/// The most columns that prose takes, and the width of output that goes to no terminal.
const USUAL_COLUMNS: usize = 100;
const FEWEST_COLUMNS: usize = 40;
const LEAST_ROOM_FOR_TEXT: usize = 30;

/// `COLUMNS`, or else the width of the terminal that `stream` is.
pub fn columns_of(stream: impl AsFd) -> usize {
    let asked = std::env::var("COLUMNS")
        .ok()
        .and_then(|text| text.trim().parse().ok());
    let window = rustix::termios::tcgetwinsize(stream)
        .ok()
        .map(|size| size.ws_col.into());
    let reported = asked.into_iter().chain(window).find(|columns| *columns > 0);
    reported.unwrap_or(USUAL_COLUMNS).max(FEWEST_COLUMNS)
}

/// Whether `stream` is a terminal that understands escape sequences.
pub fn takes_escapes(stream: impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

#[derive(Default)]
pub struct Screen {
    pub columns: usize,
    pub is_terminal: bool,
    has_colour: bool,
    pub text: String,
}

impl Screen {
    pub fn of_standard_output() -> Self {
        let wants_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        Self {
            is_terminal: stdout().is_terminal(),
            has_colour: wants_colour && takes_escapes(stdout()),
            ..Self::plain(columns_of(stdout()))
        }
    }

    pub fn plain(columns: usize) -> Self {
        Self {
            columns,
            ..Self::default()
        }
    }

    pub fn paint(&self, text: &str, tone: Tone) -> String {
        let style = match if self.has_colour { tone } else { Tone::Plain } {
            Tone::Plain => Style::new(),
            Tone::Quiet => Style::new().dimmed(),
            Tone::Strong => Style::new().bold(),
            Tone::Good => AnsiColor::Green.on_default().bold(),
            Tone::Bad => AnsiColor::Red.on_default().bold(),
        };
        format!("{style}{text}{style:#}")
    }

    pub fn line(&mut self, line: &str) {
        self.text += line.trim_end();
        self.text.push('\n');
    }

    /// `text`, wrapped to the right of `name`, or under it where that leaves no room.
    pub fn hanging(&mut self, name: &str, mut indent: usize, text: &str, tone: Tone) {
        let columns = self.columns.min(USUAL_COLUMNS);
        let mut name = printable(name);
        if indent + LEAST_ROOM_FOR_TEXT > columns {
            if !name.is_empty() {
                self.prose(&take(&mut name), Tone::Plain);
            }
            indent = 4;
        }

        for line in wrap(&printable(text), columns - indent) {
            let padding = " ".repeat(indent.saturating_sub(width(&name)));
            self.line(&format!(
                "{}{padding}{}",
                take(&mut name),
                self.paint(&line, tone)
            ));
        }
    }

    pub fn prose(&mut self, text: &str, tone: Tone) {
        self.hanging("", 0, text, tone);
    }
}
