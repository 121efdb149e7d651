//! A record in the formats that other tools read.

use crate::refusal::Checked;
use latfloor::record::distribution::Distribution;
use latfloor::record::{Case, Record, encoding};
use latfloor::term::naming::Named;
use latfloor::term::{text::printable, units::some_of};

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Csv,
    Hlog,
    Hgrm,
    Benchstat,
}

pub fn render(record: &Record, format: Format) -> Checked<String> {
    match format {
        Format::Csv => csv(record).map_err(|error| format!("can't write CSV: {error}")),
        Format::Hlog => Ok(interval_log(record)),
        Format::Hgrm => percentile_table(record),
        Format::Benchstat => Ok(benchstat(record)),
    }
}

pub fn ids(record: &Record) -> Vec<String> {
    let mut ids: Vec<String> = record.cases.iter().map(|case| case.id.clone()).collect();
    ids.dedup();
    ids
}

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
fn text_cell(text: &str) -> String {
    let mut text = printable(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        text.insert(0, '\'');
    }
    text
}

fn number_cell(number: Option<f64>) -> String {
    number.map(|number| number.to_string()).unwrap_or_default()
}

const CSV_COLUMNS: &str = "id impl status samples min_ns p50_ns p90_ns p99_ns p999_ns max_ns \
                           mean_ns rounds batch per cpus settings reason label kernel cpu \
                           floor_ns floor_low_ns floor_high_ns floor_cycles floor_share \
                           floor_distance_ns floor_reason";

fn csv_row(record: &Record, case: &Case) -> Vec<String> {
    let mut cells = vec![
        text_cell(&case.id),
        case.implementation.to_string(),
        case.status.to_string(),
        case.samples.to_string(),
    ];
    let figures = case.figures().copied().unwrap_or_default();
    cells.extend(figures.values().map(number_cell));
    cells.extend([case.rounds.len().to_string(), case.batch.to_string()]);

    // Not as a range, which a spreadsheet would take for a date.
    let cpus: Vec<String> = case.cpus.iter().map(usize::to_string).collect();
    let texts = [
        &case.per,
        &cpus.join(" "),
        &case.settings_text(),
        case.reason.as_deref().unwrap_or_default(),
        record.label.as_deref().unwrap_or_default(),
        &record.host.kernel,
        &record.host.cpu,
    ];
    cells.extend(texts.map(text_cell));

    let floor = case.floor.as_ref().map(|floor| {
        [
            Some(floor.ns),
            floor.low,
            floor.high,
            floor.cycles,
            Some(floor.share),
            floor.distance_ns,
        ]
    });
    cells.extend(floor.unwrap_or_default().map(number_cell));
    cells.push(text_cell(case.floor_reason.as_deref().unwrap_or_default()));
    cells
}

fn csv(record: &Record) -> csv::Result<String> {
    let mut bytes = Vec::new();
    // Some spreadsheets split at a semicolon. The writer quotes any cell with its comment
    // character.
    let mut writer = csv::WriterBuilder::new()
        .comment(Some(b';'))
        .from_writer(&mut bytes);
    writer.write_record(CSV_COLUMNS.split(' '))?;
    for case in &record.cases {
        writer.write_record(csv_row(record, case))?;
    }
    drop(writer);
    Ok(String::from_utf8_lossy(&bytes).into())
}

/// For formats in which spaces, commas and the like have a meaning.
fn plain_name(text: &str) -> String {
    text.replace(
        |c: char| !c.is_ascii_alphanumeric() && !"/_-.".contains(c),
        "_",
    )
}

fn interval_log(record: &Record) -> String {
    let started = record
        .started
        .as_deref()
        .and_then(|time| humantime::parse_rfc3339(time).ok());
    let started = started
        .and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok())
        .unwrap_or_default()
        .as_secs();
    let mut text = format!(
        "#[Histogram log format version 1.3]\n#[Values are in nanoseconds, rounded to the nearest \
         whole one and then to 3 significant digits]\n#[Interval_Max is in milliseconds. A tag \
         that ends in .c is the C reference]\n#[StartTime: {started}.000 (seconds since \
         epoch)]\n#[BaseTime: {started}.000 (seconds since \
         epoch)]\n\"StartTimestamp\",\"Interval_Length\",\"Interval_Max\",\"\
         Interval_Compressed_Histogram\"\n"
    );
    for case in &record.cases {
        let whole: Vec<(u64, u64)> = Distribution::of_case(case)
            .bins_ns()
            .map(|(ns, count)| (ns.round() as u64, count))
            .collect();
        let Some((ns, histogram)) = case.figures().zip(encoding::encode(&whole)) else {
            continue;
        };
        let tag = plain_name(&case.id)
            + if case.implementation == latfloor::record::Implementation::C {
                ".c"
            } else {
                ""
            };
        if let Some(floor) = &case.floor {
            text += &format!("#[Floor of {tag}: {} ns]\n", floor.ns);
        }
        text += &format!(
            "Tag={tag},0.000,{:.3},{:.6},{histogram}\n",
            record.duration_ms as f64 / 1e3,
            ns.max.unwrap_or(0.0) / 1e6
        );
    }
    text
}

fn percentile_table(record: &Record) -> Checked<String> {
    if ids(record).len() > 1 {
        return Err(format!(
            "hgrm holds one case; choose with --case from {}",
            some_of(&ids(record))
        ));
    }
    let case: &Case = record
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

/// benchstat makes a table for each set of configuration lines, so only what two runs of one
/// machine share goes there.
fn benchstat(record: &Record) -> String {
    let mut text = "goos: linux\npkg: latfloor\n".to_owned();
    for case in record.cases.iter().filter(|case| case.figures().is_some()) {
        // A name that ends in -10 would be read as run with GOMAXPROCS=10, so the implementation
        // comes last.
        let name = format!(
            "BenchmarkLatfloor/{}/impl={}",
            plain_name(&case.id),
            case.implementation
        );
        for round in case.rounds.iter().filter(|round| round.samples > 0) {
            let Some(p50) = round.ns.p50 else { continue };
            let tail = round
                .ns
                .p99
                .map(|p99| format!(" {p99} p99-ns/op"))
                .unwrap_or_default();

            text += &format!(
                "{name} {} {p50} ns/op{tail}\n",
                round.samples.saturating_mul(case.batch)
            );
        }
        for round in case.floor.iter().flat_map(|floor| &floor.rounds) {
            text += &format!("{name} 1 {} floor-ns/op\n", round.ns);
        }
    }
    text
}
