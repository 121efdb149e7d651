//! A run that is held to a baseline as soon as it is measured.

use super::case::CaseChange;
use super::comparison::Comparison;
use crate::output::report::{Form, Report};
use latfloor::record::{Quantity, Record};
use latfloor::term::document::Document;
use serde::Serialize;

/// The ids of the cases that would fail the check by their figures, or that might with more of a floor.
pub fn suspects(comparison: &Comparison) -> Vec<String> {
    let may_be_slower = |case: &CaseChange| {
        let floor = case.of(Quantity::Floor).and_then(|floor| floor.ratio);
        case.lacks_floors() && floor > Some(1.0 + comparison.threshold_percent / 100.0)
    };
    let failing = comparison.gating().filter(|case| {
        case.regressed()
            || case.looks_far_slower()
            || case.may_hide_regression()
            || may_be_slower(case)
    });
    let mut ids = Vec::from_iter(failing.map(|case| case.id.clone()));
    ids.dedup();
    ids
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
