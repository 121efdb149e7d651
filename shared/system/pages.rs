//! Memory that a case exists to touch: its size of page, its node, and whether there is room for
//! it.

use super::files::Root;
use super::memory::Mapping;
use super::{cgroup, inherited};
use crate::error::{Explain, Result, Stop, checked};

use rustix::param::page_size;

/// What a probe needs beside it.
const SPARE_BYTES: u64 = 32 << 20;

/// Past a cgroup's limit, the kernel would kill the process without a word.
pub fn check_room(bytes: u64) -> std::result::Result<(), String> {
    let needed = bytes + bytes / 256 + SPARE_BYTES;
    match cgroup::spare_memory_bytes(&Root::system()) {
        Some(spare) if spare < needed => Err(format!(
            "it needs {} MiB, and the machine or its cgroup can spare {} MiB",
            needed >> 20,
            spare >> 20
        )),
        _ => Ok(()),
    }
}

pub fn huge_page_bytes() -> Result<usize> {
    let root = Root::system();
    let mode = root.chosen("sys/kernel/mm/transparent_hugepage/enabled");
    let bytes = root.number("sys/kernel/mm/transparent_hugepage/hpage_pmd_size");
    let bytes = bytes.filter(|_| mode.is_some_and(|mode| mode != "never"));
    if inherited::forbids_huge_pages() {
        return Err(Stop::unsupported(
            "a parent process has turned huge pages off with prctl(PR_SET_THP_DISABLE); start it \
             from another shell or service",
        ));
    }
    bytes.ok_or(Stop::unsupported(
        "transparent huge pages are off on this machine; boot with transparent_hugepage=madvise",
    ))
}

/// For when huge pages are on, and a page came small all the same.
pub fn no_huge_pages() -> Stop {
    Stop::unsupported("the kernel had no free huge page to give; free some memory")
}

/// Anonymous memory that has not been touched.
pub struct Region {
    mapping: Mapping,
    pub start: *mut u8,
    pub bytes: usize,
    page_bytes: usize,
}

impl Region {
    pub fn of_small_pages(bytes: usize) -> Result<Self> {
        Self::new(bytes, page_size())
    }

    pub fn of_huge_pages(bytes: usize) -> Result<Self> {
        Self::new(bytes, huge_page_bytes()?)
    }

    fn new(bytes: usize, page_bytes: usize) -> Result<Self> {
        let bytes = bytes.next_multiple_of(page_bytes);
        if bytes as u64 > SPARE_BYTES / 4 {
            check_room(bytes as u64).map_err(Stop::Unsupported)?;
        }

        let mut mapping = Mapping::anonymous(bytes + page_bytes)?;
        mapping.want_huge_pages(page_bytes > page_size());
        let start = mapping
            .start()
            .map_addr(|address| address.next_multiple_of(page_bytes));
        Ok(Self {
            mapping,
            start,
            bytes,
            page_bytes,
        })
    }

    pub fn bind_to_node(&self, node: u64) -> Result {
        let mask = super::cpus::mask_of(&[node as usize]);
        // SAFETY: the range is ours, and the mask has more than this many bits.
        let bound = checked(unsafe {
            libc::syscall(
                libc::SYS_mbind,
                self.start,
                self.bytes,
                libc::MPOL_BIND as libc::c_long,
                mask.as_ptr(),
                1025usize,
                0usize,
            )
        });
        bound.map(drop).or_advise(
            &format!("take memory from node {node}"),
            "name a node that has memory, and allow mbind",
        )
    }

    /// Writes to the first byte of every page.
    pub fn touch(&self) {
        // Since Linux 5.14, this saves the faults.
        if self.page_bytes == page_size() {
            // SAFETY: the range is ours, and its contents stay.
            unsafe { libc::madvise(self.start.cast(), self.bytes, libc::MADV_POPULATE_WRITE) };
        }
        for offset in (0..self.bytes).step_by(self.page_bytes) {
            // SAFETY: it lies within the mapping.
            unsafe { self.start.add(offset).write_volatile(1) };
        }
    }

    pub fn as_slice(&mut self) -> &mut [u8] {
        // SAFETY: the range lies within the mapping, which starts as zeros and is borrowed with it.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.bytes) }
    }

    /// After only their first bytes were touched: whether all of its pages came whole.
    pub fn has_whole_pages(&self) -> bool {
        let is_whole = |offset: usize| {
            let last = self
                .start
                .wrapping_add(offset + self.page_bytes - page_size());
            let mut resident = 0;
            // SAFETY: this asks about one page of the mapping, and gets one byte.
            unsafe { libc::mincore(last.cast(), page_size(), &mut resident) };
            resident & 1 == 1
        };
        (0..self.bytes).step_by(self.page_bytes).all(is_whole)
    }

    pub fn discard(&mut self) -> Result {
        self.mapping.discard()
    }
}
