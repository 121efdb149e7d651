//! What the driver and `lat-command` both know of the user's command, and what they tell the user of it.

use crate::system::input::{self, Input};
use crate::system::supervisor::script::Failure;
use crate::system::{command_line, files};
use crate::term::{self, text};
use std::os::unix::fs::FileTypeExt;
use std::path::PathBuf;
use std::time::Duration;

/// Where the command's standard output goes.
#[derive(Debug, Clone, PartialEq)]
pub enum Output {
    Pipe,
    Null,
    File(PathBuf),
}

/// Whether every run can open it anew. That rules out a pipe, and the name of a descriptor, which under the driver is
/// not the user's.
pub fn is_for_every_run(path: &str) -> bool {
    let is_descriptor = ["/dev/std", "/dev/fd/", "/proc/self/"]
        .iter()
        .any(|start| path.starts_with(start));
    let kind = std::fs::metadata(path).map(|file| file.file_type());
    !is_descriptor && !kind.is_ok_and(|kind| kind.is_fifo() || kind.is_socket() || kind.is_dir())
}

pub fn output(text: &str) -> Result<Output, String> {
    match text.to_lowercase().as_str() {
        "pipe" => Ok(Output::Pipe),
        "null" | "/dev/null" => Ok(Output::Null),
        word if ["", "inherit"].contains(&word) || !is_for_every_run(text) => Err(
            "give pipe, null or a file that every run can write anew; for the terminal, give /dev/tty".into(),
        ),
        _ => Ok(Output::File(text.into())),
    }
}

/// Refuses an `--output` that would empty a file which the command reads.
pub fn check_output(output: &Output, words: &[String], input: Option<&str>) -> Result<(), String> {
    let Output::File(path) = output else {
        return Ok(());
    };
    let mut inputs = command_line::files_named_in(words).chain(input.map(PathBuf::from));
    match inputs.find(|input| files::is_same_file(input, path)) {
        Some(input) => Err(format!(
            "--output: that would replace {}, which the command reads; name another file",
            input.display()
        )),
        None => Ok(()),
    }
}

pub fn statuses(list: &str) -> Result<Vec<u8>, String> {
    let numbers = list.split(',').map(|number| number.trim().parse());
    let statuses: Result<_, _> = numbers.collect();
    statuses.map_err(|_| {
        "give exit statuses from 0 to 255 with commas between them, such as 0,1".into()
    })
}

/// For when there is no `--input`. Every run needs the input anew, so what is waiting on ours can't be passed on.
pub fn check_no_input_is_lost() -> Result<(), String> {
    const TIME_FOR_THE_WRITER: Duration = Duration::from_millis(100);
    match input::waiting(TIME_FOR_THE_WRITER) {
        Input::Nothing => {}
        Input::File | Input::Piped if !input::may_be_a_shells() => {
            return Err("there is input on standard input, but the command runs many times and would get none of it. \
                        Put it in a file, and name that with --input; or give --input /dev/null if it needs none"
                .into());
        }
        _ => term::note(
            "The command gets nothing from this standard input. If it needs input, name a file with --input.",
        ),
    }
    Ok(())
}

/// Shows the end of a failed program's standard error, and returns the reason that a record may hold.
pub fn show_last_words(failure: Failure) -> String {
    const MOST_LINES: usize = 10;
    let lines = failure.last_words.split(['\n', '\r']);
    let lines = Vec::from_iter(lines.filter(|line| !line.trim().is_empty()));
    if !lines.is_empty() {
        term::note(&format!(
            "This is the end of its standard error, since {}:",
            failure.reason.split(';').next().unwrap_or_default()
        ));
    }
    for line in &lines[lines.len().saturating_sub(MOST_LINES)..] {
        term::note(&format!("  {}", text::shorten(line, 300)));
    }
    failure.reason
}
