//! `perf_event_open`, and the ring that its samples arrive in.

use super::files::Root;
use super::memory::Mapping;
use crate::error::checked;
use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

// From <linux/perf_event.h>.
pub const TRACEPOINT: u32 = 2;
const CLOSE_ON_EXEC: libc::c_ulong = 8;
const USE_CLOCK_ID: u64 = 1 << 25;
const REPORT_TASKS: u64 = 1 << 13;
const SAMPLE_THREAD_TIME_AND_RAW: u64 = 1 << 1 | 1 << 2 | 1 << 10;
const SET_OUTPUT: libc::c_ulong = 0x2405;
const RECORD_LOST: u32 = 2;
const RECORD_EXIT: u32 = 4;
const RECORD_SAMPLE: u32 = 9;
const HEAD_OFFSET: usize = 1024;
const TAIL_OFFSET: usize = 1032;

const LARGEST_RECORD: u64 = 256;

/// `perf_event_attr` as of Linux 4.1.
#[repr(C)]
#[derive(Default)]
pub struct Attributes {
    pub kind: u32,
    pub size: u32,
    pub config: u64,
    pub sample_period: u64,
    pub sample_type: u64,
    pub read_format: u64,
    pub flags: u64,
    pub unused: [u32; 11],
    pub clock: libc::clockid_t,
}

impl Attributes {
    /// For all of `cpu` if there is one, and otherwise for this process.
    pub fn open(self, cpu: Option<usize>) -> io::Result<OwnedFd> {
        self.open_for(if cpu.is_some() { -1 } else { 0 }, cpu)
    }

    /// `pid` is a thread's, or 0 for the caller, or -1 for all.
    pub fn open_for(mut self, pid: libc::pid_t, cpu: Option<usize>) -> io::Result<OwnedFd> {
        self.size = size_of::<Self>() as u32;
        let cpu = cpu.map_or(-1, |cpu| cpu as libc::c_int);
        // SAFETY: `self` is valid for the size that it states.
        let fd = checked(unsafe {
            libc::syscall(
                libc::SYS_perf_event_open,
                &self,
                pid,
                cpu,
                -1,
                CLOSE_ON_EXEC,
            )
        })?;
        // SAFETY: the descriptor is new and ours.
        Ok(unsafe { OwnedFd::from_raw_fd(fd as libc::c_int) })
    }
}

/// What it takes to open a tracepoint here. Debian's and Ubuntu's kernels add a level above 2, at which
/// `CAP_PERFMON` is not enough.
pub fn privilege_needed(root: &Root) -> &'static str {
    let level = root.text("proc/sys/kernel/perf_event_paranoid");
    match level.and_then(|level| level.parse::<i32>().ok()) {
        Some(3..) => "root, or CAP_PERFMON with kernel.perf_event_paranoid lowered to 2",
        _ => "root or CAP_PERFMON",
    }
}

pub enum RingEntry<'a> {
    Sample {
        /// What was running, as our namespace numbers it. These are 0 for a task outside it.
        process: libc::pid_t,
        thread: libc::pid_t,
        /// On `CLOCK_MONOTONIC`.
        time_ns: i64,
        raw: &'a [u8],
    },
    /// The running task is ending.
    Exit {
        process: libc::pid_t,
        parent: libc::pid_t,
    },
    /// How many events were lost. The kernel reports this only with the next event that fits.
    Lost(u64),
    /// The ring had filled up, so events after the ones before this may be missing.
    Full,
}

pub fn bytes_at<const COUNT: usize>(bytes: &[u8], offset: usize) -> Option<[u8; COUNT]> {
    bytes.get(offset..offset + COUNT)?.try_into().ok()
}

fn parse(record: &[u8]) -> Option<RingEntry<'_>> {
    match u32::from_ne_bytes(bytes_at(record, 0)?) {
        RECORD_LOST => Some(RingEntry::Lost(u64::from_ne_bytes(bytes_at(record, 16)?))),
        RECORD_EXIT => Some(RingEntry::Exit {
            process: i32::from_ne_bytes(bytes_at(record, 8)?),
            parent: i32::from_ne_bytes(bytes_at(record, 12)?),
        }),
        RECORD_SAMPLE => Some(RingEntry::Sample {
            process: i32::from_ne_bytes(bytes_at(record, 8)?),
            thread: i32::from_ne_bytes(bytes_at(record, 12)?),
            time_ns: i64::from_ne_bytes(bytes_at(record, 16)?),
            raw: record.get(28..)?,
        }),
        _ => None,
    }
}

