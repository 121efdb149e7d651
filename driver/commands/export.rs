//! `latfloor export`.

use crate::present::export::{self, Format};
use crate::refusal::Checked;
use crate::store::read;
use clap::Args;
use latfloor::record::Implementation;
use latfloor::system::exit::Exit;
use latfloor::term;
use std::path::PathBuf;

#[derive(Args)]
pub struct Arguments {
    record: PathBuf,
    /// The format to write to standard output
    #[arg(long)]
    format: Format,
    /// Only this case; hgrm needs it when the record has several
    #[arg(long, value_name = "ID")]
    case: Option<String>,
    /// Only this implementation [default: both; for hgrm, rust where there is one]
    #[arg(long = "impl", value_name = "IMPL")]
    implementation: Option<Implementation>,
}

pub fn execute(arguments: &Arguments) -> Checked<Exit> {
    let mut record = read::record(&arguments.record)?;
    if let Some(id) = &arguments.case {
        let ids = export::ids(&record);
        if !ids.contains(id) {
            return Err(format!(
                "the record has no case '{id}'; choose from {}",
                ids.join(", ")
            ));
        }
        record.cases.retain(|case| case.id == *id);
    }
    if let Some(implementation) = arguments.implementation {
        record
            .cases
            .retain(|case| case.implementation == implementation);
    }
    Ok(term::print(&export::render(&record, arguments.format)?))
}
