//! The cost of a page fault, and of unmapping a page.

use latfloor::prelude::*;
use latfloor::system::memory::{Mapping, READ_WRITE};
use latfloor::system::pages::{Region, check_room, huge_page_bytes, no_huge_pages};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::mm::{self, MapFlags};
use rustix::param::page_size;
use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::sync::atomic::AtomicU64;

const ANONYMOUS_PAGES: usize = 64;
const FILE_BYTE: u8 = 7;

/// # Safety
/// `page` must be mapped.
#[inline(always)]
unsafe fn load(page: *mut u8) -> u8 {
    // SAFETY: the caller's promise.
    unsafe { page.read_volatile() }
}

/// # Safety
/// `page` must be mapped and writable.
#[inline(always)]
unsafe fn store(page: *mut u8) {
    // SAFETY: the caller's promise.
    unsafe { page.write_volatile(1) }
}

fn anonymous(bench: &mut Bench) -> Result {
    let mut mapping = Mapping::anonymous(ANONYMOUS_PAGES * page_size())?;
    mapping.want_huge_pages(false);
    let mut index = 0;
    bench.sample(|| {
        index = (index + 1) % ANONYMOUS_PAGES;
        if index == 0 {
            mapping.discard()?;
        }
        let page = mapping.start().wrapping_add(index * page_size());
        // SAFETY: the page lies within the mapping.
        Ok(timed(|| unsafe { store(page) }).0)
    })?;
    bench.prove_counted(|usage| usage.page_faults, "page faults")
}

/// The file is one page long, or the kernel would map the pages around it in the same fault.
fn on_file_page(bench: &mut Bench, fault: fn(&Mapping) -> Result<Ticks>) -> Result {
    let file = File::from(
        memfd_create(c"page", MemfdFlags::CLOEXEC).or_unsupported("create a memory file")?,
    );
    file.write_all_at(&vec![FILE_BYTE; page_size()], 0)
        .or_unsupported("write a memory file")?;
    let mut mapping = Mapping::of_file(file.as_fd(), page_size())?;
    bench.sample(|| mapping.discard().and_then(|()| fault(&mapping)))?;
    bench.prove_counted(|usage| usage.page_faults, "page faults")
}

fn read_fault(mapping: &Mapping) -> Result<Ticks> {
    let page = mapping.start();
    // SAFETY: a mapping is never empty.
    let (ticks, byte) = timed(|| unsafe { load(page) });
    prove(byte == FILE_BYTE, "the page does not hold the file's data").map(|()| ticks)
}

/// The next turn's read proves that the write went to a copy.
fn copy_fault(mapping: &Mapping) -> Result<Ticks> {
    read_fault(mapping)?;
    let page = mapping.start();
    // SAFETY: a mapping of a file is writable, and never empty.
    Ok(timed(|| unsafe { store(page) }).0)
}

fn unmap(bench: &mut Bench, before_each: impl Fn() -> Result) -> Result {
    // The pages on either side keep the page table alive, and their other protection keeps the
    // kernel from merging the three mappings.
    let around = Mapping::anonymous(3 * page_size())?;
    let bytes = page_size();
    let page = around.start().wrapping_add(bytes);
    // SAFETY: the range is ours, and is not otherwise used.
    unsafe {
        mm::mprotect(
            around.start().cast(),
            3 * page_size(),
            mm::MprotectFlags::READ,
        )
    }
    .or_unsupported("protect memory")?;
    // SAFETY: the first page is mapped and readable.
    unsafe { load(around.start()) };
    bench.sample(|| {
        // SAFETY: the page lies within our mapping, and its hole is too small for anything else
        // that this process maps.
        unsafe {
            mm::mmap_anonymous(
                page.cast(),
                page_size(),
                READ_WRITE,
                MapFlags::PRIVATE | MapFlags::FIXED,
            )
        }
        .or_fail("map a page")?;
        // SAFETY: it has just been mapped.
        unsafe { store(page) };
        before_each()?;
        // SAFETY: nothing refers to the page.
        let (ticks, _) = timed(|| unsafe { libc::munmap(page.cast(), bytes) });
        // SAFETY: this only asks about the range.
        let asked = unsafe { mm::msync(page.cast(), page_size(), mm::MsyncFlags::ASYNC) };
        prove(
            asked == Err(rustix::io::Errno::NOMEM),
            "the page is still mapped",
        )
        .map(|()| ticks)
    })
}

