//! A pipe from a child, which is emptied so that the child never waits for room.

use rustix::fs::{OFlags, fcntl_setfl};
use rustix::io::Errno;
use rustix::pipe::{SpliceFlags, splice};
use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::LazyLock;

const CHUNK_BYTES: usize = 1 << 16;
/// The most that a pipe holds unless root has raised the limit.
const LARGEST_PIPE_BYTES: usize = 1 << 20;

static NULL: LazyLock<Option<File>> =
    LazyLock::new(|| File::options().write(true).open("/dev/null").ok());

#[derive(Default)]
pub struct Stream {
    pipe: Option<OwnedFd>,
    /// The last bytes that came.
    kept: Vec<u8>,
    most_kept: usize,
}

impl Stream {
    pub fn new(pipe: Option<impl Into<OwnedFd>>, most_kept: usize) -> Self {
        let pipe = pipe.map(Into::into);
        if let Some(pipe) = &pipe {
            let _ = fcntl_setfl(pipe, OFlags::NONBLOCK);
        }
        Self {
            pipe,
            kept: Vec::new(),
            most_kept,
        }
    }

    pub fn pipe(&self) -> Option<BorrowedFd<'_>> {
        self.pipe.as_ref().map(AsFd::as_fd)
    }

    /// The pipe, for another reader, unless its end has been read.
    pub fn into_pipe(self) -> Option<OwnedFd> {
        let pipe = self.pipe?;
        fcntl_setfl(&pipe, OFlags::empty()).ok().map(|()| pipe)
    }

    /// Takes what the pipe has without waiting, and says whether it had anything.
    pub fn read_some(&mut self) -> bool {
        let Some(pipe) = &self.pipe else {
            return false;
        };
        // Copying what is not kept would hold up a program that writes fast.
        let discard = |null| {
            splice(
                pipe,
                None,
                null,
                None,
                LARGEST_PIPE_BYTES,
                SpliceFlags::NONBLOCK,
            )
        };
        let null = NULL.as_ref().filter(|_| self.most_kept == 0);
        let count = match null.map(discard) {
            Some(count @ (Ok(_) | Err(Errno::AGAIN))) => count,
            _ => {
                self.kept.reserve(CHUNK_BYTES);
                rustix::io::read(pipe, rustix::buffer::spare_capacity(&mut self.kept))
            }
        };
        self.kept
            .drain(..self.kept.len().saturating_sub(self.most_kept));

        if !matches!(count, Ok(1..) | Err(Errno::AGAIN | Errno::INTR)) {
            self.pipe = None;
        }
        matches!(count, Ok(1..))
    }

    /// What was kept, once the child has ended. It does not wait for the pipe's end, which a daemon may hold open.
    pub fn take(&mut self) -> Vec<u8> {
        for _ in 0..LARGEST_PIPE_BYTES / CHUNK_BYTES {
            if !self.read_some() {
                break;
            }
        }
        std::mem::take(&mut self.kept)
    }
}
