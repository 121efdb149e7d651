//! What a case is called, and what stands in place of its figures.

use crate::record::{Case, Implementation, Kind, Record, Status};

/// A case's id, marked if it is the reference's.
pub fn title(id: &str, implementation: Implementation) -> String {
    match implementation {
        Implementation::Rust => id.into(),
        Implementation::C => format!("{id} (C)"),
    }
}

pub trait Named {
    fn title(&self) -> String;
    /// Why there are no figures.
    fn excuse(&self) -> String;
}

impl Named for Case {
    fn title(&self) -> String {
        title(&self.id, self.implementation)
    }

    fn excuse(&self) -> String {
        match (self.status, &self.reason) {
            (Status::Ok, _) if self.kind == Kind::Interruptions => "none seen".into(),
            (Status::Ok, _) => "no samples".into(),
            (status, Some(reason)) => format!("{status}: {reason}"),
            (status, None) => status.to_string(),
        }
    }
}

/// Calls each program "task 1" and so on, for a record that may be posted.
pub fn hide_programs(record: &mut Record) {
    let mut names: Vec<String> = Vec::new();
    let culprits = record.cases.iter_mut().flat_map(Case::culprits_mut);
    for culprit in culprits.filter(|culprit| culprit.program) {
        let position = names
            .iter()
            .position(|name| *name == culprit.name)
            .unwrap_or(names.len());
        if position == names.len() {
            names.push(culprit.name.clone());
        }
        culprit.name = format!("task {}", position + 1);
    }
}
