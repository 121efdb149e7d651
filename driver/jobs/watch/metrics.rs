//! The counters that a watch keeps in a file.

use crate::jobs::export::watch::WatchMetrics;
use crate::store::save;
use latfloor::error::cause;
use std::io;
use std::path::PathBuf;
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant, UNIX_EPOCH};

const METRICS_EVERY: Duration = Duration::from_secs(5);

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
