//! The words of a kernel's command line.

use latfloor::system::files::Root;

pub const ALL_OFF: &str = "mitigations=off";

/// That of the kernel which is running.
pub fn command_line() -> String {
    Root::system().text("proc/cmdline").unwrap_or_default()
}

pub fn has(command_line: &str, parameter: &str) -> bool {
    command_line
        .split_whitespace()
        .any(|word| word == parameter)
}

pub fn key(word: &str) -> &str {
    word.split_once('=').map_or(word, |(key, _)| key)
}
