//! A setting that is in the way, in words.

use super::advice::Advice;
use crate::jobs::summary::findings::evidence::{Hook, LoopbackSetting, SlowLoopback, TCP_PER_PIPE};
use latfloor::term::floor::cycles;
use latfloor::term::units::{number, plural, some_of, time};

pub fn title(setting: LoopbackSetting) -> String {
    match setting {
        LoopbackSetting::Firewall { rules } => format!("a firewall with {}", plural(rules, "rule")),
        LoopbackSetting::UnknownFirewall => "perhaps a firewall, which only root can list".into(),
        LoopbackSetting::ConnectionTracking => "connection tracking".into(),
        LoopbackSetting::PacketSteering => "packet steering (RPS)".into(),
    }
}

/// What to do about the settings that may be slowing loopback.
pub fn loopback_action(candidates: &[LoopbackSetting]) -> &'static str {
    let is_steered = candidates.contains(&LoopbackSetting::PacketSteering);
    let is_filtered = candidates
        .iter()
        .any(|setting| matches!(setting, LoopbackSetting::Firewall { .. }));
    let is_tracked = candidates.contains(&LoopbackSetting::ConnectionTracking);
    match (is_filtered, is_steered) {
        (false, true) if is_tracked => "Take connection tracking and packet steering off loopback",
        (false, false) if is_tracked => "Take connection tracking off loopback",
        (true, true) => "Take the firewall and packet steering off loopback",
        (true, false) => "Take the firewall off loopback",
        (false, true) => "Turn off packet steering on loopback",
        (false, false) => "Find what slows loopback in this network namespace",
    }
}

pub fn loopback(slow: &SlowLoopback) -> Advice {
    let candidates = Vec::from_iter(slow.candidates.iter().copied().map(title));
    let evidence = format!(
        "A TCP round trip on one CPU takes {}. That is {} times as long as one through pipes, \
         where up to {TCP_PER_PIPE} is usual. Loopback here passes through {}. To measure the \
         saving, run latfloor explain netns.",
        time(slow.tcp),
        number(slow.tcp / slow.pipe),
        candidates.join(", and ")
    );
    Advice::untested(loopback_action(&slow.candidates), evidence)
}

pub fn syscall_hooks(hooks: &[Hook], getpid: f64, getpid_cycles: Option<f64>) -> Advice {
    let name = |hook: &Hook| match *hook {
        Hook::Tracer => "a tracer".into(),
        Hook::Tracepoints => "the system call tracepoints".into(),
        Hook::Audit { rules: 0 } => "auditing (auditctl -a never,task)".into(),
        Hook::Audit { rules } => plural(rules, "audit rule"),
        Hook::Seccomp { filters } => plural(filters, "seccomp filter"),
    };
    let names = Vec::from_iter(hooks.iter().map(name)).join(" and ");
    let in_cycles = getpid_cycles.map(|count| format!(", about {} cycles", cycles(count)));
    let evidence = format!(
        "Every system call pays for that, and getpid takes {}{}. Mitigations may be the larger \
         part.",
        time(getpid),
        in_cycles.unwrap_or_default()
    );
    Advice::untested(format!("Run without {names}"), evidence)
}

pub fn debug_kernel(options: &[String]) -> Advice {
    let evidence = format!(
        "This one was built with {}, which slows all that it does.",
        some_of(options)
    );
    Advice::untested("Measure on a production kernel", evidence)
}

pub fn ineffective_parameters(names: &str) -> Advice {
    let evidence = format!(
        "It was booted with {names}, to no effect: it may be built without that, or the value may \
         be wrong."
    );
    Advice::untested("Check the kernel's command line", evidence)
}

pub fn io_limit(limits: &str, sync: f64) -> Advice {
    let evidence = format!(
        "A sync takes {} on average, which is about what {limits} allows.",
        time(sync)
    );
    Advice::untested("Raise the cgroup's limit on writes", evidence)
}
