//! Counting events with `perf_event_open`. Open counters slow context switches, so this gets a pass
//! of its own.

use crate::error::{Result, Stop};
use crate::record::rounded;
use crate::system::perf::{self, Counter};
use perf_event_open_sys::bindings as abi;
use std::collections::BTreeMap;

#[derive(Debug, Clone, Copy, Default, PartialEq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Events {
    #[default]
    Hardware,
    Software,
    None,
}

/// The counters that the machine offers, each with its value when sampling began. Peers inherit
/// them.
#[derive(Default)]
pub struct EventCounters(Vec<(&'static str, Counter, Option<u64>)>);

impl EventCounters {
    pub fn open(events: Events) -> Result<Self> {
        let (kind, wanted): (_, &[_]) = match events {
            Events::Hardware => (
                abi::PERF_TYPE_HARDWARE,
                &[
                    ("user_cycles", abi::PERF_COUNT_HW_CPU_CYCLES),
                    ("kernel_cycles", abi::PERF_COUNT_HW_CPU_CYCLES),
                    ("user_instructions", abi::PERF_COUNT_HW_INSTRUCTIONS),
                    ("kernel_instructions", abi::PERF_COUNT_HW_INSTRUCTIONS),
                ],
            ),
            Events::Software => (
                abi::PERF_TYPE_SOFTWARE,
                &[
                    ("task_clock_ns", abi::PERF_COUNT_SW_TASK_CLOCK),
                    ("user_page_faults", abi::PERF_COUNT_SW_PAGE_FAULTS),
                ],
            ),
            Events::None => return Ok(Self::default()),
        };

        let mut counters = Vec::new();
        for &(key, config) in wanted {
            let is_kernels = key.starts_with("kernel_");
            let mut event = perf::event(kind, config.into());
            event.set_inherit(1);
            event.set_exclude_hv(1);
            event.set_exclude_user(is_kernels.into());
            event.set_exclude_kernel((!is_kernels).into());
            counters.extend(Counter::open(event, 0, None).map(|counter| (key, counter, None)));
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
