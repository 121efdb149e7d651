//! Memory that comes straight from the kernel.

use super::process::fork_depth;
use crate::error::{Explain, Result};
use rustix::mm::{self, Advice, MapFlags, ProtFlags};
use std::os::fd::BorrowedFd;
use std::ptr::null_mut;

pub const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

/// A mapping, unmapped on drop.
pub struct Mapping {
    start: *mut u8,
    length: usize,
    /// For memory that forked children don't get: the `fork_depth` of the process that has it.
    only_at_depth: Option<u32>,
}

// SAFETY: a mapping is plain memory that belongs to no thread.
unsafe impl Send for Mapping {}

impl Mapping {
    #[inline(always)]
    pub fn anonymous(length: usize) -> Result<Self> {
        // SAFETY: the kernel picks an unused address.
        let start =
            unsafe { mm::mmap_anonymous(null_mut(), length, READ_WRITE, MapFlags::PRIVATE) };
        Ok(Self {
            start: start.or_unsupported("map memory")?.cast(),
            length,
            only_at_depth: None,
        })
    }

    pub fn of_file(file: BorrowedFd, length: usize) -> Result<Self> {
        Self::map_file(file, length, MapFlags::PRIVATE)
    }

    pub fn shared_file(file: BorrowedFd, length: usize) -> Result<Self> {
        Self::map_file(file, length, MapFlags::SHARED)
    }

    fn map_file(file: BorrowedFd, length: usize, flags: MapFlags) -> Result<Self> {
        // SAFETY: the kernel picks an unused address.
        let start = unsafe { mm::mmap(null_mut(), length, READ_WRITE, flags, file, 0) };
        Ok(Self {
            start: start.or_unsupported("map a file")?.cast(),
            length,
            only_at_depth: None,
        })
    }

    /// Memory that takes no page fault later, and that `fork` neither copies nor pays for. In a forked
    /// child it has no words.
    pub fn resident(length: usize) -> Result<Self> {
        let mut mapping = Self::anonymous(length)?;
        mapping.only_at_depth = Some(fork_depth());
        mapping
            .advise(Advice::LinuxDontFork)
            .or_unsupported("keep memory out of children")?;
        mapping.words().fill(-1);
        Ok(mapping)
    }

    /// Gives the pages back, so that the next access faults.
    pub fn discard(&mut self) -> Result {
        self.advise(Advice::LinuxDontNeed)
            .or_unsupported("discard pages")
    }

    /// Asks for transparent huge pages, or for none. Only a kernel that has none refuses.
    pub fn want_huge_pages(&mut self, wanted: bool) {
        let _ = self.advise(if wanted {
            Advice::LinuxHugepage
        } else {
            Advice::LinuxNoHugepage
        });
    }

    fn advise(&mut self, advice: Advice) -> rustix::io::Result<()> {
        // SAFETY: this part of the range is ours, and `&mut self` shows that nothing borrows its
        // contents.
        unsafe { mm::madvise(self.start.cast(), self.mapped_length(), advice) }
    }

    /// Nothing is mapped in a child that did not inherit the range, and something else may be by now.
    #[inline]
    fn mapped_length(&self) -> usize {
        match self.only_at_depth {
            Some(depth) if depth != fork_depth() => 0,
            _ => self.length,
        }
    }

    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.start
    }

    #[inline]
    pub fn words(&mut self) -> &mut [i64] {
        let count = self.mapped_length() / size_of::<i64>();
        // SAFETY: the mapping is page-aligned, writable and this long, and any bits are a valid
        // i64.
        unsafe { std::slice::from_raw_parts_mut(self.start.cast(), count) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is ours, and nothing borrows it any more.
        let _ = unsafe { mm::munmap(self.start.cast(), self.mapped_length()) };
    }
}

/// A value on a page of its own that peer threads and forked peers all see. It lasts as long as the
/// process.
pub fn shared<T: Default + Sync>() -> Result<&'static T> {
    // SAFETY: the kernel picks an unused address.
    let page =
        unsafe { mm::mmap_anonymous(null_mut(), size_of::<T>(), READ_WRITE, MapFlags::SHARED) };
    let value = page.or_unsupported("map shared memory")?.cast::<T>();
    // SAFETY: the mapping is page-aligned, large enough, and never unmapped.
    unsafe {
        value.write(T::default());
        Ok(&*value)
    }
}
