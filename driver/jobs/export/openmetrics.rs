//! Records as OpenMetrics.

use super::records::{NamedRecord, start_s};
use crate::figure::amounts::{self, Amount};
use crate::output::metrics::{Family, Labels};
use latfloor::record::{Case, Floor, Quantity, Record, Status};
use std::io::{self, Write};

/// Converts by way of whole picoseconds, so that the result prints with no stray digits.
fn seconds(ns: f64) -> f64 {
    (ns * 1e3).round() / 1e12
}

fn rate(case: &Case, quantity: Quantity) -> Option<f64> {
    Some(Amount::sum(&amounts::per_round(case, quantity)?).rate())
}

fn floor(case: &Case) -> Option<&Floor> {
    case.floor.as_ref().filter(|_| case.status == Status::Ok)
}

/// A name, its help, and the figure.
type Gauge<Of> = (&'static str, &'static str, fn(&Of) -> Option<f64>);

const OF_A_RUN: [Gauge<Record>; 4] = [
    ("run_start_time_seconds", "When the run began.", |record| {
        Some(start_s(record)? as f64)
    }),
    (
        "run_duration_seconds",
        "How long its rounds took.",
        |record| Some(record.duration_ms as f64 / 1e3),
    ),
    ("run_partial", "Whether it was interrupted.", |record| {
        Some(record.partial.into())
    }),
    (
        "neighbour_ratio",
        "The part of the time in which the measuring core was shared.",
        |record| record.witnesses.as_ref()?.shared,
    ),
];

const OF_A_CASE: [Gauge<Case>; 8] = [
    ("case_measured", "Whether the case gave a result.", |case| {
        Some((case.status == Status::Ok).into())
    }),
    ("case_failed", "Whether any of its work failed.", |case| {
        Some(case.had_trouble().into())
    }),
    (
        "floor_seconds",
        "The median with the core to itself.",
        |case| Some(seconds(floor(case)?.ns)),
    ),
    (
        "floor_low_seconds",
        "The lower end of the floor's 95 % interval.",
        |case| floor(case)?.low.map(seconds),
    ),
    (
        "floor_high_seconds",
        "The upper end of the floor's 95 % interval.",
        |case| floor(case)?.high.map(seconds),
    ),
    ("latency_max_seconds", "The slowest sample.", |case| {
        case.figures()?.max.map(seconds)
    }),
    (
        "stalls_per_second",
        "Delays above a millisecond, on each CPU.",
        |case| rate(case, Quantity::StallRate),
    ),
    (
        "time_lost_ratio",
        "The part of a busy CPU's time that was taken.",
        |case| Some(rate(case, Quantity::TimeLost)? / 1e9),
    ),
];

fn add_percentiles(summary: &mut Family, labels: &Labels, case: &Case) {
    let Some(ns) = case.figures() else { return };
    for (quantile, ns) in [
        ("0.5", ns.p50),
        ("0.9", ns.p90),
        ("0.99", ns.p99),
        ("0.999", ns.p999),
    ] {
        summary.add(
            "",
            &[labels, &[("quantile", quantile)]].concat(),
            ns.map(seconds),
        );
    }
    summary.add(
        "_sum",
        labels,
        ns.mean.map(|mean| seconds(mean * case.samples as f64)),
    );
    summary.add("_count", labels, Some(case.samples as f64));
}

pub struct Metrics {
    has_several_records: bool,
    info: Family,
    of_a_run: [Family; OF_A_RUN.len()],
    of_a_case: [Family; OF_A_CASE.len()],
    summary: Family,
}

impl Metrics {
    pub fn new(records: usize) -> Self {
        Self {
            has_several_records: records > 1,
            info: Family::gauge("run_info", "What was measured, in its labels."),
            of_a_run: OF_A_RUN.map(|(name, help, _)| Family::gauge(name, help)),
            of_a_case: OF_A_CASE.map(|(name, help, _)| Family::gauge(name, help)),
            summary: Family::new(
                "latency_seconds",
                "summary",
                "All samples, neighbours included.",
            ),
        }
    }

    pub fn add(&mut self, NamedRecord { name, record }: &NamedRecord) {
        // A single record gets no name label, so that the records of successive nights continue one
        // series.
        let own = Vec::from_iter(
            self.has_several_records
                .then_some(("record", name.as_str())),
        );
        let host = &record.host;
        let facts = [
            ("label", record.label.as_deref().unwrap_or_default()),
            ("cpu", &host.cpu),
            ("kernel", &host.kernel),
            ("microcode", &host.microcode),
            ("hypervisor", &host.hypervisor),
        ];
        self.info.add("", &[&own[..], &facts].concat(), Some(1.0));
        for (family, (.., figure)) in self.of_a_run.iter_mut().zip(OF_A_RUN) {
            family.add("", &own, figure(record));
        }

        for case in &record.cases {
            let implementation = case.implementation.to_string();
            let labels = [&own[..], &[("case", &case.id), ("impl", &implementation)]].concat();
            for (family, (.., figure)) in self.of_a_case.iter_mut().zip(OF_A_CASE) {
                family.add("", &labels, figure(case));
            }
            add_percentiles(&mut self.summary, &labels, case);
        }
    }

    pub fn write(self, output: &mut impl Write) -> io::Result<()> {
        let families = [self.info]
            .into_iter()
            .chain(self.of_a_run)
            .chain(self.of_a_case);
        for family in families.chain([self.summary]) {
            family.write(output)?;
        }
        writeln!(output, "# EOF")
    }
}
