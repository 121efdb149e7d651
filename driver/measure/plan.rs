//! What to run: which cases, with which arguments. Every argument is checked here, so that a wrong
//! one is refused before anything is measured.

use super::job::{Job, JobState};
use super::load::{self, Load};
use super::request::{Configuration, Request};
use super::settings::Settings;
use super::side::Side;
use super::suite::{all_probes, check_probe};
use crate::refusal::Checked;
use crate::store::selection::{is_chosen, is_users_own, selects};
use latfloor::error::Stop;
use latfloor::floor::CoreKind;
use latfloor::harness::catalogue::{CaseInfo, Catalogue};
use latfloor::record::probe_of;
use latfloor::system::placement::Machine;
use latfloor::system::speculation::Mitigation;
use std::collections::BTreeSet;
use std::path::PathBuf;

#[derive(PartialEq)]
pub enum References {
    In(PathBuf),
    NotFound,
    /// Interleaved sides run the probes only, and so does a run for limits alone.
    Unwanted,
}

/// One side for each configuration, with its jobs.
pub fn sides(
    request: &Request,
    configurations: &[Configuration],
    references: &References,
    core: CoreKind,
) -> Checked<Vec<Side>> {
    for filter in &request.filters {
        check_probe(probe_of(filter))?;
    }

    let machine = Machine::this();
    let load_cpus = request
        .load_cpus
        .as_ref()
        .map(|list| machine.select("--load-cpus", list));
    let load_cpus = load_cpus.transpose()?;

    let mut sides = Vec::new();
    let mut offered = Vec::new();
    for configuration in configurations {
        let planner = Planner {
            request,
            configuration,
            references,
            usable_cpus: &machine.usable,
            load_cpus: load_cpus.as_deref(),
        };
        let texts = [&request.settings[..], &configuration.settings].concat();
        let settings = Settings::parse(&texts)?;
        let mut side = Side::new(sides.len(), Vec::new(), core);
        for probe in all_probes().filter(|probe| !configuration.suite.lacks(probe)) {
            let options = settings.options_for(&configuration.suite, probe)?;
            offered.extend(planner.add_probe(&mut side, probe, options)?);
        }
        sides.push(side);
    }

    for filter in &request.filters {
        check_offered(filter, &offered)?;
    }
    Ok(sides)
}

/// Another build may lack what was asked for, but some side must have it.
fn check_offered(filter: &str, offered: &[String]) -> Checked {
    let probe = probe_of(filter);
    let mut choices: Vec<&str> = Vec::new();
    for id in offered {
        if selects(filter, id) {
            return Ok(());
        }
        if probe_of(id) == probe && !choices.contains(&id.as_str()) {
            choices.push(id);
        }
    }

    Err(if !choices.is_empty() {
        format!(
            "there is no case '{filter}'; choose from {}",
            choices.join(", ")
        )
    } else if is_users_own(filter) {
        format!("there is no case '{filter}' until you give one, with --{probe}")
    } else {
        format!("no side's build has lat-{probe}")
    })
}

struct Planner<'a> {
    request: &'a Request,
    configuration: &'a Configuration,
    references: &'a References,
    usable_cpus: &'a [usize],
    load_cpus: Option<&'a [usize]>,
}

