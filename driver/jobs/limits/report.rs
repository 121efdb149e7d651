//! The verdicts of some records, and the exit status that follows from them.

use super::rule::LimitUnit;
use super::{Judgement, LimitVerdict, Limits, charts, view};
use crate::output::report::{Form, Report};
use latfloor::record::{Record, rounded};
use latfloor::system::exit::Exit;
use latfloor::term::document::Document;
use serde::Serialize;

/// The judgements of one record, or of one machine's.
pub struct Judged<'a> {
    pub name: String,
    pub runs: usize,
    pub judgements: Vec<Judgement<'a>>,
}

/// One rule in one record, as `--json` has it.
#[derive(Serialize)]
struct Entry<'a> {
    record: &'a str,
    runs: usize,
    rule: &'a str,
    verdict: LimitVerdict,
    ns: Option<f64>,
    value: Option<f64>,
    low: f64,
    high: Option<f64>,
    watched_ns: Option<f64>,
    limit: f64,
    covers: Option<f64>,
    unit: LimitUnit,
    reason: Option<String>,
    cause: Option<&'a str>,
}

impl<'a> Judged<'a> {
    pub fn new(name: String, limits: &'a Limits, runs: &[Record]) -> Self {
        Self {
            name,
            runs: runs.len(),
            judgements: limits.judge(runs),
        }
    }

    pub fn verdict(&self) -> LimitVerdict {
        let verdicts = self.judgements.iter().map(|judgement| judgement.verdict);
        verdicts.max().unwrap_or(LimitVerdict::Undecided)
    }

    fn entries(&self) -> Vec<Entry<'_>> {
        let mut entries = Vec::new();
        for judgement in &self.judgements {
            let rule = judgement.rule;
            let value = judgement.sum.value.map(rounded);
            entries.push(Entry {
                record: &self.name,
                runs: judgement.runs,
                rule: &rule.text,
                verdict: judgement.verdict,
                ns: value.filter(|_| rule.unit != LimitUnit::StallsASecond),
                value,
                low: rounded(judgement.sum.low),
                high: judgement.sum.high.as_ref().ok().copied().map(rounded),
                watched_ns: judgement.watched_ns.map(rounded),
                limit: rule.limit,
                covers: rule.share_covered().map(rounded),
                unit: rule.unit,
                reason: judgement.reason(),
                cause: judgement.cause.as_deref(),
            });
        }
        entries
    }
}

#[derive(Serialize)]
pub struct Checks<'a> {
    limits: Vec<Entry<'a>>,
    #[serde(skip)]
    records: &'a [Judged<'a>],
}

impl<'a> Checks<'a> {
    pub fn new(records: &'a [Judged]) -> Self {
        let limits = records.iter().flat_map(Judged::entries).collect();
        Self { limits, records }
    }

    pub fn exit(&self) -> Exit {
        match self.records.iter().map(Judged::verdict).max() {
            None | Some(LimitVerdict::Met) => Exit::Measured,
            Some(LimitVerdict::Undecided) => Exit::Failed,
            Some(LimitVerdict::Exceeded) => Exit::Regression,
        }
    }
}

impl Report for Checks<'_> {
    fn title(&self) -> (&'static str, String) {
        ("Limits", view::counted(self.records))
    }

    fn document(&self, form: Form) -> Document {
        let mut document = view::describe(self.records);
        if form.has_charts() {
            document.chart(charts::against_limits(self.records));
        }
        document
    }
}
