//! `latfloor compare`.

use super::judging::{Judging, Naming};
use crate::jobs::compare::{baseline, compare_chosen, versus};
use crate::refusal::Checked;
use crate::store::folders::{self, Skip};
use crate::store::selection::Selection;
use clap::Args;
use latfloor::record::Record;
use latfloor::system::exit::Exit;
use std::path::{Path, PathBuf};

#[derive(Args)]
pub struct Arguments {
    /// The baseline: a record, or a folder of records
    a: PathBuf,
    /// What the verdicts are about: a record, or a folder of records
    b: PathBuf,
    /// A probe, such as tcp, or a case, such as tcp/spinning [default: all]
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    #[command(flatten)]
    names: Naming,
    #[command(flatten)]
    judging: Judging,
}

pub fn execute(arguments: &Arguments) -> Checked<Exit> {
    let judging = &arguments.judging;
    let files_a = folders::files_in_all(std::slice::from_ref(&arguments.a))?;
    let files_b = folders::files_in_all(std::slice::from_ref(&arguments.b))?;
    judging.showing.check(&[&files_a[..], &files_b].concat())?;

    let selection = Selection::new(&arguments.filters);
    let keep = |_: &Path, mut record: Record| {
        selection.note_cases(&record);
        // Only the page draws histograms, and they take most of a record's memory.
        if judging.showing.html.is_none() {
            for case in &mut record.cases {
                case.histogram = None;
            }
        }
        record
    };
    let skip = if judging.check {
        Skip::Nothing
    } else {
        Skip::WhatIsNoRecord
    };
    let mut a = folders::each(&files_a, skip, keep)?.kept;
    baseline::leave_out_gated(&mut a, &arguments.a)?;
    let b = folders::each(&files_b, skip, keep)?.kept;
    selection.check()?;

    let threshold = judging.threshold(versus::is_pair(&a, &b));
    let comparison = compare_chosen(
        [a, b],
        threshold,
        &arguments.filters,
        arguments.names.given(),
    );
    Ok(judging.show(&comparison, [&comparison], None))
}