/// Every hit of some tracepoints on one CPU. Nothing global is switched on.
pub struct SampleRing {
    mapping: Mapping,
    bytes: usize,
    record: Vec<u8>,
    events: Vec<OwnedFd>,
}

fn open_tracepoint(id: u16, cpu: usize, hits_to_a_sample: u64, flags: u64) -> io::Result<OwnedFd> {
    let attributes = Attributes {
        kind: TRACEPOINT,
        config: id.into(),
        sample_period: hits_to_a_sample,
        sample_type: SAMPLE_THREAD_TIME_AND_RAW,
        flags: USE_CLOCK_ID | flags,
        clock: libc::CLOCK_MONOTONIC,
        ..Attributes::default()
    };
    attributes.open(Some(cpu))
}

impl SampleRing {
    /// `bytes` is a power of two, and at least a page.
    pub fn open(id: u16, cpu: usize, hits_to_a_sample: u64, bytes: usize) -> Option<Self> {
        let first = open_tracepoint(id, cpu, hits_to_a_sample, REPORT_TASKS).ok()?;
        let mapping =
            Mapping::shared_file(first.as_fd(), rustix::param::page_size() + bytes).ok()?;
        Some(Self {
            bytes,
            mapping,
            record: Vec::with_capacity(1024),
            events: vec![first],
        })
    }

    pub fn add(&mut self, id: u16, cpu: usize) -> Option<()> {
        let event = open_tracepoint(id, cpu, 1, 0).ok()?;
        // SAFETY: the request takes a descriptor.
        checked(unsafe { libc::ioctl(event.as_raw_fd(), SET_OUTPUT, self.events[0].as_raw_fd()) })
            .ok()?;
        self.events.push(event);
        Some(())
    }

    /// Where the kernel writes next, and where we read next.
    fn head_and_tail<'a>(&self) -> [&'a AtomicU64; 2] {
        let start = self.mapping.start();
        // SAFETY: both words lie in the first page, aligned, and the kernel treats them as atomic. Only
        // this type's methods use them, while the mapping lives.
        [HEAD_OFFSET, TAIL_OFFSET]
            .map(|offset| unsafe { AtomicU64::from_ptr(start.add(offset).cast()) })
    }

    /// Forgets all that has arrived, without reading it.
    pub fn skip(&mut self) {
        let [head, tail] = self.head_and_tail();
        tail.store(head.load(Acquire), Release);
    }

    /// Hands over all that has arrived, in order.
    pub fn drain(&mut self, mut take: impl FnMut(RingEntry)) {
        let start = self.mapping.start();
        let [head, tail] = self.head_and_tail();
        let bytes = self.bytes;
        let data = start.wrapping_add(rustix::param::page_size());
        // SAFETY: the index lies within the ring, in the part that the kernel has finished with.
        let byte = |position: u64| unsafe { data.add(position as usize % bytes).read() };

        let end = head.load(Acquire);
        let mut position = tail.load(Relaxed);
        let is_full = end - position + LARGEST_RECORD > bytes as u64;
        while position < end {
            let size =
                u64::from(u16::from_ne_bytes([byte(position + 6), byte(position + 7)])).max(8);
            self.record.clear();
            self.record.extend((position..position + size).map(byte));
            if let Some(entry) = parse(&self.record) {
                take(entry);
            }
            position += size;
        }
        tail.store(position, Release);
        if is_full {
            take(RingEntry::Full);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_capability_alone_is_advised_only_where_it_is_enough() {
        let is_enough = |level| {
            let (_folder, root) = Root::fake([("proc/sys/kernel/perf_event_paranoid", level)]);
            !privilege_needed(&root).contains("lowered")
        };
        assert_eq!(["2", "3", "4"].map(is_enough), [true, false, false]);
    }
}
