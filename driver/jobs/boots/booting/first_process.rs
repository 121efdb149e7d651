//! Being a boot's first process.

use crate::jobs::boots::folder::Folder;
use crate::measure::process;
use crate::store::read;
use latfloor::record::Record;
use latfloor::system::network;
use rustix::mount::{MountFlags, mount, mount_remount};
use rustix::system::{RebootCommand, reboot};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

const TIME_TO_SYNC: Duration = Duration::from_secs(30);

/// The tool's name as a first process. It lies in its campaign's suite, with the probes.
pub const INIT: &str = "latfloor-init";

/// Proof that a campaign booted this kernel to run us. Nothing else may restart the machine.
#[derive(Clone)]
pub struct FirstProcess {
    suite: PathBuf,
}

impl FirstProcess {
    /// A container's first process has our ordinary name.
    pub fn this() -> Option<Self> {
        let name = PathBuf::from(std::env::args_os().next()?);
        (std::process::id() == 1 && name.ends_with(INIT)).then(|| Self {
            suite: name.with_file_name(""),
        })
    }

    pub fn campaign(&self) -> &Path {
        self.suite.parent().unwrap_or(&self.suite)
    }

    /// Sets up what the probes need. What fails here shows as their reasons.
    pub fn prepare(&self) {
        for (kind, place, sign) in [
            ("proc", "/proc", "self"),
            ("sysfs", "/sys", "kernel"),
            ("devtmpfs", "/dev", "null"),
            ("devpts", "/dev/pts", "ptmx"),
        ] {
            if !Path::new(place).join(sign).exists() {
                let _ = std::fs::create_dir(place);
                let _ = mount(kind, place, kind, MountFlags::empty(), None);
            }
        }
        let _ = mount_remount("/", MountFlags::empty(), "");
        let _ = network::raise_loopback();
    }

    /// In a process of its own, which is killed if it hangs.
    pub fn measure(&self, folder: &Folder) -> Result<Record, String> {
        let mut command = Command::new(self.suite.join("latfloor"));
        command.args(["boots", "record"]).arg(&folder.path);
        let patience = process::patience(Duration::from_secs(folder.terms.patience_s) / 2);
        let ending = process::run(command, patience).map_err(|stop| stop.reason().to_owned())?;
        read::parse(process::line_of_json(&ending)).map_err(|_| {
            ending
                .errors
                .lines()
                .last()
                .unwrap_or("it gave no record")
                .into()
        })
    }

    /// Sends a guest's record to its host.
    pub fn answer(&self, record: &Record) -> std::io::Result<()> {
        let mut port = std::fs::File::options().write(true).open("/dev/ttyS1")?;
        port.write_all(record.to_json().as_bytes())?;
        // SAFETY: the descriptor is open.
        unsafe { libc::tcdrain(port.as_raw_fd()) };
        Ok(())
    }

    /// For a hang that can't be killed, or a disk that does not answer.
    pub fn restart_after(&self, time: Duration) {
        let _ = std::thread::Builder::new().spawn(move || {
            std::thread::sleep(time);
            // The sync gets a thread of its own, because the disk may be what hangs.
            if let Ok(syncing) = std::thread::Builder::new().spawn(rustix::fs::sync) {
                let start = Instant::now();
                while !syncing.is_finished() && start.elapsed() < TIME_TO_SYNC {
                    std::thread::sleep(Duration::from_millis(100));
                }
            }
            let _ = reboot(RebootCommand::Restart);
        });
    }

    /// Into the kernel that is loaded if `is_loaded`, and otherwise through the boot loader.
    pub fn restart(&self, is_loaded: bool) {
        rustix::fs::sync();
        let _ = mount_remount("/", MountFlags::RDONLY, "");
        if is_loaded {
            let _ = reboot(RebootCommand::Kexec);
        }
        let _ = reboot(RebootCommand::Restart);
    }
}
