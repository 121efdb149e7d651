//! A comparison's document.

use super::charts;
use super::comparison::{Comparison, Names, describe_side};
use super::conclusion::conclusion;
use super::tables;
use super::versus_view;
use super::view::unit;
use crate::figure::values::SamplingUnit;
use crate::output::report::Report;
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

fn add_sides(document: &mut Document, comparison: &Comparison, names: &Names) {
    document.facts([
        ("A", describe_side(&comparison.records[0], &names[0])),
        ("B", describe_side(&comparison.records[1], &names[1])),
        ("method", method(comparison)),
    ]);
}

/// What differs between the sides, and the warnings.
fn add_qualifications(document: &mut Document, comparison: &Comparison) {
    let mut facts = Vec::new();
    for difference in &comparison.host_differences {
        facts.push((difference.key.as_str(), format!("A: {}", difference.a)));
        facts.push(("", format!("B: {}", difference.b)));
        facts.extend(
            difference
                .meaning
                .iter()
                .map(|meaning| ("", format!("({meaning})"))),
        );
    }

    if !facts.is_empty() {
        document.heading("What differs between the sides");
        document.facts(facts);
    }
    document.list("Warnings", comparison.warning_messages());
}

/// All that follows the verdict and the sides. It names neither side.
fn add_findings(document: &mut Document, comparison: &Comparison) {
    add_qualifications(document, comparison);
    document.chart(charts::changes(comparison));
    tables::add(document, comparison);
    document.chart(charts::distributions(comparison));
}

impl Comparison {
    fn document_with(&self, names: &Names) -> Document {
        let mut full = Document::default();
        let mut brief = Document::default();
        if self.is_versus {
            brief = versus_view::describe(self, names);
            full = brief.clone();
            add_qualifications(&mut brief, self);
        }
        add_sides(&mut full, self, names);
        add_findings(&mut full, self);

        let mut document = Document::default();
        document.lead_with(conclusion(self, names));
        if self.is_versus {
            document.details(brief, full);
        } else {
            document.append(full);
        }
        document
    }

    /// Its document as a part of another, where its verdict stays in its place.
    pub fn add_to(&self, document: &mut Document) {
        document.append(conclusion(self, &self.names));
        add_sides(document, self, &self.names);
        add_findings(document, self);
    }
}

impl Report for Comparison {
    fn title(&self) -> (&'static str, String) {
        let machine = self.records[1].first().map(|record| machine(&record.host));
        ("Latency comparison", machine.unwrap_or_default())
    }

    fn document(&self) -> Document {
        if self.typed_names == self.names {
            return self.document_with(&self.names);
        }
        let mut document = Document::default();
        document.private(
            self.document_with(&self.typed_names),
            self.document_with(&self.names),
        );
        document
    }
}
