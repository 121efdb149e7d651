//! The formats of HdrHistogram.

use super::records::{plain_name, start_s};
use crate::refusal::Checked;
use latfloor::record::distribution::Distribution;
use latfloor::record::{Implementation, Record, encoding};
use latfloor::statistics::sorting::grouped;
use latfloor::term::naming::Named;
use latfloor::term::{text::printable, units::some_of};

/// `started` is in seconds since 1970.
pub fn log_head(started: u64) -> String {
    format!(
        "#[Histogram log format version 1.3]\n#[Values are in nanoseconds, rounded to the nearest \
         whole one and then to 3 significant digits]\n#[Interval_Max is in milliseconds. A tag \
         that ends in .c is the C reference]\n#[StartTime: {started}.000 (seconds since \
         epoch)]\n#[BaseTime: {started}.000 (seconds since \
         epoch)]\n\"StartTimestamp\",\"Interval_Length\",\"Interval_Max\",\"\
         Interval_Compressed_Histogram\"\n"
    )
}

/// A record is an interval, at its own time. `started` is that of the log.
pub fn log_interval(record: &Record, started: u64) -> String {
    let mut text = String::new();
    for case in &record.cases {
        let whole: Vec<(u64, u64)> = Distribution::of_case(case)
            .bins_ns()
            .map(|(ns, count)| (ns.round() as u64, count))
            .collect();
        let Some((ns, histogram)) = case.figures().zip(encoding::encode(&whole)) else {
            continue;
        };
        let tag = plain_name(&case.id)
            + if case.implementation == Implementation::C {
                ".c"
            } else {
                ""
            };
        if let Some(floor) = &case.floor {
            text += &format!("#[Floor of {tag}: {} ns]\n", floor.ns);
        }
        text += &format!(
            "Tag={tag},{}.000,{:.3},{:.6},{histogram}\n",
            start_s(record).map_or(0, |start| start.saturating_sub(started)),
            record.duration_ms as f64 / 1e3,
            ns.max.unwrap_or(0.0) / 1e6
        );
    }
    text
}

pub fn percentile_table(record: &Record) -> Checked<String> {
    let by_id = grouped(&record.cases, |case| case.id.clone());
    let ids = Vec::from_iter(by_id.into_iter().map(|(id, _)| id));
    if ids.len() > 1 {
        return Err(format!(
            "hgrm holds one case; choose with --case from {}",
            some_of(&ids)
        ));
    }
    let case = record
        .cases
        .iter()
        .min_by_key(|case| case.implementation)
        .ok_or("the record has no such case")?;
    let histogram = case
        .figures()
        .and_then(|_| encoding::to_histogram(Distribution::of_case(case).bins_ps()));
    let histogram =
        histogram.ok_or_else(|| format!("{} has no histogram: {}", case.title(), case.excuse()))?;
    let mut text = format!(
        "{:>12} {:>14} {:>10} {:>14}\n\n",
        "Value", "Percentile", "TotalCount", "1/(1-Percentile)"
    );
    let mut total = 0u64;
    for step in histogram.iter_quantiles(5) {
        total = total.saturating_add(step.count_since_last_iteration());
        let ns = histogram.median_equivalent(step.value_iterated_to()) as f64 / 1e3;
        let share = step.quantile_iterated_to();
        // As in HdrHistogram's own tables, the last row has no fourth column, which would be
        // infinite.
        let rarity = if share < 1.0 {
            format!(" {:14.2}", 1.0 / (1.0 - share))
        } else {
            String::new()
        };
        text += &format!("{ns:12.3} {share:14.12} {total:10}{rarity}\n");
    }
    let [mean, deviation, max] =
        [histogram.mean(), histogram.stdev(), histogram.max() as f64].map(|ps| ps / 1e3);
    text += &format!(
        "#[Mean    = {mean:12.3}, StdDeviation   = {deviation:12.3}]\n#[Max     = {max:12.3}, \
         Total count    = {total:12}]\n"
    );
    if let Some(floor) = &case.floor {
        text += &format!("#[Floor   = {:12.3}]\n", floor.ns);
    }
    Ok(text + &format!("#[{} in nanoseconds]\n", printable(&case.title())))
}
