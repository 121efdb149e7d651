//! The settings that may be in a case's way. They are slow to gather, so a run does it once.

use super::files::{Root, chosen};
use super::kernel_options::Options;
use super::{cgroup, file_hooks, inherited, interrupts, netlink, network, sandbox, tracefs};
use crate::error::checked;
use crate::record::{Host, Hypervisor, OFF_IN_FTRACE, Setting, UNKNOWN, list_or_none};
use crate::statistics::sorting::Sorting;

fn on_or_off(is_on: bool) -> String {
    if is_on { "on" } else { "off" }.into()
}

fn idle_states(root: &Root, cpu: usize) -> Option<String> {
    root.cpu_text("cpuidle/current_driver")?;
    let mut states = Vec::new();
    for number in 0.. {
        let read = |file| root.cpu_text(&format!("cpu{cpu}/cpuidle/state{number}/{file}"));
        let Some(name) = read("name") else { break };
        if read("disable").as_deref() != Some("1") {
            states.push(format!("{name} {} µs", read("latency")?));
        }
    }
    Some(list_or_none(&states))
}

fn turbo(root: &Root) -> Option<String> {
    let by_intel = root
        .cpu_text("intel_pstate/no_turbo")
        .map(|forbidden| forbidden == "0");
    by_intel
        .or_else(|| Some(root.cpu_text("cpufreq/boost")? == "1"))
        .map(on_or_off)
}

/// Whether an idle CPU polls for a while before it halts. A guest leaves that to its host, whose
/// setting it can't read, unless it has the haltpoll driver, which asks the host to stop.
fn halt_polling(root: &Root, host: &Host) -> Option<String> {
    if root.cpu_text("cpuidle/current_driver")? != "haltpoll" {
        return (host.runs_on() == Hypervisor::Absent).then(|| "off".into());
    }
    // Another governor polls by rules of its own.
    root.cpu_text("cpuidle/current_governor_ro")
        .or_else(|| root.cpu_text("cpuidle/current_governor"))
        .filter(|governor| governor == "haltpoll")?;
    let ns = root.text("sys/module/haltpoll/parameters/guest_halt_poll_ns")?;
    Some(if ns == "0" {
        "off".into()
    } else {
        format!("up to {ns} ns")
    })
}

fn preemption(root: &Root, host: &Host, options: Option<&Options>) -> Option<String> {
    // Reading debugfs where it is not mounted finds nothing, and mounts nothing.
    if let Some(choices) = root.text("sys/kernel/debug/sched/preempt") {
        return chosen(&choices);
    }
    let options = options?;
    let asked = host
        .boot_parameters
        .as_ref()
        .and_then(|all| all.get("preempt"));
    if let Some(model) = asked.filter(|_| options.has("PREEMPT_DYNAMIC")) {
        return Some(model.clone());
    }
    let models = [
        ("PREEMPT_RT", "real-time"),
        ("PREEMPT_LAZY", "lazy"),
        ("PREEMPT", "full"),
        ("PREEMPT_VOLUNTARY", "voluntary"),
        ("PREEMPT_NONE", "none"),
    ];
    models
        .into_iter()
        .find(|(option, _)| options.has(option))
        .map(|(_, model)| model.into())
}

fn device_interrupts(root: &Root, cpu: usize) -> Option<String> {
    let busy = interrupts::devices(root, cpu)?
        .into_iter()
        .filter(|line| line.count >= 1000);
    let mut names: Vec<String> = busy.take(5).map(|line| line.name).collect();
    names.order_by(Ord::cmp);
    Some(list_or_none(&names))
}

/// The boot parameters that were given, and that the kernel is seen not to follow.
fn ineffective_parameters(root: &Root, host: &Host, options: Option<&Options>) -> Option<String> {
    let lacks = |option| options.is_some_and(|options| !options.has(option));
    let differs =
        |asked: &str, found: &str| found != UNKNOWN && asked.rsplit(' ').next() != Some(found);
    let is_ineffective = |name: &str, value: &str| match name {
        "nohz_full" => {
            host.nohz_full == "none"
                || lacks("NO_HZ_FULL")
                || root.cpu_text("online").is_some() && host.nohz_full == UNKNOWN
        }
        "isolcpus" => {
            root.cpu_text("isolated").as_deref() == Some("")
                && (value.contains("domain") || value.starts_with(|c: char| c.is_ascii_digit()))
        }
        "rcu_nocbs" => lacks("RCU_NOCB_CPU"),
        "preempt" => lacks("PREEMPT_DYNAMIC"),
        "threadirqs" => lacks("IRQ_FORCED_THREADING"),
        "clocksource" => differs(value, &host.clocksource),
        "transparent_hugepage" => differs(value, &host.huge_pages),
        "nosmt" => host.smt == "on",
        "cpuidle_haltpoll.force" => {
            !["0", "N", "n"].contains(&value) && differs("haltpoll", &host.idle_driver)
        }
        _ => false,
    };
    let parameters = host.boot_parameters.as_ref()?;
    let mut names = Vec::from_iter(parameters.keys().cloned());
    names.retain(|name| is_ineffective(name, &parameters[name]));

    // Only the build options tell whether these have any effect.
    let needs_options =
        ["rcu_nocbs", "preempt", "threadirqs"].map(|name| parameters.contains_key(name));
    let saw_all = options.is_some() || !needs_options.contains(&true);
    (saw_all || !names.is_empty()).then(|| list_or_none(&names))
}

