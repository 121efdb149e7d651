//! A place that lines go to. Each has a thread of its own, so that a blocked reader or a slow disk never
//! holds up the watch.

use super::clocks::missed;
use latfloor::error::cause;
use latfloor::record::watch::Line;
use latfloor::term::units::plural;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, SyncSender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

const LINES_QUEUED: usize = 256;
const LONGEST_FLUSH: Duration = Duration::from_secs(2);

type Destination = Box<dyn FnMut(&Line) -> io::Result<()> + Send>;

#[derive(Default)]
struct Shared {
    /// The lines that found the queue full.
    dropped: AtomicU64,
    is_closed: AtomicBool,
}

pub struct Outlet {
    queue: SyncSender<Line>,
    shared: Arc<Shared>,
    thread: JoinHandle<Option<String>>,
}

/// The lines that have been lost since the destination was last told.
#[derive(Default)]
struct Losses {
    lines: u64,
    why: Option<String>,
}

impl Losses {
    fn tell(&mut self, destination: &mut Destination) {
        if self.lines == 0 {
            return;
        }
        let why = self.why.as_deref().unwrap_or("its reader did not keep up");
        let lines = plural(self.lines, "line");
        let message = format!("{lines} before this could not be written here: {why}.");
        if destination(&missed("lines-lost", message)).is_ok() {
            *self = Self::default();
        }
    }
}

/// Returns why lines were still being lost at the end, if they were.
fn serve(
    mut destination: Destination,
    lines: mpsc::Receiver<Line>,
    shared: &Shared,
) -> Option<String> {
    let mut losses = Losses::default();
    for line in lines {
        losses.lines += shared.dropped.swap(0, Relaxed);
        losses.tell(&mut destination);
        match destination(&line) {
            Ok(()) => {}
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                shared.is_closed.store(true, Relaxed);
                return None;
            }
            Err(error) => {
                losses.lines += 1;
                losses.why = Some(cause(&error));
            }
        }
    }
    losses.lines += shared.dropped.swap(0, Relaxed);
    losses.tell(&mut destination);
    losses.why
}

impl Outlet {
    pub fn start(destination: Destination) -> io::Result<Self> {
        let (queue, lines) = mpsc::sync_channel(LINES_QUEUED);
        let shared = Arc::new(Shared::default());
        let theirs = shared.clone();
        let thread =
            std::thread::Builder::new().spawn(move || serve(destination, lines, &theirs))?;
        Ok(Self {
            queue,
            shared,
            thread,
        })
    }

    pub fn send(&self, line: &Line) {
        if self.queue.try_send(line.clone()).is_err() {
            self.shared.dropped.fetch_add(1, Relaxed);
        }
    }

    /// Whether its reader has gone for good.
    pub fn is_closed(&self) -> bool {
        self.shared.is_closed.load(Relaxed)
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
    use latfloor::record::watch::Stall;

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
