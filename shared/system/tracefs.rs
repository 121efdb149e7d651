//! Reading tracefs, without leaving it mounted.

use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_change};
use rustix::thread::UnshareFlags;
use std::path::Path;

const FOLDER: &str = "/sys/kernel/tracing";

/// Gives the calling thread a mount namespace of its own, with tracefs in it.
fn mount_privately() -> rustix::io::Result<()> {
    // SAFETY: the table of descriptors stays shared.
    unsafe { rustix::thread::unshare_unsafe(UnshareFlags::FS | UnshareFlags::NEWNS) }?;
    mount_change(
        "/",
        MountPropagationFlags::PRIVATE | MountPropagationFlags::REC,
    )?;
    mount("tracefs", FOLDER, "tracefs", MountFlags::empty(), None)
}

/// The text of each file under `events`. `None` if tracefs is out of reach.
pub fn read_events(files: &[String]) -> Option<Vec<Option<String>>> {
    let events = Path::new(FOLDER).join("events");
    let read = || {
        if !events.exists() && !super::sandbox::has_seccomp() {
            mount_privately().ok()?;
        }
        events.read_dir().ok()?;
        Some(
            files
                .iter()
                .map(|file| std::fs::read_to_string(events.join(file)).ok())
                .collect(),
        )
    };
    // The namespace goes with the thread.
    std::thread::scope(|scope| {
        std::thread::Builder::new()
            .spawn_scoped(scope, read)
            .ok()?
            .join()
            .ok()?
    })
}

/// The `format` file of one event, such as `sched/sched_switch`.
pub fn format(event: &str) -> Option<String> {
    read_events(&[format!("{event}/format")])?.pop()?
}

/// The number after `key` in a line of a `format` file.
fn number_after<T: std::str::FromStr>(line: &str, key: &str) -> Option<T> {
    line.split_once(key)?
        .1
        .split(';')
        .next()?
        .trim()
        .parse()
        .ok()
}

pub fn id(format: &str) -> Option<u16> {
    format.lines().find_map(|line| number_after(line, "ID:"))
}

/// Where a field lies in an event's raw data.
pub fn offset(format: &str, field: &str) -> Option<usize> {
    let declares = |line: &&str| {
        let declaration = line.split(';').next().unwrap_or_default();
        let name = declaration.rsplit(' ').next().unwrap_or_default();
        name.split('[').next() == Some(field)
    };
    number_after(format.lines().find(declares)?, "offset:")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_format_gives_its_id_and_its_fields() {
        let format = [
            "ID: 310",
            "\tfield:char next_comm[16];\toffset:40;\tsize:16;",
            "\tfield:__data_loc char[] name;\toffset:12;\tsize:4;",
        ]
        .join("\n");
        assert_eq!(super::id(&format), Some(310));
        assert_eq!(
            ["next_comm", "name", "comm"].map(|field| super::offset(&format, field)),
            [Some(40), Some(12), None]
        );
    }
}
