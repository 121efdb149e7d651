//! A finding about stalls, in words.

use super::advice::Advice;
use crate::analyse::findings::evidence::{LikelyCause, ObservedStalls, Overlap};
use latfloor::record::CauseKind;
use latfloor::record::{Host, Hypervisor};
use latfloor::term::causes;
use latfloor::term::units::percent;
use latfloor::term::units::{plural, thousands, time};

pub fn advice(seen: &ObservedStalls, host: &Host) -> Advice {
    let stalls = &seen.stalls;
    let cpus = stalls.per_cpu.len().max(1) as u64;
    let longest = seen
        .longest_ns
        .map(|ns| format!(", the longest {}", time(ns)));
    let overlap = match seen.overlap {
        Overlap::OneCpu => String::new(),
        Overlap::Never => "; none hit all CPUs at once".into(),
        Overlap::ByChance { stalls } => format!(
            "; {} hit all CPUs at once, as chance would have it",
            thousands(stalls)
        ),
        Overlap::Often { stalls } => format!(
            ", counting each CPU's; all {cpus} CPUs stalled at once {}",
            plural(stalls.div_ceil(cpus), "time")
        ),
        Overlap::OnePause { ns } => format!("; all {cpus} CPUs stalled at once for {}", time(ns)),
    };
    let (action, cause) = by_culprit(seen, host).unwrap_or_else(|| {
        let (action, cause) = by_pattern(seen.likely_cause, host);
        (action.into(), cause.into())
    });
    let evidence = format!(
        "{} saw {} above {} in {}{}{overlap}. {cause}.",
        seen.case,
        plural(stalls.count, "stall"),
        time(stalls.threshold_ns),
        time(stalls.observed_ns),
        longest.unwrap_or_default()
    );
    Advice::untested(action, evidence)
}

fn beneath(host: &Host) -> &'static str {
    if host.runs_on() == Hypervisor::Absent {
        "Check the firmware's settings"
    } else {
        "Try another host"
    }
}

/// The action and the cause, if the search for causes saw stalls too.
fn by_culprit(seen: &ObservedStalls, host: &Host) -> Option<(String, String)> {
    let ((culprit, share), others) = seen
        .culprits
        .split_first()
        .filter(|_| !matches!(seen.likely_cause, LikelyCause::Load))?;
    let name = causes::title(culprit);
    let action = match culprit.kind {
        CauseKind::Task => format!("Keep {name} off these CPUs"),
        CauseKind::Interrupt | CauseKind::Softirq => "Move the interrupts off these CPUs".into(),
        CauseKind::Throttled => "Lift the CPU quota".into(),
        CauseKind::Host | CauseKind::Unexplained => beneath(host).into(),
    };
    let mut cause = format!(
        "In the pass for causes, {name} took {} of the longest stalls' time",
        percent(*share)
    );
    for (other, share) in others {
        cause += &format!(", {} {}", causes::title(other), percent(*share));
    }
    Some((action, cause))
}

fn by_pattern(likely_cause: LikelyCause, host: &Host) -> (&'static str, &'static str) {
    let is_bare = host.runs_on() == Hypervisor::Absent;
    let watch = "Look for longer, with lat-jitter --causes 1m";
    match likely_cause {
        LikelyCause::Load => (
            "Run without the load to judge the host",
            "The background load shared these CPUs, so it is the likely cause",
        ),
        LikelyCause::Quota => ("Lift the CPU quota", "That suggests the CPU quota"),
        LikelyCause::BusyTasks => (
            "Stop the other work on these CPUs",
            "So much lost time suggests other busy tasks",
        ),
        LikelyCause::Host if is_bare => (
            beneath(host),
            "That suggests the firmware pausing the machine",
        ),
        LikelyCause::Host => (
            beneath(host),
            "That suggests the host or the firmware pausing the machine, which no setting inside \
             it fixes",
        ),
        LikelyCause::TasksOrHost => (watch, "No one cause was seen behind them"),
    }
}
