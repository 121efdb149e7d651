//! What else a disk was doing while a case synced to it.

use super::Culprit;
use crate::statistics::sorting::Sorting;
use serde::{Deserialize, Serialize};

const MOST_WRITERS: usize = 3;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DiskActivity {
    pub observed_ns: f64,
    /// What the device read and wrote. `None` if the file system has no one device.
    pub device_bytes: Option<u64>,
    pub own_bytes: u64,
    pub own_syncs: u64,
    /// How long some task waited for I/O, ours included, by the kernel's pressure file.
    pub pressure_ns: Option<f64>,
    /// The other processes that wrote the most, to any disk, as far as they can be seen.
    pub writers: Vec<Writer>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Writer {
    #[serde(flatten)]
    pub culprit: Culprit,
    pub bytes: u64,
}

impl DiskActivity {
    pub fn add_writer(&mut self, new: Writer) {
        match self
            .writers
            .iter_mut()
            .find(|known| known.culprit == new.culprit)
        {
            Some(known) => known.bytes += new.bytes,
            None => self.writers.push(new),
        }
        self.writers
            .order_by_number(|writer| -(writer.bytes as f64));
        self.writers.truncate(MOST_WRITERS);
    }

    /// Adds a later round of the same case.
    pub fn append(&mut self, later: Self) {
        self.observed_ns += later.observed_ns;
        self.device_bytes = self
            .device_bytes
            .zip(later.device_bytes)
            .map(|(a, b)| a + b);
        self.own_bytes += later.own_bytes;
        self.own_syncs += later.own_syncs;
        self.pressure_ns = self.pressure_ns.zip(later.pressure_ns).map(|(a, b)| a + b);
        for writer in later.writers {
            self.add_writer(writer);
        }
    }
}
