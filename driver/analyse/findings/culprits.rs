//! The tasks and the devices that took enough of a CPU to be blamed.

use super::evidence::Blamed;
use super::finding::Finding;
use crate::analyse::figures::{WATCHERS, measured};
use latfloor::record::{Cause, CauseKind, Culprit, Inquiry, Record, Setting};

/// Of a CPU's time. An idle machine's own housekeeping stays below it.
const TASKS_SHARE: f64 = 0.005;
/// Without a period, the few visits of one pass say less of the usual share.
const IRREGULAR_TASKS_SHARE: f64 = 0.01;
/// The kernel's own threads can't be stopped, and come in bursts.
const KERNEL_THREADS_SHARE: f64 = 0.015;
const DEVICES_SHARE: f64 = 0.002;
const MOST_TASKS: usize = 3;

/// Of the stalls' time, to be named beside the others.
const STALLS_SHARE: f64 = 0.15;

fn above(inquiry: &Inquiry, kind: CauseKind, share: f64) -> impl Iterator<Item = Blamed> {
    let observed_ns = inquiry.causes_observed_ns;
    let blame = move |cause: &Cause| {
        let parts = inquiry
            .explained
            .iter()
            .filter(|gap| gap.cpu == cause.cpu)
            .flat_map(|gap| &gap.parts);
        let own = parts.filter(|part| part.culprit == cause.culprit);
        Blamed {
            cause: cause.clone(),
            observed_ns,
            longest_ns: own
                .map(|part| part.ns)
                .reduce(f64::max)
                .filter(|_| !cause.inferred),
        }
    };
    // One visit says nothing of the rest of the day.
    let recurring = inquiry
        .causes
        .iter()
        .filter(move |cause| cause.culprit.kind == kind && cause.count >= 3);
    recurring
        .map(blame)
        .filter(move |blamed| observed_ns > 0.0 && blamed.share() >= share)
}

/// A spinning thread sees all of a task's time, and a sleeping one only some.
fn inquiry(record: &Record) -> Option<&Inquiry> {
    let watchers = WATCHERS
        .into_iter()
        .filter_map(|id| measured(record, id));
    // Our own load would be the culprit.
    watchers
        .filter(|case| case.load.as_ref().is_none_or(|load| !load.shared))
        .find_map(|case| case.inquiry())
}

pub fn tasks(record: &Record) -> Vec<Finding> {
    let blamed = inquiry(record)
        .into_iter()
        .flat_map(|inquiry| above(inquiry, CauseKind::Task, TASKS_SHARE));
    let is_to_blame = |blamed: &Blamed| match blamed.cause.period_ns {
        _ if blamed.cause.culprit.is_kernel_thread() => blamed.share() >= KERNEL_THREADS_SHARE,
        None => blamed.share() >= IRREGULAR_TASKS_SHARE,
        Some(_) => true,
    };
    blamed
        .filter(is_to_blame)
        .take(MOST_TASKS)
        .map(Finding::BusyTask)
        .collect()
}

pub fn device(record: &Record) -> Option<Finding> {
    let devices = record.host.setting(Setting::DeviceInterrupts)?;
    let is_ours = |blamed: &Blamed| {
        record
            .placement
            .is_some_and(|placement| placement.cpu == blamed.cause.cpu)
            && devices
                .split(", ")
                .any(|name| name == blamed.cause.culprit.name)
    };
    above(inquiry(record)?, CauseKind::Interrupt, DEVICES_SHARE)
        .find(is_ours)
        .map(Finding::DeviceInterrupts)
}

/// Who took the time of the pass's longest stalls, largest share first. Nobody, unless those that
/// can be named took half of it together.
pub fn of_stalls(inquiry: &Inquiry, threshold_ns: f64) -> Vec<(Culprit, f64)> {
    let stalls = inquiry
        .explained
        .iter()
        .filter(|gap| gap.length_ns > threshold_ns);
    let parts: Vec<_> = stalls.flat_map(|gap| &gap.parts).collect();
    let all_ns: f64 = parts.iter().map(|part| part.ns).sum();
    let is_seen = |cause: &&Cause| {
        (!cause.inferred || cause.period_ns.is_some())
            && cause.culprit.kind != CauseKind::Unexplained
    };

    let mut shares: Vec<(Culprit, f64)> = Vec::new();
    for cause in inquiry.causes.iter().filter(is_seen) {
        let own = parts.iter().filter(|part| part.culprit == cause.culprit);
        let share = own.map(|part| part.ns).sum::<f64>() / all_ns;
        let is_listed = shares.iter().any(|(known, _)| *known == cause.culprit);
        if share >= STALLS_SHARE && !is_listed {
            shares.push((cause.culprit.clone(), share));
        }
    }
    shares.sort_by(|a, b| b.1.total_cmp(&a.1));

    if shares.iter().map(|(_, share)| share).sum::<f64>() < 0.5 {
        shares.clear();
    }
    shares
}