impl Planner<'_> {
    /// Returns the ids that the probe offers, if any of them is wanted. Its `options` are checked in any case.
    fn add_probe(
        &self,
        side: &mut Side,
        probe: &str,
        options: Vec<String>,
    ) -> Checked<Vec<String>> {
        let filters = &self.request.filters;
        let wanted = filters.is_empty() && !is_users_own(probe)
            || filters.iter().any(|filter| probe_of(filter) == probe);
        let mut offered = Vec::new();
        if !wanted && options.is_empty() {
            return Ok(offered);
        }

        let arguments = [
            self.common_arguments(),
            self.configuration.own_cases.arguments_for(probe),
            options,
        ]
        .concat();
        let listing = self.configuration.suite.catalogue(probe, &arguments);
        let listing = listing.map_err(|refusal| format!("{probe}: {refusal}"))?;
        if !wanted {
            return Ok(offered);
        }
        let broken = listing.as_ref().err().cloned();
        let catalogue = listing.unwrap_or_else(|_| self.stand_in(probe));

        side.observations.record.probes.push(catalogue.probe);
        for info in catalogue.cases {
            offered.push(info.id.clone());
            if let Some(group) = self.asked_for_as(&info.id) {
                let job = self.job(info, group, &arguments);
                let reference = self.reference_job(&job);
                match &broken {
                    Some(stop) => side.jobs.push(JobState::stopped(job, stop)),
                    None if job.info.rust => side.jobs.push(JobState::new(job)),
                    None => {}
                }
                side.jobs.extend(reference);
            }
        }
        Ok(offered)
    }

    /// The id under which a case was asked for, if this side is to run it.
    fn asked_for_as(&self, id: &str) -> Option<String> {
        let stand_ins = &self.configuration.stand_ins;
        let asked = match stand_ins.iter().find(|pair| pair.contains(&id)) {
            Some([replaced, _]) if *replaced == id => return None,
            Some([replaced, _]) => replaced,
            None => id,
        };
        is_chosen(&self.request.filters, asked).then(|| asked.into())
    }

    fn common_arguments(&self) -> Vec<String> {
        let conditions = &self.request.conditions;
        let mitigate = &self.configuration.mitigate;
        let (cpu, peer_cpu) = match self.configuration.cpu {
            None => (conditions.cpu, conditions.peer_cpu),
            moved_to => (moved_to, None),
        };
        let mut arguments = Vec::from_iter(cpu.map(|cpu| format!("--cpu={cpu}")));
        arguments.extend(peer_cpu.map(|cpu| format!("--peer-cpu={cpu}")));
        if !mitigate.is_empty() {
            arguments.push(format!("--mitigate={}", Mitigation::list(mitigate)));
        }
        arguments
    }

    /// For a probe that can't even list its cases: what was asked of it.
    fn stand_in(&self, probe: &str) -> Catalogue {
        let mut ids = BTreeSet::from_iter(self.request.filters.clone());
        ids.retain(|filter| probe_of(filter) == probe);
        if ids.remove(probe) || ids.is_empty() {
            ids.insert(format!("{probe}/*"));
        }

        let case = |id| CaseInfo {
            id,
            ..CaseInfo::default()
        };
        let mut catalogue = Catalogue::default();
        catalogue.probe.name = probe.into();
        catalogue.cases.extend(ids.into_iter().map(case));
        catalogue
    }

    fn job(&self, info: CaseInfo, group: String, arguments: &[String]) -> Job {
        let place = |load| {
            let named = if load == Load::Awake {
                Some(&info.cpus[..])
            } else {
                self.load_cpus
            };
            load::place(named, self.usable_cpus, &info.cpus)
        };
        Job {
            load: self.configuration.load.map(place),
            group: if info.is_users_own() {
                info.probe().into()
            } else {
                group
            },
            info,
            arguments: arguments.into(),
            clock: self.request.conditions.clock,
            ..Job::default()
        }
    }

    fn reference_job(&self, probes_job: &Job) -> Option<JobState> {
        let info = &probes_job.info;
        let name = info.reference.as_ref()?;
        let job = |path| Job {
            reference: Some(path),
            ..probes_job.clone()
        };
        let needs = info.reference_needs.as_deref().unwrap_or("a C compiler");
        let not_built =
            Stop::Unsupported(format!("its reference is not built; that needs {needs}"));
        let is_the_only_way = !info.rust && self.request.filters.contains(&info.id);

        let stop = match self.references {
            References::In(folder) if folder.join(name).is_file() => {
                return Some(JobState::new(job(folder.join(name))));
            }
            References::In(_) => not_built,
            _ if !is_the_only_way => return None,
            References::NotFound => not_built,
            References::Unwanted => {
                Stop::unsupported("it exists only as a reference; use latfloor run")
            }
        };
        Some(JobState::stopped(job(name.into()), &stop))
    }
}
