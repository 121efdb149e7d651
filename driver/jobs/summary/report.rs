//! One record: the table of a run, and what follows from it.

use super::findings::{self, Finding};
use super::reference::ReferenceMachine;
use super::subjects::{ShownCase, by_subject};
use super::{beside_references, brief, charts, header, headlines, notes, table};
use crate::jobs::compare::versus::{self, Ratio};
use crate::jobs::compare::versus_view;
use crate::jobs::limits::{self, Checks, Judged};
use crate::output::html::render;
use crate::output::report::Report;
use latfloor::record::Record;
use latfloor::term::document::Document;
use latfloor::term::units::plural;
use latfloor::term::{causes, matrix, summary};
use maud::html;

/// A run with no more cases than this is short enough to print whole.
const MOST_SHOWN_IN_FULL: usize = 20;

/// Its JSON has all of the record's keys, so that every command reads it as it reads a saved record.
#[derive(serde::Serialize)]
pub struct Summary<'a> {
    #[serde(flatten)]
    pub record: &'a Record,
    /// The record for the user's own terminal, which may name the programs that took CPU time.
    #[serde(skip)]
    pub with_names: &'a Record,
    #[serde(skip)]
    machines: &'a [ReferenceMachine],
    #[serde(skip)]
    judged: Option<&'a Judged<'a>>,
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
pub fn notices(record: &Record) -> Document {
    let mut document = Document::default();
    summary::warnings(record, &mut document);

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
    document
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
            machines,
            judged,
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

    fn answer(&self) -> Document {
        let describe = |record| brief::describe(record, self.machines);
        let mut answer = Document::default();
        answer.private(describe(self.with_names), describe(self.record));
        answer.append(versus_view::ratios(self.record));
        answer.append(self.judged.map(limits::view::answer).unwrap_or_default());

        if let count @ 1.. = self.record.warnings.len() as u64 {
            let warnings = plural(count, "warning");
            answer.chart(
                html! { p { "This run has " (warnings) ", which you will find below the chart." } },
            );
        }
        answer
    }

    fn in_brief(&self, lines: &[ShownCase]) -> Document {
        let mut document = Document::default();
        document.table(table::in_brief(self.record, lines));

        let warnings = notes::warnings_in_brief(&self.record.warnings, lines);
        if !warnings.is_empty() {
            document.facts(warnings.into_iter().map(|warning| ("Warning", warning)));
        }
        document
    }

    fn in_full(&self, lines: &[ShownCase]) -> Document {
        let record = self.record;
        let causes_and_notices = |record: &Record| {
            let mut document = Document::default();
            for case in &record.cases {
                document.append(causes::describe(case));
                document.append(matrix::describe(case));
            }
            document.append(notices(record));
            document
        };
        let mut details = Document::default();
        details.list("Notes", notes::all(lines));
        details.private(
            causes_and_notices(self.with_names),
            causes_and_notices(record),
        );

        let mut document = Document::default();
        document.chart(
            html! { (charts::overview(record)) (render(&notices(record))) h2 { "The run" } },
        );
        document.facts(header::facts(record));
        document.chart_or("", table::in_full(record, lines));
        let headlines = headlines::of(record, self.machines);
        document.append(beside_references::table(&headlines, self.machines));
        document.chart_or(charts::details(record), details);
        document
    }
}

impl Report for Summary<'_> {
    fn title(&self) -> (&'static str, String) {
        ("Latency floor", summary::machine(&self.record.host))
    }

    fn document(&self) -> Document {
        let lines = by_subject(self.record);
        let mut document = Document::default();
        if lines.len() <= MOST_SHOWN_IN_FULL {
            document.append(self.in_full(&lines));
        } else {
            document.details(self.in_brief(&lines), self.in_full(&lines));
        }
        document.lead_with(self.answer());
        document
    }
}
