//! A small file of `/proc` or `/sys` that is read again and again.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// A reading is one system call and no allocation. A task's file stays that task's, even if its ID is used again.
pub struct KeptFile(File);

impl KeptFile {
    pub fn open(path: impl AsRef<Path>) -> Option<Self> {
        File::open(path).ok().map(Self)
    }

    /// `parse` gets the first kilobyte.
    pub fn read<T>(&self, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let mut bytes = [0; 1024];
        let length = self.0.read_at(&mut bytes, 0).ok()?;
        parse(String::from_utf8_lossy(&bytes[..length]).trim_end())
    }
}
