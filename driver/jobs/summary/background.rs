//! A second of the machine's background activity.

use latfloor::record::rounded;
use latfloor::system::activity::steal_between;
use latfloor::system::files::Root;
use latfloor::system::perf::{self, Counter, privilege_needed};
use latfloor::system::proc_stat::ProcStat;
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

/// The tracepoint slows every system call on the machine, so no run may open it.
fn count_syscalls(cpus: &[usize]) -> Result<Vec<Counter>, String> {
    let event = perf::tracepoint("raw_syscalls/sys_enter")
        .ok_or("it needs root, or tracefs mounted and readable")?;
    let counters = cpus
        .iter()
        .map(|cpu| Counter::open(event, -1, Some(*cpu)))
        .collect::<std::io::Result<_>>();
    counters.map_err(|error| {
        format!(
            "{}; it needs {}",
            latfloor::error::cause(&error),
            privilege_needed(&Root::system())
        )
    })
}

pub fn sample() -> Background {
    let root = Root::system();
    let cpus = root.cpu_list("online").unwrap_or_default();
    let counters = count_syscalls(&cpus);
    let count_calls = || counters.as_ref().ok()?.iter().map(Counter::read).sum();

    let before = ProcStat::read(&root);
    let calls_before = count_calls();
    let start = Instant::now();
    std::thread::sleep(Duration::from_secs(1));
    let after = ProcStat::read(&root);
    let calls_after = count_calls();
    let seconds = start.elapsed().as_secs_f64();

    let rate = |before: Option<u64>, after: Option<u64>| {
        Some(rounded(after?.checked_sub(before?)? as f64 / seconds))
    };
    // That of the average CPU.
    let steal_ms =
        |stat: &ProcStat| Some(stat.times("cpu")?.steal_ms? / stat.cpu_count().max(1) as f64);
    let stolen_ms = steal_between(steal_ms(&before), steal_ms(&after), seconds * 1e3);
    Background {
        context_switches_per_s: rate(before.total("ctxt"), after.total("ctxt")),
        interrupts_per_s: rate(before.total("intr"), after.total("intr")),
        steal_percent: stolen_ms.map(|ms| rounded(ms / 10.0 / seconds)),
        syscalls_per_s: rate(calls_before, calls_after),
        syscalls_reason: counters.err(),
    }
}