/// The security modules, for where securityfs is not mounted. Linux 6.8 added a call for them.
fn security_modules() -> Option<String> {
    const LIST_MODULES: libc::c_long = 461;
    const FIRST_ID: u64 = 100;
    const NAMES: &str = "capability selinux smack tomoyo apparmor yama loadpin safesetid lockdown \
                         bpf landlock ima evm ipe";

    let mut ids = [0u64; 32];
    let mut size = size_of_val(&ids) as u32;
    // SAFETY: `ids` is writable for `size` bytes.
    let count =
        checked(unsafe { libc::syscall(LIST_MODULES, ids.as_mut_ptr(), &mut size, 0) }).ok()?;
    let name = |id: &u64| {
        NAMES
            .split(' ')
            .nth(id.wrapping_sub(FIRST_ID) as usize)
            .unwrap_or("other")
    };
    Some(Vec::from_iter(ids.get(..count as usize)?.iter().map(name)).join(","))
}

fn from_files(
    root: &Root,
    host: &Host,
    cpu: usize,
    options: Option<&Options>,
) -> Vec<(Setting, Option<String>)> {
    let is_on = |path, holds: fn(&str) -> bool| root.text(path).map(|text| on_or_off(holds(&text)));
    // A tracer outside our PID namespace shows as 0 too.
    let tracer = root
        .status("TracerPid")
        .filter(|pid| pid != "0" || sandbox::sees_all_processes(root));

    vec![
        (Setting::SeccompFilters, root.status("Seccomp_filters")),
        (Setting::Tracer, tracer.map(|pid| on_or_off(pid != "0"))),
        (Setting::IdleStates, idle_states(root, cpu)),
        (Setting::Turbo, turbo(root)),
        (Setting::HaltPolling, halt_polling(root, host)),
        (Setting::Preemption, preemption(root, host, options)),
        (
            Setting::TickHz,
            options.and_then(|options| Some(options.value("HZ")?.into())),
        ),
        (Setting::DeviceInterrupts, device_interrupts(root, cpu)),
        (
            Setting::HugePageDefrag,
            root.chosen("sys/kernel/mm/transparent_hugepage/defrag"),
        ),
        (
            Setting::Ksm,
            is_on("sys/kernel/mm/ksm/run", |mode| mode == "1"),
        ),
        (
            Setting::NumaBalancing,
            is_on("proc/sys/kernel/numa_balancing", |mode| mode != "0"),
        ),
        (
            Setting::Swap,
            is_on("proc/swaps", |swaps| swaps.lines().count() > 1),
        ),
        (
            Setting::IoLimits,
            cgroup::io_limits(root).as_deref().map(list_or_none),
        ),
        (Setting::CgroupDepth, cgroup::depths(root)),
        (
            Setting::PacketSteering,
            network::steers_loopback(root).map(on_or_off),
        ),
        (
            Setting::FileScanners,
            file_hooks::scanners(root).map(|count| count.to_string()),
        ),
        (
            Setting::IneffectiveParameters,
            ineffective_parameters(root, host, options),
        ),
    ]
}

fn syscall_tracepoints() -> Option<String> {
    tracefs::traces_syscalls().map(|is_on| if is_on { "on" } else { OFF_IN_FTRACE }.into())
}

