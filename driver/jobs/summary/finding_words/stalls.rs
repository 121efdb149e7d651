//! A finding about stalls, in words.

use super::advice::Advice;
use crate::jobs::summary::findings::evidence::{LikelyCause, ObservedStalls, Overlap};
use latfloor::record::{CauseKind, Culprit};
use latfloor::record::{Host, Hypervisor};
use latfloor::term::causes;
use latfloor::term::units::percent;
use latfloor::term::units::{plural, thousands, time};

pub fn advice(seen: &ObservedStalls, host: &Host) -> Advice {
    let stalls = &seen.stalls;
    let cpus = stalls.per_cpu.len().max(1) as u64;
    let longest = seen
        .longest_ns
        .map(|ns| format!(", the longest of them {}", time(ns)));
    let overlap = match seen.overlap {
        Overlap::OneCpu => String::new(),
        Overlap::Never => "; none hit all CPUs at once".into(),
        Overlap::ByChance { stalls } => format!(
            "; {} hit all CPUs at once, which is no more than chance",
            thousands(stalls)
        ),
        Overlap::Often { stalls } => format!(
            ", counting each CPU's; all {cpus} CPUs stalled at once {}",
            plural(stalls.div_ceil(cpus), "time")
        ),
        Overlap::OnePause { ns } => format!("; all {cpus} CPUs stalled at once for {}", time(ns)),
    };
    let (action, cause) = by_culprit(seen, host).unwrap_or_else(|| by_pattern(seen, host));
    let evidence = format!(
        "{} saw {} above {} in {}{}{overlap}. {cause}.",
        seen.case,
        plural(stalls.count, "stall"),
        time(stalls.threshold_ns),
        time(stalls.observed_ns),
        longest.unwrap_or_default()
    );
    if action == WATCH_LONGER {
        return Advice::next_step(action, evidence);
    }
    Advice::untested(action, evidence)
}

const WATCH_LONGER: &str = "To list every stall with its cause, run latfloor watch --priority idle";

/// What to do about stalls that come from beneath the kernel. A larger cause inside the machine goes
/// first, because it is easier to mend and may be behind them too.
fn beneath(seen: &ObservedStalls, host: &Host) -> String {
    match (&seen.largest_inside, host.runs_on()) {
        (Some(larger), _) if larger.recurs => format!(
            "Look again once {} is dealt with",
            causes::title(&larger.culprit)
        ),
        (Some(_), _) => WATCH_LONGER.into(),
        (None, Hypervisor::Absent) => "Check the firmware's settings".into(),
        (None, _) => "Try another host".into(),
    }
}

fn inside(culprit: &Culprit) -> String {
    let name = causes::title(culprit);
    match culprit.kind {
        CauseKind::Task if culprit.is_kernel_thread() => format!("Find what keeps {name} busy"),
        CauseKind::Throttled => "Lift the CPU quota".into(),
        _ => format!("Keep {name} off these CPUs"),
    }
}

/// A clause on the cause that `beneath` puts first.
fn larger_cause(seen: &ObservedStalls) -> String {
    let name = seen
        .largest_inside
        .as_ref()
        .map(|larger| causes::title(&larger.culprit));
    name.map(|name| format!(". Counting short interruptions too, {name} took the most time"))
        .unwrap_or_default()
}

/// The action and the cause, if the search for causes saw stalls too.
fn by_culprit(seen: &ObservedStalls, host: &Host) -> Option<(String, String)> {
    let ((culprit, share), others) = seen
        .culprits
        .split_first()
        .filter(|_| seen.recur && !matches!(seen.likely_cause, LikelyCause::Load))?;
    let name = causes::title(culprit);

    let mut cause = format!(
        "In a separate search for causes, the time of the longest stalls went to {name} ({})",
        percent(*share)
    );
    for (other, share) in others {
        cause += &format!(", and to {} ({})", causes::title(other), percent(*share));
    }
    Some(match culprit.kind {
        CauseKind::Host => (beneath(seen, host), cause + &larger_cause(seen)),
        _ => (inside(culprit), cause),
    })
}

fn by_pattern(seen: &ObservedStalls, host: &Host) -> (String, String) {
    let below = match host.runs_on() {
        Hypervisor::Absent => "the firmware",
        _ => "the host",
    };
    let pause = format!(
        "That suggests {below} pausing the machine, or something that stopped or froze the process"
    );
    match seen.likely_cause {
        LikelyCause::Load => (
            "Run without the load to judge the host".into(),
            "The background load shared these CPUs, so it is the likely cause".into(),
        ),
        LikelyCause::Host if !seen.recur => (WATCH_LONGER.into(), pause + ", but it did not recur"),
        _ if !seen.recur => (WATCH_LONGER.into(), "They did not recur, and may be chance".into()),
        LikelyCause::BusyTasks => (
            "Find what else uses these CPUs".into(),
            "So much lost time suggests other busy tasks, or a CPU quota that can't be seen from here".into(),
        ),
        LikelyCause::Host => (beneath(seen, host), pause + &larger_cause(seen)),
        LikelyCause::TasksOrHost => (WATCH_LONGER.into(), "No one cause was seen behind them".into()),
    }
}
