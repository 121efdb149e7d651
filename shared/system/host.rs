//! Facts about the machine. None of them names it or its user.

use super::cpus::format_list;
use super::files::{Root, field};
use super::scheduling::{self, Policy};
use super::speculation::Mitigation;
use super::topology::{self, CORE, CoreTypes, SOCKET};
use super::{arm_parts, boot, cgroup, sandbox};
use crate::record::{Host, Process, UNKNOWN, rounded};
use crate::statistics::sorting::map_of;

fn known(fact: Option<impl Into<String>>) -> String {
    fact.map(Into::into)
        .filter(|fact| !fact.is_empty())
        .unwrap_or_else(|| UNKNOWN.into())
}

/// The facts as they hold for `cpu` and for this process.
pub fn read(cpu: usize) -> Host {
    let system = rustix::system::uname();
    let root = Root::system();
    Host {
        kernel: known(system.release().to_str().ok()),
        arch: known(system.machine().to_str().ok()),
        hypervisor: hypervisor().to_string(),
        libc: known(libc_version()),
        page_size: format!("{} KiB", rustix::param::page_size() / 1024),
        process: this_process(&root),
        ..from_files(&root, cpu)
    }
}

fn from_files(root: &Root, cpu: usize) -> Host {
    let cpuinfo = root.cpuinfo(cpu).unwrap_or_default();
    let of_cpu = |path| root.cpu_text(&format!("cpu{cpu}/{path}"));
    let list = |cpus: Vec<usize>| {
        if cpus.is_empty() {
            "none".into()
        } else {
            format_list(&cpus)
        }
    };
    let vulnerabilities = root
        .names_in("sys/devices/system/cpu/vulnerabilities")
        .into_iter()
        .map(|name| {
            let words = known(root.cpu_text(&format!("vulnerabilities/{name}")));
            (name, words)
        });
    let quota = cgroup::Quota::read(root).map(|quota| format!("{} CPUs", rounded(quota.cpus)));
    let isolated = topology::isolated(root)
        .filter(|cpus| !cpus.is_empty() || cgroup::sees_all(root, "cpuset"));
    Host {
        boot_id: known(root.text("proc/sys/kernel/random/boot_id")),
        cpu: known(cpu_name(&cpuinfo)),
        core_type: known(CoreTypes::read(root).describe(cpu)),
        cpu_id: known(cpu_id(&cpuinfo)),
        microcode: known(field(&cpuinfo, "microcode").or(of_cpu("microcode/version").as_deref())),
        topology: known(counts(root)),
        smt: known(root.cpu_text("smt/control")),
        l2_cache: known(cache_bytes(root, cpu, 2).map(|bytes| format!("{} KiB", bytes / 1024))),
        clocksource: known(
            root.text("sys/devices/system/clocksource/clocksource0/current_clocksource"),
        ),
        governor: known(of_cpu("cpufreq/scaling_governor")),
        idle_driver: known(root.cpu_text("cpuidle/current_driver")),
        isolated: known(isolated.map(list)),
        nohz_full: known(
            root.cpu_text("nohz_full")
                .map(|_| list(root.cpu_list("nohz_full").unwrap_or_default())),
        ),
        huge_pages: known(root.chosen("sys/kernel/mm/transparent_hugepage/enabled")),
        cpu_quota: known(quota.or_else(|| cgroup::sees_all(root, "cpu").then(|| "none".into()))),
        boot_parameters: root
            .text("proc/cmdline")
            .map(|line| boot::parameters(&line)),
        vulnerabilities: map_of(vulnerabilities),
        ..Host::default()
    }
}

/// Arm kernels give no model name, only the numbers of the maker and the part.
fn cpu_name(cpuinfo: &str) -> Option<String> {
    let Some(part) = field(cpuinfo, "CPU part") else {
        return field(cpuinfo, "model name").map(String::from);
    };
    let implementer = field(cpuinfo, "CPU implementer")?;
    let number = |text: &str| u64::from_str_radix(text.strip_prefix("0x")?, 16).ok();
    let name = || arm_parts::name(number(implementer)?, number(part)?);
    name().or(Some(format!("implementer {implementer}, part {part}")))
}

/// Clouds give several generations one model name; these numbers tell them apart.
fn cpu_id(cpuinfo: &str) -> Option<String> {
    let keys = [
        "cpu family",
        "model",
        "stepping",
        "CPU architecture",
        "CPU variant",
        "CPU revision",
    ];
    let parts = keys.iter().filter_map(|key| {
        Some(format!(
            "{} {}",
            key.rsplit(' ').next()?,
            field(cpuinfo, key)?
        ))
    });
    parts.reduce(|all, part| format!("{all}, {part}"))
}

