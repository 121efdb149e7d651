//! Records as OpenMetrics.

use super::records::start_s;
use crate::figure::amounts::{self, Amount};
use crate::output::metrics::{Family, Labels};
use latfloor::record::{Case, Quantity, Record, Status};
use std::io::{self, Write};

/// Converts by way of whole picoseconds, so that the result prints with no stray digits.
fn seconds(ns: Option<f64>) -> Option<f64> {
    Some((ns? * 1e3).round() / 1e12)
}

/// The families, in the order in which they were first named.
#[derive(Default)]
pub struct Metrics(Vec<Family>);

impl Metrics {
    fn family(
        &mut self,
        name: &'static str,
        kind: &'static str,
        help: &'static str,
    ) -> &mut Family {
        let known = self.0.iter().position(|family| family.name == name);
        let position = known.unwrap_or(self.0.len());
        if known.is_none() {
            self.0.push(Family::new(name, kind, help));
        }
        &mut self.0[position]
    }

    fn add_case(&mut self, case: &Case, labels: &Labels) {
        let is_measured = case.status == Status::Ok;
        let floor = case.floor.clone().filter(|_| is_measured);
        let [floor, low, high] = floor
            .map(|floor| [Some(floor.ns), floor.low, floor.high])
            .unwrap_or_default();
        let ns = case.figures().copied().unwrap_or_default();
        let rate = |quantity| Some(Amount::sum(&amounts::per_round(case, quantity)?).rate());

        let mut gauge = |name, help, value| self.family(name, "gauge", help).add("", labels, value);
        gauge(
            "case_measured",
            "Whether the case gave a result.",
            Some(is_measured.into()),
        );
        gauge(
            "case_failed",
            "Whether any of its work failed.",
            Some(case.had_trouble().into()),
        );
        gauge(
            "floor_seconds",
            "The median with the core to itself.",
            seconds(floor),
        );
        gauge(
            "floor_low_seconds",
            "The lower end of the floor's 95 % interval.",
            seconds(low),
        );
        gauge(
            "floor_high_seconds",
            "The upper end of the floor's 95 % interval.",
            seconds(high),
        );
        gauge(
            "latency_max_seconds",
            "The slowest sample.",
            seconds(ns.max),
        );
        gauge(
            "stalls_per_second",
            "Delays above a millisecond, on each CPU.",
            rate(Quantity::StallRate),
        );
        gauge(
            "time_lost_ratio",
            "The part of a busy CPU's time that was taken.",
            rate(Quantity::TimeLost).map(|ns| ns / 1e9),
        );

        let summary = self.family(
            "latency_seconds",
            "summary",
            "All samples, neighbours included.",
        );
        for (quantile, ns) in [
            ("0.5", ns.p50),
            ("0.9", ns.p90),
            ("0.99", ns.p99),
            ("0.999", ns.p999),
        ] {
            summary.add(
                "",
                &[labels, &[("quantile", quantile)]].concat(),
                seconds(ns),
            );
        }
        let samples = case.samples as f64;
        summary.add("_sum", labels, seconds(ns.mean.map(|mean| mean * samples)));
        summary.add("_count", labels, case.figures().and(Some(samples)));
    }

    /// Every sample gets the labels in `own`.
    pub fn add(&mut self, record: &Record, own: &Labels) {
        let host = &record.host;
        let facts = [
            ("label", record.label.as_deref().unwrap_or_default()),
            ("cpu", &host.cpu),
            ("kernel", &host.kernel),
            ("microcode", &host.microcode),
            ("hypervisor", &host.hypervisor),
        ];
        let info = self.family("run_info", "gauge", "What was measured, in its labels.");
        info.add("", &[own, &facts].concat(), Some(1.0));

        let mut gauge = |name, help, value| self.family(name, "gauge", help).add("", own, value);
        gauge(
            "run_start_time_seconds",
            "When the run began.",
            start_s(record).map(|s| s as f64),
        );
        gauge(
            "run_duration_seconds",
            "How long its rounds took.",
            Some(record.duration_ms as f64 / 1e3),
        );
        gauge(
            "run_partial",
            "Whether it was interrupted.",
            Some(record.partial.into()),
        );
        gauge(
            "neighbour_ratio",
            "The part of the time in which the measuring core was shared.",
            record.witnesses.as_ref().and_then(|seen| seen.shared),
        );

        for case in &record.cases {
            let implementation = case.implementation.to_string();
            self.add_case(
                case,
                &[own, &[("case", &case.id), ("impl", &implementation)]].concat(),
            );
        }
    }

    pub fn write(self, output: &mut impl Write) -> io::Result<()> {
        for family in self.0 {
            family.write(output)?;
        }
        writeln!(output, "# EOF")
    }
}
