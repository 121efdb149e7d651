//! `perf_event_open`, and the ring that its samples arrive in.

use super::files::Root;
use super::memory::Mapping;
use super::tracefs;
use crate::error::checked;
use perf_event_open_sys::bindings::{self as abi, perf_event_attr, perf_event_mmap_page};
use perf_event_open_sys::{ioctls, perf_event_open};
use std::io;
use std::mem::offset_of;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

pub const TRACEPOINT: u32 = abi::PERF_TYPE_TRACEPOINT;

const LARGEST_RECORD: u64 = 256;

/// An event of one of the kernel's `PERF_TYPE_` kinds, with no option set.
pub fn event(kind: u32, config: u64) -> perf_event_attr {
    perf_event_attr {
        type_: kind,
        config,
        // A kernel that knows a smaller structure accepts this one, as long as the fields that it lacks are zero.
        size: size_of::<perf_event_attr>() as u32,
        ..Default::default()
    }
}

/// `pid` is a thread's, or 0 for the caller, or -1 for all that runs on `cpu`.
pub fn open(
    mut event: perf_event_attr,
    pid: libc::pid_t,
    cpu: Option<usize>,
) -> io::Result<OwnedFd> {
    let cpu = cpu.map_or(-1, |cpu| cpu as libc::c_int);
    let flags = abi::PERF_FLAG_FD_CLOEXEC.into();
    // SAFETY: `event` is valid for the size that it states.
    let fd = checked(unsafe { perf_event_open(&mut event, pid, cpu, -1, flags) })?;
    // SAFETY: the descriptor is new and ours.
    Ok(unsafe { OwnedFd::from_raw_fd(fd) })
}

/// The event of a tracepoint such as `sched/sched_switch`. `None` if the kernel lacks it, or tracefs is out of reach.
pub fn tracepoint(name: &str) -> Option<perf_event_attr> {
    Some(event(
        TRACEPOINT,
        tracefs::id(&tracefs::format(name)?)?.into(),
    ))
}

/// An event that is only counted.
pub struct Counter(pub OwnedFd);

impl Counter {
    /// The arguments are those of `open`.
    pub fn open(
        mut event: perf_event_attr,
        pid: libc::pid_t,
        cpu: Option<usize>,
    ) -> io::Result<Self> {
        // No other kind takes turns with other counters. Where the two times are not asked for, they read as zero.
        if event.type_ == abi::PERF_TYPE_HARDWARE {
            event.read_format =
                (abi::PERF_FORMAT_TOTAL_TIME_ENABLED | abi::PERF_FORMAT_TOTAL_TIME_RUNNING).into();
        }
        open(event, pid, cpu).map(Self)
    }

