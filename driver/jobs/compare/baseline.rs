//! A run that is held to a baseline as soon as it is measured.

use super::comparison::Comparison;
use crate::output::report::{Form, Report};
use latfloor::record::{Notice, Record};
use latfloor::system::exit::Exit;
use latfloor::term::{self, document::Document, units::plural};
use serde::Serialize;

const FAILED_ITS_BASELINE: &str = "failed-baseline";

/// Has the record say so if it did not pass, so that it can be told from the baseline that it may be saved beside.
pub fn mark_if_failed(record: &mut Record, comparison: &Comparison) {
    if record.partial || comparison.exit() != Exit::Measured {
        let message = "This run did not pass against its baseline, so it is left out where its folder is a baseline.";
        record.warn([Notice::new(FAILED_ITS_BASELINE, message)]);
    }
}

/// A regression must not become the baseline by being tried often enough. Where all the runs failed, the user has
/// removed the others, and so accepted these.
pub fn leave_out_failed(baseline: &mut Vec<Record>) {
    let has_failed = |record: &Record| {
        let mut warnings = record.warnings.iter();
        warnings.any(|warning| warning.code == FAILED_ITS_BASELINE)
    };
    let failed = baseline.iter().filter(|record| has_failed(record)).count();
    if (1..baseline.len()).contains(&failed) {
        baseline.retain(|record| !has_failed(record));
        term::note(&format!(
            "The baseline leaves out {} that did not pass against it.",
            plural(failed as u64, "earlier run")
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
