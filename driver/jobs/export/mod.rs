//! Records in the formats that other tools read.

mod benchstat;
mod csv;
mod histograms;
mod openmetrics;
pub mod records;
pub mod watch;

use crate::refusal::Checked;
use records::NamedRecord;
use std::io::{self, Write};

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Csv,
    Hlog,
    Hgrm,
    Benchstat,
    Openmetrics,
}

/// An export that takes one record at a time.
pub enum Export {
    Csv,
    Hlog { first_start_s: u64 },
    Hgrm,
    Benchstat,
    Openmetrics(Box<openmetrics::Metrics>),
}

impl Export {
    pub fn new(format: Format, records: usize, first_start_s: Option<u64>) -> Checked<Self> {
        Ok(match format {
            Format::Csv => Self::Csv,
            Format::Hlog => Self::Hlog {
                first_start_s: first_start_s.unwrap_or(0),
            },
            Format::Hgrm if records == 1 => Self::Hgrm,
            Format::Hgrm => {
                return Err("hgrm holds one case of one record; for several, use hlog".into());
            }
            Format::Benchstat => Self::Benchstat,
            Format::Openmetrics => Self::Openmetrics(openmetrics::Metrics::new(records).into()),
        })
    }

    pub fn head(&self) -> String {
        match self {
            Self::Csv => csv::head(),
            Self::Hlog { first_start_s } => histograms::log_head(*first_start_s),
            Self::Benchstat => benchstat::HEAD.into(),
            Self::Hgrm | Self::Openmetrics(_) => String::new(),
        }
    }

    /// Returns as much of the record's text as can be written yet.
    pub fn add(&mut self, named: &NamedRecord) -> Checked<String> {
        match self {
            Self::Csv => csv::rows(named).map_err(|error| format!("can't write CSV: {error}")),
            Self::Hlog { first_start_s } => {
                Ok(histograms::log_interval(&named.record, *first_start_s))
            }
            Self::Hgrm => histograms::percentile_table(&named.record),
            Self::Benchstat => Ok(benchstat::lines(&named.record)),
            Self::Openmetrics(metrics) => {
                metrics.add(named);
                Ok(String::new())
            }
        }
    }

    pub fn finish(self, output: &mut impl Write) -> io::Result<()> {
        match self {
            Self::Openmetrics(metrics) => metrics.write(output),
            _ => Ok(()),
        }
    }
}
