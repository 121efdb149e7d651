//! What sets a machine's floor, worked out from a record alone. A rule gives a finding only when
//! the record has the evidence for it.

mod culprits;
mod disk;
pub mod evidence;
mod finding;
pub mod settings;
mod stalls;
pub mod witnessed;

use crate::figure::lookup::{alike, measured};
use crate::jobs::mitigations::estimate::CostEstimate;
pub use finding::Finding;
use latfloor::record::Record;
use latfloor::statistics::sorting::Sorting;
use latfloor::system::scheduling::DEFAULT_TIMER_SLACK_NS;

/// Applies every rule, and returns the lasting costs and then the causes of stalls, each with the
/// largest effect first.
pub fn of(record: &Record) -> Vec<Finding> {
    let rules = [
        witnessed::neighbour,
        witnessed::hidden_siblings,
        witnessed::core_to_core_latency,
        witnessed::frequency,
        timer_slack,
        blocking_cost,
        idle_wake,
        stalls::finding,
        culprits::device,
        culprits::interrupts,
        disk::busy,
        settings::loopback,
        settings::syscall_hooks,
        settings::debug_kernel,
        settings::ineffective_parameters,
        settings::io_limit,
        steal,
        throttling,
        slow_clock,
        nesting,
        mitigations,
        witnessed::noise,
    ];
    let mut findings = culprits::tasks(record);
    findings.extend(rules.iter().filter_map(|rule| rule(record)));

    findings.order_by_number(|finding| -finding.effect_ns().unwrap_or(0.0));
    findings.order_by_key(Finding::is_of_stalls);
    findings
}

fn timer_slack(record: &Record) -> Option<Finding> {
    let [default, tight] = alike(record, ["sleep/default", "sleep/tight"])?;
    let settings = &measured(record, "sleep/default")?.settings;

    let slack = settings.get("timer_slack_ns").and_then(|ns| ns.as_f64());
    let slack = slack.unwrap_or(DEFAULT_TIMER_SLACK_NS as f64);
    // Real-time threads get no slack, so any difference is something else.
    (slack > 0.0 && default - tight > 0.1 * slack).then_some(Finding::TimerSlack {
        default,
        tight,
        slack,
    })
}

fn blocking_cost(record: &Record) -> Option<Finding> {
    let [blocking, spinning] = alike(record, ["tcp/blocking", "tcp/spinning"])?;
    (blocking > spinning * 1.1).then_some(Finding::BlockingCost { blocking, spinning })
}

fn idle_wake(record: &Record) -> Option<Finding> {
    let [idle, local] = alike(record, ["wake/idle", "wake/futex"])?;
    let beside = |id| alike(record, ["wake/idle", "wake/futex", id]).map(|[.., ns]| ns);
    (idle > local * 1.1).then(|| Finding::IdleWake {
        idle,
        local,
        cache_line: beside("wake/spin"),
        recently_idle: beside("wake/futex-cross").filter(|ns| idle > 1.5 * ns),
    })
}

fn steal(record: &Record) -> Option<Finding> {
    let stolen = record.activity.steal_ms? * 1e6;
    let run = record.duration_ms as f64 * 1e6;
    // The kernel reports steal in steps of 10 ms.
    (stolen >= 20e6 && (0.005 * run..=run).contains(&stolen))
        .then_some(Finding::Steal { stolen, run })
}

fn throttling(record: &Record) -> Option<Finding> {
    let activity = &record.activity;
    let run = record.duration_ms as f64 * 1e6;
    // The kernel adds up the time of all CPUs, which may include those of other work in the cgroup.
    let cpus = record
        .placement
        .map_or(1, |placement| placement.cpus().len());
    let held = activity.throttled_ms.map(|ms| ms * 1e6 / cpus as f64);
    activity.was_throttled().then(|| Finding::Throttling {
        periods: activity.throttled_periods.filter(|periods| *periods > 0),
        held: held.filter(|ns| *ns < run),
        run,
    })
}

fn slow_clock(record: &Record) -> Option<Finding> {
    let [usual, syscall] = alike(record, ["clock/vdso", "clock/syscall"])?;
    (usual > 0.8 * syscall).then_some(Finding::SlowClock { usual, syscall })
}

/// With one level of virtualisation, a VM exit takes 1 to 3 µs when the host has its mitigations
/// on. Each exit of a nested guest takes several of those.
fn nesting(record: &Record) -> Option<Finding> {
    let [exit] = alike(record, ["vmexit/cpuid"])?;
    (exit > 5000.0).then_some(Finding::NestedVirtualization { exit })
}

fn mitigations(record: &Record) -> Option<Finding> {
    let estimate = CostEstimate::of(record);
    let any_is_paid = estimate
        .all
        .iter()
        .any(|priced| priced.running.is_worth_a_boot());
    (any_is_paid && estimate.getpid_ns.is_some()).then_some(Finding::Mitigations(estimate))
}
