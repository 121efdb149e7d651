//! `latfloor compare`.

use super::judging::Judging;
use crate::refusal::Checked;
use crate::store::folders::{self, Skip};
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
    #[command(flatten)]
    judging: Judging,
}

pub fn execute(arguments: &Arguments) -> Checked<Exit> {
    let judging = &arguments.judging;
    let files_a = folders::files_in(&arguments.a)?;
    let files_b = folders::files_in(&arguments.b)?;
    judging.showing.check(&[&files_a[..], &files_b].concat())?;

    // Only the page draws histograms, and they take most of a record's memory.
    let drop_histograms = |_: &Path, mut record: Record| {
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
    let a = folders::each(&files_a, skip, drop_histograms)?.kept;
    let b = folders::each(&files_b, skip, drop_histograms)?.kept;
    Ok(judging.compare_and_show(&a, &b, None))
}
