//! What may run on every access to a file: on-access scanners, and Landlock.

use super::files::Root;
use crate::error::checked;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::path::Path;
use std::time::{Duration, Instant};

/// A busy server may have a million descriptors open.
const LONGEST_SEARCH: Duration = Duration::from_millis(300);

/// How many of the processes that can be seen watch files through fanotify. `None` if none was found, but some processes
/// could not be looked at.
pub fn scanners(root: &Root) -> Option<usize> {
    let start = Instant::now();
    let mut found = 0;
    let mut saw_all = root.path("proc/1").exists();

    for process in super::tasks::ids_in(root, "proc") {
        if start.elapsed() > LONGEST_SEARCH {
            saw_all = false;
            break;
        }
        match root.path(&format!("proc/{process}/fd")).read_dir() {
            Ok(descriptors) => {
                let mut targets = descriptors
                    .flatten()
                    .take_while(|_| start.elapsed() <= LONGEST_SEARCH)
                    .filter_map(|descriptor| descriptor.path().read_link().ok());
                found +=
                    usize::from(targets.any(|target| target == Path::new("anon_inode:[fanotify]")));
            }
            Err(error) => saw_all &= error.kind() == std::io::ErrorKind::NotFound,
        }
    }
    (found > 0 || saw_all).then_some(found)
}

/// How many more Landlock layers the calling thread accepts. It can never shed them.
fn add_layers_until_refused() -> Option<usize> {
    const HANDLE_EXECUTION: u64 = 1;
    // SAFETY: the structure's first field is enough, and is valid for the size that is given.
    let created = checked(unsafe {
        libc::syscall(
            libc::SYS_landlock_create_ruleset,
            &HANDLE_EXECUTION,
            size_of::<u64>(),
            0,
        )
    });
    // SAFETY: the descriptor is new and ours.
    let ruleset = unsafe { OwnedFd::from_raw_fd(created.ok()? as libc::c_int) };
    rustix::thread::set_no_new_privs(true).ok()?;

    for added in 0..=64 {
        // SAFETY: no pointers.
        let restricted = checked(unsafe {
            libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0)
        });
        if let Err(error) = restricted {
            return (error.raw_os_error() == Some(libc::E2BIG)).then_some(added);
        }
    }
    None
}

/// How many Landlock layers this process inherited. The kernel does not tell, but it limits their
/// number, so a thread that then ends adds layers until it reaches the limit.
pub fn landlock_layers() -> Option<usize> {
    let thread = std::thread::Builder::new().spawn(add_layers_until_refused);
    let added = thread.ok()?.join().ok()??;
    // The limit was 64 in Landlock's first year.
    let limit = if added > 16 { 64 } else { 16 };
    Some(limit - added)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_with_a_fanotify_descriptor_is_a_scanner() {
        let (_folder, root) = Root::fake([("proc/1/fd/0", ""), ("proc/77/fd/0", "")]);
        assert_eq!(scanners(&root), Some(0));

        std::os::unix::fs::symlink("anon_inode:[fanotify]", root.path("proc/77/fd/5")).unwrap();
        assert_eq!(scanners(&root), Some(1));
    }
}
