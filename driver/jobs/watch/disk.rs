//! The process that makes a small sync a few times a second, and who is to blame for a slow one. It is no thread,
//! because a sync that never returns would then keep the watch from ending.

use super::lane::{DISK, NEVER};
use super::message::{Message, News};
use latfloor::clock::monotonic_ns;
use latfloor::error::{Explain, Result};
use latfloor::harness::scratch::ScratchFile;
use latfloor::record::{CauseKind, Writer};
use latfloor::stalls::cause::StallCause;
use latfloor::stalls::delay::{Delay, ThreadCounters};
use latfloor::stalls::evidence::Explanation;
use latfloor::system::disk::WriteTotals;
use latfloor::system::files::{Root, file_system};
use latfloor::system::process;
use std::fs::File;
use std::io::PipeWriter;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Duration;

const PAUSE: Duration = Duration::from_millis(250);
const BLOCK_BYTES: u64 = 4096;
const LARGEST_FILE: u64 = 1 << 20;
/// A writer's data reaches the disk some time after its write, so the writers are counted over one to two of these.
const WINDOW_NS: i64 = 3_000_000_000;
const LEAST_BYTES_NAMED: u64 = 1 << 20;

fn keep_syncing(file: &File, pipe: &PipeWriter) {
    let mut counters = ThreadCounters::new(DISK);
    let mut was_failing = false;
    for offset in (0..LARGEST_FILE).step_by(BLOCK_BYTES as usize).cycle() {
        std::thread::sleep(PAUSE);
        let from_ns = monotonic_ns();
        counters.describe((from_ns, from_ns));
        Message::without_delay(News::Delay, DISK, from_ns).send(pipe);

        // A file that grows needs the journal too, as a database's log does.
        let emptied = if offset == 0 { file.set_len(0) } else { Ok(()) };
        let block = from_ns.to_ne_bytes().repeat(BLOCK_BYTES as usize / 8);
        let synced = emptied
            .and_then(|()| file.write_all_at(&block, offset))
            .and_then(|()| file.sync_data());

        // Time in the run queue is the CPU's stall, and not the disk's.
        let mut delay = counters.describe((from_ns, monotonic_ns()));
        delay.late_ns -= delay.waited_ns.unwrap_or(0);
        Message {
            news: News::Delay,
            delay,
            due_ns: NEVER,
        }
        .send(pipe);
        if let (Err(error), false) = (&synced, was_failing) {
            let number = error.raw_os_error().unwrap_or(libc::EIO);
            Message::without_delay(News::SyncFailed, DISK, number.into()).send(pipe);
        }
        was_failing = synced.is_err();
    }
}

pub struct Disk {
    _scratch: ScratchFile,
    syncer: libc::pid_t,
    /// The older first.
    totals: [WriteTotals; 2],
    next_totals_ns: i64,
    /// Those who had written at the last slow sync, and from when it is affordable to look again.
    writers: Vec<(u32, Writer)>,
    next_writers_ns: i64,
}

impl Disk {
    /// It starts processes, so it must come before any thread.
    pub fn start(folder: &Path, pipe: &PipeWriter) -> Result<Self> {
        let remedy = format!("give --disk another folder than {}", folder.display());
        let scratch = ScratchFile::for_syncs(folder, &file_system(folder)?, &remedy)?;
        let syncer = process::fork(|| {
            // A reader of the watch's output must not have to wait for this process.
            let _ = rustix::stdio::dup2_stdout(&scratch.file);
            let _ = rustix::stdio::dup2_stderr(&scratch.file);
            // Ctrl-Z during a sync would pass for a slow disk.
            let _ = rustix::process::setpgid(None, None);
            keep_syncing(&scratch.file, pipe);
            0
        });
        Ok(Self {
            syncer: syncer.or_unsupported("start a process")?,
            _scratch: scratch,
            totals: [(); 2].map(|()| WriteTotals::read(&Root::system())),
            next_totals_ns: monotonic_ns() + WINDOW_NS,
            writers: Vec::new(),
            next_writers_ns: 0,
        })
    }

    pub fn refresh(&mut self, now_ns: i64) {
        if now_ns > self.next_totals_ns {
            self.totals.rotate_left(1);
            self.totals[1] = WriteTotals::read(&Root::system());
            // Beside very many processes, this is done less often.
            self.next_totals_ns = now_ns + WINDOW_NS.max(200 * (monotonic_ns() - now_ns));
        }
    }

    /// Shares a slow sync among those who wrote much. That they did is seen, but not that it was to this disk.
    pub fn explain(&mut self, sync: &Delay) -> Explanation {
        let root = Root::system();
        let now_ns = monotonic_ns();
        if now_ns > self.next_writers_ns {
            self.writers = WriteTotals::read(&root).since(&self.totals[0], &root);
            let wrote_much = |(pid, writer): &(u32, Writer)| {
                writer.bytes >= LEAST_BYTES_NAMED && *pid != self.syncer as u32
            };
            self.writers.retain(wrote_much);
            self.writers.truncate(3);
            self.next_writers_ns = now_ns + WINDOW_NS.min(100 * (monotonic_ns() - now_ns));
        }

        let all_bytes: u64 = self.writers.iter().map(|(_, writer)| writer.bytes).sum();
        let of_writer = |(pid, writer): &(u32, Writer)| {
            let ns = sync.late_ns as f64 * writer.bytes as f64 / all_bytes as f64;
            let cause = StallCause {
                written_bytes: Some(writer.bytes),
                inferred: true,
                pid: Some(*pid),
                ..StallCause::of(writer.culprit.clone(), ns as i64)
            };
            cause.identified(&root)
        };
        let mut causes = Vec::from_iter(self.writers.iter().map(of_writer));
        if causes.is_empty() {
            let name = "the disk, with no writer in sight";
            causes.push(StallCause::new(CauseKind::Unexplained, name, sync.late_ns));
        }
        Explanation {
            causes,
            memory_pressure: false,
        }
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        process::send_signal(self.syncer, libc::SIGKILL);
    }
}
