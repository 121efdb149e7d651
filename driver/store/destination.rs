//! Where a run's records go.

use super::save;
use crate::refusal::Checked;
use latfloor::error::cause;
use latfloor::record::Record;
use latfloor::term;
use std::io;
use std::path::{Path, PathBuf};

pub enum Destination {
    File(PathBuf),
    /// Each record gets a new name there.
    Folder(PathBuf),
}

impl Destination {
    pub fn new(file: Option<&Path>, folder: &Path) -> Checked<Self> {
        let Some(file) = file else {
            return Ok(Self::Folder(folder.into()));
        };
        save::check_writable("--out", file)?;
        Ok(Self::File(file.into()))
    }

    /// `side` is empty for a run with one record. Says on standard error how it went.
    pub fn save(&self, record: &Record, side: &str) -> Option<PathBuf> {
        match self.write(record, side) {
            Ok(path) => {
                term::note(&format!("Saved the record to {}", path.display()));
                Some(path)
            }
            Err(error) => {
                let (Self::File(place) | Self::Folder(place)) = self;
                term::fail(&format!(
                    "can't save the record in {}: {}; use --out or --json",
                    place.display(),
                    cause(&error)
                ));
                None
            }
        }
    }

    fn write(&self, record: &Record, side: &str) -> io::Result<PathBuf> {
        let suffix = match side {
            "" => String::new(),
            side => format!("-{}", side.to_lowercase().replace(',', "+")),
        };
        match self {
            Self::File(file) => {
                let mut path = file.clone();
                if !side.is_empty() && !save::is_stream(file) {
                    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
                    path.set_file_name(format!("{stem}{suffix}.json"));
                }
                save::replace(&path, &record.to_json())?;
                Ok(path)
            }
            Self::Folder(folder) => {
                let stem = record.started.as_deref().unwrap_or("run").replace(':', "") + &suffix;
                save::create_under_new_name(folder, &stem, &record.to_json())
            }
        }
    }
}
