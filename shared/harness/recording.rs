//! The one place where a record is begun and concluded, for a probe and for the driver alike.

use super::warnings;
use crate::record::{Activity, Build, FORMAT, Notice, Record};
use crate::system::activity::Meter;
use crate::system::files::Root;
use crate::system::signals;
use std::time::{SystemTime, UNIX_EPOCH};

/// The time during which a record's cases are measured.
pub struct Recording {
    started: SystemTime,
    meter: Meter,
}

/// What is known of a recording once it has stopped.
pub struct FinishedRecording {
    started: SystemTime,
    duration_ms: u64,
    activity: Activity,
    /// These are about the whole run.
    notices: Vec<Notice>,
}

impl Recording {
    pub fn start(cpus: Vec<usize>) -> Self {
        Self {
            started: SystemTime::now().max(UNIX_EPOCH),
            meter: Meter::start(cpus),
        }
    }

    pub fn elapsed_ms(&self) -> u64 {
        self.meter.began.elapsed().as_millis() as u64
    }

    pub fn stop(self) -> FinishedRecording {
        let activity = self.meter.so_far();
        let quota = warnings::cpu_quota(self.meter.quota_cpus, activity.was_throttled());
        FinishedRecording {
            started: self.started,
            duration_ms: self.elapsed_ms(),
            notices: quota
                .into_iter()
                .chain(warnings::of_watch(&Root::system()))
                .collect(),
            activity,
        }
    }
}

impl FinishedRecording {
    /// Dates a record that has its cases, and draws the conclusions.
    pub fn whole(&self, mut record: Record) -> Record {
        record.format = FORMAT;
        record.started = Some(humantime::format_rfc3339_seconds(self.started).to_string());
        record.duration_ms = self.duration_ms;
        // The search for causes comes after the recording has stopped, and may be cut short too.
        record.partial = signals::interruption().is_some();
        record.activity = self.activity.clone();

        record.warnings.splice(..0, self.notices.clone());
        record.warn(warnings::of_record(&record));
        record
    }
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
