//! The time to make a write durable.

use latfloor::harness::parse;
use latfloor::harness::scratch::ScratchFile;
use latfloor::prelude::*;
use latfloor::system::disk::DiskMeter;
use latfloor::system::files::{Root, field, file_system};
use latfloor::system::sandbox;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

const USUAL_SIZE: u64 = 4096;
/// An appended file starts again at this size, so that a long run can't fill the disk.
const LARGEST_FILE: u64 = 8 << 20;

fn is_volatile(folder: &Path) -> bool {
    let root = Root::system();
    let opened = std::fs::File::open(folder).ok();
    let about = opened
        .as_ref()
        .and_then(|opened| root.text(&format!("proc/self/fdinfo/{}", opened.as_raw_fd())));
    field(&about.unwrap_or_default(), "mnt_id")
        .is_some_and(|id| sandbox::is_volatile_overlay(&root, id))
}

/// A thread sleeps while a device works. Whether the device then kept its word can't be seen.
fn prove_device(bench: &mut Bench, file_system: &str) -> Result {
    let waited = bench.usage()?.voluntary_switches * 10 >= bench.operations() as i64;
    match file_system {
        "tmpfs" | "ramfs" => {
            let message = format!(
                "the folder is on {file_system}, so no disk was measured. Name another with --dir, \
                 or --set fsync.dir=DIR."
            );
            bench.warn("tmpfs", &message);
        }
        _ if waited => {}
        "ext4" | "xfs" | "btrfs" | "f2fs" => {
            return Err(Stop::unsupported(
                "the syncs never waited, so they can't have reached a disk: something skips them, \
                 or the device is memory; preload no library, or name another --dir",
            ));
        }
        // It may well lie on memory.
        _ => bench.warn("no-device",
            "the syncs never waited, so they can't have reached a device, and the figure is not a disk's. \
             Name a folder on one with --dir, and preload no library."),
    }
    Ok(())
}

fn sync_writes(bench: &mut Bench, appends: bool) -> Result {
    let size = bench.option::<u64>("size")?;
    // Absent means the default, so records without the setting stay comparable.
    if size != USUAL_SIZE {
        bench.setting("size", size);
    }
    let advance = if appends { size } else { 0 };

    let folder = bench.option::<PathBuf>("dir")?;
    let file_system = file_system(&folder)?;
    bench.setting("file_system", file_system.clone());

    if is_volatile(&folder) {
        return Err(Stop::unsupported(
            "a volatile overlay skips every sync; name a folder on a real disk with --dir",
        ));
    }
    let scratch = ScratchFile::for_syncs(
        &folder,
        &file_system,
        "name a writable folder with --dir, or --set fsync.dir=DIR",
    )?;
    let file = &scratch.file;
    let mut block = vec![0u8; size as usize];
    let mut read_back = vec![0u8; size as usize];
    let mut offset = 0;
    // Random, so that nothing below can compress it away.
    let mut state = now() as u64;
    for byte in &mut block {
        *byte = (state >> 56) as u8;
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
    }
    let write_and_sync = |block: &[u8], offset| {
        file.write_all_at(block, offset)
            .and_then(|()| file.sync_data())
    };
    write_and_sync(&block, 0).or_unsupported("write and sync a file")?;

    let meter = DiskMeter::start(&folder);
    bench.sample(|| {
        offset += advance;
        if offset >= LARGEST_FILE {
            file.set_len(0)
                .and_then(|()| file.sync_all())
                .or_fail("truncate the file")?;
            offset = 0;
        }
        block[..8].copy_from_slice(&now().to_ne_bytes());
        let (ticks, synced) = timed(|| write_and_sync(&block, offset));
        if synced
            .as_ref()
            .is_err_and(|error| error.raw_os_error() == Some(libc::EIO))
        {
            return synced.map(|()| ticks).or_fail("write and sync a file");
        }
        synced.or_unsupported("write and sync a file")?;
        file.read_exact_at(&mut read_back, offset)
            .or_fail("read the file")?;
        prove(read_back == block, "the file holds other bytes").map(|()| ticks)
    })?;
    bench.disk_activity(meter.finish(bench.operations(), size));
    prove_device(bench, &file_system)
}

fn main() -> ExitCode {
    let case = |name, about, measure, moved_by| {
        CaseSpec::new(name, "sync, with its write", about, measure)
            .moved_by(moved_by)
            .blocks()
            .waits()
            .varies_with(unseen::DISK)
            .weight(3)
    };
    let size = |text: &str| parse::size(text, &(8..=LARGEST_FILE / 2));
    Probe::new("fsync", "Input and output", "Making a write durable")
        .option(
            ["dir", "DIR"],
            Some("."),
            "A folder on the file system to measure",
            parse::folder,
        )
        .option(
            ["size", "BYTES"],
            Some("4K"),
            "How much each sync writes",
            size,
        )
        .case(case(
            "append",
            "appending --size bytes (4 KiB), and fdatasync",
            |bench| sync_writes(bench, true),
            "the disk, its write cache, and the file system's journal",
        ))
        .case(case(
            "overwrite",
            "overwriting as many in place, and fdatasync",
            |bench| sync_writes(bench, false),
            "the disk and its write cache",
        ))
        .main()
}
