//! The tasks and the devices that took enough of a CPU to be blamed.

use super::evidence::Blamed;
use super::finding::Finding;
use crate::analyse::figures::{WATCHERS, measured};
use latfloor::record::{Cause, CauseKind, CauseReport, Culprit, Record, Setting};
use latfloor::statistics::sorting::Sorting;

/// The share of a CPU's time from which a task is blamed. An idle machine's own housekeeping stays
/// below it.
const TASKS_SHARE: f64 = 0.005;
/// A task without a period must take more, because its few appearances in one search estimate its
/// usual share poorly.
const IRREGULAR_TASKS_SHARE: f64 = 0.01;
/// The kernel's own threads can't be stopped, and come in bursts.
const KERNEL_THREADS_SHARE: f64 = 0.015;
const DEVICES_SHARE: f64 = 0.002;
const MOST_TASKS: usize = 3;

/// The share of the stalls' time from which a culprit is named.
const STALLS_SHARE: f64 = 0.15;

fn above(cause_report: &CauseReport, kind: CauseKind, share: f64) -> impl Iterator<Item = Blamed> {
    let observed_ns = cause_report.causes_observed_ns;
    let blame = move |cause: &Cause| {
        let parts = cause_report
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
    // A cause must recur, because one appearance says nothing about how often it comes.
    let recurring = cause_report
        .causes
        .iter()
        .filter(move |cause| cause.culprit.kind == kind && cause.count >= 3);
    recurring
        .map(blame)
        .filter(move |blamed| observed_ns > 0.0 && blamed.share() >= share)
}

/// The search for causes of the first watching case that has one. The spinning case is preferred,
/// because it sees all of a task's time and a sleeping one sees only some.
fn cause_report(record: &Record) -> Option<&CauseReport> {
    let watchers = WATCHERS.into_iter().filter_map(|id| measured(record, id));
    // Skip a case that shared its CPU with latfloor's own load, which would be named as the
    // culprit.
    watchers
        .filter(|case| case.load.as_ref().is_none_or(|load| !load.shared))
        .find_map(|case| case.cause_report())
}

pub fn tasks(record: &Record) -> Vec<Finding> {
    let blamed = cause_report(record)
        .into_iter()
        .flat_map(|cause_report| above(cause_report, CauseKind::Task, TASKS_SHARE));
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
    above(cause_report(record)?, CauseKind::Interrupt, DEVICES_SHARE)
        .find(is_ours)
        .map(Finding::DeviceInterrupts)
}

/// Who took the time of the longest stalls in the search for causes, largest share first. The list
/// is empty unless the named culprits together took at least half.
pub fn of_stalls(cause_report: &CauseReport, threshold_ns: f64) -> Vec<(Culprit, f64)> {
    let stalls = cause_report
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
    for cause in cause_report.causes.iter().filter(is_seen) {
        let own = parts.iter().filter(|part| part.culprit == cause.culprit);
        let share = own.map(|part| part.ns).sum::<f64>() / all_ns;
        let is_listed = shares.iter().any(|(listed, _)| *listed == cause.culprit);
        if share >= STALLS_SHARE && !is_listed {
            shares.push((cause.culprit.clone(), share));
        }
    }
    shares.order_by(|a, b| b.1.total_cmp(&a.1));

    if shares.iter().map(|(_, share)| share).sum::<f64>() < 0.5 {
        shares.clear();
    }
    shares
}
