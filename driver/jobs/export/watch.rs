//! A watch's intervals as an HdrHistogram interval log, with a tag for each CPU.

use super::histograms;
use crate::jobs::watch::lines::{Interval, Line};
use crate::jobs::watch::log;
use crate::refusal::Checked;
use crate::store::date;
use std::io::{self, Write};
use std::path::PathBuf;

/// `started_s` is when the first interval began, once one has been written.
fn write_interval(
    interval: &Interval,
    started_s: &mut Option<u64>,
    output: &mut impl Write,
) -> io::Result<()> {
    let start_ns = date::ns_since_1970(&interval.start).unwrap_or(0);
    let start_s = start_ns as u64 / 1_000_000_000;
    if started_s.is_none() {
        output.write_all(histograms::log_head(start_s).as_bytes())?;
    }
    let offset_s = start_ns as f64 / 1e9 - *started_s.get_or_insert(start_s) as f64;

    let is_base64 = |text: &&String| {
        text.chars()
            .all(|c| c.is_ascii_alphanumeric() || "+/=".contains(c))
    };
    for cpu in &interval.cpus {
        if let Some(histogram) = cpu.histogram.as_ref().filter(is_base64) {
            writeln!(
                output,
                "Tag=cpu{},{offset_s:.3},{:.3},{:.6},{histogram}",
                cpu.cpu,
                interval.length_ns as f64 / 1e9,
                cpu.max_ns as f64 / 1e6
            )?;
        }
    }
    Ok(())
}

/// The outer error is from reading, and the inner one from writing.
pub fn write(logs: &[PathBuf], output: &mut impl Write) -> Checked<io::Result<()>> {
    let mut started_s = None;
    let mut written = Ok(());
    for path in logs {
        log::read(path, |line| {
            if let (Line::Interval(interval), Ok(())) = (line, &written) {
                written = write_interval(&interval, &mut started_s, output);
            }
            Ok(())
        })?;
    }
    Ok(written.and_then(|()| output.flush()))
}
