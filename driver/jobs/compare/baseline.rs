//! A run that is held to a baseline as soon as it is measured.

use super::comparison::Comparison;
use crate::output::report::{Form, Report};
use crate::refusal::Checked;
use latfloor::record::Record;
use latfloor::term::{self, document::Document, units::plural};
use serde::Serialize;
use std::path::Path;

/// A regression must not become the baseline by being tried often enough, by outliving the other runs, or by creeping
/// in with runs that each just passed. The user can still accept such a run, by giving its file.
pub fn leave_out_gated(baseline: &mut Vec<Record>, path: &Path) -> Checked {
    let all = baseline.len();
    if path.is_dir() {
        baseline.retain(|record| !record.run.as_ref().is_some_and(|run| run.gated));
    }

    if baseline.is_empty() {
        return Err(format!(
            "every run in {} was made with --baseline, and may have failed; add a plain run, or give the file of one \
             that you accept",
            path.display()
        ));
    }
    if baseline.len() < all {
        let gated = plural((all - baseline.len()) as u64, "run");
        term::note(&format!(
            "The baseline leaves out {gated} made with --baseline."
        ));
    }
    Ok(())
}

/// Its JSON is still a record, which any command can read.
#[derive(Serialize)]
pub struct ComparedRun<'a> {
    #[serde(flatten)]
    pub record: &'a Record,
    pub comparison: Comparison,
}

impl Report for ComparedRun<'_> {
    fn title(&self) -> (&'static str, String) {
        self.comparison.title()
    }

    fn document(&self, form: Form) -> Document {
        self.comparison.document(form)
    }
}
