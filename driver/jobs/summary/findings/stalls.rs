//! Whether stalls hit the whole machine or single CPUs, and what that suggests.

use super::culprits::{self, FEWEST_TO_RECUR};
use super::finding::Finding;
use crate::figure::lookup::{WATCHERS, measured};
use crate::jobs::limits::blame::{self, Share};
use latfloor::record::{Case, Cause, CauseKind, CauseReport, Hypervisor, Record, Stall, Stalls};
use latfloor::statistics::order::median;
use latfloor::statistics::sorting::Sorting;
use latfloor::system::interrupts::TIMER;
use latfloor::term::causes::title;
use latfloor::term::units::{plural, thousands, time};
use statrs::distribution::{DiscreteCDF, Poisson};

const TIME_SLICE_NS: f64 = 3e6;
/// The share of the stalls' time from which a culprit is named.
const STALLS_SHARE: f64 = 0.15;

const WATCH_LONGER: &str = "To list every stall with its cause, run latfloor watch --priority idle";

/// Those of the longest samples that are stalls.
fn long_ones(stalls: &Stalls) -> impl Iterator<Item = &Stall> {
    let worst = stalls.worst.iter();
    worst.filter(|stall| stall.length_ns > stalls.threshold_ns)
}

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
    let mut long = Vec::from_iter(long_ones(stalls));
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

fn hit_the_machine(stalls: &Stalls) -> bool {
    coincide_beyond_chance(stalls) || common_pause_ns(stalls).is_some()
}

