//! Where a run's records go.

use super::save::{self, WriteOutcome};
use crate::refusal::{Checked, cannot};
use latfloor::record::Record;
use std::io;
use std::path::{Path, PathBuf};

pub enum Destination {
    File(PathBuf),
    /// Each record gets a new name there.
    Folder(PathBuf),
}

/// What a side of an interleaved run adds to the file name. `side` is empty for a run with one
/// record.
fn suffix(side: &str) -> String {
    match side {
        "" => String::new(),
        side => format!("-{}", side.to_lowercase().replace(',', "+")),
    }
}

/// The path of a record's HTML page: the record's own, with another extension.
pub fn page_beside(record: &Path) -> PathBuf {
    let page = record.with_extension("html");
    if page == record {
        record.with_extension("page.html")
    } else {
        page
    }
}

/// For a record that could not be saved where it belongs. The last place is in memory, for when every
/// disk is full.
pub fn save_elsewhere(record: &Record, side: &str) -> Option<PathBuf> {
    let places = [
        std::env::temp_dir(),
        "/var/tmp".into(),
        ".".into(),
        "/dev/shm".into(),
    ];
    places
        .into_iter()
        .find_map(|place| Destination::Folder(place).write(record, side).ok())
}

impl Destination {
    /// Checks at once that a place which the user named can be written, so that no run is wasted.
    pub fn new(file: Option<&Path>, folder: Option<&Path>) -> Checked<Self> {
        match (file, folder) {
            (Some(file), _) => {
                save::check_writable("--out", file).map(|()| Self::File(file.into()))
            }
            (None, Some(folder)) => {
                save::check_folder("--results", folder).map(|()| Self::Folder(folder.into()))
            }
            (None, None) => Ok(Self::Folder("results".into())),
        }
    }

    /// Where a side's record will be, if that is known beforehand.
    pub fn path(&self, side: &str) -> Option<PathBuf> {
        let Self::File(file) = self else {
            return None;
        };
        if side.is_empty() || save::is_stream(file) {
            return Some(file.clone());
        }
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        Some(file.with_file_name(format!("{stem}{}.json", suffix(side))))
    }

    /// Returns where the record is now, and what to tell the user. With `rescue`, a record that can't be saved here
    /// goes to a temporary folder or the current one.
    pub fn save(
        &self,
        record: &Record,
        side: &str,
        rescue: bool,
    ) -> (Option<PathBuf>, WriteOutcome) {
        let error = match self.write(record, side) {
            Ok(path) => {
                let message = format!("Saved the record to {}", path.display());
                return (Some(path), Ok(message));
            }
            Err(error) => error,
        };

        let path = rescue.then(|| save_elsewhere(record, side)).flatten();
        let remedy = match &path {
            Some(path) => format!("saved it to {} instead", path.display()),
            None => "use --out or --json".into(),
        };
        let trouble = cannot("save the record in", self.place())(error);
        (path, Err(format!("{trouble}; {remedy}")))
    }

    fn place(&self) -> &Path {
        let (Self::File(place) | Self::Folder(place)) = self;
        place
    }

    fn write(&self, record: &Record, side: &str) -> io::Result<PathBuf> {
        if let Some(path) = self.path(side) {
            return save::replace(&path, &record.to_json()).map(|()| path);
        }

        let stem = record.started.as_deref().unwrap_or("run").replace(':', "") + &suffix(side);
        save::create_under_new_name(self.place(), &stem, &record.to_json())
    }
}
