//! A small file of `/proc` or `/sys` that is read again and again.

use rustix::process::{Resource, getrlimit};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::Path;

const SPARE_DESCRIPTORS: u64 = 64;

/// A reading is one system call and no allocation. A task's file stays that task's, even if its ID is used again.
pub struct KeptFile(File);

impl KeptFile {
    /// It fails before the last descriptors are gone, which the rest of the program needs.
    pub fn open(path: impl AsRef<Path>) -> Option<Self> {
        let file = File::open(path).ok()?;
        let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        (file.as_raw_fd() as u64 + SPARE_DESCRIPTORS.min(limit / 16) < limit).then_some(Self(file))
    }

    /// `parse` gets the first kilobyte.
    pub fn read<T>(&self, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let mut bytes = [0; 1024];
        let length = self.0.read_at(&mut bytes, 0).ok()?;
        parse(String::from_utf8_lossy(&bytes[..length]).trim_end())
    }
}
