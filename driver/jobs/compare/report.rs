//! A comparison's document.

use super::charts;
use super::comparison::{Comparison, Names, describe_side};
use super::conclusion::conclusion;
use super::tables;
use super::versus_view;
use super::view::unit;
use crate::figure::estimate::SamplingUnit;
use crate::output::report::{Form, Report};
use latfloor::term::document::Document;
use latfloor::term::summary::machine;
use latfloor::term::units::plural;

fn method(comparison: &Comparison) -> String {
    let changes = comparison.cases.iter().map(|case| &case.usual);
    let mut text = String::new();
    if let Some(fullest) = changes.max_by_key(|change| change.units) {
        let units = plural(fullest.units as u64, unit(fullest));
        text = match fullest.unit {
            SamplingUnit::PairedRounds => {
                format!("A and B took turns, for {units} (fresh processes) each. ")
            }
            SamplingUnit::Rounds => {
                format!("Each side had about {units} (fresh processes) for each case. ")
            }
            SamplingUnit::Runs | SamplingUnit::Boots => format!("Each side had {units}. "),
        };
    }

    text += &format!(
        "The threshold, below which no change counts, is {} %",
        comparison.threshold_percent
    );
    if comparison.cases.iter().any(|case| case.tail.is_some()) {
        text += &format!(
            ", or {} % for a tail such as the p99",
            comparison.p99_threshold_percent
        );
    }
    text + "."
}

/// What differs between the sides, and the warnings.
fn add_qualifications(document: &mut Document, comparison: &Comparison) {
    let mut facts = Vec::new();
    for difference in &comparison.host_differences {
        facts.push((difference.key.as_str(), format!("A: {}", difference.a)));
        facts.push(("", format!("B: {}", difference.b)));
        if let Some(meaning) = &difference.meaning {
            facts.push(("", format!("({meaning})")));
        }
    }

    if !facts.is_empty() {
        document.heading("What differs between the sides");
        document.facts(facts);
    }
    document.list("Warnings", comparison.telling_warnings());
}

impl Comparison {
    fn names_in(&self, form: Form) -> &Names {
        if form.is_private() {
            &self.typed_names
        } else {
            &self.names
        }
    }

    /// All that follows the verdict.
    fn add_evidence(&self, document: &mut Document, form: Form) {
        let names = self.names_in(form);
        if self.is_versus {
            document.table(versus_view::table(self, names));
            if form.is_brief() {
                return add_qualifications(document, self);
            }
        }

        document.facts([
            ("A", describe_side(&self.records[0], &names[0])),
            ("B", describe_side(&self.records[1], &names[1])),
            ("method", method(self)),
        ]);
        add_qualifications(document, self);
        let has_charts = form.has_charts() && !self.cases.is_empty();
        if has_charts {
            document.chart(charts::changes(self));
        }
        tables::add(document, self, form);
        if has_charts {
            document.chart(charts::distributions(self));
        }
    }

    /// Its document as a part of another, where its verdict stays in its place.
    pub fn add_to(&self, document: &mut Document, form: Form) {
        document.append(conclusion(self, self.names_in(form)));
        self.add_evidence(document, form);
    }
}

impl Report for Comparison {
    fn title(&self) -> (&'static str, String) {
        let machine = self.records[1].first().map(|record| machine(&record.host));
        ("Latency comparison", machine.unwrap_or_default())
    }

    fn document(&self, form: Form) -> Document {
        let mut document = Document::led_by(conclusion(self, self.names_in(form)));
        self.add_evidence(&mut document, form);
        document
    }
}
