//! The kernel's counters of a disk's traffic, and of who writes.

use super::files::{Root, field};
use super::tasks::{self, Stat};
use crate::record::{DiskActivity, Writer};
use crate::statistics::sorting::{Sorting, map_of};
use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Instant;

const SECTOR_BYTES: u64 = 512;

/// How long some task has waited for a resource since boot. `resource` is `cpu`, `io` or `memory`.
pub fn pressure_ns(root: &Root, resource: &str) -> Option<f64> {
    let text = root.text(&format!("proc/pressure/{resource}"))?;
    let (_, microseconds) = text.lines().next()?.rsplit_once("total=")?;
    Some(microseconds.parse::<f64>().ok()? * 1e3)
}

/// What has been read from and written to the whole disk that holds the folder.
pub fn device_bytes(root: &Root, folder: &Path) -> Option<u64> {
    let device = folder.metadata().ok()?.dev();
    let mut place = format!(
        "sys/dev/block/{}:{}",
        libc::major(device),
        libc::minor(device)
    );
    if root.path(&place).join("partition").exists() {
        place += "/..";
    }

    let stat = root.text(&format!("{place}/stat"))?;
    let column = |index| stat.split_whitespace().nth(index)?.parse::<u64>().ok();
    let sectors_read = column(2)?;
    let sectors_written = column(6)?;
    Some((sectors_read + sectors_written) * SECTOR_BYTES)
}

/// What each other process has written so far, with the children that it has reaped. Only root can see
/// those of other users.
pub struct WriteTotals(BTreeMap<u32, u64>);

impl WriteTotals {
    pub fn read(root: &Root) -> Self {
        let total = |process: u32| {
            let counters = root.text(&format!("proc/{process}/io"))?;
            Some((process, field(&counters, "write_bytes")?.parse().ok()?))
        };
        Self(map_of(tasks::other_processes(root).filter_map(total)))
    }

    /// The ids of the programs that have written since `earlier` and what they wrote, the most first.
    /// The kernel's threads are left out, because they write on behalf of others.
    pub fn since(&self, earlier: &Self, root: &Root) -> Vec<(u32, Writer)> {
        let mut writers = Vec::new();
        for (process, total) in &self.0 {
            let bytes = total.saturating_sub(*earlier.0.get(process).unwrap_or(&0));
            if bytes > 0
                && let Some(task) = Stat::of_process(root, *process)
                && !task.is_kernels
            {
                writers.push((
                    *process,
                    Writer {
                        culprit: tasks::culprit(&task.name, false),
                        bytes,
                    },
                ));
            }
        }
        writers.order_by_number(|(_, writer)| -(writer.bytes as f64));
        writers
    }
}

/// Watches a folder's disk from its start until `finish`.
pub struct DiskMeter<'a> {
    folder: &'a Path,
    totals: WriteTotals,
    device_bytes: Option<u64>,
    pressure_ns: Option<f64>,
    began: Instant,
}

impl<'a> DiskMeter<'a> {
    pub fn start(folder: &'a Path) -> Self {
        let root = Root::system();
        Self {
            folder,
            totals: WriteTotals::read(&root),
            device_bytes: device_bytes(&root, folder),
            pressure_ns: pressure_ns(&root, "io"),
            began: Instant::now(),
        }
    }

    pub fn finish(self, own_syncs: u64, bytes_a_sync: u64) -> DiskActivity {
        let root = Root::system();
        let traffic = device_bytes(&root, self.folder).zip(self.device_bytes);
        let pressure = pressure_ns(&root, "io").zip(self.pressure_ns);
        let mut activity = DiskActivity {
            observed_ns: self.began.elapsed().as_nanos() as f64,
            device_bytes: traffic.map(|(after, before)| after.saturating_sub(before)),
            own_bytes: own_syncs * bytes_a_sync,
            own_syncs,
            pressure_ns: pressure.map(|(after, before)| after - before),
            writers: Vec::new(),
        };
        for (_, writer) in WriteTotals::read(&root).since(&self.totals, &root) {
            activity.add_writer(writer);
        }
        activity
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writers_are_those_programs_whose_totals_grew() {
        let stat =
            |name: &str, flags: u32| format!("1 ({name}) S 1 1 1 0 0 {flags}{}", " 0".repeat(40));
        let (_folder, root) = Root::fake([
            ("proc/7/stat", stat("backup", 0)),
            ("proc/7/io", "write_bytes: 9000".into()),
            ("proc/8/stat", stat("quiet", 0)),
            ("proc/8/io", "write_bytes: 500".into()),
            ("proc/9/stat", stat("jbd2/vda-8", 0x0020_0000)),
            ("proc/9/io", "write_bytes: 70000".into()),
            (
                "proc/pressure/io",
                "some avg10=0.00 total=1500\nfull avg10=0.00 total=2".into(),
            ),
        ]);
        let earlier = WriteTotals([(7, 1000), (8, 500)].into());

        let [(7, writer)] = &WriteTotals::read(&root).since(&earlier, &root)[..] else {
            panic!("the writers are not the one that wrote")
        };
        assert_eq!((&*writer.culprit.name, writer.bytes), ("backup", 8000));
        assert_eq!(pressure_ns(&root, "io"), Some(1.5e6));
    }
}
