//! Giving a second run the standard input that the first had.

use latfloor::system::input::{self, Input};
use rustix::fs::{SeekFrom, seek, tell};
use rustix::stdio::stdin;
use std::fs::File;
use std::io::{self, PipeWriter, Read, Write};
use std::os::unix::fs::FileExt;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

const MOST_KEPT_BYTES: u64 = 256 << 20;

pub enum Replay {
    /// With the place where the first run began to read, if the input has places.
    Inherited(Option<u64>),
    /// A pipe can be read only once, so what passes through it is kept.
    Copied { copy: File, is_cut: Arc<AtomicBool> },
}

/// Passes the input on as it comes, until it ends or the run has closed its pipe.
fn relay(mut pipe: PipeWriter, copy: &File, is_cut: &AtomicBool) {
    let mut chunk = vec![0; 1 << 16];
    let mut length = 0;
    while let Ok(count @ 1..) = io::stdin().read(&mut chunk) {
        let fits = length + count as u64 <= MOST_KEPT_BYTES;
        if !fits || copy.write_all_at(&chunk[..count], length).is_err() {
            is_cut.store(true, Relaxed);
        }
        length += count as u64;
        if pipe.write_all(&chunk[..count]).is_err() {
            return;
        }
    }
}

impl Replay {
    /// Also returns the first run's input.
    pub fn begin() -> io::Result<(Self, Stdio)> {
        if matches!(input::waiting(Duration::ZERO), Input::Nothing | Input::File) {
            return Ok((Self::Inherited(tell(stdin()).ok()), Stdio::inherit()));
        }

        let (reader, writer) = io::pipe()?;
        let copy = tempfile::tempfile()?;
        let is_cut = Arc::new(AtomicBool::new(false));
        let replay = Self::Copied {
            copy: copy.try_clone()?,
            is_cut: is_cut.clone(),
        };
        std::thread::Builder::new().spawn(move || relay(writer, &copy, &is_cut))?;
        Ok((replay, reader.into()))
    }

    /// The second run's input. `None` if it could not be kept whole.
    pub fn again(self) -> Option<Stdio> {
        match self {
            Self::Inherited(start) => {
                let rewound = start.map(|start| seek(stdin(), SeekFrom::Start(start)));
                rewound.transpose().ok().map(|_| Stdio::inherit())
            }
            Self::Copied { copy, is_cut } => (!is_cut.load(Relaxed)).then(|| copy.into()),
        }
    }
}
