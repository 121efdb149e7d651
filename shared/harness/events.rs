//! Counting events with `perf_event_open`. Open counters slow context switches, so this gets a pass
//! of its own.

use crate::error::{Result, Stop};
use crate::record::rounded;
use crate::system::perf::Attributes;
use std::collections::BTreeMap;
use std::os::fd::{AsRawFd, OwnedFd};

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Events {
    Hardware,
    Software,
    None,
}

// From <linux/perf_event.h>.
const HARDWARE: u32 = 0;
const SOFTWARE: u32 = 1;

const INHERIT: u64 = 1 << 1;
const EXCLUDE_USER: u64 = 1 << 4;
const EXCLUDE_KERNEL: u64 = 1 << 5;
const EXCLUDE_HYPERVISOR: u64 = 1 << 6;
const READ_TIMES_ENABLED_AND_RUNNING: u64 = 3;

pub struct Counter(OwnedFd);

impl Counter {
    /// Counts on all of `cpu` if there is one, and otherwise in this process.
    pub fn open(kind: u32, config: u64, flags: u64, cpu: Option<usize>) -> std::io::Result<Self> {
        let attributes = Attributes {
            kind,
            config,
            read_format: READ_TIMES_ENABLED_AND_RUNNING,
            flags,
            ..Default::default()
        };
        attributes.open(cpu).map(Self)
    }

    /// `None` if the counter had to share the hardware, which would make its value a guess.
    pub fn read(&self) -> Option<u64> {
        let mut fields = [0u64; 3];
        // SAFETY: `fields` is writable for its size.
        let length = unsafe {
            libc::read(
                self.0.as_raw_fd(),
                fields.as_mut_ptr().cast(),
                size_of_val(&fields),
            )
        };
        let [value, enabled_ns, running_ns] = fields;
        (length as usize == size_of_val(&fields) && running_ns >= enabled_ns - enabled_ns / 100)
            .then_some(value)
    }
}

/// The counters that the machine offers, each with its value when sampling began. Peers inherit
/// them.
#[derive(Default)]
pub struct EventCounters(Vec<(&'static str, Counter, Option<u64>)>);

impl EventCounters {
    pub fn open(events: Events) -> Result<Self> {
        let wanted: &[_] = match events {
            Events::Hardware => &[
                ("user_cycles", HARDWARE, 0, EXCLUDE_KERNEL),
                ("kernel_cycles", HARDWARE, 0, EXCLUDE_USER),
                ("user_instructions", HARDWARE, 1, EXCLUDE_KERNEL),
                ("kernel_instructions", HARDWARE, 1, EXCLUDE_USER),
            ],
            Events::Software => &[
                ("task_clock_ns", SOFTWARE, 1, EXCLUDE_KERNEL),
                ("user_page_faults", SOFTWARE, 2, EXCLUDE_KERNEL),
            ],
            Events::None => &[],
        };
        let mut counters = Vec::new();
        for &(key, kind, config, exclude) in wanted {
            if let Ok(counter) =
                Counter::open(kind, config, INHERIT | EXCLUDE_HYPERVISOR | exclude, None)
            {
                counters.push((key, counter, None));
            }
        }
        if counters.is_empty() {
            return Err(Stop::unsupported("this machine offers none of the events"));
        }
        Ok(Self(counters))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn begin(&mut self) {
        for (_, counter, start) in &mut self.0 {
            *start = counter.read();
        }
    }

    /// Some hypervisors offer hardware counters that never move; those are left out too.
    pub fn per(&self, operations: u64) -> BTreeMap<String, f64> {
        let mut shares = BTreeMap::new();
        for (key, counter, start) in &self.0 {
            if let (Some(start), Some(end @ 1..)) = (*start, counter.read())
                && let Some(count) = end.checked_sub(start)
            {
                shares.insert(
                    (*key).into(),
                    rounded(count as f64 / operations.max(1) as f64),
                );
            }
        }
        shares
    }
}
