//! What is waiting on this process's standard input. Nothing here reads any of it.

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, fstat, stat, tell};
use rustix::process::{Pid, getppid};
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
    match fstat(stdin()).map(|file| FileType::from_raw_mode(file.st_mode)) {
        Ok(FileType::RegularFile) if has_bytes() => Input::File,
        Ok(FileType::Fifo | FileType::Socket) => {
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

/// Whether it may be the parent's own input: its script, or the list of a `while read` loop.
pub fn may_be_parents() -> bool {
    let identity = |file: rustix::fs::Stat| (file.st_dev, file.st_ino);
    let parents = stat(format!("/proc/{}/fd/0", Pid::as_raw(getppid())));
    // Some shells open the file of a `<` in their own process, but then they have read none of it.
    let is_unread = tell(stdin()) == Ok(0);
    !is_unread && parents.is_ok_and(|file| Ok(identity(file)) == fstat(stdin()).map(identity))
}