    /// `None` if the counter had to share the hardware, which would make its value a guess.
    pub fn read(&self) -> Option<u64> {
        let mut fields = [[0; 8]; 3];
        let length = rustix::io::read(&self.0, fields.as_flattened_mut()).ok()?;
        let [value, enabled_ns, running_ns] = fields.map(u64::from_ne_bytes);
        (length > 0 && running_ns >= enabled_ns - enabled_ns / 100).then_some(value)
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
        abi::PERF_RECORD_LOST => Some(RingEntry::Lost(u64::from_ne_bytes(bytes_at(record, 16)?))),
        abi::PERF_RECORD_EXIT => Some(RingEntry::Exit {
            process: i32::from_ne_bytes(bytes_at(record, 8)?),
            parent: i32::from_ne_bytes(bytes_at(record, 12)?),
        }),
        abi::PERF_RECORD_SAMPLE => Some(RingEntry::Sample {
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
    /// A copy of the latest record that went round the ring's end.
    wrapped: Vec<u8>,
    events: Vec<OwnedFd>,
}

fn sampled_tracepoint(id: u16, hits_to_a_sample: u64) -> perf_event_attr {
    let mut event = event(TRACEPOINT, id.into());
    event.sample_period = hits_to_a_sample;
    event.sample_type =
        (abi::PERF_SAMPLE_TID | abi::PERF_SAMPLE_TIME | abi::PERF_SAMPLE_RAW).into();
    event.clockid = libc::CLOCK_MONOTONIC;
    event.set_use_clockid(1);
    event
}

impl SampleRing {
    /// `bytes` is a power of two, and at least a page.
    pub fn open(id: u16, cpu: usize, hits_to_a_sample: u64, bytes: usize) -> Option<Self> {
        let mut event = sampled_tracepoint(id, hits_to_a_sample);
        // This adds the entries for tasks that end.
        event.set_task(1);
        event.read_format = abi::PERF_FORMAT_TOTAL_TIME_ENABLED.into();
        let first = open(event, -1, Some(cpu)).ok()?;
        let mapping =
            Mapping::shared_file(first.as_fd(), rustix::param::page_size() + bytes).ok()?;
        Some(Self {
            bytes,
            mapping,
            wrapped: Vec::new(),
            events: vec![first],
        })
    }

    pub fn add(&mut self, id: u16, cpu: usize) -> Option<()> {
        let event = open(sampled_tracepoint(id, 1), -1, Some(cpu)).ok()?;
        // SAFETY: the request takes a descriptor.
        checked(unsafe { ioctls::SET_OUTPUT(event.as_raw_fd(), self.events[0].as_raw_fd()) })
            .ok()?;
        self.events.push(event);
        Some(())
    }

    /// Where the kernel writes next, and where we read next.
    fn head_and_tail<'a>(&self) -> [&'a AtomicU64; 2] {
        let start = self.mapping.start();
        let head = offset_of!(perf_event_mmap_page, data_head);
        let tail = offset_of!(perf_event_mmap_page, data_tail);
        // SAFETY: both words lie in the first page, aligned, and the kernel treats them as atomic. Only
        // this type's methods use them, while the mapping lives.
        [head, tail].map(|offset| unsafe { AtomicU64::from_ptr(start.add(offset).cast()) })
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.events[0].as_fd()
    }

    /// Whether its time still runs. Asking from another CPU interrupts the ring's own.
    pub fn is_alive(&self) -> bool {
        let enabled_ns = || {
            let mut fields = [[0; 8]; 2];
            let _ = rustix::io::read(self.descriptor(), fields.as_flattened_mut());
            u64::from_ne_bytes(fields[1])
        };
        // A coarse clock needs several readings to move.
        let first_ns = enabled_ns();
        (0..20).any(|_| enabled_ns() > first_ns)
    }

    /// Hands over what has arrived, in order, up to the first sample after `until_ns`.
    /// Returns whether the ring held anything.
    pub fn drain(&mut self, until_ns: i64, mut take: impl FnMut(RingEntry)) -> bool {
        let [head, tail] = self.head_and_tail();
        let data = self
            .mapping
            .start()
            .wrapping_add(rustix::param::page_size());
        let bytes = self.bytes;
        let part = |offset: usize, length: usize| {
            // SAFETY: it lies within the ring, and is asked for only where the kernel has finished writing.
            unsafe { std::slice::from_raw_parts(data.add(offset), length.min(bytes - offset)) }
        };

        let end = head.load(Acquire);
        let mut position = tail.load(Relaxed);
        let held_any = position < end;
        let is_full = end - position + LARGEST_RECORD > bytes as u64;
        while position < end {
            // Records are aligned to the size of their header, which therefore never wraps.
            let offset = position as usize % bytes;
            let size = bytes_at(part(offset, 8), 6)
                .map_or(0, u16::from_ne_bytes)
                .max(8) as usize;
            let mut record = part(offset, size);
            if record.len() < size {
                self.wrapped = [record, part(0, size - record.len())].concat();
                record = &self.wrapped;
            }
            match parse(record) {
                Some(RingEntry::Sample { time_ns, .. }) if time_ns > until_ns => break,
                Some(entry) => take(entry),
                None => {}
            }
            position += size as u64;
        }
        tail.store(position, Release);
        if is_full && position >= end {
            take(RingEntry::Full);
        }
        held_any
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
