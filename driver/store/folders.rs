//! Reading many records.

use super::read::{self, Unreadable};
use crate::refusal::{Checked, cannot};
use latfloor::record::Record;
use latfloor::statistics::sorting::Sorting;
use latfloor::term::{self, units::some_of};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const MOST_THREADS: usize = 8;

/// What a folder holds, in the order of the names, without what is hidden.
fn visible_entries(folder: &Path) -> Checked<Vec<PathBuf>> {
    let entries = std::fs::read_dir(folder).map_err(cannot("read", folder))?;
    let visible = entries
        .flatten()
        .filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));

    let mut paths = Vec::from_iter(visible.map(|entry| entry.path()));
    paths.order_by(Ord::cmp);
    Ok(paths)
}

fn is_named_like_a_record(path: &Path) -> bool {
    let name = path.to_string_lossy().to_lowercase();
    name.trim_end_matches(".gz").ends_with(".json")
}

/// The path itself, or the `.json` and `.json.gz` files in it if it is a folder.
pub fn files_in(path: &Path) -> Checked<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files = visible_entries(path)?;
    files.retain(|file| is_named_like_a_record(file));
    if files.is_empty() {
        return Err(format!("there is no record (*.json) in {}", path.display()));
    }
    Ok(files)
}

/// The records in each path. Any in the folders within it are left out, with a warning.
pub fn files_in_all(paths: &[PathBuf]) -> Checked<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        files.extend(files_in(path)?);

        let within = Vec::from_iter(folders_in(path).into_keys());
        if !within.is_empty() {
            term::note(&format!(
                "warning: left out the folders in {}: {}",
                path.display(),
                some_of(&within)
            ));
        }
    }
    Ok(files)
}

/// `seen` has the folders that were entered, so that a link can't lead in a circle.
fn add_files_below(
    folder: &Path,
    seen: &mut BTreeSet<PathBuf>,
    files: &mut Vec<PathBuf>,
) -> Checked {
    if !seen.insert(folder.canonicalize().unwrap_or(folder.into())) {
        return Ok(());
    }
    for path in visible_entries(folder)? {
        if path.is_dir() {
            add_files_below(&path, seen, files)?;
        } else if is_named_like_a_record(&path) {
            files.push(path);
        }
    }
    Ok(())
}

/// The records in each path, and in the folders within it at any depth.
pub fn files_below_all(paths: &[PathBuf]) -> Checked<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        let earlier = files.len();
        if path.is_dir() {
            add_files_below(path, &mut BTreeSet::new(), &mut files)?;
        }
        // This gives the path itself if it is a file, and otherwise the error for an empty folder.
        if files.len() == earlier {
            files.extend(files_in(path)?);
        }
    }
    Ok(files)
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

/// Calls `work` once with each position below `count`.
fn in_parallel(count: usize, work: &(dyn Fn(usize) + Sync)) {
    let next = AtomicUsize::new(0);
    let work_through = || {
        let positions = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        positions
            .take_while(|position| *position < count)
            .for_each(work);
    };

    let cpus = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| {
        for _ in 1..cpus.min(count).min(MOST_THREADS) {
            // If a limit on processes refuses a thread, the others do its part.
            let _ = std::thread::Builder::new().spawn_scoped(scope, work_through);
        }
        work_through();
    });
}

/// Reads the files in parallel. `keep` takes what is needed from each record, so that the records
/// need not all fit in memory.
pub fn each<T: Send + Sync>(
    files: &[PathBuf],
    skip: Skip,
    keep: impl Fn(&Path, Record) -> T + Sync,
) -> Checked<Gathered<T>> {
    let slots = Vec::from_iter(files.iter().map(|_| OnceLock::new()));
    in_parallel(files.len(), &|position| {
        let file = &files[position];
        slots[position].get_or_init(|| read::file(file).map(|record| keep(file, record)));
    });
    let results = Vec::from_iter(slots.into_iter().filter_map(OnceLock::into_inner));
    let any_is_good = results.iter().any(Result::is_ok);

    let may_skip = |file: &Path, fault: &Unreadable| match skip {
        Skip::Nothing => false,
        Skip::WhatIsNoRecord => matches!(fault, Unreadable::NoRecord(_)),
        Skip::AllUnreadable => file.symlink_metadata().is_ok(),
    };
    let mut kept = Vec::new();
    let mut skipped = Vec::new();
    for (file, result) in files.iter().zip(results) {
        match result {
            Ok(part) => kept.push(part),
            Err(fault) if any_is_good && may_skip(file, &fault) => {
                fault.warn_left_out(file);
                let name = file.file_name().unwrap_or_default().to_string_lossy();
                skipped.push(format!("{name}: {}", fault.why()));
            }
            Err(fault) => return Err(fault.explain(file)),
        }
    }
    Ok(Gathered { kept, skipped })
}
