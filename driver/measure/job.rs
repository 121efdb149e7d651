//! One case in one implementation: what it takes to start a round of it.

use latfloor::clock::trust::Choice;
use latfloor::harness::catalogue::CaseInfo;
use latfloor::record::{Case, CaseLoad, Implementation};
use std::path::PathBuf;

#[derive(Debug, Clone)]
pub struct Job {
    pub info: CaseInfo,
    /// The id of the case that it takes turns with: its own, unless it stands in for another.
    pub group: String,
    pub program: Program,
    pub arguments: Vec<String>,
    pub clock: Choice,
    pub load: Option<CaseLoad>,
    /// For a command: how many rounds its trial has shown to fit.
    pub planned_rounds: u32,
}

#[derive(Debug, Clone)]
pub enum Program {
    Probe,
    Reference(PathBuf),
}

impl Job {
    pub fn implementation(&self) -> Implementation {
        match self.program {
            Program::Probe => Implementation::Rust,
            Program::Reference(_) => Implementation::C,
        }
    }

    /// Its entry in a record, before anything is measured.
    pub fn blank(&self) -> Case {
        Case {
            load: self.load.clone(),
            ..self.info.blank(self.implementation())
        }
    }
}
