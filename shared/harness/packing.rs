//! Bringing a round's result from a forked process to its parent, as bytes. Both are the same program, so the bytes
//! need no names. JSON would do, but reading it takes a quarter of a megabyte in every probe.

use crate::error::{Result, Stop};
use crate::record::{
    Bin, Cause, CauseKind, CauseReport, Clock, CpuStalls, Culprit, DiskActivity, Gap, Matrix,
    Method, Notice, Part, PeerReading, Reading, RoundResult, Samples, Sharing, Slice, Stall,
    Stalls, Summary, Writer,
};
use serde_json::Value;
use std::collections::BTreeMap;

pub trait Packed: Sized {
    fn pack(&self, bytes: &mut Vec<u8>);
    /// Takes one value from the front. `None` if the bytes are cut short.
    fn unpack(bytes: &mut &[u8]) -> Option<Self>;
}

macro_rules! pack_numbers {
    ($($number:ty),*) => {$(
        impl Packed for $number {
            fn pack(&self, bytes: &mut Vec<u8>) {
                bytes.extend_from_slice(&self.to_ne_bytes());
            }

            fn unpack(bytes: &mut &[u8]) -> Option<Self> {
                let own = bytes.split_off(..size_of::<Self>())?;
                own.try_into().ok().map(Self::from_ne_bytes)
            }
        }
    )*};
}

macro_rules! pack_as_text {
    ($($word:ty),*) => {$(
        impl Packed for $word {
            fn pack(&self, bytes: &mut Vec<u8>) {
                self.to_string().into_bytes().pack(bytes);
            }

            fn unpack(bytes: &mut &[u8]) -> Option<Self> {
                String::from_utf8(Vec::unpack(bytes)?).ok()?.parse().ok()
            }
        }
    )*};
}

/// A struct whose list lacks a field does not compile.
macro_rules! pack_structs {
    ($($name:ident { $($field:ident),* })*) => {$(
        impl Packed for $name {
            fn pack(&self, bytes: &mut Vec<u8>) {
                $(self.$field.pack(bytes);)*
            }

            fn unpack(bytes: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: Packed::unpack(bytes)?),* })
            }
        }
    )*};
}

pack_numbers!(u8, u16, u32, u64, usize, i64, f32, f64);
pack_as_text!(String, bool, Method, CauseKind);
pack_structs! {
    RoundResult {
        cpus, batch, revision, clock, samples, slices, floor_reason, waited_ns, slowest_of_wait_ns, longest_pause_ns,
        first_ns, warm_up_max_ns, cpu_ns, settings, counts, usage, stalls, disk, matrix, notices
    }
    Clock { source, hz, floor_ns, step_ns }
    Samples { ns_per_tick, min, max, sum, bins }
    Bin { ticks, count }
    Slice { ns, length_ns, crowded, before, after }
    Reading { width, ghz, window, peer }
    PeerReading { width, ghz, window, width_apart, core_to_core_ns }
    Stalls { threshold_ns, observed_ns, count, examined, coincident, per_cpu, worst, cause_report }
    CpuStalls { cpu, samples, stalls, lost_ns, ns }
    Summary { min, p50, p90, p99, p999, max, mean }
    Stall { cpu, monotonic_s, observed_s, length_ns }
    CauseReport { method, causes_observed_ns, causes, explained, lost_events }
    Cause { culprit, cpu, count, lost_ns, period_ns, inferred, sender }
    Culprit { kind, name, program }
    Gap { cpu, observed_s, length_ns, parts }
    Part { culprit, ns }
    DiskActivity { observed_ns, device_bytes, own_bytes, own_syncs, pressure_ns, writers }
    Writer { culprit, bytes }
    Matrix { cpus, ns, kernel }
    Sharing { core, cache, socket }
    Notice { code, message, case, action }
}

impl<T: Packed> Packed for Option<T> {
    fn pack(&self, bytes: &mut Vec<u8>) {
        bytes.push(self.is_some().into());
        if let Some(value) = self {
            value.pack(bytes);
        }
    }

    fn unpack(bytes: &mut &[u8]) -> Option<Self> {
        match u8::unpack(bytes)? {
            0 => Some(None),
            _ => T::unpack(bytes).map(Some),
        }
    }
}

