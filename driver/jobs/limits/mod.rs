//! Holding the runs of a machine to limits. `docs/limits.md` explains the intervals.

pub mod blame;
pub mod causes;
mod charts;
mod clusters;
pub mod deciding;
mod file;
mod intervals;
pub mod loading;
mod percentile;
mod report;
pub mod rule;
#[cfg(test)]
mod tests;
pub mod view;

use crate::figure::case::{missed_its_cache, reached_no_disk};
use crate::figure::cases::Measured;
use crate::figure::identity::Identity;
use crate::store::selection::is_users_own;
use intervals::{Interval, Unbounded};
use latfloor::record::{Case, Implementation, Record, Status};
use latfloor::statistics::estimate::USUAL_RISK;
pub use report::{Checks, Judged};
use rule::{Basis, Rule, Term};
use serde::Serialize;
use std::collections::BTreeSet;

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
    /// That of the sum of its terms.
    pub sum: Interval,
    pub verdict: LimitVerdict,
    /// How many runs have its case. With several, the fewest.
    pub runs: usize,
    /// For a rule on a tail, how long its case was watched. With several, the shortest time.
    pub watched_ns: Option<f64>,
    /// How long the runs took in which it was watched.
    pub runs_ns: f64,
    /// For a tail that measured over its limit, what took the time.
    pub cause: Option<String>,
    /// Whether it bounds averages of batches, which hide the tail of single operations.
    pub is_of_batches: bool,
    /// The background load that it was measured beside.
    pub load: Option<String>,
}

impl Judgement<'_> {
    /// Why it is undecided, if it is.
    pub fn reason(&self) -> Option<String> {
        (self.verdict == LimitVerdict::Undecided).then(|| match &self.sum.high {
            Ok(_) => {
                "the limit lies within the interval, which a longer run or --pool would narrow"
                    .into()
            }
            Err(unbounded) => unbounded.reason.clone(),
        })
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
        let terms = self.rules.iter().flat_map(|rule| &rule.terms);
        Vec::from_iter(BTreeSet::from_iter(terms.map(|term| term.id.clone())))
    }

    /// Why the case of this run has no figure that a rule may use.
    fn unfitness(&self, (record, case): Measured) -> Option<String> {
        let mut required = self.required_options.iter();
        if case.status != Status::Ok {
            let why = case.reason.as_ref().map(|why| format!(": {why}"));
            Some(format!("is {}{}", case.status, why.unwrap_or_default()))
        } else if let Some(unmet) = required.find(|option| option.is_unmet_by(case)) {
            Some(format!("was not measured with {}", unmet.text))
        } else {
            missed_its_cache(record, case)
                .then(|| "missed the cache that it is meant to measure; run it again".into())
        }
    }

    /// The runs that have a fit figure of the case, or else why there are none.
    fn runs_of<'a>(&self, id: &str, records: &'a [Record]) -> Result<Vec<Measured<'a>>, String> {
        let fit =
            Vec::from_iter(with_case(id, records).filter(|run| self.unfitness(*run).is_none()));
        let Some((_, first)) = fit.first() else {
            let why = with_case(id, records).find_map(|run| self.unfitness(run));
            return Err(why.unwrap_or("was not measured".into()));
        };

        let is_alike = |(_, case): &Measured| {
            Identity::of(case) == Identity::of(first) && case.batch == first.batch
        };
        if !fit.iter().all(is_alike) {
            return Err(
                "has other settings or timed code in some runs; pool only those that are alike"
                    .into(),
            );
        }
        Ok(fit)
    }

    fn judge_rule<'a>(&self, records: &[Record], rule: &'a Rule, risk: f64) -> Judgement<'a> {
        // A Bonferroni correction over the terms makes the interval of the sum valid however
        // they are correlated.
        let risk = risk / rule.terms.len() as f64;
        let mut sum = Interval::ZERO;
        let mut watched = Vec::new();
        let mut is_of_batches = false;
        let mut fewest_runs = records.len();
        for term in &rule.terms {
            let runs = match self.runs_of(&term.id, records) {
                Ok(runs) => runs,
                Err(why) => {
                    sum.add(term, Interval::unknown(None, Unbounded::lasting(&why)));
                    continue;
                }
            };
            sum.add(term, interval(records, &runs, term, risk));
            fewest_runs = fewest_runs.min(runs.len());

            is_of_batches |= term.basis != Basis::Floor && runs[0].1.batch > 1;
            if term.basis.is_of_tail() {
                let each = runs
                    .iter()
                    .filter_map(|(_, case)| intervals::watched_ns(case, term.basis));
                watched.extend(each.reduce(|sum, ns| sum + ns));
            }
        }

        let verdict = match sum.high {
            _ if !rule.allows(sum.low) => LimitVerdict::Exceeded,
            Ok(high) if rule.allows(high) => LimitVerdict::Met,
            _ => LimitVerdict::Undecided,
        };
        let mut latest_first = records.iter().rev();
        let cause = latest_first.find_map(|record| causes::of(rule, sum.over(rule)?, record));
        let whose = if records.len() > 1 {
            "in one of the runs, "
        } else {
            ""
        };
        let watching = with_case(&rule.terms[0].id, records);
        Judgement {
            rule,
            verdict,
            watched_ns: watched.into_iter().reduce(f64::min),
            runs_ns: watching
                .map(|(record, _)| record.duration_ms as f64 * 1e6)
                .sum(),
            cause: cause.map(|cause| format!("{whose}{cause}")),
            runs: fewest_runs,
            load: records.first().and_then(Record::load).map(String::from),
            is_of_batches,
            sum,
        }
    }

    /// Judges every rule on the runs of one machine together. A run that could have stopped at any of several interim
    /// analyses gets a Bonferroni correction for their number.
    pub fn judge(&self, records: &[Record]) -> Vec<Judgement<'_>> {
        let looks = records
            .iter()
            .filter_map(|record| record.run.as_ref()?.looks);
        let risk = USUAL_RISK / f64::from(looks.fold(1, u32::max));
        self.rules
            .iter()
            .map(|rule| self.judge_rule(records, rule, risk))
            .collect()
    }
}

