//! The places that a watch writes to.

use crate::jobs::export::watch::WatchMetrics;
use crate::jobs::watch::log::LogFile;
use crate::jobs::watch::outlet::Destination;
use crate::store::save;
use latfloor::error::cause;
use latfloor::record::watch::Line;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant, UNIX_EPOCH};

const METRICS_EVERY: Duration = Duration::from_secs(5);

/// It has a descriptor of its own, so that a write that blocks holds no lock.
pub struct StandardOutput {
    file: File,
    is_json: bool,
}

impl StandardOutput {
    pub fn new(is_json: bool) -> io::Result<Self> {
        Ok(Self {
            file: io::stdout().as_fd().try_clone_to_owned()?.into(),
            is_json,
        })
    }
}

impl Destination for StandardOutput {
    fn write(&mut self, line: &Line) -> io::Result<()> {
        let text = if self.is_json {
            line.to_json()
        } else {
            crate::jobs::watch::view::for_terminal(line)
        };
        self.file.write_all(text.as_bytes())
    }

    fn loss(&self, time: String, lines: u64, why: &str) -> Line {
        crate::jobs::watch::view::lost_lines(time, lines, why)
    }
}

impl Destination for LogFile {
    fn write(&mut self, line: &Line) -> io::Result<()> {
        self.append(line)
    }

    fn loss(&self, time: String, lines: u64, why: &str) -> Line {
        crate::jobs::watch::view::lost_lines(time, lines, why)
    }
}

/// The file for node_exporter, which is replaced whole, by a thread that may block.
pub struct MetricsFile {
    pub metrics: WatchMetrics,
    path: PathBuf,
    began: Instant,
    due: Instant,
    writing: Option<JoinHandle<io::Result<()>>>,
}

impl MetricsFile {
    pub fn new(path: PathBuf, has_disk: bool) -> Self {
        let now = Instant::now();
        Self {
            metrics: WatchMetrics::new(has_disk),
            path,
            began: now,
            due: now,
            writing: None,
        }
    }

    fn start_writing(&mut self) {
        let now_s = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as f64;
        let text = self
            .metrics
            .text(self.began.elapsed().as_secs() as f64, now_s);
        let path = self.path.clone();
        self.writing = Builder::new()
            .spawn(move || save::replace(&path, &text?))
            .ok();
    }

    /// A write that fails is simply tried again, and shows as a timestamp that stands still.
    pub fn update(&mut self) {
        if Instant::now() >= self.due && self.writing.as_ref().is_none_or(JoinHandle::is_finished) {
            self.due = Instant::now() + METRICS_EVERY;
            self.start_writing();
        }
    }

    pub fn finish(mut self) -> Result<(), String> {
        let _ = self.writing.take().map(JoinHandle::join);
        self.start_writing();
        let written = self.writing.and_then(|writing| writing.join().ok());
        written
            .unwrap_or(Ok(()))
            .map_err(|error| format!("can't write {}: {}", self.path.display(), cause(&error)))
    }
}
