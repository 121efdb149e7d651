//! Who sends the function call interrupts. The CPU that receives one can't tell, so this samples a
//! tracepoint on every CPU that might send one. It needs Linux 6.5.

use crate::record::{Cause, Culprit};
use crate::system::files::Root;
use crate::system::interrupts::FUNCTION_CALLS;
use crate::system::perf::{RingEntry, SampleRing, bytes_at};
use crate::system::tasks::{self, Stat};
use crate::system::tracefs;
use std::collections::BTreeMap;

/// A prime, so that the samples don't fall in step with a sender that takes CPUs in turn.
const CALLS_TO_A_SAMPLE: u64 = 31;
/// The rings are read only at the end, and hold the first few hundred samples of each CPU.
const RING_BYTES: usize = 64 << 10;
const FEWEST_SAMPLES: usize = 5;

pub struct Senders {
    rings: Vec<SampleRing>,
    offset_of_receiver: usize,
}

/// The sender of more than half of the calls. An unknown sender counts against every known one.
fn majority(senders: &[Option<Culprit>]) -> Option<Culprit> {
    let mut counts = BTreeMap::<&Culprit, usize>::new();
    for sender in senders.iter().flatten() {
        *counts.entry(sender).or_default() += 1;
    }
    let (sender, count) = counts.into_iter().max_by_key(|(_, count)| *count)?;
    (count >= FEWEST_SAMPLES && 2 * count > senders.len()).then(|| sender.clone())
}

impl Senders {
    pub fn open() -> Option<Self> {
        let format = tracefs::format("csd/csd_queue_cpu")?;
        let id = tracefs::id(&format)?;
        let open = |cpu| SampleRing::open(id, cpu, CALLS_TO_A_SAMPLE, RING_BYTES);
        let online = Root::system().cpu_list("online")?;
        Some(Self {
            rings: online.into_iter().map(open).collect::<Option<_>>()?,
            offset_of_receiver: tracefs::offset(&format, "cpu")?,
        })
    }

    /// Names the main sender beside each CPU's function call interrupts.
    pub fn add_to(mut self, causes: &mut [Cause]) {
        let mut by_receiver = BTreeMap::<usize, Vec<Option<Culprit>>>::new();
        let mut names = BTreeMap::new();
        for ring in &mut self.rings {
            ring.drain(i64::MAX, |entry| {
                if let RingEntry::Sample { thread, raw, .. } = entry
                    && let Some(receiver) = bytes_at(raw, self.offset_of_receiver)
                {
                    let stat = || Stat::of_process(&Root::system(), thread as u32);
                    let look_up = || stat().map(|stat| tasks::culprit(&stat.name, stat.is_kernels));
                    let sender = names.entry(thread).or_insert_with(look_up);
                    let receiver = u32::from_ne_bytes(receiver) as usize;
                    by_receiver
                        .entry(receiver)
                        .or_default()
                        .push(sender.clone());
                }
            });
        }

        for cause in causes
            .iter_mut()
            .filter(|cause| cause.culprit.name == FUNCTION_CALLS)
        {
            cause.sender = by_receiver
                .get(&cause.cpu)
                .and_then(|senders| majority(senders));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sender_is_named_only_for_most_of_the_calls() {
        let sender = tasks::culprit("jvm", false);
        let among = |own, unknown| {
            majority(&[vec![Some(sender.clone()); own], vec![None; unknown]].concat())
        };
        assert_eq!(
            [among(30, 10), among(30, 40), among(2, 0)],
            [Some(sender.clone()), None, None]
        );
    }
}
