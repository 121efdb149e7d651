//! The tasks and the devices that took enough of a CPU to be blamed.

use super::evidence::{Blamed, LargerCause};
use super::finding::Finding;
use crate::figure::lookup::{WATCHERS, measured};
use latfloor::record::{Cause, CauseKind, CauseReport, Culprit, Record, Setting};
use latfloor::statistics::sorting::Sorting;
use latfloor::system::interrupts::TIMER;

/// The share of a CPU's time from which a task is blamed. An idle machine's own housekeeping stays
/// below it.
const TASKS_SHARE: f64 = 0.005;
/// A task without a period must take more, because its few appearances in one search estimate its
/// usual share poorly.
const IRREGULAR_TASKS_SHARE: f64 = 0.01;
/// The kernel's own threads can't be stopped, and come in bursts.
const KERNEL_THREADS_SHARE: f64 = 0.015;
const DEVICES_SHARE: f64 = 0.002;
/// The timer's tick takes about half of this on a slow guest.
const INTERRUPTS_SHARE: f64 = 0.01;
const MOST_TASKS: usize = 3;

/// Anything that is seen less often than this may be chance.
pub const FEWEST_TO_RECUR: usize = 3;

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
            cpus: vec![cause.cpu],
        }
    };
    // A cause must recur, because one appearance says nothing about how often it comes.
    let recurring = cause_report
        .causes
        .iter()
        .filter(move |cause| cause.culprit.kind == kind && cause.count >= FEWEST_TO_RECUR as u64);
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

/// Makes one of each culprit's entries for its several CPUs. The largest must come first.
fn once_each(all: impl Iterator<Item = Blamed>) -> Vec<Blamed> {
    let mut culprits: Vec<Blamed> = Vec::new();
    for blamed in all {
        let mut known = culprits.iter_mut();
        match known.find(|known| known.cause.culprit == blamed.cause.culprit) {
            Some(known) => known.cpus.push(blamed.cause.cpu),
            None => culprits.push(blamed),
        }
    }
    for blamed in &mut culprits {
        blamed.cpus.order_by(Ord::cmp);
    }
    culprits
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
    once_each(blamed.filter(is_to_blame))
        .into_iter()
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

/// Interrupts that come from no device of the measuring CPU, and take much more than the tick does.
pub fn interrupts(record: &Record) -> Option<Finding> {
    let report = cause_report(record)?;
    let devices = record
        .host
        .setting(Setting::DeviceInterrupts)
        .unwrap_or_default();
    let is_other = |blamed: &Blamed| {
        let name = &blamed.cause.culprit.name;
        name != TIMER && devices.split(", ").all(|device| device != name)
    };
    let kinds = [CauseKind::Interrupt, CauseKind::Softirq].into_iter();
    let all = kinds.flat_map(|kind| above(report, kind, INTERRUPTS_SHARE));
    let largest = once_each(all.filter(is_other)).into_iter().next();
    largest.map(Finding::FrequentInterrupts)
}

/// What took the most time in the search, if that was something inside the machine that can be changed.
pub fn largest_inside(cause_report: &CauseReport) -> Option<LargerCause> {
    let largest = cause_report.causes.first()?;
    let is_inside = matches!(
        largest.culprit.kind,
        CauseKind::Task | CauseKind::Interrupt | CauseKind::Softirq
    );
    let recurs = largest.count >= FEWEST_TO_RECUR as u64;
    (is_inside && largest.culprit.name != TIMER).then(|| LargerCause {
        culprit: largest.culprit.clone(),
        recurs,
    })
}

/// Who took the time of the longest stalls in the search for causes, largest share first. The list
/// is empty unless the named culprits together took at least half. A culprit must have had a
/// part in several stalls.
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
        let recurs = own.clone().count() >= FEWEST_TO_RECUR;
        let share = own.map(|part| part.ns).sum::<f64>() / all_ns;
        let is_listed = shares.iter().any(|(listed, _)| *listed == cause.culprit);
        if recurs && share >= STALLS_SHARE && !is_listed {
            shares.push((cause.culprit.clone(), share));
        }
    }
    shares.order_by(|a, b| b.1.total_cmp(&a.1));

    if shares.iter().map(|(_, share)| share).sum::<f64>() < 0.5 {
        shares.clear();
    }
    shares
}
