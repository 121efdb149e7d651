//! Writing files atomically: whole or not at all.

use crate::refusal::{Checked, cannot};
use latfloor::system::signals;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// The permissions of a new file, before the umask.
pub const FOR_ALL: u32 = 0o666;
pub const FOR_THE_OWNER: u32 = 0o600;

/// A file in the target's folder that is removed unless it is given its final name.
fn draft(target: &Path, text: &str, mode: u32) -> io::Result<NamedTempFile> {
    let folder = target.with_file_name(".");
    // The file is opened here because `tempfile` would put the temporary name in its error.
    let create = |path: &Path| {
        File::options()
            .write(true)
            .create_new(true)
            .mode(mode)
            .open(path)
    };
    let mut draft = tempfile::Builder::new()
        .prefix(".latfloor-")
        .suffix(".tmp")
        .make_in(folder, create)?;

    draft.as_file_mut().write_all(text.as_bytes())?;
    if !text.is_empty() {
        draft.as_file().sync_all()?;
    }
    Ok(draft)
}

/// Whether the path is a device or a pipe, which must be written to and never replaced.
pub fn is_stream(path: &Path) -> bool {
    path.starts_with("/dev/stdout")
        || path
            .metadata()
            .is_ok_and(|file| !file.is_file() && !file.is_dir())
}

/// Refuses a path that can't be written, before time is spent on measuring.
pub fn check_writable(flag: &str, path: &Path) -> Checked {
    let trial = if path.is_dir()
        || path.file_name().is_none()
        || path.as_os_str().as_encoded_bytes().ends_with(b"/")
    {
        Err(io::Error::other("it names a folder"))
    } else if path.exists() && rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_err() {
        Err(io::Error::other("it is read-only"))
    } else if is_stream(path) {
        Ok(())
    } else {
        draft(path, "", FOR_ALL).map(drop)
    };
    trial.map_err(|error| format!("{flag}: {}", cannot("write", path)(error)))
}

/// As `check_writable`, for a folder that is made if it is missing.
pub fn check_folder(flag: &str, folder: &Path) -> Checked {
    let trial = fs::create_dir_all(folder).and_then(|()| draft(&folder.join("trial"), "", FOR_ALL));
    trial
        .map(drop)
        .map_err(|error| format!("{flag}: {}", cannot("write in", folder)(error)))
}

pub fn replace(path: &Path, text: &str) -> io::Result<()> {
    if is_stream(path) {
        // The write may block for ever, so a signal must be able to end the process.
        signals::stop_catching();
        return File::options()
            .append(true)
            .open(path)?
            .write_all(text.as_bytes());
    }
    // Replace the file that a symbolic link points to, and not the link itself.
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let mode = path.metadata().map_or(FOR_ALL, |file| file.mode() & 0o777);
    draft(&path, text, mode)?.persist(path)?;
    Ok(())
}

/// Writes a file that must not exist yet.
pub fn create(path: &Path, text: &str, mode: u32) -> io::Result<()> {
    // If this is refused, either the name is taken, or the file system has neither hard links nor an
    // exclusive rename. In the second case, creating an empty file reserves the name.
    if let Err(refused) = draft(path, text, mode)?.persist_noclobber(path) {
        File::create_new(path)?;
        refused.file.persist(path)?;
    }
    Ok(())
}

/// Saves as `STEM.json`, or with a number added where that name is taken.
pub fn create_under_new_name(folder: &Path, stem: &str, text: &str) -> io::Result<PathBuf> {
    fs::create_dir_all(folder)?;
    let mut path = folder.join(format!("{stem}.json"));
    let mut number = 1;
    loop {
        match create(&path, text, FOR_ALL) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
            other => return other.map(|()| path),
        }
        path = folder.join(format!("{stem}-{number}.json"));
    }
}

pub fn page(path: &Path, html: &str) -> WriteOutcome {
    replace(path, html).map_err(cannot("write", path))?;
    Ok(format!("Wrote the page to {}", path.display()))
}

/// The message that says whether a file was written. It is printed only after everything has been
/// saved, because printing can block.
pub type WriteOutcome = Result<String, String>;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_default_name_never_overwrites_and_leaves_no_draft() {
        let folder = tempfile::tempdir().unwrap();
        let paths = ["one", "two", "three"]
            .map(|text| create_under_new_name(folder.path(), "run", text).unwrap());
        assert_eq!(
            paths.map(|path| fs::read_to_string(path).unwrap()),
            ["one", "two", "three"]
        );
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 3);
    }
}
