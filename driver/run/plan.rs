//! What to run: which cases, with which arguments, for how long.

use crate::Outcome;
use crate::cli::Measuring;
use crate::suite::{PROBES, Suite};
use latfloor::error::Stop;
use latfloor::harness::catalogue::CaseInfo;
use latfloor::record::ProbeInfo;
use latfloor::speculation::Mitigation;
use std::time::Duration;

#[derive(Debug, Clone, Copy)]
pub struct Pace {
    pub rounds: u32,
    time_per_weight: Duration,
    fixed_time: Option<Duration>,
}

impl Pace {
    /// `docs/figures.md` shows why the time goes into more rounds and not into longer ones.
    pub fn new(measuring: &Measuring, interleaved: bool) -> Self {
        let (rounds, microseconds) = match (measuring.quick, measuring.thorough, interleaved) {
            (true, _, false) => (5, 3000),
            (true, _, true) => (6, 3000),
            (_, true, false) => (30, 90_000),
            (_, true, true) => (60, 30_000),
            (_, _, false) => (10, 18_000),
            (_, _, true) => (20, 12_000),
        };
        let rounds = measuring.rounds.map_or(rounds, |rounds| rounds as u32);
        Self {
            rounds,
            time_per_weight: Duration::from_micros(microseconds),
            fixed_time: measuring.conditions.time,
        }
    }

    pub fn time(&self, case: &CaseInfo) -> Duration {
        self.fixed_time
            .unwrap_or(self.time_per_weight * case.weight.clamp(1, 100))
    }
}

pub struct ProbePlan {
    pub info: ProbeInfo,
    /// For the probe and for its reference.
    pub arguments: Vec<String>,
    pub cases: Vec<CaseInfo>,
    /// Set if the probe could not even list its cases. `cases` then holds what was asked of it.
    pub broken: Option<Stop>,
}

fn probe_of(filter: &str) -> &str {
    filter.split('/').next().unwrap_or_default()
}

fn check_probe(name: &str) -> Outcome<()> {
    if PROBES.contains(&name) {
        Ok(())
    } else {
        Err(format!(
            "there is no probe '{name}'; choose from {}",
            PROBES.join(", ")
        ))
    }
}

/// Each `--set` as its probe, option and value.
fn settings(measuring: &Measuring) -> Outcome<Vec<[&str; 3]>> {
    let mut settings = Vec::new();
    for setting in &measuring.set {
        let parts = setting.split_once('=').and_then(|(name, value)| {
            name.split_once('.')
                .map(|(probe, option)| [probe, option, value])
        });
        let parts = parts.ok_or_else(|| {
            format!("--set {setting}: write it as PROBE.OPTION=VALUE, such as tcp.size=1024")
        })?;
        check_probe(parts[0])?;
        settings.push(parts);
    }
    Ok(settings)
}

fn options_for(suite: &Suite, probe: &str, settings: &[[&str; 3]]) -> Outcome<Vec<String>> {
    let ours: Vec<_> = settings
        .iter()
        .filter(|[name, ..]| *name == probe)
        .collect();
    if let Some(Ok(catalogue)) = (!ours.is_empty())
        .then(|| suite.catalogue(probe, &[]))
        .transpose()?
    {
        let known: Vec<&str> = catalogue
            .options
            .iter()
            .map(|option| option.name.as_str())
            .collect();
        if let Some([_, unknown, _]) = ours.iter().find(|[_, option, _]| !known.contains(option)) {
            let choices = if known.is_empty() {
                "it has none".into()
            } else {
                format!("choose from {}", known.join(", "))
            };
            return Err(format!(
                "--set: {probe} has no option '{unknown}'; {choices}"
            ));
        }
    }
    Ok(ours
        .iter()
        .map(|[_, option, value]| format!("--{option}={value}"))
        .collect())
}

/// Checks every argument, so that a wrong one is refused before anything is measured.
pub fn plan(
    suite: &Suite,
    measuring: &Measuring,
    mitigate: &[Mitigation],
) -> Outcome<Vec<ProbePlan>> {
    let filters = &measuring.filters;
    let conditions = &measuring.conditions;
    let settings = settings(measuring)?;
    filters
        .iter()
        .try_for_each(|filter| check_probe(probe_of(filter)))?;
    let mut common = vec![format!("--clock={}", conditions.clock.name())];
    common.extend(conditions.cpu.map(|cpu| format!("--cpu={cpu}")));
    common.extend(conditions.peer_cpu.map(|cpu| format!("--peer-cpu={cpu}")));
    common.extend(
        (!mitigate.is_empty()).then(|| format!("--mitigate={}", Mitigation::list(mitigate))),
    );
    let mut plans = Vec::new();
    for probe in PROBES {
        let asked: Vec<&String> = filters
            .iter()
            .filter(|filter| probe_of(filter) == probe)
            .collect();
        let options = options_for(suite, probe, &settings)?;
        let wanted = filters.is_empty() || !asked.is_empty();
        if !wanted && options.is_empty() {
            continue;
        }
        let arguments = [common.clone(), options].concat();
        let listing = suite
            .catalogue(probe, &arguments)
            .map_err(|refusal| format!("{probe}: {refusal}"))?;
        let named: Vec<&String> = asked
            .iter()
            .copied()
            .filter(|filter| *filter != probe)
            .collect();
        let whole = named.len() < asked.len() || named.is_empty();
        let plan = match listing {
            Ok(catalogue) => {
                let ids: Vec<&str> = catalogue
                    .cases
                    .iter()
                    .map(|case| case.id.as_str())
                    .collect();
                if let Some(unknown) = named.iter().find(|filter| !ids.contains(&filter.as_str())) {
                    return Err(format!(
                        "there is no case '{unknown}'; choose from {}",
                        ids.join(", ")
                    ));
                }
                let cases = catalogue
                    .cases
                    .into_iter()
                    .filter(|case| whole || named.contains(&&case.id))
                    .collect();
                ProbePlan {
                    info: catalogue.probe,
                    arguments,
                    cases,
                    broken: None,
                }
            }
            Err(stop) => {
                let mut ids = if whole {
                    vec![format!("{probe}/*")]
                } else {
                    named.into_iter().cloned().collect()
                };
                ids.sort();
                ids.dedup();
                let cases = ids
                    .into_iter()
                    .map(|id| CaseInfo {
                        id,
                        rust: true,
                        ..CaseInfo::default()
                    })
                    .collect();
                ProbePlan {
                    info: ProbeInfo {
                        name: probe.into(),
                        ..ProbeInfo::default()
                    },
                    arguments,
                    cases,
                    broken: Some(stop),
                }
            }
        };
        plans.extend(wanted.then_some(plan));
    }
    Ok(plans)
}
