//! What is waiting on this process's standard input. Nothing here reads any of it.

use super::files::Root;
use super::processes;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, fstat, stat, tell};
use rustix::stdio::stdin;
use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Input {
    /// A terminal, a device, or the end of a file or a pipe.
    Nothing,
    File,
    Piped,
    /// A pipe that is open, and has had nothing so far.
    Silent,
}

/// `patience` is how long the writer of a pipe may take to begin.
pub fn waiting(patience: Duration) -> Input {
    let has_bytes = || rustix::io::ioctl_fionread(stdin()).is_ok_and(|count| count > 0);
    let Ok(file) = fstat(stdin()) else {
        return Input::Nothing;
    };
    match FileType::from_raw_mode(file.st_mode) {
        FileType::RegularFile if tell(stdin()).is_ok_and(|read| read < file.st_size as u64) => {
            Input::File
        }
        FileType::Fifo | FileType::Socket => {
            let mut watched = [PollFd::from_borrowed_fd(stdin(), PollFlags::IN)];
            match poll(&mut watched, Timespec::try_from(patience).ok().as_ref()) {
                _ if has_bytes() => Input::Piped,
                Ok(1..) => Input::Nothing,
                _ => Input::Silent,
            }
        }
        _ => Input::Nothing,
    }
}

/// Whether it may be the own input of a shell above this process: its script, or the list of a `while read` loop.
pub fn may_be_a_shells() -> bool {
    // Some shells open the file of a `<` in their own process, but then they have read none of it.
    if tell(stdin()) == Ok(0) {
        return false;
    }
    let identity = |file: rustix::fs::Stat| (file.st_dev, file.st_ino);
    let has_it_too =
        |pid: &u32| stat(format!("/proc/{pid}/fd/0")).map(identity) == fstat(stdin()).map(identity);
    let is_shell = |pid| {
        let program = std::fs::read_link(format!("/proc/{pid}/exe")).unwrap_or_default();
        ["sh", "busybox"]
            .iter()
            .any(|end| program.to_string_lossy().ends_with(end))
    };

    let parent_of = |pid: &u32| processes::parent_of(&Root::system(), *pid);
    let ancestors = std::iter::successors(parent_of(&std::process::id()), parent_of);
    ancestors.take_while(has_it_too).any(is_shell)
}
