//! The options of every command that holds a record to limits.

use crate::jobs::limits::{Limits, loading};
use crate::refusal::Checked;
use clap::Args;
use std::path::PathBuf;

#[derive(Args)]
pub struct Limiting {
    /// A rule, such as 'fsync/append.p99 < 10ms'; exit 4 if one is exceeded, and 1 if undecided
    #[arg(long, value_name = "RULE")]
    max: Vec<String>,
    /// A TOML file of such rules, and of the probes' options that they are for
    #[arg(long, value_name = "FILE")]
    pub limits: Vec<PathBuf>,
}

impl Limiting {
    pub fn is_empty(&self) -> bool {
        self.max.is_empty() && self.limits.is_empty()
    }

    pub fn read(&self, overridden: &[String]) -> Checked<(Limits, Vec<String>)> {
        loading::load(&self.limits, &self.max, overridden)
    }
}
