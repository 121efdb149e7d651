//! The settings that are in the way, where the figures bear that out.

use super::finding::Finding;
use crate::figure::lookup::{alike, measured};
use latfloor::record::{AUDIT_WITHOUT_RULES, Host, Record, Setting};
use latfloor::system::kernel_options::DEBUGGING;
use latfloor::term::units::{count, plural, some_of, time};

/// A bare system call, without mitigations, stays below this on every core that we know.
const BARE_SYSCALL_CYCLES: f64 = 400.0;
/// The least that a sync writes.
const BLOCK_BYTES: u64 = 4096;

/// The names of what runs on every system call.
fn hooks(host: &Host) -> Vec<String> {
    let is_on = |setting| host.setting(setting) == Some("on");
    let rules = host.count(Setting::Audit);
    let has_no_rules = host.setting(Setting::Audit) == Some(AUDIT_WITHOUT_RULES);
    let filters = host.count(Setting::SeccompFilters);
    let hooks = [
        is_on(Setting::Tracer).then(|| "a tracer".into()),
        is_on(Setting::SyscallTracepoints).then(|| "the system call tracepoints".into()),
        has_no_rules.then(|| "auditing (auditctl -a never,task)".into()),
        (rules > 0).then(|| plural(rules, "audit rule")),
        (filters > 0).then(|| plural(filters, "seccomp filter")),
        // Kernels before 5.9 don't count them.
        (filters == 0 && host.process.seccomp == "filter").then(|| "the seccomp filter".into()),
    ];
    hooks.into_iter().flatten().collect()
}

/// What else may slow every system call, since it could not be ruled out.
fn other_suspects(host: &Host) -> String {
    let unknown = |setting, name| host.setting(setting).is_none().then_some(name);
    let suspects = [
        unknown(Setting::Audit, "auditing"),
        unknown(Setting::Tracer, "a tracer"),
        unknown(Setting::SyscallTracepoints, "ftrace"),
        Some("perf or BPF"),
    ];
    Vec::from_iter(suspects.into_iter().flatten()).join(", ")
}

pub fn syscall_hooks(record: &Record) -> Option<Finding> {
    let hooks = hooks(&record.host);
    let ([getpid], _) = alike(record, ["getpid/loop"])?;
    let floor = measured(record, "getpid/loop")?.floor.as_ref();
    let getpid_cycles = floor.and_then(|floor| floor.cycles);
    let is_slow = getpid_cycles.unwrap_or(3.0 * getpid) > BARE_SYSCALL_CYCLES;

    let action = format!("Run without {}", hooks.join(" and "));
    let in_cycles = getpid_cycles.map(|cycles| format!(", about {} cycles", count(cycles)));
    let evidence = format!(
        "Every system call pays for that, and getpid takes {}{}. The larger part may be the mitigations, or \
         what could not be seen: {}.",
        time(getpid),
        in_cycles.unwrap_or_default(),
        other_suspects(&record.host)
    );
    (is_slow && !hooks.is_empty()).then(|| Finding::untested("syscall-hooks", &action, &evidence))
}

/// These multiply the cost of whatever the kernel does, so they need no further evidence.
pub fn debug_kernel(record: &Record) -> Option<Finding> {
    let mut options = record.host.kernel_options.clone()?;
    options.retain(|option| DEBUGGING.split(' ').any(|name| name == option));

    let action = "Measure on a production kernel";
    let evidence = format!(
        "This one was built with {}, which slows all that it does.",
        some_of(&options)
    );
    (!options.is_empty()).then(|| Finding::untested("debug-kernel", action, &evidence))
}

pub fn ineffective_parameters(record: &Record) -> Option<Finding> {
    let names = record.host.setting(Setting::IneffectiveParameters)?;

    let action = "Check the kernel's command line";
    let evidence = format!(
        "It was booted with {names}, to no effect: it may be built without that, or the value may \
         be wrong."
    );
    (names != "none").then(|| Finding::untested("ineffective-parameters", action, &evidence))
}

/// Where the syncs came about as fast as the limit on writes allows.
pub fn io_limit(record: &Record) -> Option<Finding> {
    let limits = record.host.setting(Setting::IoLimits)?;
    let case = measured(record, "fsync/append").or(measured(record, "fsync/overwrite"))?;
    let sync = case.ns?.mean?;
    let size = case.settings.get("size").and_then(|size| size.as_u64());
    let bytes = size.unwrap_or(0).max(BLOCK_BYTES) as f64;
    let least_ns = |limit: &str| {
        let (kind, value) = limit.split_once('=')?;
        let each_second = match kind {
            "wiops" | "write_iops" => value.parse::<f64>().ok()?,
            "wbps" | "write_bps" => value.parse::<f64>().ok()? / bytes,
            _ => return None,
        };
        Some(1e9 / each_second)
    };

    let binds = limits
        .split(", ")
        .filter_map(least_ns)
        .any(|ns| (0.5 * ns..5.0 * ns).contains(&sync));

    let action = "Raise the cgroup's limit on writes";
    let evidence = format!(
        "A sync takes {} on average, which is about what {limits} allows.",
        time(sync)
    );
    binds.then(|| Finding::untested("io-limit", action, &evidence).with_effect(sync))
}
