//! A second of the machine's background activity.

use latfloor::harness::events::Counter;
use latfloor::record::rounded;
use latfloor::system::activity::{steal_between, steal_ms};
use latfloor::system::files::{Root, field};
use latfloor::system::perf::{TRACEPOINT, privilege_needed};
use latfloor::system::tracefs;
use std::time::{Duration, Instant};

#[derive(serde::Serialize)]
pub struct Background {
    pub context_switches_per_s: Option<f64>,
    pub interrupts_per_s: Option<f64>,
    pub steal_percent: Option<f64>,
    pub syscalls_per_s: Option<f64>,
    /// Why there is no rate of system calls.
    pub syscalls_reason: Option<String>,
}

/// The tracepoint slows every system call on the machine, so nothing but `latfloor host` may open
/// it.
fn count_syscalls(cpus: &[usize]) -> Result<Vec<Counter>, String> {
    let formats = tracefs::read_events(&["raw_syscalls/sys_enter/format".into()]);
    let format = formats.and_then(|mut formats| formats.pop()?);
    let id = format
        .as_deref()
        .and_then(tracefs::id)
        .ok_or("it needs root, or tracefs mounted and readable")?;
    let counters = cpus
        .iter()
        .map(|cpu| Counter::open(TRACEPOINT, id.into(), 0, Some(*cpu)))
        .collect::<std::io::Result<_>>();
    counters.map_err(|error| {
        format!(
            "{}; it needs {}",
            latfloor::error::cause(&error),
            privilege_needed(&Root::system())
        )
    })
}

/// What the machine has done since it booted. Steal is the average CPU's.
struct Totals {
    context_switches: Option<f64>,
    interrupts: Option<f64>,
    steal_ms: Option<f64>,
    syscalls: Option<f64>,
}

fn totals(root: &Root, counters: Option<&[Counter]>) -> Totals {
    let stat = root.text("proc/stat").unwrap_or_default();
    let total = |key| field(&stat, key)?.split(' ').next()?.parse().ok();
    let cpus = stat
        .lines()
        .skip(1)
        .filter(|line| line.starts_with("cpu"))
        .count();
    let syscalls: Option<u64> = counters.and_then(|all| all.iter().map(Counter::read).sum());
    Totals {
        context_switches: total("ctxt"),
        interrupts: total("intr"),
        steal_ms: steal_ms(&stat, "cpu").map(|ms| ms / cpus.max(1) as f64),
        syscalls: syscalls.map(|count| count as f64),
    }
}

pub fn sample() -> Background {
    let root = Root::system();
    let cpus = root.cpu_list("online").unwrap_or_default();
    let counters = count_syscalls(&cpus);

    let before = totals(&root, counters.as_deref().ok());
    let start = Instant::now();
    std::thread::sleep(Duration::from_secs(1));
    let after = totals(&root, counters.as_deref().ok());
    let seconds = start.elapsed().as_secs_f64();

    let rate = |total: fn(&Totals) -> Option<f64>| {
        Some(rounded((total(&after)? - total(&before)?) / seconds)).filter(|rate| *rate >= 0.0)
    };
    let stolen_ms = steal_between(before.steal_ms, after.steal_ms, seconds * 1e3);
    Background {
        context_switches_per_s: rate(|totals| totals.context_switches),
        interrupts_per_s: rate(|totals| totals.interrupts),
        steal_percent: stolen_ms.map(|ms| rounded(ms / 10.0 / seconds)),
        syscalls_per_s: rate(|totals| totals.syscalls),
        syscalls_reason: counters.err(),
    }
}
