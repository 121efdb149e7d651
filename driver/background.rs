//! A second of the machine's background activity.

use latfloor::harness::events::{Counter, TRACEPOINT};
use latfloor::host::activity::steal_ms;
use latfloor::host::files::{Root, field};
use latfloor::record::rounded;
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
fn count_syscalls(root: &Root, cpus: &[usize]) -> Result<Vec<Counter>, String> {
    let id_in = |folder| {
        root.text(&format!(
            "sys/kernel/{folder}/events/raw_syscalls/sys_enter/id"
        ))?
        .parse()
        .ok()
    };
    let id = ["tracing", "debug/tracing"]
        .into_iter()
        .find_map(id_in)
        .ok_or("it needs tracefs mounted and readable")?;
    let counters = cpus
        .iter()
        .map(|cpu| Counter::open(TRACEPOINT, id, 0, Some(*cpu)))
        .collect::<std::io::Result<_>>();
    counters.map_err(|error| {
        format!(
            "{}; it needs root or CAP_PERFMON",
            latfloor::error::cause(&error)
        )
    })
}

pub fn sample() -> Background {
    let root = Root::system();
    let cpus = root.cpu_list("online").unwrap_or_default();
    let counters = count_syscalls(&root, &cpus);
    let read = || {
        let stat = root.text("proc/stat").unwrap_or_default();
        let total = |key| field(&stat, key)?.split(' ').next()?.parse::<f64>().ok();
        let syscalls = counters
            .as_ref()
            .ok()
            .and_then(|counters| counters.iter().map(Counter::read).sum::<Option<u64>>());
        let steal = steal_ms(&stat, "cpu")
            .filter(|_| !cpus.is_empty())
            .map(|ms| ms / 10.0 / cpus.len() as f64);
        [
            total("ctxt"),
            total("intr"),
            steal,
            syscalls.map(|count| count as f64),
        ]
    };
    let before = read();
    let start = Instant::now();
    std::thread::sleep(Duration::from_secs(1));
    let after = read();
    let seconds = start.elapsed().as_secs_f64();
    let [
        context_switches_per_s,
        interrupts_per_s,
        steal_percent,
        syscalls_per_s,
    ] = std::array::from_fn(|index| Some(rounded((after[index]? - before[index]?) / seconds)));
    Background {
        context_switches_per_s,
        interrupts_per_s,
        steal_percent,
        syscalls_per_s,
        syscalls_reason: counters.err(),
    }
}
