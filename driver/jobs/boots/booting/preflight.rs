//! Whether this machine can go through a campaign by kexec, and come back.

use crate::jobs::boots::folder::Kexec;
use crate::refusal::Checked;
use latfloor::system::files::{Root, chosen, field};
use std::io::Read;
use std::path::{Path, PathBuf};

const CAP_SYS_BOOT: u32 = 22;
/// The kernel gives its first namespaces fixed numbers.
const FIRST_NAMESPACES: [(&str, &str); 2] =
    [("pid", "pid:[4026531836]"), ("user", "user:[4026531837]")];
const LOCAL_DISKS: [&str; 6] = ["ext2", "ext3", "ext4", "xfs", "btrfs", "f2fs"];

fn is_container(root: &Root) -> bool {
    let marks = [".dockerenv", "run/.containerenv", "run/systemd/container"];
    let is_nested = |(kind, first): &(&str, &str)| {
        std::fs::read_link(root.path(&format!("proc/self/ns/{kind}")))
            .is_ok_and(|link| link != Path::new(first))
    };
    marks.iter().any(|mark| root.path(mark).exists()) || FIRST_NAMESPACES.iter().any(is_nested)
}

/// With nothing mounted but the root, the campaign must lie there.
fn is_on_root_disk(root: &Root, folder: &Path) -> bool {
    let mounts = root.text("proc/self/mounts").unwrap_or_default();
    let mounts = mounts.lines().filter_map(|line| {
        let mut fields = line.split(' ').skip(1);
        fields.next().zip(fields.next())
    });
    let holder = mounts
        .filter(|(point, _)| folder.starts_with(point))
        .max_by_key(|(point, _)| point.len());
    holder.is_some_and(|(point, kind)| point == "/" && LOCAL_DISKS.contains(&kind))
}

fn needs_help_to_boot(root: &Root, command_line: &str) -> bool {
    let signs = [
        "ip=",
        "nfsroot=",
        "netroot=",
        "rd.luks",
        "rd.iscsi",
        "rd.neednet",
        "iscsi_",
        "nbdroot=",
        "cryptdevice=",
        "cryptopts=",
        "ostree=",
    ];
    let is_encrypted = |device: &String| {
        root.text(&format!("sys/block/{device}/dm/uuid"))
            .is_some_and(|uuid| uuid.starts_with("CRYPT-"))
    };
    command_line
        .split(' ')
        .any(|word| signs.iter().any(|sign| word.starts_with(sign)))
        || root.names_in("sys/block").iter().any(is_encrypted)
        || !root.names_in("sys/class/iscsi_session").is_empty()
}

/// On Arm, `kexec_file_load` takes only a bare image. Ubuntu compresses its own with gzip, and Fedora wraps
/// it in an EFI program that unpacks it.
fn is_compressed(root: &Root, kernel: &Path) -> bool {
    let mut head = [0; 8];
    let file = root.open(kernel.to_string_lossy().trim_start_matches('/'));
    let was_read = file.is_some_and(|mut file| file.read_exact(&mut head).is_ok());
    was_read
        && matches!(
            head,
            [0x1f, 0x8b, ..] | [b'M', b'Z', _, _, b'z', b'i', b'm', b'g']
        )
}

/// The path that a folder has, or will have once it is made.
pub fn resolved(folder: &Path) -> PathBuf {
    let folder = std::path::absolute(folder).unwrap_or(folder.into());
    let resolve = |existing: &Path| {
        Some(
            existing
                .canonicalize()
                .ok()?
                .join(folder.strip_prefix(existing).ok()?),
        )
    };
    folder
        .ancestors()
        .find_map(resolve)
        .unwrap_or(folder.clone())
}

/// A kexec boot mounts only the root file system. A folder on another disk would be an empty
/// mount point there, and the wrong disk would be measured. Each setting is as `--set` gives it.
pub fn check_settings(settings: &[String]) -> Checked {
    for (_, folder) in settings
        .iter()
        .filter_map(|setting| setting.split_once(".dir="))
    {
        if !folder.starts_with('/')
            || !is_on_root_disk(&Root::system(), &resolved(Path::new(folder)))
        {
            return Err(format!(
                "with --kexec, {folder} must be an absolute path on the root file system"
            ));
        }
    }
    Ok(())
}

