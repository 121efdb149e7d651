//! Lines of text for a terminal, wrapped to its width and coloured where that is wanted.

use super::document::Tone;
use super::text::{printable, width, wrap};
use anstyle::{AnsiColor, Style};
use std::io::IsTerminal;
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

pub struct Screen {
    pub columns: usize,
    pub is_terminal: bool,
    has_colour: bool,
    text: String,
}

impl Screen {
    pub fn of_standard_output() -> Self {
        let is_terminal = std::io::stdout().is_terminal();
        let has_colour = is_terminal
            && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
            && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        Self {
            is_terminal,
            has_colour,
            ..Self::plain(columns_of(std::io::stdout()))
        }
    }

    pub fn plain(columns: usize) -> Self {
        Self {
            columns,
            is_terminal: false,
            has_colour: false,
            text: String::new(),
        }
    }

    pub(super) fn paint(&self, text: &str, tone: Tone) -> String {
        let style = match tone {
            Tone::Quiet if self.has_colour => Style::new().dimmed(),
            Tone::Strong if self.has_colour => Style::new().bold(),
            Tone::Good if self.has_colour => AnsiColor::Green.on_default().bold(),
            Tone::Bad if self.has_colour => AnsiColor::Red.on_default().bold(),
            _ => Style::new(),
        };
        format!("{style}{text}{style:#}")
    }

    pub(super) fn line(&mut self, line: &str) {
        self.text += line.trim_end();
        self.text.push('\n');
    }

    /// `text`, wrapped to the right of `name`, or under it where that leaves no room.
    pub(super) fn hanging(&mut self, name: &str, mut indent: usize, text: &str, tone: Tone) {
        let columns = self.columns.min(USUAL_COLUMNS);
        let mut name = printable(name);
        if indent + LEAST_ROOM_FOR_TEXT > columns {
            if !name.is_empty() {
                self.hanging("", 0, &std::mem::take(&mut name), Tone::Plain);
            }
            indent = 4;
        }

        for line in wrap(&printable(text), columns - indent) {
            let padding = " ".repeat(indent.saturating_sub(width(&name)));
            self.line(&format!(
                "{}{padding}{}",
                std::mem::take(&mut name),
                self.paint(&line, tone)
            ));
        }
    }

    pub(super) fn into_text(self) -> String {
        self.text
    }
}