fn counts(root: &Root) -> Option<String> {
    let online = root.cpu_list("online")?;
    let groups = |file| {
        let mut seen = Vec::new();
        let mut groups = 0;
        for cpu in &online {
            if !seen.contains(cpu) {
                seen.extend(topology::group(root, *cpu, file)?);
                groups += 1;
            }
        }
        Some(groups)
    };
    let counts = [
        (Some(online.len()), "CPU"),
        (groups(CORE), "core"),
        (groups(SOCKET), "socket"),
    ];
    let mut parts = Vec::new();
    for (count, noun) in counts {
        match count {
            Some(1) => parts.push(format!("1 {noun}")),
            Some(count) => parts.push(format!("{count} {noun}s")),
            None => {}
        }
    }
    Some(parts.join(", "))
}

/// The size of the cache that holds data at that level.
pub fn cache_bytes(root: &Root, cpu: usize, level: u32) -> Option<usize> {
    let read = |index, file| root.cpu_text(&format!("cpu{cpu}/cache/index{index}/{file}"));
    let is_it = |index: &u32| {
        read(*index, "level") == Some(level.to_string())
            && read(*index, "type").as_deref() != Some("Instruction")
    };
    let kib: usize = read((0..5).find(is_it)?, "size")?
        .strip_suffix('K')?
        .parse()
        .ok()?;
    Some(kib * 1024)
}

#[cfg(target_arch = "x86_64")]
pub use super::cpuid::hypervisor;

#[cfg(target_arch = "aarch64")]
pub use super::arm::hypervisor;

/// Whether another hardware thread can run on the core of `cpu`. A guest's kernel doesn't know what
/// the host puts there.
pub fn may_have_sibling(cpu: usize) -> bool {
    let siblings = topology::group(&Root::system(), cpu, CORE);
    #[cfg(target_arch = "x86_64")]
    let is_complete = hypervisor() == crate::record::Hypervisor::Absent && siblings.is_some();
    #[cfg(target_arch = "aarch64")]
    let is_complete = super::arm::CoreId::read().is_some_and(|core| core.has_one_thread());
    !is_complete || siblings.is_some_and(|siblings| siblings.len() > 1)
}

fn libc_version() -> Option<String> {
    // SAFETY: glibc returns a static string.
    let version = unsafe { std::ffi::CStr::from_ptr(libc::gnu_get_libc_version()) };
    Some(format!("glibc {}", version.to_str().ok()?))
}

fn this_process(root: &Root) -> Process {
    let seccomp = root.status("Seccomp");
    let seccomp = seccomp.as_deref().map(|mode| match mode {
        "0" => "off",
        "1" => "strict",
        "2" => "filter",
        other => other,
    });
    Process {
        speculation: map_of(Mitigation::ALL.map(|one| (one.to_string(), one.state().to_string()))),
        seccomp: known(seccomp),
        policy: Policy::current().to_string(),
        nice: scheduling::nice(),
        // A static build has no loader to do it.
        preloaded: Some(if cfg!(target_feature = "crt-static") {
            Vec::new()
        } else {
            sandbox::preloaded(root)
        }),
        inherited: super::inherited::state(root),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_arm_host_with_new_vulnerabilities_is_recorded_as_it_is() {
        let (_folder, root) = Root::fake([
            (
                "proc/cpuinfo",
                "processor\t: 0\nBogoMIPS\t: 50.00\nCPU implementer\t: 0x41\nCPU part\t: \
                 0xd0c\n\nprocessor\t: 1\nCPU implementer\t: 0x41\nCPU part\t: 0xfff",
            ),
            ("sys/devices/system/cpu/online", "0-63"),
            ("sys/devices/system/cpu/nohz_full", "(null)"),
            (
                "sys/devices/system/cpu/vulnerabilities/not_yet_found",
                "Mitigation: Something new\n",
            ),
        ]);
        let host = from_files(&root, 0);
        assert_eq!(host.cpu, "Arm Neoverse N1");
        assert_eq!(from_files(&root, 1).cpu, "implementer 0x41, part 0xfff");
        assert_eq!(
            (&*host.topology, &*host.nohz_full, &*host.microcode),
            ("64 CPUs", "none", UNKNOWN)
        );
        assert_eq!(
            host.vulnerabilities["not_yet_found"],
            "Mitigation: Something new"
        );
    }

    #[test]
    fn without_proc_and_sys_everything_is_unknown() {
        let (_folder, root) = Root::fake([("nothing", "")]);
        assert_eq!(from_files(&root, 0), Host::default());
    }

    #[test]
    fn a_container_cannot_rule_out_a_quota_or_an_isolated_partition() {
        let seen = |top| {
            let (_folder, root) = Root::fake([
                ("proc/self/cgroup", "2:cpu,cpuset:/"),
                (
                    "proc/self/mountinfo",
                    "30 20 0:26 / /c rw - cgroup cgroup rw,cpu,cpuset",
                ),
                ("sys/devices/system/cpu/isolated", ""),
                ("c/cgroup.procs", "7"),
                (top, ""),
            ]);
            let host = from_files(&root, 0);
            [host.cpu_quota, host.isolated]
        };
        assert_eq!(seen("c/release_agent"), ["none"; 2]);
        assert_eq!(seen("c/tasks"), [UNKNOWN; 2]);
    }
}
