//! Whether stalls hit the whole machine or single CPUs, and what that suggests.

use super::culprits::{self, FEWEST_TO_RECUR};
use super::evidence::{LikelyCause, ObservedStalls, Overlap};
use super::finding::Finding;
use crate::figure::lookup::{WATCHERS, measured};
use latfloor::record::{Case, Culprit, Record, Stall, Stalls};
use latfloor::statistics::order::median;
use latfloor::statistics::sorting::Sorting;
use statrs::distribution::{DiscreteCDF, Poisson};

const TIME_SLICE_NS: f64 = 3e6;

/// Whether stalls on different CPUs overlap more often than independent ones would, by a Poisson
/// test. Tasks that run on each CPU separately also overlap now and then.
fn coincide_beyond_chance(stalls: &Stalls) -> bool {
    let cpus = stalls.per_cpu.len().max(1) as u64;
    let stalled_share = stalls.count as f64 / cpus as f64 * TIME_SLICE_NS / stalls.observed_ns;
    let expected = stalls.examined as f64 / cpus as f64 * stalled_share;
    let overlaps = stalls.coincident.unwrap_or(0) / cpus;

    if overlaps < 2 || !(0.0..overlaps as f64 / 3.0).contains(&expected) {
        return false;
    }
    // A count that is this large, and over three times the expected one, is significant without the
    // test.
    overlaps > 100 || Poisson::new(expected).is_ok_and(|chance| chance.sf(overlaps - 1) < 0.001)
}

/// The longest stall that hit every CPU and is far longer than the others. A count of overlaps
/// would miss one such pause among many short stalls.
fn common_pause_ns(stalls: &Stalls) -> Option<f64> {
    let mut long: Vec<&Stall> = stalls
        .worst
        .iter()
        .filter(|stall| stall.length_ns > stalls.threshold_ns)
        .collect();
    long.order_by(|a, b| b.length_ns.total_cmp(&a.length_ns));

    let shares_half = |stall: &Stall, other: &Stall| {
        let later_ns = (other.monotonic_s - stall.monotonic_s) * 1e9;
        stall.length_ns.min(later_ns + other.length_ns) - later_ns.max(0.0) >= stall.length_ns / 2.0
    };
    let is_common = |stall: &Stall| {
        stalls.per_cpu.iter().all(|each| {
            long.iter()
                .any(|other| other.cpu == each.cpu && shares_half(stall, other))
        })
    };
    let dwarfs_the_rest = |stall: &Stall| {
        let others = long.iter().filter(|other| !shares_half(stall, other));
        let usual_ns = median(others.map(|other| other.length_ns)).unwrap_or(0.0);
        stall.length_ns >= (5.0 * usual_ns).max(10.0 * TIME_SLICE_NS)
    };
    let pause = long
        .iter()
        .find(|stall| is_common(stall) && dwarfs_the_rest(stall))?;
    (stalls.per_cpu.len() > 1).then_some(pause.length_ns)
}

fn overlap(stalls: &Stalls) -> Overlap {
    match (stalls.coincident, common_pause_ns(stalls)) {
        (Some(count), _) if coincide_beyond_chance(stalls) => Overlap::Often { stalls: count },
        (_, Some(ns)) => Overlap::OnePause { ns },
        (Some(0), _) => Overlap::Never,
        (Some(count), _) => Overlap::ByChance { stalls: count },
        (None, _) => Overlap::OneCpu,
    }
}

fn likely_cause(case: &Case, stalls: &Stalls) -> LikelyCause {
    let cpus = stalls.per_cpu.len();
    let lost_much = stalls.lost_ns() > Some(0.2 * stalls.observed_ns * cpus as f64);
    let crowded = lost_much && stalls.count > 10 * cpus as u64;

    if case.load.as_ref().is_some_and(|load| load.shared) {
        LikelyCause::Load
    } else if crowded && common_pause_ns(stalls).is_none() {
        LikelyCause::BusyTasks
    } else if overlap(stalls).is_of_machine() {
        LikelyCause::Host
    } else {
        LikelyCause::TasksOrHost
    }
}

/// One burst of stalls says no more than one stall does, so they must be in several rounds, or in all
/// of fewer.
fn recur(case: &Case, stalls: &Stalls) -> bool {
    let watches = case.rounds.iter().filter_map(|round| round.watch);
    let rounds_with_stalls = watches.clone().filter(|watch| watch.stalls > 0).count();
    let cpus = stalls.per_cpu.len().max(1);
    stalls.count as usize >= FEWEST_TO_RECUR * cpus
        && rounds_with_stalls >= FEWEST_TO_RECUR.min(watches.count())
}

fn seen_by(record: &Record, id: &str) -> Option<ObservedStalls> {
    let case = measured(record, id)?;
    let stalls = case.stalls.as_ref().filter(|stalls| stalls.count > 0)?;
    let overlap = overlap(stalls);
    Some(ObservedStalls {
        case: id.into(),
        stalls: stalls.clone(),
        longest_ns: case.ns?.max,
        usual_ns: median(
            stalls
                .worst
                .iter()
                .map(|stall| stall.length_ns)
                .filter(|ns| *ns > stalls.threshold_ns),
        )
        .filter(|_| recur(case, stalls)),
        recur: recur(case, stalls),
        largest_inside: case.cause_report().and_then(culprits::largest_inside),
        culprits: case
            .cause_report()
            .map(|cause_report| culprits::of_stalls(cause_report, stalls.threshold_ns))
            .unwrap_or_default(),
        overlap,
        likely_cause: likely_cause(case, stalls),
    })
}

/// Reports the stalls of one watching case. It prefers a case that saw the whole machine stall,
/// then one with enough stalls for a median, and then any that saw a stall.
pub fn finding(record: &Record) -> Option<Finding> {
    let all = WATCHERS.into_iter().filter_map(|id| seen_by(record, id));
    let seen = all.min_by_key(|seen| (!seen.overlap.is_of_machine(), seen.usual_ns.is_none()))?;
    let largest = seen.culprits.first().map(|(culprit, _)| culprit);
    let is_blamed = |culprit: Option<&Culprit>| {
        let blames = |finding: &Finding| matches!(finding, Finding::BusyTask(blamed) if Some(&blamed.cause.culprit) == culprit);
        culprits::tasks(record).iter().any(blames)
    };

    // A quota that held the run back for much of the stalls' time has its own finding, and so has a task
    // that took much time.
    let stalled_ns: f64 = seen
        .stalls
        .worst
        .iter()
        .map(|stall| stall.length_ns)
        .filter(|ns| *ns > seen.stalls.threshold_ns)
        .sum();
    let throttled_ns = record.activity.throttled_ms.unwrap_or(0.0) * 1e6;
    let is_quotas = record.activity.was_throttled() && throttled_ns >= stalled_ns / 2.0;
    let is_a_tasks = !seen.overlap.is_of_machine() && is_blamed(largest);
    if is_quotas || is_a_tasks {
        return None;
    }

    Some(if seen.overlap.is_of_machine() {
        Finding::MachineStalls(seen)
    } else {
        Finding::CpuStalls(seen)
    })
}
