//! Surroundings in which a call does less than it seems to.

use super::command_line::without_folder;
use super::files::{Root, field};
use rustix::io::Errno;
use rustix::thread::{SecureComputingMode, secure_computing_mode};

/// gVisor accepts a pin and reads it back, and leaves its threads to the host's scheduler. It has
/// always given this date as its kernel's.
pub fn is_gvisor() -> bool {
    // SAFETY: all zeros is a valid `utsname`.
    let mut system: libc::utsname = unsafe { std::mem::zeroed() };
    // SAFETY: `system` is valid for the call.
    unsafe { libc::uname(&mut system) };
    let version = system.version.map(|letter| letter.to_ne_bytes()[0]);
    String::from_utf8_lossy(&version).contains("Sun Jan 10 15:06:54 PST 2016")
}

/// Whether there is a seccomp filter, which might kill the process for an unusual call. True where
/// it can't be told.
pub fn has_seccomp() -> bool {
    Root::system().status("Seccomp").as_deref() != Some("0")
}

/// Whether `/proc` shows the processes of the whole machine, and not only those of a container.
pub fn sees_all_processes(root: &Root) -> bool {
    // The kernel gives its first PID namespace this fixed number.
    let namespace = root.path("proc/self/ns/pid").read_link();
    namespace.is_ok_and(|name| name.as_os_str() == "pid:[4026531836]")
}

/// The remedy for a call that a sysctl, a seccomp filter or a security module may have refused. It names
/// only what is in effect. The sysctl refuses this process from the value `refusing` on.
pub fn remedy_for_refusal(sysctl: &str, refusing: u32) -> String {
    let value = Root::system().number(&format!("proc/sys/{}", sysctl.replacen('.', "/", 1)));
    let is_set = value >= Some(refusing);
    // A kernel without seccomp calls the question invalid. Only a filter refuses it otherwise.
    let is_filtered = !matches!(
        secure_computing_mode(),
        Ok(SecureComputingMode::Disabled) | Err(Errno::INVAL)
    );

    match (is_set, is_filtered) {
        (true, true) => format!("set sysctl {sysctl} to 0, and allow it in the seccomp filter"),
        (true, false) => format!("set sysctl {sysctl} to 0"),
        (false, true) => "allow it in the seccomp filter".into(),
        (false, false) => "the kernel lacks it, or a security module forbids it".into(),
    }
}

/// Whether this is an SEV-SNP guest, whose own kernel answers `cpuid` from a table that the
/// firmware has checked.
pub fn is_under_sev_snp(root: &Root) -> bool {
    let cpuinfo = root.cpuinfo(0).unwrap_or_default();
    let mut flags = field(&cpuinfo, "flags").unwrap_or_default().split(' ');
    let devices = root.names_in("sys/devices/platform");
    flags.any(|flag| flag == "sev_snp") || devices.iter().any(|name| name == "sev-guest")
}

/// The file names, without their folders, of the libraries that the loader puts before libc.
pub fn preloaded(root: &Root) -> Vec<String> {
    let from_file = root.text("etc/ld.so.preload").unwrap_or_default();
    let from_environment = std::env::var_os("LD_PRELOAD").unwrap_or_default();
    let from_environment = from_environment.to_string_lossy();

    let mut names = Vec::new();
    for line in from_file.lines().chain([&*from_environment]) {
        let paths = line
            .split('#')
            .next()
            .unwrap_or_default()
            .split([' ', '\t', ':']);
        names.extend(paths.map(without_folder).map(String::from));
    }
    names.retain(|name| !name.is_empty());
    names
}

/// Whether the mount with this id is an overlay that skips every sync.
pub fn is_volatile_overlay(root: &Root, mount_id: &str) -> bool {
    let mounts = root.text("proc/self/mountinfo").unwrap_or_default();
    let ours = mounts
        .lines()
        .find(|line| line.split(' ').next() == Some(mount_id));
    let options = ours.and_then(|line| line.split_once(" - overlay ")?.1.rsplit(' ').next());
    let mut options = options.unwrap_or_default().split(',');
    options.any(|option| option == "volatile" || option == "fsync=volatile")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_folders_own_overlay_counts_and_only_by_its_option() {
        let mounts = [
            "40 1 0:50 / /a rw - overlay overlay rw,lowerdir=/l,fsync=volatile",
            "41 1 0:51 / /volatile rw - overlay overlay rw,upperdir=/volatile/u",
        ];
        let (_folder, root) = Root::fake([("proc/self/mountinfo", mounts.join("\n"))]);
        assert_eq!(
            ["40", "41", "4"].map(|id| is_volatile_overlay(&root, id)),
            [true, false, false]
        );
    }

    #[test]
    fn sev_snp_is_told_from_plain_sev() {
        let with = |flags: &str| {
            let (_folder, root) = Root::fake([("proc/cpuinfo", format!("flags : fpu {flags}"))]);
            is_under_sev_snp(&root)
        };
        assert!(with("sev sev_es sev_snp") && !with("sev sev_es"));
    }
}
