//! Holding a record to limits. `docs/limits.md` explains the intervals.

pub mod bounds;
pub mod charts;
mod clusters;
pub mod deciding;
pub mod file;
pub mod json;
mod percentile;
pub mod rule;
#[cfg(test)]
mod tests;
pub mod view;

use crate::figure::case::missed_its_cache;
use crate::jobs::limits::rule::{Figure, Rule, Term};
use crate::store::selection::is_users_own;
use bounds::{Bounds, Unbounded};
use latfloor::record::{Case, Implementation, Notice, Record, Status};
use latfloor::statistics::estimate::USUAL_RISK;
use latfloor::statistics::sorting::Sorting;
use serde::Serialize;

/// A probe's option that the limits were written for.
#[derive(Debug, Clone)]
pub struct RequiredOption {
    /// The option as written: `PROBE.OPTION=VALUE`.
    pub text: String,
    /// The ids of the cases that it changes.
    pub ids: Vec<String>,
    /// Its key among a case's settings, which may leave out a default.
    pub key: String,
    pub value: u64,
    pub default: Option<u64>,
}

#[derive(Debug, Clone, Default)]
pub struct Limits {
    pub rules: Vec<Rule>,
    pub required_options: Vec<RequiredOption>,
}

/// From the best to the worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum LimitVerdict {
    Met,
    Undecided,
    Exceeded,
}

#[derive(Debug)]
pub struct Judgement<'a> {
    pub rule: &'a Rule,
    pub value: Option<f64>,
    pub low: f64,
    /// The upper bound, or else the id of the case that has none, and why.
    pub high: Result<f64, (&'a str, Unbounded)>,
    pub verdict: LimitVerdict,
    /// For a rule on a maximum, how long its case was watched. With several, the shortest time.
    pub watched_ns: Option<f64>,
    /// Whether it bounds averages of batches, which hide the tail of single operations.
    pub is_of_batches: bool,
    /// The background load that it was measured beside.
    pub load: Option<String>,
}

/// One record's judgements.
pub struct Judged<'a> {
    pub name: String,
    pub judgements: Vec<Judgement<'a>>,
}

impl Judged<'_> {
    pub fn verdict(&self) -> LimitVerdict {
        self.judgements
            .iter()
            .map(|judgement| judgement.verdict)
            .max()
            .unwrap_or(LimitVerdict::Undecided)
    }
}

impl RequiredOption {
    fn is_unmet_by(&self, case: &Case) -> bool {
        let used = case
            .settings
            .get(&self.key)
            .and_then(|value| value.as_u64())
            .or(self.default);
        self.ids.contains(&case.id) && used != Some(self.value)
    }
}

impl Limits {
    /// The id of every case that a rule names, each once.
    pub fn ids(&self) -> Vec<String> {
        let mut ids: Vec<String> = self
            .rules
            .iter()
            .flat_map(|rule| &rule.terms)
            .map(|term| term.id.clone())
            .collect();
        ids.order_by(Ord::cmp);
        ids.dedup();
        ids
    }

    fn bounds(&self, record: &Record, term: &Term, risk: f64) -> Bounds {
        let Some(case) = record.case(&term.id, Implementation::Rust) else {
            return Bounds::unknown(None, Unbounded::NotMeasured);
        };
        if case.status != Status::Ok {
            let why = Unbounded::NoResult {
                status: case.status,
                reason: case.reason.clone(),
            };
            return Bounds::unknown(None, why);
        }
        if let Some(required) = self
            .required_options
            .iter()
            .find(|required| required.is_unmet_by(case))
        {
            return Bounds::unknown(
                None,
                Unbounded::OtherOption {
                    option: required.text.clone(),
                },
            );
        }

        if missed_its_cache(record, case) {
            return Bounds::unknown(None, Unbounded::MissedCache);
        }

        let mut bounds = bounds::of(case, term.figure, risk);
        if case.batch > 1 && term.figure.is_of_tail() && is_users_own(&case.id) {
            // Some call took at least as long as its batch's average, and no more can be said.
            bounds.high = Err(Unbounded::Batched);
            if term.figure != Figure::Max {
                bounds = Bounds::unknown(None, Unbounded::Batched);
            }
        }
        // A round that hung may have been the slowest of all.
        if case.had_trouble() {
            bounds.high = Err(Unbounded::LostWork);
        }
        let is_of_memory = |warning: &Notice| {
            ["tmpfs", "no-device"].contains(&&*warning.code)
                && warning.case.as_ref() == Some(&case.id)
        };
        if record.warnings.iter().any(is_of_memory) {
            bounds.high = Err(Unbounded::NoDisk);
        }
        if record.partial && term.figure == Figure::Max {
            bounds.high = Err(Unbounded::Interrupted);
        }
        bounds
    }

    fn judge_rule<'a>(&self, record: &Record, rule: &'a Rule, risk: f64) -> Judgement<'a> {
        let mut value = Some(0.0);
        let mut low = 0.0;
        let mut high = Ok(0.0);
        for term in &rule.terms {
            // A Bonferroni correction over the terms makes the interval of the sum valid however
            // they are correlated.
            let bounds = self.bounds(record, term, risk / rule.terms.len() as f64);
            value = value
                .zip(bounds.value)
                .map(|(sum, value)| sum + term.factor * value);
            low += term.factor * bounds.low;
            let own_high = bounds.high.map_err(|why| (term.id.as_str(), why));
            high = high.and_then(|sum| Ok(sum + term.factor * own_high?));
        }

        let verdict = match high {
            _ if !rule.allows(low) => LimitVerdict::Exceeded,
            Ok(high) if rule.allows(high) => LimitVerdict::Met,
            _ => LimitVerdict::Undecided,
        };
        let is_batched = |term: &Term| {
            term.figure != Figure::Floor
                && record
                    .case(&term.id, Implementation::Rust)
                    .is_some_and(|case| case.batch > 1)
        };
        let maxima = rule.terms.iter().filter(|term| term.figure == Figure::Max);
        let watched = maxima
            .filter_map(|term| bounds::watched_ns(record.case(&term.id, Implementation::Rust)?));
        Judgement {
            rule,
            value,
            low,
            high,
            verdict,
            watched_ns: watched.reduce(f64::min),
            load: record.run.as_ref().and_then(|run| run.load.clone()),
            is_of_batches: rule.terms.iter().any(is_batched),
        }
    }

    /// Judges every rule. A run that could have stopped at any of several interim analyses gets a
    /// Bonferroni correction for their number.
    pub fn judge(&self, record: &Record) -> Vec<Judgement<'_>> {
        let looks = record
            .run
            .as_ref()
            .and_then(|run| run.looks)
            .unwrap_or(1)
            .max(1);
        let risk = USUAL_RISK / f64::from(looks);
        self.rules
            .iter()
            .map(|rule| self.judge_rule(record, rule, risk))
            .collect()
    }
}
