//! Names for records that are shown side by side.

use latfloor::record::Record;
use std::collections::HashMap;
use std::path::Path;

/// Where a record came from. A record holds no host name, so its label or its file name is used.
#[derive(Default)]
pub struct RecordOrigin {
    label: Option<String>,
    stem: String,
}

impl RecordOrigin {
    pub fn of(path: &Path, record: &Record) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let stem = Path::new(name.trim_end_matches(".gz")).file_stem();
        Self {
            label: record.label.clone(),
            stem: stem.unwrap_or_default().to_string_lossy().into(),
        }
    }

    pub fn name(&self) -> String {
        self.label.clone().unwrap_or(self.stem.clone())
    }

    /// Gives each record a name that no other has. A folder's name may identify a user, so it is
    /// never part of one.
    pub fn names<'a>(origins: impl IntoIterator<Item = &'a Self>) -> Vec<String> {
        let origins: Vec<&Self> = origins.into_iter().collect();
        let by_file = |position: usize, name: &str| match &origins[position].stem {
            stem if stem == name => stem.clone(),
            stem => format!("{stem} ({name})"),
        };
        let by_number = |position: usize, name: &str| format!("{name} #{}", position + 1);

        let mut names: Vec<String> = origins.iter().map(|origin| origin.name()).collect();
        for rename in [&by_file as &dyn Fn(usize, &str) -> String, &by_number] {
            let mut uses = HashMap::<String, usize>::new();
            for name in &names {
                *uses.entry(name.clone()).or_default() += 1;
            }
            for (position, name) in names
                .iter_mut()
                .enumerate()
                .filter(|(_, name)| uses[*name] > 1)
            {
                *name = rename(position, name);
            }
        }
        names
    }
}