impl<T: Packed> Packed for Vec<T> {
    fn pack(&self, bytes: &mut Vec<u8>) {
        self.len().pack(bytes);
        for item in self {
            item.pack(bytes);
        }
    }

    fn unpack(bytes: &mut &[u8]) -> Option<Self> {
        let mut items = Self::new();
        for _ in 0..usize::unpack(bytes)? {
            items.push(T::unpack(bytes)?);
        }
        Some(items)
    }
}

impl<T: Packed> Packed for BTreeMap<String, T> {
    fn pack(&self, bytes: &mut Vec<u8>) {
        self.len().pack(bytes);
        for (key, value) in self {
            key.pack(bytes);
            value.pack(bytes);
        }
    }

    fn unpack(bytes: &mut &[u8]) -> Option<Self> {
        let mut map = Self::new();
        for _ in 0..usize::unpack(bytes)? {
            map.insert(String::unpack(bytes)?, T::unpack(bytes)?);
        }
        Some(map)
    }
}

/// A setting, which is a number, a truth value or a text.
impl Packed for Value {
    fn pack(&self, bytes: &mut Vec<u8>) {
        self.as_i64().pack(bytes);
        self.as_f64().pack(bytes);
        self.as_bool().pack(bytes);
        self.as_str().map(String::from).pack(bytes);
    }

    fn unpack(bytes: &mut &[u8]) -> Option<Self> {
        let whole = Option::<i64>::unpack(bytes)?.map(Self::from);
        let number = Option::<f64>::unpack(bytes)?.map(Self::from);
        let truth = Option::<bool>::unpack(bytes)?.map(Self::from);
        let text = Option::<String>::unpack(bytes)?.map(Self::from);
        whole.or(number).or(truth).or(text)
    }
}

impl Packed for Result<RoundResult> {
    fn pack(&self, bytes: &mut Vec<u8>) {
        bytes.push(match self {
            Ok(_) => 0,
            Err(Stop::Unsupported(_)) => 1,
            Err(Stop::FailedForAll(_)) => 2,
            Err(_) => 3,
        });
        match self {
            Ok(result) => result.pack(bytes),
            Err(stop) => stop.reason().to_owned().pack(bytes),
        }
    }

    fn unpack(bytes: &mut &[u8]) -> Option<Self> {
        Some(match u8::unpack(bytes)? {
            0 => Ok(RoundResult::unpack(bytes)?),
            1 => Err(Stop::Unsupported(String::unpack(bytes)?)),
            2 => Err(Stop::FailedForAll(String::unpack(bytes)?)),
            _ => Err(Stop::Failed(String::unpack(bytes)?)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::Record;

    fn assert_comes_back_only_whole(sent: &Result<RoundResult>) {
        let mut bytes = Vec::new();
        sent.pack(&mut bytes);
        assert_eq!(Packed::unpack(&mut &bytes[..]).as_ref(), Some(sent));

        for length in [0, 1, bytes.len() / 2, bytes.len() - 1] {
            assert_eq!(Result::<RoundResult>::unpack(&mut &bytes[..length]), None);
        }
    }

    #[test]
    fn every_part_of_a_real_run_comes_back_as_it_was_sent() {
        let record = Record::from_json(include_str!("../../results/reference.json")).unwrap();
        assert!(
            record
                .cases
                .iter()
                .any(|case| case.cause_report().is_some())
        );

        for case in record.cases {
            assert_comes_back_only_whole(&Ok(RoundResult {
                clock: record.clock.clone(),
                slices: vec![Slice::default()],
                settings: case.settings,
                counts: case.counts,
                usage: case.usage,
                stalls: case.stalls,
                disk: case.disk,
                matrix: case.matrix,
                notices: record.warnings.clone(),
                ..RoundResult::default()
            }));
        }
    }

    #[test]
    fn a_stop_keeps_its_kind() {
        for kind in [Stop::Unsupported, Stop::Failed, Stop::FailedForAll] {
            assert_comes_back_only_whole(&Err(kind("a reason".into())));
        }
    }
}
