//! What a probe prints.

use super::document::{Document, Table, Tone};
use super::naming::Named;
use super::summary;
use super::units::{thousands, time, time_or_dash};
use crate::record::distribution::Distribution;
use crate::record::{Case, Record, Status};

const MOST_ROWS: usize = 14;
const BAR_WIDTH: f64 = 44.0;

/// What follows the figures of a case that has more to show.
pub type Details = fn(&Case) -> Document;

pub fn describe(record: &Record, details: Details) -> Document {
    let mut document = Document::default();
    for probe in &record.probes {
        document.heading(format!("lat-{}: {}", probe.name, probe.about));
    }
    document.facts(summary::header(record));
    for case in &record.cases {
        document.heading(format!("{}: {}", case.id, case.about));
        if case.status == Status::Ok {
            describe_case(case, &mut document);
            document.append(details(case));
        } else {
            document.paragraph(Tone::Bad.cell(case.excuse()));
        }
    }
    summary::warnings(record, &mut document);
    document
}

fn describe_case(case: &Case, document: &mut Document) {
    if case.kind.makes_samples() {
        let facts = super::floor::facts(case).into_iter();
        document.facts(facts.map(|(name, text)| (format!("  {name}"), text)));
    }

    let ns = case.ns.unwrap_or_default();
    let mut figures = Table::new(
        "All samples",
        &[">samples", ">min", ">p50", ">p90", ">p99", ">p99.9", ">max"],
    );
    figures.row(
        [thousands(case.samples)]
            .into_iter()
            .chain(ns.values()[..6].iter().map(|ns| time_or_dash(*ns))),
    );
    document.table(figures);
    if let (Some(min), Some(max)) = (ns.min, ns.max) {
        document.table(histogram(&Distribution::of_case(case), min, max));
    }
    let mut facts = vec![("  per", summary::per(case))];
    facts.extend(summary::usage(case).map(|usage| {
        let caveat = if case.is_of_runs() {
            ""
        } else {
            ", counting the untimed work between samples"
        };
        ("  uses", usage + caveat)
    }));
    facts
        .extend(summary::peak_memory(case).map(|size| ("  memory", format!("{size} at its peak"))));
    facts.extend(
        Some(summary::counts(case).join(", "))
            .filter(|counts| !counts.is_empty())
            .map(|counts| ("  counted", counts)),
    );
    if let Some(stalls) = &case.stalls {
        facts.push(("  stalls", summary::stalls(case, stalls)));
        let worst = stalls.worst.iter().take(3).map(|stall| {
            format!(
                "{} on CPU {} at CLOCK_MONOTONIC {:.6}",
                time(stall.length_ns),
                stall.cpu,
                stall.monotonic_s
            )
        });
        facts.extend(["  worst", "", ""].into_iter().zip(worst));
    }
    document.facts(facts);
}

/// The details of a case that watches its CPUs.
pub fn stalls(case: &Case) -> Document {
    let mut document = Document::default();
    if let Some(stalls) = summary::stalls_by_cpu(case) {
        document.table(summary::per_cpu(case.kind, stalls));
    }
    document.append(super::causes::describe(case));
    document
}

/// Both axes are logarithmic, so that a single slow sample shows beside a million fast ones.
fn histogram(distribution: &Distribution, min: f64, max: f64) -> Table {
    let min = min.max(0.001);
    let rows = (((max / min).log2() * 3.0).ceil() as usize).clamp(1, MOST_ROWS);
    let counts = distribution.on_log_axis(min, max, rows);
    let tallest = counts
        .iter()
        .max()
        .map_or(1.0, |count| (*count as f64).ln_1p());
    let mut table = Table::new("Histogram", &[">from", ">count", "(log scale)?"]);
    for (row, count) in counts.into_iter().enumerate() {
        let bar = "█".repeat(((count as f64).ln_1p() / tallest * BAR_WIDTH).ceil() as usize);
        table.row([
            time(min * (max / min).powf(row as f64 / rows as f64)),
            thousands(count),
            bar,
        ]);
    }
    table
}
