//! Booting a kernel under QEMU, with the suite in its initramfs, and no disk or network.

use super::archive::Archive;
use super::first_process::INIT;
use crate::jobs::boots::configuration::BootConfiguration;
use crate::jobs::boots::folder::{Folder, Guest, SUITE, TERMS};
use crate::measure::process;
use crate::refusal::Checked;
use crate::store::read;
use latfloor::error::cause;
use latfloor::record::Record;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use tempfile::TempDir;

const QEMU: &str = "qemu-system-x86_64";
const CAMPAIGN: &str = "/campaign";

/// The error says why no guest can be booted here.
pub fn check(guest: &Guest) -> Checked {
    if !cfg!(target_arch = "x86_64") {
        return Err("--guest needs an x86-64 host; boot by hand, or use --kexec".into());
    }
    let mut qemu = Command::new(QEMU);
    qemu.arg("--version");
    if process::run(qemu, process::patience(Duration::ZERO)).is_err() {
        return Err(format!(
            "--guest needs {QEMU}; on Debian, install qemu-system-x86"
        ));
    }
    match File::options().read(true).write(true).open("/dev/kvm") {
        Err(error) if guest.kvm => Err(format!("--kvm can't open /dev/kvm: {}", cause(&error))),
        _ => Ok(()),
    }
}

/// A dynamic build needs its own, and `exec/main` needs the loader and libc in any case.
fn libraries(tool: &Path) -> Vec<PathBuf> {
    let mut ldd = Command::new("ldd");
    ldd.args([tool, Path::new("/bin/sh")]);
    let listed = process::run(ldd, process::patience(Duration::ZERO));
    let listed = listed.map(|listed| listed.output).unwrap_or_default();
    let words = String::from_utf8_lossy(&listed);
    let paths = words
        .split_whitespace()
        .filter(|word| word.starts_with('/') && !word.ends_with(':'));
    paths.map(PathBuf::from).collect()
}

fn pack(file: &Path, folder: &Folder, programs: &[PathBuf]) -> io::Result<()> {
    let mut archive = Archive::new(File::create(file)?);
    for mount_point in ["/proc", "/sys", "/dev", "/tmp"] {
        archive.folder(Path::new(mount_point))?;
    }

    let tool = programs.first().ok_or(io::ErrorKind::NotFound)?;
    let suite = Path::new(CAMPAIGN).join(SUITE);
    archive.copy(&folder.path.join(TERMS), &Path::new(CAMPAIGN).join(TERMS))?;
    archive.copy(tool, &suite.join(INIT))?;
    for program in programs {
        archive.copy(
            program,
            &suite.join(program.file_name().unwrap_or_default()),
        )?;
    }
    for library in libraries(tool) {
        archive.copy(&library, &library)?;
    }
    archive.finish()
}

/// A folder to boot from, with the initramfs in it. `programs` begins with the tool.
pub fn prepare(folder: &Folder, programs: &[PathBuf]) -> Checked<TempDir> {
    let packed = tempfile::tempdir()
        .and_then(|work| pack(&work.path().join("initramfs"), folder, programs).map(|()| work));
    packed.map_err(|error| format!("can't make the guest's initramfs: {}", cause(&error)))
}

/// `work` is the folder that `prepare` made.
pub fn measure(
    work: &Path,
    guest: &Guest,
    next: &BootConfiguration,
    patience_s: u64,
) -> Checked<Record> {
    let b_kernel = guest.b_kernel.as_ref().filter(|_| next.name == "b");
    let parameters = &next.parameters;
    // An emulated counter is steady, but the kernel's watchdog takes the emulator's pauses for
    // drift.
    let (processor, clock) = match guest.kvm {
        true => ("-accel kvm -cpu host", ""),
        false => ("-accel tcg -cpu Skylake-Client", "tsc=reliable"),
    };
    let mut qemu = Command::new(QEMU);
    qemu.current_dir(work).args(processor.split(' '));
    qemu.args("-smp 2 -m 1536 -nodefaults -nic none -display none -no-reboot".split(' '));
    qemu.args("-serial file:console -serial file:answer -initrd initramfs".split(' '));
    qemu.arg("-kernel")
        .arg(b_kernel.unwrap_or(&guest.kernel))
        .arg("-append");
    // When its first process ends, the kernel panics, and with that QEMU ends.
    qemu.arg(format!(
        "console=ttyS0 quiet panic=-1 rdinit={CAMPAIGN}/{SUITE}/{INIT} {clock} {parameters}"
    ));

    let read = |name| fs::read(work.join(name)).unwrap_or_default();
    let _ = fs::remove_file(work.join("answer"));
    let ending = process::run(qemu, process::patience(Duration::from_secs(patience_s) / 2))
        .map_err(|stop| format!("the guest gave no record: {}", stop.reason()))?;

    read::parse(&read("answer")).map_err(|_| {
        let said = ending.errors + &String::from_utf8_lossy(&read("console"));
        let is_telling = |line: &&str| {
            line.starts_with("error")
                || line.contains("panic")
                || line.starts_with("qemu") && !line.contains("warning")
        };
        let words = said
            .lines()
            .find(is_telling)
            .unwrap_or("nothing; it needs the serial console and devtmpfs built in");
        format!("the guest gave no record, and said: {}", words.trim())
    })
}
