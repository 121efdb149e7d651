//! What took the time from a tail that exceeded its limit, where a record shows it.

use super::Limits;
use super::blame::{self, Share};
use super::rule::{Basis, LimitUnit, Rule};
use crate::figure::lookup::WATCHERS;
use crate::measure::request::{Configuration, Effort, Request};
use crate::measure::session::Session;
use latfloor::harness::events::Events;
use latfloor::record::{Case, Culprit, DiskActivity, Implementation, Record};
use latfloor::term::causes::title;
use latfloor::term::note;
use latfloor::term::units::{memory, time};
use std::time::Duration;

/// It spins, and so meets whatever takes a CPU.
const WATCHER: &str = WATCHERS[0];
const TIME_TO_SEARCH: Duration = Duration::from_secs(3);
/// Less than this of the delays is not worth naming.
const LEAST_SHARE: f64 = 0.2;

fn cases<'a>(rule: &'a Rule, record: &'a Record) -> impl Iterator<Item = &'a Case> {
    let tails = rule.terms.iter().filter(|term| term.basis.is_of_tail());
    tails.filter_map(|term| record.case(&term.id, Implementation::Rust))
}

/// No delay is to blame for such a case.
fn is_usually_over(rule: &Rule, case: &Case) -> bool {
    let typical = case
        .ns
        .and_then(|ns| ns.p50)
        .filter(|_| case.kind.makes_samples());
    rule.unit == LimitUnit::Ns && typical > Some(rule.limit)
}

fn disk_writer(disk: &DiskActivity) -> Option<String> {
    let writer = blame::other_traffic(disk)?.writer?;
    let name = title(&writer.culprit);
    Some(format!(
        "{name} wrote {} meanwhile",
        memory(writer.bytes as f64)
    ))
}

/// Those behind delays that were long enough, and came often enough, to make the figure `value`.
fn culprits(rule: &Rule, value: f64, record: &Record) -> Option<String> {
    let searched = cases(rule, record).chain(record.case(WATCHER, Implementation::Rust));
    let report = searched.filter_map(Case::cause_report).next()?;
    let lost_to = |culprit: &Culprit| {
        let own = report
            .causes
            .iter()
            .filter(|cause| cause.culprit == *culprit);
        own.map(|cause| cause.lost_ns).sum::<f64>()
    };

    let (least_ns, least_share_of_time) = match rule.terms[0].basis {
        Basis::TimeLost => (0.0, value / 1e9 / 4.0),
        Basis::StallRate => (1e6, 0.0),
        Basis::Percentile(share) => (value / 2.0, (1.0 - share) / 2.0),
        Basis::Floor | Basis::Max => (value / 2.0, 0.0),
    };
    let mut named = blame::shares(report, least_ns);
    named.retain(|share| {
        share.of_time >= LEAST_SHARE
            && lost_to(share.culprit) >= least_share_of_time * report.causes_observed_ns
    });
    (!named.is_empty()).then(|| {
        format!(
            "in a search of {} afterwards, the longest delays were due to {}",
            time(report.causes_observed_ns),
            Vec::from_iter(named.iter().map(Share::text)).join(" and ")
        )
    })
}

/// `None` if the rule is not on a tail, or nothing was seen.
pub fn of(rule: &Rule, value: f64, record: &Record) -> Option<String> {
    let first = cases(rule, record).next()?;
    let quota = record
        .activity
        .was_throttled()
        .then(|| "a CPU quota stopped the run".to_owned());
    // A sync waits for its disk, and not for a CPU.
    let others = match &first.disk {
        Some(disk) => disk_writer(disk),
        None if is_usually_over(rule, first) => None,
        None => culprits(rule, value, record),
    };
    let all = Vec::from_iter(quota.into_iter().chain(others));
    (!all.is_empty()).then(|| all.join(", and "))
}

/// Adds a search for causes to a run that has none, if a tail measured over its limit. `request` and `configuration`
/// are those of the run.
pub fn search_if_exceeded(
    limits: &Limits,
    record: &mut Record,
    request: Request,
    configuration: &Configuration,
) {
    let judgements = limits.judge(std::slice::from_ref(record));
    let mut exceeded = judgements
        .iter()
        .filter(|it| it.sum.over(it.rule).is_some());
    let is_wanted = exceeded.any(|it| {
        cases(it.rule, record).any(|case| case.disk.is_none() && !is_usually_over(it.rule, case))
    });
    let has_one = record
        .cases
        .iter()
        .any(|case| case.cause_report().is_some());
    if !is_wanted || has_one || record.partial || request.conditions.causes.is_some() {
        return;
    }

    let mut request = Request {
        filters: vec![WATCHER.into()],
        effort: Effort::Quick,
        conditions: request.conditions,
        settings: request.settings,
        load_cpus: request.load_cpus,
        skips_references: true,
        ..Request::default()
    };
    request.settings.retain(|it| it.starts_with("jitter."));
    request.conditions.time = None;
    request.conditions.causes = Some(TIME_TO_SEARCH);
    request.conditions.events = Events::None;
    let configurations = [Configuration {
        own_cases: Default::default(),
        ..configuration.clone()
    }];

    note("A tail is over its limit. Looking for what takes the time.");
    let searched = match Session::new(&request, &configurations) {
        Ok(session) => session.measure().remove(0),
        Err(why) => {
            return note(&format!(
                "warning: there is no search for causes, because {why}"
            ));
        }
    };
    for case in searched
        .cases
        .into_iter()
        .filter(|case| case.cause_report().is_some())
    {
        match record.cases.iter_mut().find(|known| known.id == WATCHER) {
            Some(known) => known.add_causes(case.stalls),
            None => {
                record.cases.push(case);
                record.probes.extend(searched.probes.clone());
            }
        }
    }
}
