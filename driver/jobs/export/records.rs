//! The records of an export, and what several formats need to know of them.

use latfloor::record::Record;

/// A record, and a name that no other in the export has.
pub struct NamedRecord {
    pub name: String,
    pub record: Record,
}

/// Lists the id of every case in the record, each once.
pub fn ids(record: &Record) -> Vec<String> {
    let mut ids = Vec::new();
    for case in &record.cases {
        if !ids.contains(&case.id) {
            ids.push(case.id.clone());
        }
    }
    ids
}

/// When the run started, in seconds since 1970.
pub fn start_s(record: &Record) -> Option<u64> {
    let started = crate::store::date::started(record)?;
    Some(
        started
            .duration_since(std::time::UNIX_EPOCH)
            .ok()?
            .as_secs(),
    )
}

/// Replaces spaces, commas and the like, for the formats in which they have a meaning.
pub fn plain_name(text: &str) -> String {
    text.replace(
        |c: char| !c.is_ascii_alphanumeric() && !"/_-.".contains(c),
        "_",
    )
}
