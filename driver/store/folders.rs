//! Reading many records.

use super::read::{self, Unreadable};
use crate::refusal::Checked;
use latfloor::error::cause;
use latfloor::record::Record;
use latfloor::statistics::sorting::Sorting;
use latfloor::term;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// The path itself, or the `.json` and `.json.gz` files in it if it is a folder.
pub fn files_in(path: &Path) -> Checked<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let entries = std::fs::read_dir(path)
        .map_err(|error| format!("can't read {}: {}", path.display(), cause(&error)))?;

    let mut files = Vec::new();
    for entry in entries.flatten() {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if !name.starts_with('.') && name.trim_end_matches(".gz").ends_with(".json") {
            files.push(entry.path());
        }
    }
    if files.is_empty() {
        return Err(format!("there is no record (*.json) in {}", path.display()));
    }
    files.order_by(Ord::cmp);
    Ok(files)
}

pub fn files_in_all(paths: &[PathBuf]) -> Checked<Vec<PathBuf>> {
    let each: Vec<Vec<PathBuf>> = paths
        .iter()
        .map(|path| files_in(path))
        .collect::<Checked<_>>()?;
    Ok(each.concat())
}

/// The name and the records of each folder in `path` that has any.
pub fn folders_in(path: &Path) -> BTreeMap<String, Vec<PathBuf>> {
    let entries = std::fs::read_dir(path).into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.path().is_dir());
    folders
        .filter_map(|entry| {
            Some((
                entry.file_name().to_string_lossy().into(),
                files_in(&entry.path()).ok()?,
            ))
        })
        .collect()
}

/// Which unreadable files may be left out with a warning, as long as one record remains.
#[derive(Clone, Copy)]
pub enum Skip {
    Nothing,
    /// Empty and foreign files, but not a damaged record, whose absence could change the result.
    WhatIsNoRecord,
    AllUnreadable,
}

pub struct Gathered<T> {
    pub kept: Vec<T>,
    /// For each file that was left out, its name without the folder, and the reason.
    pub skipped: Vec<String>,
}

fn in_parallel<T: Send>(files: &[PathBuf], read: impl Fn(&PathBuf) -> T + Sync) -> Checked<Vec<T>> {
    let threads = std::thread::available_parallelism()
        .map_or(1, usize::from)
        .min(8);
    let read_all = |files: &[PathBuf]| files.iter().map(&read).collect::<Vec<T>>();
    std::thread::scope(|scope| {
        let mut shares = Vec::new();
        for share in files.chunks(files.len().div_ceil(threads).max(1)) {
            shares.push((
                share,
                std::thread::Builder::new().spawn_scoped(scope, move || read_all(share)),
            ));
        }

        let mut results = Vec::with_capacity(files.len());
        for (share, thread) in shares {
            results.extend(match thread {
                Ok(thread) => thread.join().map_err(|_| "a reading thread died")?,
                // A limit on processes refused the thread, so this one does its work.
                Err(_) => read_all(share),
            });
        }
        Ok(results)
    })
}

/// Reads the files in parallel. `keep` takes what is needed from each record, so that the records
/// need not all fit in memory.
pub fn each<T: Send>(
    files: &[PathBuf],
    skip: Skip,
    keep: impl Fn(&Path, Record) -> T + Sync,
) -> Checked<Gathered<T>> {
    let results = in_parallel(files, |file| {
        read::file(file).map(|record| keep(file, record))
    })?;
    let any_is_good = results.iter().any(Result::is_ok);

    let mut gathered = Gathered {
        kept: Vec::new(),
        skipped: Vec::new(),
    };
    for (file, result) in files.iter().zip(results) {
        let fault = match result {
            Ok(kept) => {
                gathered.kept.push(kept);
                continue;
            }
            Err(fault) => fault,
        };
        let may_skip = match skip {
            Skip::Nothing => false,
            Skip::WhatIsNoRecord => matches!(fault, Unreadable::NoRecord(_)),
            Skip::AllUnreadable => file.exists(),
        };
        if !may_skip || !any_is_good {
            return Err(fault.explain(file));
        }
        term::note(&format!(
            "warning: left out {}: {}",
            file.display(),
            fault.why()
        ));
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        gathered.skipped.push(format!("{name}: {}", fault.why()));
    }
    Ok(gathered)
}
