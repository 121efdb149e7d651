//! Gathering the user's rules and options, and checking them against what the probes can do.

use super::file::{self, Declaration, Written};
use super::rule::{Basis, Rule, Term};
use super::{Limits, RequiredOption};
use crate::figure::lookup::WATCHERS;
use crate::measure::settings::{self, Settings};
use crate::measure::suite::Suite;
use crate::refusal::Checked;
use crate::store::selection::{is_users_own, unswept};
use latfloor::harness::catalogue::CaseInfo;
use latfloor::record::{SweptUnit, probe_of};
use std::collections::BTreeMap;
use std::path::PathBuf;

const MOST_TERMS: usize = 1000;

/// Each probe's cases, since asking for them starts a process.
type CasesByProbe = BTreeMap<String, Vec<CaseInfo>>;

fn check_term(suite: &Suite, known: &mut CasesByProbe, term: &Term) -> Checked {
    let id = unswept(&term.id);
    let probe = probe_of(id);
    // Only a record can tell whether it has a case of the user's own.
    if is_users_own(id) {
        return Ok(());
    }
    if !known.contains_key(probe) {
        let mut cases = suite.plain_catalogue(probe)?.cases;
        cases.retain(|case| case.rust);
        known.insert(probe.into(), cases);
    }

    let cases = &known[probe];
    let Some(case) = cases.iter().find(|case| case.id == id) else {
        let ids = Vec::from_iter(cases.iter().map(|case| case.id.as_str()));
        return Err(format!(
            "there is no case '{id}'; choose from {}",
            ids.join(", ")
        ));
    };

    match (term.basis, case.kind.makes_samples()) {
        (Basis::Floor, false) => Err(format!(
            "{id} has no floor; choose from stall_rate, time_lost, max"
        )),
        (Basis::TimeLost, true) => Err(format!("{id} has no time lost; jitter/gaps does")),
        (Basis::StallRate, _) if !WATCHERS.contains(&id) => Err(format!(
            "{id} has no stall rate; choose from {}",
            WATCHERS.join(", ")
        )),
        _ => Ok(()),
    }
}

/// `None` for an option that a record does not hold, such as a folder, which need not exist here.
fn required_option(suite: &Suite, text: &String) -> Checked<Option<RequiredOption>> {
    let (probe, rest) = text.split_once('.').unwrap_or_default();
    let (name, value) = rest.split_once('=').unwrap_or_default();
    let arguments = Settings::parse(std::slice::from_ref(text))?.options_for(suite, probe)?;

    let catalogue = suite.plain_catalogue(probe)?;
    let option = catalogue.options.iter().find(|option| option.name == name);
    let Some((option, unit)) = option.zip(option.and_then(settings::unit_of)) else {
        return Ok(None);
    };
    let _ = suite.catalogue(probe, &arguments)?;
    Ok(Some(RequiredOption {
        text: text.clone(),
        ids: catalogue.ids_changed_by(option),
        key: if unit == SweptUnit::Ns {
            format!("{name}_ns")
        } else {
            name.into()
        },
        value: settings::read(value, unit)?,
        default: option
            .default
            .as_ref()
            .and_then(|text| settings::read(text, unit).ok()),
    }))
}

/// Reads the limits, and the options that their files set. An option that is also in
/// `overridden` is left out.
pub fn load(
    files: &[PathBuf],
    typed: &[String],
    overridden: &[String],
) -> Checked<(Limits, Vec<String>)> {
    let mut all = Written::default();
    for path in files {
        let written = file::read(path)?;
        all.rules.extend(written.rules);
        all.options.extend(written.options);
    }
    all.rules.extend(typed.iter().map(|text| Declaration {
        text: text.clone(),
        place: format!("--max '{text}'"),
    }));
    let terms: usize = all
        .rules
        .iter()
        .map(|rule| rule.text.split('+').count())
        .sum();
    if terms > MOST_TERMS {
        return Err(format!(
            "the rules have {terms} terms in all, and the limit is {MOST_TERMS}"
        ));
    }
    let name = |text: &str| text.split('=').next().map(str::to_owned);
    all.options.retain(|option| {
        overridden
            .iter()
            .all(|other| name(other) != name(&option.text))
    });

    let suite = Suite::new(None, None)?;
    let mut limits = Limits::default();
    let mut known = CasesByProbe::new();
    for Declaration { text, place } in &all.rules {
        let locate = |why| format!("{place}: {why}");
        let rule = Rule::parse(text).map_err(locate)?;
        for term in &rule.terms {
            check_term(&suite, &mut known, term).map_err(locate)?;
        }
        limits.rules.push(rule);
    }
    for Declaration { text, place } in &all.options {
        if let Some(other) = all
            .options
            .iter()
            .find(|other| name(&other.text) == name(text) && other.text != *text)
        {
            return Err(format!(
                "{place}: {} gives this option another value; use the two files one at a time",
                other.place
            ));
        }
        limits
            .required_options
            .extend(required_option(&suite, text).map_err(|why| format!("{place}: {why}"))?);
    }
    Ok((
        limits,
        all.options.into_iter().map(|option| option.text).collect(),
    ))
}
