//! What sets a machine's floor, worked out from a record alone. A rule speaks only when it has its
//! evidence.

use super::figures::{alike, measured};
use super::mitigations::estimate::CostEstimate;
use crate::analyse::statistics::spread;
use latfloor::record::{Case, Distance, Record};
use latfloor::system::scheduling::DEFAULT_TIMER_SLACK_NS;

pub mod culprits;
mod effect;
pub mod settings;
pub mod stalls;
pub mod witnessed;

/// A variant's name is its code. Times are in nanoseconds.
#[derive(Debug, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Finding {
    TimerSlack {
        default: f64,
        tight: f64,
        slack: f64,
    },
    BlockingCost {
        blocking: f64,
        spinning: f64,
    },
    IdleWake {
        idle: f64,
        local: f64,
        cache_line: Option<f64>,
        /// Waking a CPU that has only just gone idle, where that is much faster.
        recently_idle: Option<f64>,
    },
    MachineStalls(stalls::Seen),
    CpuStalls(stalls::Seen),
    BusyTask(culprits::Blamed),
    DeviceInterrupts(culprits::Blamed),
    Firewall {
        rules: u64,
        tracks: bool,
        tcp: f64,
        pipe: f64,
    },
    SyscallHooks {
        hooks: Vec<settings::Hook>,
        getpid: f64,
        getpid_cycles: Option<f64>,
    },
    DebugKernel {
        options: Vec<String>,
    },
    IneffectiveParameters {
        names: String,
    },
    IoLimit {
        limits: String,
        sync: f64,
    },
    Mitigations(CostEstimate),
    Steal {
        stolen: f64,
        run: f64,
    },
    Throttling {
        periods: u64,
        held: Option<f64>,
    },
    SlowClock {
        usual: f64,
        syscall: f64,
    },
    NestedVirtualization {
        exit: f64,
    },
    Neighbour {
        share: f64,
        peer_share: Option<f64>,
        cost: Option<witnessed::Cost>,
        beside_load: bool,
    },
    NoEmptyCore {
        beside_load: bool,
    },
    Frequency {
        low: f64,
        high: f64,
    },
    Distance {
        distances: Vec<Distance>,
        cost: Option<witnessed::Cost>,
    },
    HiddenSiblings {
        share: f64,
    },
    NoisyRun {
        noisy: Vec<String>,
        cases: usize,
        witnessed: bool,
    },
}

/// The largest effect first.
pub fn of(record: &Record) -> Vec<Finding> {
    let rules = [
        witnessed::neighbour,
        witnessed::hidden_siblings,
        witnessed::distance,
        witnessed::frequency,
        timer_slack,
        blocking_cost,
        idle_wake,
        stalls::finding,
        culprits::device,
        settings::firewall,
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

    let effect = |finding: &Finding| finding.effect_ns().unwrap_or(0.0);
    findings.sort_by(|a, b| effect(b).total_cmp(&effect(a)));
    findings
}

/// How much a case's median varies between rounds.
pub fn round_spread(case: &Case) -> Option<f64> {
    spread(
        &case
            .rounds
            .iter()
            .filter_map(|round| round.ns.p50)
            .collect::<Vec<_>>(),
    )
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
    let periods = record.activity.throttled_periods?;
    let held = record.activity.throttled_ms.map(|ms| ms * 1e6);
    (periods > 0).then_some(Finding::Throttling { periods, held })
}

fn slow_clock(record: &Record) -> Option<Finding> {
    let [usual, syscall] = alike(record, ["clock/vdso", "clock/syscall"])?;
    (usual > 0.8 * syscall).then_some(Finding::SlowClock { usual, syscall })
}

/// One level costs 1 to 3 µs with the host's mitigations on. Each exit of a nested guest takes
/// several of those.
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