/// The interval of a term from its fit `runs`, without the upper bound if the records cast doubt on that.
fn interval(records: &[Record], runs: &[Measured], term: &Term, risk: f64) -> Interval {
    let id = &term.id;
    let is_of_tail = term.basis.is_of_tail();
    let mut interval = intervals::of(runs, term.basis, risk);

    let mut doubt = None;
    if is_of_tail && runs[0].1.batch > 1 && is_users_own(id) {
        doubt = Some(
            "was timed in batches, whose averages hide a slow call; run it with --set call.batch=1",
        );
        // Some call took at least as long as its batch's average, and no more can be said.
        if term.basis != Basis::Max {
            interval.value = None;
            interval.low = 0.0;
        }
    }
    // A round that hung may have been the slowest of all.
    if with_case(id, records).any(|(_, case)| case.had_trouble()) {
        doubt = Some("failed in some rounds, or lost them");
    }
    if runs.iter().any(|(record, _)| reached_no_disk(record, id)) {
        doubt = Some("reached no disk; name a folder on one");
    }
    if is_of_tail && runs.iter().all(|(record, _)| record.partial) {
        doubt = Some("was not watched for as long as asked, because the run was interrupted");
    }

    if let Some(doubt) = doubt {
        interval.high = Err(Unbounded::lasting(doubt));
    }
    interval
}

fn with_case<'a>(id: &str, records: &'a [Record]) -> impl Iterator<Item = Measured<'a>> {
    let of = move |record: &'a Record| Some((record, record.case(id, Implementation::Rust)?));
    records.iter().filter_map(of)
}
