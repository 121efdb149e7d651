//! A run that is held to a baseline as soon as it is measured.

use super::comparison::Comparison;
use crate::output::report::{Form, Report};
use crate::store::date;
use latfloor::record::Record;
use latfloor::statistics::sorting::Sorting;
use latfloor::term::{self, document::Document, units::plural};
use serde::Serialize;

/// A regression must not become the baseline by being tried often enough, or by creeping in with runs that each just
/// passed. Where only such runs are left, the user has removed the others, and so accepted the oldest.
pub fn leave_out_gated(baseline: &mut Vec<Record>) {
    let is_gated = |record: &Record| record.run.as_ref().is_some_and(|run| run.gated);
    let all = baseline.len();
    if baseline.iter().all(is_gated) {
        baseline.order_by_key(date::started);
        baseline.truncate(1);
    } else {
        baseline.retain(|record| !is_gated(record));
    }

    if baseline.len() < all {
        let gated = plural((all - baseline.len()) as u64, "run");
        term::note(&format!(
            "The baseline leaves out {gated} made with --baseline."
        ));
    }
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
