//! What sets a machine's floor, worked out from a record alone. A rule speaks only when it has its
//! evidence.

use crate::analyse::statistics::spread;
use latfloor::record::{Case, Implementation, Record};
use latfloor::system::scheduling::DEFAULT_TIMER_SLACK_NS;

pub mod stalls;

/// A variant's name is its code. Times are in nanoseconds.
#[derive(Debug, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Finding {
    TimerSlack {
        default: f64,
        tight: f64,
    },
    BlockingCost {
        blocking: RoundTrip,
        spinning: RoundTrip,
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
    NoisyRun {
        noisy: Vec<String>,
        cases: usize,
    },
}

#[derive(Debug)]
pub struct RoundTrip {
    pub ns: f64,
    pub cpu_ns: Option<f64>,
}

pub fn of(record: &Record) -> Vec<Finding> {
    let rules = [
        timer_slack,
        blocking_cost,
        idle_wake,
        stalls::finding,
        steal,
        throttling,
        slow_clock,
        nesting,
        noise,
    ];
    rules.iter().filter_map(|rule| rule(record)).collect()
}

fn measured<'a>(record: &'a Record, id: &str) -> Option<&'a Case> {
    record
        .case(id, Implementation::Rust)
        .filter(|case| case.figures().is_some())
}

fn p50(record: &Record, id: &str) -> Option<f64> {
    measured(record, id)?.ns?.p50.filter(|ns| *ns > 0.0)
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
    let default = p50(record, "sleep/default")?;
    let tight = p50(record, "sleep/tight")?;
    let settings = &measured(record, "sleep/default")?.settings;

    // Real-time threads get no slack, so any difference is something else.
    let has_slack = settings.get("timer_slack_ns").is_none_or(|ns| ns != 0);
    let shows = default - tight > 0.1 * DEFAULT_TIMER_SLACK_NS as f64;
    (has_slack && shows).then_some(Finding::TimerSlack { default, tight })
}

fn blocking_cost(record: &Record) -> Option<Finding> {
    let round_trip = |id| {
        Some(RoundTrip {
            ns: p50(record, id)?,
            cpu_ns: measured(record, id)?.cpu_ns(),
        })
    };
    let blocking = round_trip("tcp/blocking")?;
    let spinning = round_trip("tcp/spinning")?;
    (blocking.ns > spinning.ns * 1.1).then_some(Finding::BlockingCost { blocking, spinning })
}

fn idle_wake(record: &Record) -> Option<Finding> {
    let idle = p50(record, "wake/idle")?;
    let local = p50(record, "wake/futex")?;
    (idle > local * 1.1).then(|| Finding::IdleWake {
        idle,
        local,
        cache_line: p50(record, "wake/spin"),
        recently_idle: p50(record, "wake/futex-cross").filter(|ns| idle > 1.5 * ns),
    })
}

fn steal(record: &Record) -> Option<Finding> {
    let stolen = record.activity.steal_ms? * 1e6;
    let run = record.duration_ms as f64 * 1e6;
    // The kernel reports steal in steps of 10 ms.
    (stolen >= 20e6 && run > 0.0 && stolen >= 0.005 * run).then_some(Finding::Steal { stolen, run })
}

fn throttling(record: &Record) -> Option<Finding> {
    let periods = record.activity.throttled_periods?;
    let held = record.activity.throttled_ms.map(|ms| ms * 1e6);
    (periods > 0).then_some(Finding::Throttling { periods, held })
}

fn slow_clock(record: &Record) -> Option<Finding> {
    let usual = p50(record, "clock/vdso")?;
    let syscall = p50(record, "clock/syscall")?;
    (usual > 0.8 * syscall).then_some(Finding::SlowClock { usual, syscall })
}

/// One level costs 1 to 3 µs with the host's mitigations on. Each exit of a nested guest takes
/// several of those.
fn nesting(record: &Record) -> Option<Finding> {
    let exit = p50(record, "vmexit/cpuid")?;
    (exit > 5000.0).then_some(Finding::NestedVirtualization { exit })
}

fn noise(record: &Record) -> Option<Finding> {
    let mut spreads = Vec::new();
    for case in &record.cases {
        if case.implementation == Implementation::Rust && case.figures().is_some() {
            spreads.extend(round_spread(case).map(|spread| (spread, &case.id)));
        }
    }
    let cases = spreads.len();
    spreads.retain(|(spread, _)| *spread > 0.1);
    spreads.sort_by(|(a, _), (b, _)| b.total_cmp(a));

    let noisy: Vec<String> = spreads.into_iter().map(|(_, id)| id.clone()).collect();
    (!noisy.is_empty() && noisy.len() * 4 >= cases).then_some(Finding::NoisyRun { noisy, cases })
}