/// A clause on how far the CPUs stalled together.
fn overlap(stalls: &Stalls) -> String {
    let cpus = stalls.per_cpu.len().max(1) as u64;
    match (stalls.coincident, common_pause_ns(stalls)) {
        (Some(count), _) if coincide_beyond_chance(stalls) => format!(
            ", counting each CPU's; all {cpus} CPUs stalled at once {}",
            plural(count.div_ceil(cpus), "time")
        ),
        (_, Some(ns)) => format!("; all {cpus} CPUs stalled at once for {}", time(ns)),
        (Some(0), _) => "; none hit all CPUs at once".into(),
        (Some(count), _) => format!(
            "; {} hit all CPUs at once, which is no more than chance",
            thousands(count)
        ),
        (None, _) => String::new(),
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

/// The median length of a stall, if they recur.
fn usual_ns(case: &Case, stalls: &Stalls) -> Option<f64> {
    median(long_ones(stalls).map(|stall| stall.length_ns)).filter(|_| recur(case, stalls))
}

/// Who took the time of the longest stalls in the search for causes, largest share first. The list
/// is empty unless the named culprits together took at least half. A culprit must have had a
/// part in several stalls.
fn shares(report: &CauseReport, threshold_ns: f64) -> Vec<Share<'_>> {
    let causes = report.causes.iter();
    let seen = causes.filter(|cause| !cause.inferred || cause.period_ns.is_some());
    let mut shares = blame::shares(report, threshold_ns);
    shares.retain(|share| {
        share.delays >= FEWEST_TO_RECUR
            && share.of_time >= STALLS_SHARE
            && seen.clone().any(|cause| cause.culprit == *share.culprit)
    });

    if shares.iter().map(|share| share.of_time).sum::<f64>() < 0.5 {
        shares.clear();
    }
    shares
}

/// What to do about recurring stalls that come from beneath the kernel. A larger cause inside the
/// machine goes first, because it is easier to mend and may be behind them too.
fn from_beneath(record: &Record, case: &Case, evidence: &mut String) -> String {
    let is_inside = |largest: &&Cause| {
        let kinds = [CauseKind::Task, CauseKind::Interrupt, CauseKind::Softirq];
        kinds.contains(&largest.culprit.kind) && largest.culprit.name != TIMER
    };
    let largest = case.cause_report().and_then(|report| report.causes.first());
    let Some(larger) = largest.filter(is_inside) else {
        return match record.host.runs_on() {
            Hypervisor::Absent => "Check the firmware's settings".into(),
            _ => "Try another host".into(),
        };
    };

    let name = title(&larger.culprit);
    *evidence += &format!(" Counting short interruptions too, {name} took the most time.");
    if larger.count >= FEWEST_TO_RECUR as u64 {
        format!("Look again once {name} is dealt with")
    } else {
        WATCH_LONGER.into()
    }
}

/// Adds the likely cause to the evidence, and returns what to do about it.
fn diagnose(
    record: &Record,
    case: &Case,
    stalls: &Stalls,
    shares: &[Share],
    evidence: &mut String,
) -> String {
    if culprits::shared_with_load(case) {
        *evidence += " The background load shared these CPUs, so it is the likely cause.";
        return "Run without the load to judge the host".into();
    }

    if let Some(Share { culprit, .. }) = shares.first().filter(|_| recur(case, stalls)) {
        *evidence += &format!(
            " In a separate search for causes, the time of the longest stalls went to {}.",
            Vec::from_iter(shares.iter().map(Share::text)).join(", and to ")
        );
        return match culprit.kind {
            CauseKind::Host => from_beneath(record, case, evidence),
            CauseKind::Task if culprit.is_kernel_thread() => {
                format!("Find what keeps {} busy", title(culprit))
            }
            CauseKind::Throttled => "Lift the CPU quota".into(),
            _ => format!("Keep {} off these CPUs", title(culprit)),
        };
    }

    let cpus = stalls.per_cpu.len();
    let lost_much = stalls.lost_ns() > Some(0.2 * stalls.observed_ns * cpus as f64);
    let is_crowded =
        lost_much && stalls.count > 10 * cpus as u64 && common_pause_ns(stalls).is_none();
    let is_paused = !is_crowded && hit_the_machine(stalls);
    let below = match record.host.runs_on() {
        Hypervisor::Absent => "the firmware",
        _ => "the host",
    };
    let pause = format!(
        "That suggests {below} pausing the machine, or something that stopped or froze the process"
    );

    if !recur(case, stalls) && is_paused {
        *evidence += &format!(" {pause}, but it did not recur.");
    } else if !recur(case, stalls) {
        *evidence += " They did not recur, and may be chance.";
    } else if is_paused {
        *evidence += &format!(" {pause}.");
        return from_beneath(record, case, evidence);
    } else if is_crowded {
        *evidence += " So much lost time suggests other busy tasks, or a CPU quota that can't be seen from here.";
        return "Find what else uses these CPUs".into();
    } else {
        *evidence += " No one cause was seen behind them.";
    }
    WATCH_LONGER.into()
}

/// Reports the stalls of one watching case. It prefers a case that saw the whole machine stall,
/// then one with enough stalls for a median, and then any that saw a stall.
pub fn stalls(record: &Record) -> Option<Finding> {
    let watchers = WATCHERS.into_iter().filter_map(|id| measured(record, id));
    let (case, stalls) = watchers
        .filter_map(|case| Some((case, case.stalls.as_ref()?)))
        .filter(|(_, stalls)| stalls.count > 0)
        .min_by_key(|(case, stalls)| {
            (!hit_the_machine(stalls), usual_ns(case, stalls).is_none())
        })?;
    let is_of_machine = hit_the_machine(stalls);
    let shares = case
        .cause_report()
        .map(|report| shares(report, stalls.threshold_ns));
    let shares = shares.unwrap_or_default();

    // A quota that held the run back for much of the stalls' time has its own finding, and so has a task
    // that took much time.
    let stalled_ns: f64 = long_ones(stalls).map(|stall| stall.length_ns).sum();
    let throttled_ns = record.activity.throttled_ms.unwrap_or(0.0) * 1e6;
    let is_quotas = record.activity.was_throttled() && throttled_ns >= stalled_ns / 2.0;
    let is_a_tasks = shares
        .first()
        .is_some_and(|largest| culprits::is_busy_task(record, largest.culprit));
    if is_quotas || is_a_tasks && !is_of_machine {
        return None;
    }

    let longest = case
        .ns?
        .max
        .map(|ns| format!(", the longest of them {}", time(ns)));
    let mut evidence = format!(
        "{} saw {} above {} in {}{}{}.",
        case.id,
        plural(stalls.count, "stall"),
        time(stalls.threshold_ns),
        time(stalls.observed_ns),
        longest.unwrap_or_default(),
        overlap(stalls)
    );
    let action = diagnose(record, case, stalls, &shares, &mut evidence);
    let code = if is_of_machine {
        "machine-stalls"
    } else {
        "cpu-stalls"
    };
    let finding = match action.as_str() {
        WATCH_LONGER => Finding::new(code, &action, &evidence),
        _ => Finding::untested(code, &action, &evidence),
    };
    Some(finding.with_effect(usual_ns(case, stalls)).of_stalls())
}