/// How to boot the running kernel again, or every reason why a campaign must not. `folder` is
/// absolute.
pub fn check(root: &Root, folder: &Path) -> Checked<Kexec> {
    let text = |path| root.text(path).unwrap_or_default();
    let release = text("proc/sys/kernel/osrelease");
    let command_line = text("proc/cmdline");
    let in_boot = |name: String| {
        let path = format!("boot/{name}");
        root.path(&path)
            .is_file()
            .then(|| Path::new("/").join(path))
    };
    let kernel = in_boot(format!("vmlinuz-{release}"));
    let initrd = in_boot(format!("initrd.img-{release}"))
        .or(in_boot(format!("initramfs-{release}.img")))
        .or(in_boot(format!("initrd-{release}")));

    let status = text("proc/self/status");
    let capabilities = field(&status, "CapEff").and_then(|mask| u64::from_str_radix(mask, 16).ok());
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-+".contains(byte);
    let has = |start| command_line.split(' ').any(|word| word.starts_with(start));

    let faults = [
        (is_container(root), "this is a container"),
        (
            capabilities.unwrap_or(0) >> CAP_SYS_BOOT & 1 == 0,
            "it takes root, with CAP_SYS_BOOT",
        ),
        (
            chosen(&text("sys/kernel/security/lockdown")).is_some_and(|mode| mode != "none"),
            "the kernel is under lockdown",
        ),
        (
            text("sys/kernel/kexec_loaded").is_empty()
                || text("proc/sys/kernel/kexec_load_disabled") == "1",
            "the kernel does not allow kexec",
        ),
        (
            text("sys/kernel/kexec_loaded") == "1",
            "another kernel is loaded for kexec already",
        ),
        (
            text("sys/hypervisor/type") == "xen",
            "a Xen guest may not survive kexec",
        ),
        (
            !root.path("run/systemd/system").is_dir(),
            "it takes systemd to shut the machine down cleanly",
        ),
        (
            kernel.is_none(),
            "the running kernel's image is not in /boot",
        ),
        (
            kernel
                .as_ref()
                .is_some_and(|kernel| is_compressed(root, kernel)),
            "the kernel's image is compressed, which kexec can't load; run the campaign by hand",
        ),
        (
            initrd.is_none(),
            "the running kernel's initramfs is not in /boot",
        ),
        (
            !is_on_root_disk(root, folder),
            "the folder must be on the root file system, and that on a local disk",
        ),
        (
            !folder.as_os_str().as_encoded_bytes().iter().all(is_plain),
            "the folder's path must be fit for a kernel's command line",
        ),
        (
            folder.starts_with("/tmp"),
            "the last boot may empty /tmp, and the campaign with it",
        ),
        (
            needs_help_to_boot(root, &command_line),
            "booting may need the network, a passphrase or another first process",
        ),
        (
            has("mitigations=off"),
            "it was booted with mitigations=off, so a restart would not end with them on",
        ),
        (
            has("init=") || has("--") || command_line.len() > 1400,
            "its command line has no room for a first process of ours",
        ),
    ];
    let reasons = Vec::from_iter(
        faults
            .into_iter()
            .filter_map(|(holds, why)| holds.then_some(why)),
    );

    match kernel {
        Some(kernel) if reasons.is_empty() => Ok(Kexec {
            kernel,
            initrd,
            command_line,
        }),
        _ => Err(format!("--kexec is refused: {}", reasons.join("; "))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIT: [(&str, &str); 8] = [
        ("proc/sys/kernel/osrelease", "6.1"),
        ("proc/cmdline", "root=/dev/vda ro"),
        ("proc/self/status", "CapEff:\t000001ffffffffff"),
        (
            "proc/self/mounts",
            "/dev/vda / ext4 rw 0 0\ntmpfs /run tmpfs rw 0 0",
        ),
        ("sys/kernel/kexec_loaded", "0"),
        ("run/systemd/system/unit", ""),
        ("boot/vmlinuz-6.1", ""),
        ("boot/initrd.img-6.1", ""),
    ];

    fn with(change: (&str, &str), folder: &str) -> Checked<Kexec> {
        let files = tempfile::tempdir().unwrap();
        let root = Root::at(files.path().into());
        for (path, text) in FIT.into_iter().chain([change]) {
            std::fs::create_dir_all(root.path(path).parent().unwrap()).unwrap();
            std::fs::write(root.path(path), text).unwrap();
        }
        check(&root, Path::new(folder))
    }

    #[test]
    fn it_refuses_wherever_it_could_not_come_back() {
        let harmless = ("sys/kernel/security/lockdown", "[none] integrity");
        assert_eq!(
            with(harmless, "/var/c").unwrap().kernel,
            Path::new("/boot/vmlinuz-6.1")
        );

        for (change, folder, words) in [
            ((".dockerenv", ""), "/var/c", "container"),
            (
                ("sys/kernel/security/lockdown", "none [integrity]"),
                "/var/c",
                "lockdown",
            ),
            (
                ("proc/self/status", "CapEff:\t000001ffffbfffff"),
                "/var/c",
                "CAP_SYS_BOOT",
            ),
            (
                ("proc/sys/kernel/kexec_load_disabled", "1"),
                "/var/c",
                "does not allow",
            ),
            (
                ("sys/block/dm-0/dm/uuid", "CRYPT-LUKS2-0"),
                "/var/c",
                "passphrase",
            ),
            (
                ("proc/cmdline", "ro mitigations=off"),
                "/var/c",
                "would not end with them on",
            ),
            (
                ("sys/class/iscsi_session/session1/state", "LOGGED_IN"),
                "/var/c",
                "the network",
            ),
            (
                ("boot/vmlinuz-6.1", "MZ\0\0zimg and the rest"),
                "/var/c",
                "compressed",
            ),
            (harmless, "/run/c", "root file system"),
            (harmless, "/tmp/c", "may empty"),
            (harmless, "/var/a b", "path"),
        ] {
            // Only that reason is given. The one about compression has a semicolon of its own.
            let reasons = with(change, folder).unwrap_err();
            assert!(
                reasons.contains(words)
                    && reasons.matches("; ").count() == usize::from(words == "compressed"),
                "{reasons:?}"
            );
        }
    }
}
