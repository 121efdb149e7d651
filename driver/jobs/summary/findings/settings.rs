//! The settings that are in the way, where the figures bear that out.

use super::evidence::{Hook, LoopbackSetting, SlowLoopback, TCP_PER_PIPE};
use super::finding::Finding;
use crate::figure::lookup::{alike, measured};
use latfloor::record::{AUDIT_WITHOUT_RULES, Host, Record, Setting};
use latfloor::system::kernel_options::DEBUGGING;

/// A bare system call, without mitigations, stays below this on every core that we know.
const BARE_SYSCALL_CYCLES: f64 = 400.0;
/// The least that a sync writes.
const BLOCK_BYTES: u64 = 4096;

/// The settings that are in effect on a host, and could slow its loopback.
pub fn on_loopback(host: &Host) -> Vec<LoopbackSetting> {
    let is_on = |setting| host.setting(setting) == Some("on");
    let rules = host.count(Setting::NetfilterRules);
    let all = [
        (rules > 0, LoopbackSetting::Firewall { rules }),
        (
            is_on(Setting::ConnectionTracking),
            LoopbackSetting::ConnectionTracking,
        ),
        (
            is_on(Setting::PacketSteering),
            LoopbackSetting::PacketSteering,
        ),
        (
            host.setting(Setting::NetfilterRules).is_none(),
            LoopbackSetting::UnknownFirewall,
        ),
    ];
    all.into_iter()
        .filter_map(|(holds, setting)| holds.then_some(setting))
        .collect()
}

pub fn loopback(record: &Record) -> Option<Finding> {
    let [tcp, pipe] = alike(record, ["tcp/local", "wake/pipe"])?;
    let size = measured(record, "tcp/local")?.settings.get("size");
    let is_small = size.and_then(|size| size.as_u64()) <= Some(1024);
    if !is_small || tcp <= 1.2 * TCP_PER_PIPE * pipe {
        return None;
    }

    let slow = SlowLoopback {
        candidates: on_loopback(&record.host),
        tcp,
        pipe,
    };
    if record.host.count(Setting::NetfilterRules) >= 20 {
        return Some(Finding::Firewall(slow));
    }
    let is_steered = slow.candidates.contains(&LoopbackSetting::PacketSteering);
    is_steered.then_some(Finding::PacketSteering(slow))
}

pub fn syscall_hooks(record: &Record) -> Option<Finding> {
    let host = &record.host;
    let is_on = |setting| host.setting(setting) == Some("on");
    let rules = host.count(Setting::Audit);
    let filters = host.count(Setting::SeccompFilters);
    let hooks = [
        is_on(Setting::Tracer).then_some(Hook::Tracer),
        is_on(Setting::SyscallTracepoints).then_some(Hook::Tracepoints),
        (rules > 0 || host.setting(Setting::Audit) == Some(AUDIT_WITHOUT_RULES))
            .then_some(Hook::Audit { rules }),
        (filters > 0).then_some(Hook::Seccomp { filters }),
    ];
    let hooks: Vec<Hook> = hooks.into_iter().flatten().collect();

    let [getpid] = alike(record, ["getpid/loop"])?;
    let getpid_cycles = measured(record, "getpid/loop")?
        .floor
        .as_ref()
        .and_then(|floor| floor.cycles);
    let is_slow = getpid_cycles.unwrap_or(3.0 * getpid) > BARE_SYSCALL_CYCLES;
    (is_slow && !hooks.is_empty()).then_some(Finding::SyscallHooks {
        hooks,
        getpid,
        getpid_cycles,
    })
}

/// These multiply the cost of whatever the kernel does, so they need no further evidence.
pub fn debug_kernel(record: &Record) -> Option<Finding> {
    let mut options = record.host.kernel_options.clone()?;
    options.retain(|option| DEBUGGING.split(' ').any(|name| name == option));
    (!options.is_empty()).then_some(Finding::DebugKernel { options })
}

pub fn ineffective_parameters(record: &Record) -> Option<Finding> {
    let names = record.host.setting(Setting::IneffectiveParameters)?;
    (names != "none").then(|| Finding::IneffectiveParameters {
        names: names.into(),
    })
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
    binds.then(|| Finding::IoLimit {
        limits: limits.into(),
        sync,
    })
}
