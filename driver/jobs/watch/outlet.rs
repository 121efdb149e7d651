//! A place that lines go to. Each has a thread of its own, so that a blocked reader or a slow disk never
//! holds up the watch.

use super::clocks::missed;
use super::lines::Line;
use latfloor::error::cause;
use latfloor::term::units::plural;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, SyncSender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

const LINES_QUEUED: usize = 256;
const LONGEST_FLUSH: Duration = Duration::from_secs(2);

pub type Destination = Box<dyn FnMut(&Line) -> io::Result<()> + Send>;

pub struct Outlet {
    queue: SyncSender<Line>,
    /// The lines that found the queue full.
    dropped: Arc<AtomicU64>,
    thread: JoinHandle<Option<String>>,
}

/// Returns why lines were still being lost at the end, if they were. It returns early if the reader has gone.
fn serve(
    mut destination: Destination,
    lines: mpsc::Receiver<Line>,
    dropped: &AtomicU64,
) -> Option<String> {
    // These two are since the destination was last told of a loss.
    let mut lost = 0;
    let mut failure = None;
    loop {
        let next = lines.recv();
        lost += dropped.swap(0, Relaxed);
        if lost > 0 {
            let why = failure.as_deref().unwrap_or("its reader did not keep up");
            let message = format!(
                "{} before this could not be written here: {why}.",
                plural(lost, "line")
            );
            if destination(&missed("lines-lost", message)).is_ok() {
                lost = 0;
                failure = None;
            }
        }

        let Ok(line) = next else { return failure };
        match destination(&line) {
            Ok(()) => {}
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return None,
            Err(error) => {
                lost += 1;
                failure = Some(cause(&error));
            }
        }
    }
}

impl Outlet {
    pub fn start(destination: Destination) -> io::Result<Self> {
        let (queue, lines) = mpsc::sync_channel(LINES_QUEUED);
        let dropped = Arc::new(AtomicU64::new(0));
        let theirs = dropped.clone();
        let thread =
            std::thread::Builder::new().spawn(move || serve(destination, lines, &theirs))?;
        Ok(Self {
            queue,
            dropped,
            thread,
        })
    }

    pub fn send(&self, line: &Line) {
        if self.queue.try_send(line.clone()).is_err() {
            self.dropped.fetch_add(1, Relaxed);
        }
    }

    /// Writes what is queued. The error says why the last lines are lost.
    pub fn finish(self) -> Result<(), String> {
        drop(self.queue);
        let start = Instant::now();
        while !self.thread.is_finished() {
            if start.elapsed() > LONGEST_FLUSH {
                return Err("writing is blocked".into());
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        self.thread.join().ok().flatten().map_or(Ok(()), Err)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::jobs::watch::lines::Stall;

    #[test]
    fn every_line_is_written_or_counted_behind_a_blocked_reader_or_a_full_disk() {
        for failures in [0, 3] {
            let (give_leave, leave) = mpsc::channel();
            let (written, lines) = mpsc::channel();
            // It takes a line only when it is given leave to.
            let gated = move |line: &Line| {
                leave.recv().unwrap_or(Ok::<_, io::Error>(()))?;
                written.send(line.clone()).map_err(io::Error::other)
            };
            let outlet = Outlet::start(Box::new(gated)).unwrap();
            for _ in 0..1000 {
                outlet.send(&Line::Stall(Stall::default()));
            }
            for _ in 0..failures {
                give_leave
                    .send(Err(io::ErrorKind::StorageFull.into()))
                    .unwrap();
            }
            drop(give_leave);
            outlet.finish().unwrap();

            let stands_for = |line| match line {
                Line::Missed(missed) => missed
                    .message
                    .split(' ')
                    .next()
                    .unwrap()
                    .replace(',', "")
                    .parse()
                    .unwrap(),
                _ => 1,
            };
            assert_eq!(lines.iter().map(stands_for).sum::<u64>(), 1000);
        }
    }
}
