//! Records in the formats that other tools read.

mod benchstat;
mod csv;
mod histograms;
mod openmetrics;
pub mod records;

use crate::refusal::Checked;
use records::NamedRecord;

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Csv,
    Hlog,
    Hgrm,
    Benchstat,
    Openmetrics,
}

impl Format {
    pub fn needs_histograms(self) -> bool {
        matches!(self, Self::Hlog | Self::Hgrm)
    }
}

pub fn render(records: &[NamedRecord], format: Format) -> Checked<String> {
    match (format, records) {
        (Format::Csv, _) => {
            csv::render(records).map_err(|error| format!("can't write CSV: {error}"))
        }
        (Format::Hlog, _) => Ok(histograms::interval_log(
            records.iter().map(|named| &named.record).collect(),
        )),
        (Format::Hgrm, [only]) => histograms::percentile_table(&only.record),
        (Format::Hgrm, _) => Err("hgrm holds one case of one record; for several, use hlog".into()),
        (Format::Benchstat, _) => Ok(benchstat::render(records)),
        (Format::Openmetrics, _) => Ok(openmetrics::render(records)),
    }
}
