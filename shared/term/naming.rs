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

/// Stands in for the names of programs, in anything that may be posted.
#[derive(Default)]
pub struct Aliases(Vec<String>);

impl Aliases {
    /// Gives "program A" to the first name, "program B" to the next, and after Z, "program A2".
    pub fn of(&mut self, name: &str) -> String {
        let position = self
            .0
            .iter()
            .position(|known| known == name)
            .unwrap_or(self.0.len());
        if position == self.0.len() {
            self.0.push(name.into());
        }
        let letter = char::from(b'A' + (position % 26) as u8);
        match position / 26 {
            0 => format!("program {letter}"),
            pass => format!("program {letter}{}", pass + 1),
        }
    }
}

pub fn hide_programs(record: &mut Record) {
    let mut aliases = Aliases::default();
    let culprits = record.cases.iter_mut().flat_map(Case::culprits_mut);
    for culprit in culprits.filter(|culprit| culprit.program) {
        culprit.name = aliases.of(&culprit.name);
    }
}