fn shootdown(bench: &mut Bench) -> Result {
    let heartbeat = shared::<AtomicU64>()?;
    bench.peer_thread(On::OtherCpu, || {
        heartbeat.fetch_add(1, Relaxed);
        Ok(())
    })?;
    unmap(bench, || {
        let before = heartbeat.load(Relaxed);
        spin_until(|| heartbeat.load(Relaxed) != before)
    })
}

fn map(bench: &mut Bench) -> Result {
    let bytes = page_size();
    bench.revision(1).time(
        #[inline(always)]
        || Mapping::anonymous(bytes),
        |mapping| prove(mapping?.words()[0] == 0, "the new page is not empty"),
    )
}

/// A fault that fell back to a small page is another operation, so it is counted and repeated.
fn huge(bench: &mut Bench) -> Result {
    const MOST_IN_A_ROW: u32 = 20;
    const FIRST_KEPT: usize = 64;
    const BYTES_KEPT: usize = 32 << 20;
    let has_room = check_room(BYTES_KEPT as u64).is_ok();
    let mut most_kept = if has_room {
        BYTES_KEPT / huge_page_bytes()?
    } else {
        0
    };
    let mut kept = Vec::with_capacity(most_kept);
    let mut region = Region::of_huge_pages(1)?;
    let mut taken = 0;
    let mut fallbacks = 0;

    bench.sample(|| {
        // A page that was just freed is always there to be had. When we keep one, the kernel has to
        // find another, and may have to compact memory for it. We keep one ever more rarely, so
        // that a round of any length has some such faults.
        taken += 1;
        if taken == FIRST_KEPT * (kept.len() + 1).pow(2) && kept.len() < most_kept {
            kept.push(std::mem::replace(&mut region, Region::of_huge_pages(1)?));
        }
        for _ in 0..MOST_IN_A_ROW {
            region.discard()?;
            // SAFETY: a region is writable, and never empty.
            let (ticks, ()) = timed(|| unsafe { store(region.start) });
            if region.has_whole_pages() {
                return Ok(ticks);
            }
            fallbacks += 1;
            // Those that we keep may be the last that there are.
            kept.clear();
            most_kept = 0;
        }
        Err(no_huge_pages())
    })?;
    bench.count("small_page_fallbacks", fallbacks);
    Ok(())
}

fn main() -> ExitCode {
    let faults = "exception entry, nested paging and memory accounting";
    Probe::new("fault", "Processes and memory", "Page faults and unmapping")
        .case(
            CaseSpec::new(
                "anon",
                "fault",
                "the first write to a page of anonymous memory",
                anonymous,
            )
            .moved_by(faults)
            .with_reference(),
        )
        .case(
            CaseSpec::new(
                "file",
                "fault",
                "the first read of a mapped file page that is in memory",
                |bench| on_file_page(bench.revision(1), read_fault),
            )
            .moved_by(faults),
        )
        .case(
            CaseSpec::new(
                "cow",
                "fault",
                "a write that makes the kernel copy a privately mapped page",
                |bench| on_file_page(bench, copy_fault),
            )
            .moved_by(faults),
        )
        .case(
            CaseSpec::new(
                "huge",
                "fault",
                "the first write to a transparent huge page",
                huge,
            )
            .moved_by("clearing the page, and in the tail compaction")
            .varies_with(unseen::SHARED_MEMORY)
            .weight(2),
        )
        .case(
            CaseSpec::new(
                "mmap",
                "call",
                "mapping one anonymous page, without touching it",
                map,
            )
            .moved_by("kernel entry, and finding room"),
        )
        .case(
            CaseSpec::new("unmap", "call", "unmapping one touched page", |bench| {
                unmap(bench, || Ok(()))
            })
            .moved_by("kernel entry and a local TLB flush"),
        )
        .case(
            CaseSpec::new(
                "shootdown",
                "call",
                "the same while a thread of the process runs on the other CPU",
                shootdown,
            )
            .moved_by("the interrupt that flushes the other CPU's TLB")
            .varies_with(unseen::CACHE_LINES)
            .two_cpus(),
        )
        .main()
}
