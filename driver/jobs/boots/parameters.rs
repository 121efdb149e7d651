//! The words of a kernel's command line.

pub const ALL_OFF: &str = "mitigations=off";

pub fn has(command_line: &str, parameter: &str) -> bool {
    command_line
        .split_whitespace()
        .any(|word| word == parameter)
}

pub fn key(word: &str) -> &str {
    word.split_once('=').map_or(word, |(key, _)| key)
}
