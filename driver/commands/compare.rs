//! `latfloor compare`.

use super::judging::Judging;
use crate::refusal::Checked;
use crate::store::read;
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
    judging.showing.check()?;

    // Only the page draws histograms, and they are most of a record.
    let slim = |_: &Path, mut record: Record| {
        if judging.showing.html.is_none() {
            for case in &mut record.cases {
                case.histogram = None;
            }
        }
        record
    };
    let a = read::each(&read::files_in(&arguments.a)?, slim)?;
    let b = read::each(&read::files_in(&arguments.b)?, slim)?;
    Ok(judging.compare_and_show(&a, &b))
}
