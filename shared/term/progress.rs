//! A progress bar that is drawn only when told to: a thread of its own would disturb the
//! measurement.

use super::screen::{columns_of, takes_escapes};
use super::text::{printable, shorten};
use std::io::{Write, stderr};
use std::time::Instant;

const WIDTH: usize = 30;

pub struct Progress {
    pub label: String,
    start: Instant,
    on_terminal: bool,
    drawn: bool,
}

impl Progress {
    pub fn new(label: &str) -> Self {
        Self {
            label: label.into(),
            start: Instant::now(),
            on_terminal: takes_escapes(stderr()),
            drawn: false,
        }
    }

    pub fn show(&mut self, share: f64) {
        if !self.on_terminal {
            return;
        }
        let filled = ((share * WIDTH as f64) as usize).min(WIDTH);
        let left = self.start.elapsed().as_secs_f64() * (1.0 - share) / share;
        let left = if share > 0.02 {
            format!("{:.0} s left", left.max(0.0))
        } else {
            String::new()
        };
        let bar = "█".repeat(filled) + &"░".repeat(WIDTH - filled);
        let label = printable(&self.label);
        let line = format!("{bar} {:3.0} % {left:>10}  {label}", share.min(1.0) * 100.0);
        // A line that wrapped could not be drawn over.
        let line = shorten(&line, columns_of(stderr()) - 1);
        let _ = stderr().write_all(format!("\r{line}\x1b[K").as_bytes());
        self.drawn = true;
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.drawn {
            let _ = stderr().write_all(b"\r\x1b[K");
        }
    }
}