pub fn add_to(host: &mut Host, cpu: usize) {
    let root = Root::system();
    let options = Options::read(&root, &host.kernel);
    let mut settings = from_files(&root, host, cpu, options.as_ref());

    // A filter might kill the process for these calls.
    let ask =
        |question: &dyn Fn() -> Option<String>| (host.process.seccomp == "off").then(question)?;
    let firewall = ask(&|| Some(network::firewall_rules(&root, options.as_ref())?.to_string()));
    let tracking = ask(&|| network::tracks_connections(&root).map(on_or_off));
    let modules = root
        .text("sys/kernel/security/lsm")
        .or_else(|| ask(&security_modules));
    let landlock = match &modules {
        Some(modules) if !modules.contains("landlock") => Some("0".into()),
        _ => ask(&|| Some(file_hooks::landlock_layers()?.to_string())),
    };
    settings.extend([
        (Setting::NetfilterRules, firewall),
        (Setting::ConnectionTracking, tracking),
        (Setting::LandlockLayers, landlock),
        (Setting::SecurityModules, modules),
        (Setting::Inherited, Some(list_or_none(&inherited::kept()))),
        (Setting::Audit, ask(&netlink::audit)),
        (Setting::SyscallTracepoints, ask(&syscall_tracepoints)),
    ]);

    for (setting, value) in settings {
        host.settings
            .insert(setting.to_string(), value.unwrap_or(UNKNOWN.into()));
    }
    host.kernel_options = options.map(|options| options.listed());
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(files: &[(&str, &str)], host: &Host) -> Vec<String> {
        let (_folder, root) = Root::fake(files.iter().copied());
        let options = Options::read(&root, "6.1");
        let settings = from_files(&root, host, 1, options.as_ref()).into_iter();
        settings
            .filter_map(|(setting, value)| Some(format!("{setting}: {}", value?)))
            .collect()
    }

    #[test]
    fn what_cannot_be_read_is_unknown() {
        assert_eq!(found(&[], &Host::default()), [""; 0]);
    }

    #[test]
    fn settings_are_read_and_a_parameter_that_the_kernel_lacks_is_named() {
        let files = [
            (
                "boot/config-6.1",
                "CONFIG_HZ=250\nCONFIG_PREEMPT_VOLUNTARY=y\n# CONFIG_NO_HZ_FULL is not set",
            ),
            (
                "sys/devices/system/cpu/cpuidle/current_driver",
                "intel_idle",
            ),
            ("sys/devices/system/cpu/cpu1/cpuidle/state0/name", "C1"),
            ("sys/devices/system/cpu/cpu1/cpuidle/state0/latency", "2"),
            ("sys/devices/system/cpu/cpu1/cpuidle/state1/name", "C6"),
            ("sys/devices/system/cpu/cpu1/cpuidle/state1/disable", "1"),
            (
                "sys/kernel/mm/transparent_hugepage/defrag",
                "always [defer] never",
            ),
            ("proc/swaps", "Filename\n/home/someone/swap file"),
        ];
        let asked = [
            ("nohz_full", "1"),
            ("preempt", "full"),
            ("clocksource", "tsc"),
        ];
        let host = Host {
            boot_parameters: Some(
                asked
                    .map(|(name, value)| (name.into(), value.into()))
                    .into(),
            ),
            clocksource: "tsc".into(),
            hypervisor: "none".into(),
            ..Host::default()
        };
        assert_eq!(
            found(&files, &host),
            [
                "idle_states: C1 2 µs",
                "halt_polling: off",
                "preemption: voluntary",
                "tick_hz: 250",
                "huge_page_defrag: defer",
                "swap: on",
                "ineffective_parameters: nohz_full, preempt"
            ]
        );
    }

    #[test]
    fn what_can_be_seen_only_in_part_is_not_off() {
        let guest = Host {
            hypervisor: "KVM".into(),
            boot_parameters: Some([("threadirqs".into(), String::new())].into()),
            ..Host::default()
        };
        let driver = "sys/devices/system/cpu/cpuidle/current_driver";
        let in_a_container = [
            (driver, "none"),
            ("proc/self/status", "TracerPid:\t0"),
            ("proc/self/ns/pid", "-> pid:[4026532201]"),
            ("proc/interrupts", ""),
        ];
        assert_eq!(found(&in_a_container, &guest), ["idle_states: none"]);

        let seen_whole = [
            (driver, "haltpoll"),
            (
                "sys/devices/system/cpu/cpuidle/current_governor_ro",
                "haltpoll",
            ),
            ("sys/module/haltpoll/parameters/guest_halt_poll_ns", "0"),
            ("proc/self/status", "TracerPid:\t0"),
            ("proc/self/ns/pid", "-> pid:[4026531836]"),
        ];
        assert_eq!(
            found(&seen_whole, &guest),
            ["tracer: off", "idle_states: none", "halt_polling: off"]
        );
    }
}
