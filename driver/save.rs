//! Writing files whole or not at all.

use crate::Outcome;
use crate::cli::Measuring;
use latfloor::error::cause;
use latfloor::exit::Exit;
use latfloor::record::Record;
use latfloor::term;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// A file in the target's folder that is removed unless it has been renamed.
struct Draft(PathBuf);

impl Draft {
    fn write(target: &Path, text: &str) -> io::Result<Self> {
        let path = target.with_file_name(format!(
            ".latfloor-{}-{}.tmp",
            std::process::id(),
            latfloor::clock::monotonic_ns()
        ));
        let mut file = File::create_new(&path)?;
        let draft = Self(path);
        file.write_all(text.as_bytes())?;
        if !text.is_empty() {
            file.sync_all()?;
        }
        Ok(draft)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

/// A device or a pipe is written to, and never replaced.
fn is_stream(path: &Path) -> bool {
    path.starts_with("/dev/stdout")
        || path
            .metadata()
            .is_ok_and(|file| !file.is_file() && !file.is_dir())
}

/// Refuses a path that can't be written, before time is spent on measuring.
pub fn check_writable(flag: &str, path: &Path) -> Outcome<()> {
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
        Draft::write(path, "").map(drop)
    };
    trial.map_err(|error| format!("{flag}: can't write {}: {}", path.display(), cause(&error)))
}

pub fn replace(path: &Path, text: &str) -> io::Result<()> {
    if is_stream(path) {
        return File::options()
            .append(true)
            .open(path)?
            .write_all(text.as_bytes());
    }
    // Through a link, not over it.
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    fs::rename(&Draft::write(&path, text)?.0, path)
}

fn create_under_new_name(folder: &Path, stem: &str, text: &str) -> io::Result<PathBuf> {
    fs::create_dir_all(folder)?;
    let draft = Draft::write(&folder.join(stem), text)?;
    let mut path = folder.join(format!("{stem}.json"));
    for number in 2.. {
        // Unlike renaming, linking refuses to overwrite. Where there are no links, an empty file
        // reserves the name.
        let placed = fs::hard_link(&draft.0, &path)
            .or_else(|_| File::create_new(&path).and_then(|_| fs::rename(&draft.0, &path)));
        match placed {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                path = folder.join(format!("{stem}-{number}.json"))
            }
            other => return other.map(|()| path),
        }
    }
    Ok(path)
}

pub fn page(path: &Path, html: &str) -> Exit {
    match replace(path, html) {
        Ok(()) => {
            term::note(&format!("Wrote the page to {}", path.display()));
            Exit::Measured
        }
        Err(error) => term::fail(&format!(
            "can't write {}: {}",
            path.display(),
            cause(&error)
        )),
    }
}

/// Where a run's records go.
pub struct Destination<'a>(&'a Measuring);

impl<'a> Destination<'a> {
    pub fn new(measuring: &'a Measuring) -> Outcome<Self> {
        measuring
            .out
            .iter()
            .try_for_each(|path| check_writable("--out", path))?;
        Ok(Self(measuring))
    }

    /// `side` is empty for a run with one record. Says on standard error how it went.
    pub fn save(&self, record: &Record, side: &str) -> Option<PathBuf> {
        let suffix = if side.is_empty() {
            String::new()
        } else {
            format!("-{}", side.to_lowercase().replace(',', "+"))
        };
        let (place, saved) = match &self.0.out {
            Some(out) => {
                let stem = out.file_stem().unwrap_or_default().to_string_lossy();
                let path = if side.is_empty() || is_stream(out) {
                    out.clone()
                } else {
                    out.with_file_name(format!("{stem}{suffix}.json"))
                };
                (out, replace(&path, &record.to_json()).map(|()| path))
            }
            None => {
                let stem = record.started.as_deref().unwrap_or("run").replace(':', "") + &suffix;
                (
                    &self.0.results,
                    create_under_new_name(&self.0.results, &stem, &record.to_json()),
                )
            }
        };
        match &saved {
            Ok(path) => term::note(&format!("Saved the record to {}", path.display())),
            Err(error) => {
                _ = term::fail(&format!(
                    "can't save the record in {}: {}; use --out or --json",
                    place.display(),
                    cause(error)
                ))
            }
        }
        saved.ok()
    }
}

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
