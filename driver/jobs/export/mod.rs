//! Records in the formats that other tools read.

mod benchstat;
mod csv;
mod files;
mod histograms;
mod openmetrics;
mod records;
pub mod watch;

use crate::refusal::Checked;
pub use files::{Files, Wanted};
use openmetrics::Metrics;
use std::io::{self, Write};

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Csv,
    Hlog,
    Hgrm,
    Benchstat,
    Openmetrics,
}

/// The outer error is of the input, and the inner one of the output.
pub fn write(format: Format, mut files: Files, output: &mut impl Write) -> Checked<io::Result<()>> {
    let mut metrics = Metrics::default();
    let is_alone = files.count() == 1;
    let mut first_start_s = 0;
    let head = match format {
        Format::Csv => csv::HEAD.into(),
        Format::Hlog => {
            first_start_s = files.sort_by_start().unwrap_or(0);
            histograms::log_head(first_start_s)
        }
        Format::Hgrm if !is_alone => {
            return Err("hgrm holds one case of one record; for several, use hlog".into());
        }
        Format::Benchstat => benchstat::HEAD.into(),
        Format::Hgrm | Format::Openmetrics => String::new(),
    };

    let mut written = output.write_all(head.as_bytes());
    while written.is_ok() && files.count() > 0 {
        for (name, record) in &files.read_some()? {
            let text = match format {
                Format::Csv => {
                    csv::rows(name, record).map_err(|error| format!("can't write CSV: {error}"))?
                }
                Format::Hlog => histograms::log_interval(record, first_start_s),
                Format::Hgrm => histograms::percentile_table(record)?,
                Format::Benchstat => benchstat::lines(record),
                Format::Openmetrics => {
                    // A single record gets no name, so that the records of successive nights continue one series.
                    let label = (!is_alone).then_some(("record", name.as_str()));
                    metrics.add(record, label.as_slice());
                    continue;
                }
            };
            written = written.and_then(|()| output.write_all(text.as_bytes()));
        }
    }
    if format == Format::Openmetrics {
        written = written.and_then(|()| metrics.write(output));
    }
    Ok(written.and_then(|()| output.flush()))
}
