//! The thread that makes a small sync a few times a second.

use super::clocks::missed;
use super::explaining::cause;
use super::identity::identify;
use super::lines::StallCause;
use super::merging::Piece;
use super::message::Message;
use latfloor::clock::monotonic_ns;
use latfloor::error::{self, Result};
use latfloor::harness::scratch::ScratchFile;
use latfloor::record::{CauseKind, Writer};
use latfloor::system::disk::WriteTotals;
use latfloor::system::files::{Root, file_system};
use latfloor::system::schedstat::Schedstat;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::mpsc::SyncSender;
use std::time::{Duration, Instant};

const PAUSE: Duration = Duration::from_millis(250);
const BLOCK_BYTES: u64 = 4096;
const LARGEST_FILE: u64 = 1 << 20;
/// A healthy disk may need longer than the threshold for every sync, so a slow one must also take this many
/// times as long as the fastest.
const TIMES_THE_FASTEST: i64 = 10;
/// A writer's data reaches the disk some time after its write, so the writers are counted over one to two of these.
const WINDOW: Duration = Duration::from_secs(3);
const LEAST_BYTES_NAMED: u64 = 1 << 20;

/// It may start a process, so it must come before any thread.
pub fn create_file(folder: &Path) -> Result<ScratchFile> {
    ScratchFile::for_syncs(folder, &file_system(folder)?, "name a writable folder")
}

/// Shares a slow sync among those who wrote much. That they did is seen, but not that it was to this disk.
fn causes(root: &Root, length_ns: i64, mut writers: Vec<(u32, Writer)>) -> Vec<StallCause> {
    writers.retain(|(_, writer)| writer.bytes >= LEAST_BYTES_NAMED);
    writers.truncate(3);
    let all_bytes: u64 = writers.iter().map(|(_, writer)| writer.bytes).sum();
    if writers.is_empty() {
        return vec![cause(
            CauseKind::Unexplained,
            "the disk, with no writer in sight",
            length_ns as f64,
            false,
        )];
    }

    let of_writer = |(pid, writer): (u32, Writer)| StallCause {
        lost_ns: (length_ns as f64 * writer.bytes as f64 / all_bytes as f64) as u64,
        written_bytes: Some(writer.bytes),
        inferred: true,
        pid: Some(pid),
        ..identify(root, pid).unwrap_or(StallCause::of(writer.culprit))
    };
    writers.into_iter().map(of_writer).collect()
}

/// Runs until the receiver of `messages` has gone, and there is something to tell it.
pub fn watch(scratch: &ScratchFile, threshold_ns: i64, messages: &SyncSender<Message>) {
    let root = Root::system();
    let schedstat = Schedstat::of_this_thread();
    let waited_ns = || {
        schedstat
            .as_ref()
            .and_then(Schedstat::read)
            .map_or(0, |times| times.waited_ns)
    };
    let mut totals = [WriteTotals::read(&root), WriteTotals::read(&root)];
    let mut next_totals = Instant::now() + WINDOW;
    let mut fastest_ns = i64::MAX;
    let mut is_failing = false;

    for offset in (0..LARGEST_FILE).step_by(BLOCK_BYTES as usize).cycle() {
        std::thread::sleep(PAUSE);
        if Instant::now() > next_totals {
            let began = Instant::now();
            totals.rotate_left(1);
            totals[1] = WriteTotals::read(&root);
            // Beside very many processes, this is done less often.
            next_totals = began + WINDOW.max(200 * began.elapsed());
        }
        // A file that grows needs the journal too, as a database's log does.
        if offset == 0 {
            let _ = scratch
                .file
                .set_len(0)
                .and_then(|()| scratch.file.sync_all());
        }

        let block = monotonic_ns()
            .to_ne_bytes()
            .repeat(BLOCK_BYTES as usize / 8);
        let waited_before_ns = waited_ns();
        let from_ns = monotonic_ns();
        let synced = scratch
            .file
            .write_all_at(&block, offset)
            .and_then(|()| scratch.file.sync_data());
        let to_ns = monotonic_ns();
        // Time in the run queue is the CPU's stall, and not the disk's.
        let length_ns = to_ns - from_ns - (waited_ns() - waited_before_ns);

        let was_failing = std::mem::replace(&mut is_failing, synced.is_err());
        let message = match synced {
            Err(_) if was_failing => continue,
            Err(error) => {
                let why = error::cause(&error);
                let message = format!("The disk is not watched until a sync works again: {why}.");
                Message::Missed(missed("sync-failed", message))
            }
            Ok(()) => {
                fastest_ns = fastest_ns.min(to_ns - from_ns);
                if length_ns <= threshold_ns.max(TIMES_THE_FASTEST * fastest_ns) {
                    continue;
                }
                let writers = WriteTotals::read(&root).since(&totals[0], &root);
                Message::SlowSync(Piece {
                    from_ns,
                    to_ns,
                    causes: causes(&root, length_ns, writers),
                    ..Piece::default()
                })
            }
        };
        if messages.send(message).is_err() {
            return;
        }
    }
}
