//! One record: the table of a run, and what follows from it.

use super::findings::{self, Finding};
use super::reference::ReferenceMachine;
use super::subjects::{ShownCase, by_subject};
use super::{beside_references, brief, charts, header, notes, table};
use crate::jobs::compare::versus::{self, Ratio};
use crate::jobs::compare::versus_view;
use crate::jobs::limits::{self, Checks, Judged};
use crate::output::report::{Form, Report};
use latfloor::record::Record;
use latfloor::term::document::Document;
use latfloor::term::units::plural;
use latfloor::term::{causes, histogram, matrix, summary};

/// A run with no more cases than this is short enough to print whole.
const MOST_SHOWN_IN_FULL: usize = 20;
const MOST_HISTOGRAMS: usize = 6;

/// Its JSON has all of the record's keys, so that every command reads it as it reads a saved record.
#[derive(serde::Serialize)]
pub struct Summary<'a> {
    #[serde(flatten)]
    pub record: &'a Record,
    /// The record for the user's own terminal, which may name the programs that took CPU time.
    #[serde(skip)]
    pub with_names: &'a Record,
    /// Whether the user picked these cases out of a record, and so wants a closer look at them.
    #[serde(skip)]
    pub is_selection: bool,
    #[serde(skip)]
    machines: &'a [ReferenceMachine],
    #[serde(skip)]
    judged: Option<&'a Judged<'a>>,
    #[serde(skip)]
    pub judged_with_names: Option<&'a Judged<'a>>,
    #[serde(flatten)]
    checks: Option<Checks<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ratios: Option<Vec<Ratio<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    findings: Option<Vec<Finding>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    summary: Option<Vec<brief::Line>>,
}

/// The warnings, the lasting costs and the causes of stalls, each under its own heading.
fn add_notices(record: &Record, document: &mut Document) {
    summary::warnings(record, document);

    let findings = findings::of(record);
    for (heading, stalls) in [
        ("What slows every operation", false),
        ("What causes stalls", true),
    ] {
        let of_kind = findings.iter().filter(|finding| finding.stalls == stalls);
        document.list(
            heading,
            of_kind.map(|finding| finding.notice.message.clone()),
        );
    }
}

impl<'a> Summary<'a> {
    /// Of a run that has just been measured. With no limits and no ratios, its JSON is the record's.
    pub fn of_run(
        record: &'a Record,
        machines: &'a [ReferenceMachine],
        judged: Option<&'a Judged>,
    ) -> Self {
        Self {
            record,
            with_names: record,
            is_selection: false,
            machines,
            judged,
            judged_with_names: judged,
            checks: judged.map(|judged| Checks::new(std::slice::from_ref(judged))),
            ratios: Some(versus::ratios(record)).filter(|ratios| !ratios.is_empty()),
            findings: None,
            summary: None,
        }
    }

    pub fn of_saved(record: &'a Record, machines: &'a [ReferenceMachine]) -> Self {
        let mut summary = Self::of_run(record, machines, None);
        summary.ratios.get_or_insert_default();
        summary.findings = Some(findings::of(record));
        summary.summary = Some(brief::lines(record, machines));
        summary
    }

    fn answer(&self, record: &Record, judged: Option<&Judged>, form: Form) -> Document {
        let mut answer = brief::describe(record, self.machines);
        answer.table(versus_view::ratios(
            self.ratios.as_deref().unwrap_or_default(),
        ));
        answer.append(judged.map(limits::view::answer).unwrap_or_default());

        let warnings = self.record.warnings.len() as u64;
        if form.has_charts() && warnings > 0 {
            answer.paragraph(format!(
                "This run has {}, which you will find below the chart.",
                plural(warnings, "warning")
            ));
        }
        answer
    }

    fn add_brief_text(&self, document: &mut Document, lines: &[ShownCase]) {
        document.table(table::in_brief(self.record, lines));
        let warnings = notes::warnings_in_brief(&self.record.warnings, lines);
        document.facts(warnings.into_iter().map(|warning| ("Warning", warning)));
    }

    fn add_full_text(&self, document: &mut Document, record: &Record, lines: &[ShownCase]) {
        document.facts(header::facts(record));
        document.append(table::in_full(record, lines));
        document.append(beside_references::table(self.record, self.machines));
        document.list("Notes", notes::all(lines));
        if self.is_selection && lines.len() <= MOST_HISTOGRAMS {
            for ShownCase { case, .. } in lines {
                let title = format!("Histogram of {}", case.id);
                document.table(histogram::table(&title, case, &record.clock));
            }
        }
        for case in &record.cases {
            document.append(causes::describe(case));
            document.append(matrix::describe(case));
        }
        add_notices(record, document);
    }

    /// All of a page that follows its answer.
    pub fn add_charts(&self, document: &mut Document) {
        document.chart(charts::overview(self.record));
        add_notices(self.record, document);
        document.heading("The run");
        document.facts(header::facts(self.record));
        document.append(beside_references::table(self.record, self.machines));
        document.chart(charts::details(self.record));
    }
}

impl Report for Summary<'_> {
    fn title(&self) -> (&'static str, String) {
        ("Latency floor", summary::machine(&self.record.host))
    }

    fn document(&self, form: Form) -> Document {
        let (record, judged) = match form.is_private() {
            true => (self.with_names, self.judged_with_names),
            false => (self.record, self.judged),
        };
        let lines = by_subject(self.record);
        let mut document = Document::led_by(self.answer(record, judged, form));
        if form.has_charts() {
            self.add_charts(&mut document);
        } else if form.is_brief() && lines.len() > MOST_SHOWN_IN_FULL {
            self.add_brief_text(&mut document, &lines);
        } else {
            self.add_full_text(&mut document, record, &lines);
        }
        document
    }
}
