//! A row for each record, case and implementation.

use latfloor::record::{Case, Record};
use latfloor::term::text::printable;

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

pub const HEAD: &str = "id,impl,status,samples,min_ns,p50_ns,p90_ns,p99_ns,p999_ns,max_ns,mean_ns,\
                        rounds,batch,per,cpus,settings,reason,label,kernel,cpu,floor_ns,\
                        floor_low_ns,floor_high_ns,floor_cycles,floor_share,floor_distance_ns,\
                        floor_reason,started,record\n";

fn row(name: &str, record: &Record, case: &Case) -> Vec<String> {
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
        &Case::text_of(&case.settings),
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
            floor.core_to_core_ns,
        ]
    });
    cells.extend(floor.unwrap_or_default().map(number_cell));
    cells.push(text_cell(case.floor_reason.as_deref().unwrap_or_default()));
    cells.extend([record.started.as_deref().unwrap_or_default(), name].map(text_cell));
    cells
}

pub fn rows(name: &str, record: &Record) -> csv::Result<String> {
    let mut bytes = Vec::new();
    // Some spreadsheets split at a semicolon. The writer quotes any cell with its comment
    // character.
    let mut writer = csv::WriterBuilder::new()
        .comment(Some(b';'))
        .from_writer(&mut bytes);
    for case in &record.cases {
        writer.write_record(row(name, record, case))?;
    }
    drop(writer);
    Ok(String::from_utf8_lossy(&bytes).into())
}
