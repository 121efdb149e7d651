//! The one place where a record is begun and concluded, for a probe and for the driver alike.

use super::witness::core_kind;
use crate::floor;
use crate::record::{Build, Case, FORMAT, Record};
use crate::system::activity::Meter;
use crate::system::signals;
use crate::system::topology::is_slower_type;
use crate::term::naming::Named;
use crate::term::warning::Warning;
use std::time::{Instant, SystemTime, UNIX_EPOCH};

const COARSE_STEP_NS: f64 = 20.0;
const COSTLY_OVERHEAD_NS: f64 = 100.0;

/// How much a round is to find out about the host, which takes longer than a short round does. The
/// driver says so in the environment, where an older probe ignores it.
#[derive(Debug, Clone, Copy, PartialEq, strum::Display, strum::EnumString)]
pub enum HostDetail {
    Nothing,
    Facts,
    Settings,
}

impl HostDetail {
    pub const VARIABLE: &str = "LATFLOOR_HOST";

    pub fn of_round() -> Self {
        let asked = std::env::var(Self::VARIABLE).ok();
        asked
            .and_then(|name| name.parse().ok())
            .unwrap_or(Self::Facts)
    }
}

/// The time during which a record's cases are measured.
pub struct Recording {
    started: SystemTime,
    start: Instant,
    meter: Meter,
}

/// What is known of a recording once it has stopped.
pub struct FinishedRecording {
    common: Record,
    quota: Option<Warning>,
}

impl Recording {
    pub fn start(cpus: Vec<usize>) -> Self {
        Self {
            started: SystemTime::now().max(UNIX_EPOCH),
            start: Instant::now(),
            meter: Meter::start(cpus),
        }
    }

    pub fn elapsed_ms(&self) -> u64 {
        self.start.elapsed().as_millis() as u64
    }

    pub fn stop(self) -> FinishedRecording {
        let activity = self.meter.so_far();
        let cpus = self.meter.quota_cpus();
        let throttled = activity.was_throttled();
        let quota = (cpus.is_some() || throttled).then_some(Warning::CpuQuota { cpus, throttled });
        let common = Record {
            started: Some(humantime::format_rfc3339_seconds(self.started).to_string()),
            duration_ms: self.elapsed_ms(),
            activity,
            ..Record::default()
        };
        FinishedRecording { common, quota }
    }
}

impl FinishedRecording {
    /// The record of one round of a longer run, which draws no conclusions of its own.
    pub fn round(&self, measured: Record) -> Record {
        Record {
            format: FORMAT,
            started: self.common.started.clone(),
            duration_ms: self.common.duration_ms,
            // The search for causes comes after the recording has stopped, and may be cut short too.
            partial: signals::interruption().is_some(),
            activity: self.common.activity.clone(),
            ..measured
        }
    }

    pub fn whole(&self, measured: Record) -> Record {
        let mut record = self.round(measured);
        let cpus = record.placement.unwrap_or_default().cpus();
        floor::add_floors(&mut record, core_kind(&cpus));

        let warnings = std::mem::take(&mut record.warnings);
        // First, because it is about the whole run, and the first of a kind stands.
        record.warn(self.quota.clone());
        record.warn(warnings);
        record.warn(conclusions(&record));
        record.warn(Vec::from_iter(
            record.cases.iter().filter_map(Warning::if_first_was_slow),
        ));
        record
    }
}

/// The warnings that follow from a finished record.
pub fn conclusions(record: &Record) -> Vec<Warning> {
    let mut warnings = Vec::new();

    let lacks_tail = |case: &&Case| {
        case.kind.makes_samples()
            && !case.is_of_runs()
            && case.ns.is_some_and(|ns| ns.p99.is_none())
    };
    let cases: Vec<String> = record
        .cases
        .iter()
        .filter(lacks_tail)
        .map(Case::title)
        .collect();
    if !cases.is_empty() {
        warnings.push(Warning::FewSamples { cases });
    }
    let is_crowded = |case: &&Case| {
        let crowded = case
            .populations
            .as_ref()
            .and_then(|all| all.crowded.as_ref());
        let by_our_load = case.load.as_ref().is_some_and(|load| load.shared);
        crowded.is_some_and(|crowded| crowded.share >= 0.15) && !by_our_load
    };
    let cases: Vec<String> = record
        .cases
        .iter()
        .filter(is_crowded)
        .map(Case::title)
        .collect();
    if !cases.is_empty() {
        warnings.push(Warning::OtherTask { cases });
    }

    if let Some(libraries) = record
        .host
        .process
        .preloaded
        .clone()
        .filter(|all| !all.is_empty())
    {
        warnings.push(Warning::Preloaded { libraries });
    }
    if is_slower_type(&record.host.core_type) {
        warnings.push(Warning::SlowCore);
    }
    if record.partial {
        warnings.push(Warning::Partial);
    }

    let clock = &record.clock;
    if clock.step_ns > COARSE_STEP_NS {
        warnings.push(Warning::CoarseClock {
            step_ns: clock.step_ns,
        });
    }
    if clock.floor_ns > COSTLY_OVERHEAD_NS {
        warnings.push(Warning::CostlyClock {
            overhead_ns: clock.floor_ns,
        });
    }
    warnings
}

pub fn this_build() -> Build {
    let is_static = cfg!(target_feature = "crt-static");
    Build {
        version: env!("CARGO_PKG_VERSION").into(),
        compiler: env!("LATFLOOR_COMPILER").into(),
        target: env!("LATFLOOR_TARGET").into(),
        profile: env!("LATFLOOR_PROFILE").into(),
        linkage: if is_static { "static" } else { "dynamic" }.into(),
        references: None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_record_draws_conclusions() {
        let mut measured = Record::default();
        measured.clock.floor_ns = 30.0;
        measured.clock.step_ns = 10.0;
        assert_eq!(conclusions(&measured), []);

        measured.clock.step_ns = 40.0;
        let stopped = FinishedRecording {
            common: Record::default(),
            quota: None,
        };
        assert_eq!(stopped.round(measured.clone()).warnings, []);
        let warnings = stopped.whole(measured).warnings;
        let codes: Vec<&str> = warnings.iter().map(|warning| &*warning.code).collect();
        assert_eq!(codes, ["coarse-clock"]);
    }
}
