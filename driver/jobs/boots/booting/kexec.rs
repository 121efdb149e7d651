//! Loading the next kernel. The boot loader is never touched, so any ordinary restart undoes all.

use super::first_process::INIT;
use crate::jobs::boots::folder::{Folder, Kexec, SUITE};
use crate::refusal::{Checked, cannot};
use latfloor::error::checked;
use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Whatever goes wrong in the kernel or its initramfs ends in an ordinary restart, and not a shell.
/// So does an initramfs that can't start us, and starts systemd in our place.
const ON_FAILURE: &str = "panic=5 oops=panic softlockup_panic=1 rd.shell=0 rd.emergency=reboot \
                          systemd.unit=reboot.target";
/// The initramfs starts Plymouth, and with no systemd to end it, it would draw through the measurement.
const NO_SPLASH: &str = "plymouth.enable=0 rd.plymouth=0";
// From <linux/kexec.h> and the tables of system calls.
const UNLOAD: libc::c_ulong = 1;
const NO_INITRAMFS: libc::c_ulong = 4;
const FILE_LOAD: libc::c_long = if cfg!(target_arch = "aarch64") {
    294
} else {
    320
};

/// A copy that exists is whole, whatever interrupted an earlier one.
fn copy_whole(original: &Path, copy: &Path) -> io::Result<()> {
    let draft = copy.with_extension("part");
    fs::copy(original, &draft)?;
    fs::rename(&draft, copy)
}

/// Copies the programs into the campaign, where a boot with only its root file system finds them.
/// `programs` begins with the tool.
pub fn install(folder: &Folder, programs: &[PathBuf]) -> Checked {
    let suite = folder.path.join(SUITE);
    let copy_all = || -> io::Result<()> {
        fs::create_dir_all(&suite)?;
        for program in programs {
            fs::copy(program, suite.join(program.file_name().unwrap_or_default()))?;
        }
        copy_whole(&suite.join("latfloor"), &suite.join(INIT))
    };

    // A campaign that goes on keeps the build that it began with.
    if !suite.join(INIT).exists() {
        copy_all().map_err(cannot("copy the programs into", &suite))?;
    }
    Ok(())
}

/// `/boot` may be a partition of its own, which the campaign's boots don't mount.
fn own_copy(folder: &Folder, original: &Path, name: &str) -> Checked<File> {
    let copy = folder.path.join(SUITE).join(name);
    if !copy.exists() {
        copy_whole(original, &copy).map_err(cannot("copy", original))?;
    }
    File::open(&copy).map_err(cannot("load", &copy))
}

/// Loads the kernel that the machine normally runs, with this command line.
pub fn load(folder: &Folder, kexec: &Kexec, command_line: &str) -> Checked {
    let kernel = own_copy(folder, &kexec.kernel, "kernel")?;
    let initrd = kexec
        .initrd
        .as_ref()
        .map(|initrd| own_copy(folder, initrd, "initrd"))
        .transpose()?;
    let (initrd, flags) = initrd
        .as_ref()
        .map_or((-1, NO_INITRAMFS), |file| (file.as_raw_fd(), 0));

    let attempt = || {
        let text = CString::new(command_line)?;
        let length = text.as_bytes_with_nul().len();
        // SAFETY: the descriptors are open, and the text is this long.
        checked(unsafe {
            libc::syscall(
                FILE_LOAD,
                kernel.as_raw_fd(),
                initrd,
                length,
                text.as_ptr(),
                flags,
            )
        })
    };
    attempt().map(drop).map_err(cannot("load", &kexec.kernel))
}

pub fn load_for_measuring(folder: &Folder, kexec: &Kexec, parameters: &str) -> Checked {
    let init = folder.path.join(SUITE).join(INIT);
    let line = format!(
        "{} {parameters} {NO_SPLASH} {ON_FAILURE} init={}",
        kexec.command_line,
        init.display()
    );
    load(folder, kexec, &line)
}

/// Has systemd stop everything, and start the kernel that is loaded.
pub fn leave_the_running_system() -> Checked {
    // This is not supervised, because the shutdown ends this process, and that must not cancel the request.
    if Command::new("systemctl")
        .arg("kexec")
        .status()
        .is_ok_and(|status| status.success())
    {
        return Ok(());
    }
    // Otherwise the next restart would go into the campaign.
    // SAFETY: with this flag the other arguments are ignored.
    unsafe { libc::syscall(FILE_LOAD, -1, -1, 0usize, 0usize, UNLOAD) };
    Err("systemctl kexec failed, and the kernel has been unloaded".into())
}
