//! What must be equal for two figures to be of the same work.

use latfloor::record::Case;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Identity {
    pub id: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub settings: String,
    /// That of its timed code.
    pub revision: u32,
}

impl Identity {
    pub fn of(case: &Case) -> Self {
        Self {
            id: case.id.clone(),
            settings: case.settings_text(),
            revision: case.revision,
        }
    }

    /// What a reader sees: its id, and whatever sets it apart from the others with that id.
    pub fn title_among<'a>(&self, all: impl Iterator<Item = &'a Self> + Clone) -> String {
        let mut namesakes = all.filter(|other| other.id == self.id);
        let mut title = self.id.clone();
        if namesakes.clone().any(|it| it.settings != self.settings) {
            title += &format!(" {}", self.settings);
        }
        if namesakes.any(|it| it.revision != self.revision) {
            title = format!("{} revision={}", title.trim_end(), self.revision);
        }
        title
    }
}
