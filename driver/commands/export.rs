//! `latfloor export`.

use crate::jobs::export::{self, Files, Format, Wanted};
use crate::jobs::watch::log;
use crate::refusal::Checked;
use clap::Args;
use latfloor::system::exit::Exit;
use latfloor::term;
use std::io::{self, BufWriter};
use std::path::PathBuf;

#[derive(Args)]
pub struct Arguments {
    /// Records, folders of records, or for hlog the logs of a watch; - is standard input
    #[arg(value_name = "RECORD", required = true)]
    records: Vec<PathBuf>,
    /// The format to write to standard output
    #[arg(long)]
    format: Format,
    #[command(flatten)]
    wanted: Wanted,
}

pub fn execute(arguments: &Arguments) -> Checked<Exit> {
    let output = &mut BufWriter::new(io::stdout().lock());
    let written = if !log::are_logs(&arguments.records)? {
        let files = Files::list(&arguments.records, &arguments.wanted)?;
        export::write(arguments.format, files, output)?
    } else if arguments.format == Format::Hlog {
        export::watch::write(&arguments.records, output)?
    } else {
        return Err("a watch's log can be exported only with --format hlog".into());
    };
    Ok(term::status_of_output(written))
}
