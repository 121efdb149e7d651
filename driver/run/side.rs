//! One configuration of a run, and the record that its rounds add up to.

use super::load::{self, Generator, Load};
use super::merge::Merged;
use super::plan::{self, Pace};
use super::{process, raw};
use crate::Outcome;
use crate::cli::Measuring;
use crate::suite::Suite;
use latfloor::error::{Result, Stop};
use latfloor::harness::catalogue::CaseInfo;
use latfloor::harness::events::Events;
use latfloor::placement::Machine;
use latfloor::record::{self, Implementation, Record, Status, Warning};
use latfloor::speculation::Mitigation;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

const TIME_FOR_EVENTS: Duration = Duration::from_millis(10);
/// The driver makes these anew, for the run as a whole.
const WARNINGS_ABOUT_ONE_ROUND: [&str; 5] = [
    "few-samples",
    "cpu-quota",
    "coarse-clock",
    "costly-clock",
    "partial",
];

pub struct Configuration {
    /// Empty where there is only one side.
    pub name: String,
    pub suite: Suite,
    pub mitigate: Vec<Mitigation>,
    pub load: Option<Load>,
}

/// One case in one implementation.
pub struct Job {
    pub info: CaseInfo,
    probe: String,
    arguments: Vec<String>,
    reference: Option<PathBuf>,
    pub merged: Merged,
}

pub struct Side {
    suite: Suite,
    generator: Option<Generator>,
    pub jobs: Vec<Job>,
    record: Record,
    clocks: Vec<record::Clock>,
    reference_compiler: Option<String>,
}

impl Side {
    /// `references` is `None` for a run of the Rust probes only, and `Some(None)` where none were
    /// found.
    pub fn new(
        configuration: &Configuration,
        measuring: &Measuring,
        references: Option<Option<&Path>>,
    ) -> Outcome<Self> {
        let machine = Machine::this();
        let load_cpus = measuring
            .load_cpus
            .as_ref()
            .map(|list| machine.select("--load-cpus", list))
            .transpose()?;
        let mut record = Record::begin();
        let mut jobs = Vec::new();
        for plan in plan::plan(&configuration.suite, measuring, &configuration.mitigate)? {
            for info in &plan.cases {
                let mut add = |implementation, reference, stop: Option<Stop>| {
                    let mut merged = Merged::new(info.blank(implementation));
                    merged.case.load = configuration
                        .load
                        .map(|_| load::place(load_cpus.as_deref(), &machine.usable, &info.cpus));
                    stop.inspect(|stop| merged.stop(stop));
                    jobs.push(Job {
                        info: info.clone(),
                        probe: plan.info.name.clone(),
                        arguments: plan.arguments.clone(),
                        reference,
                        merged,
                    });
                };
                if info.rust {
                    add(Implementation::Rust, None, plan.broken.clone());
                }
                let asked_by_name = measuring.filters.contains(&info.id);
                let path = references
                    .flatten()
                    .zip(info.reference.as_ref())
                    .map(|(folder, program)| folder.join(program));
                if path.is_some() || !info.rust && asked_by_name {
                    let needs = info.reference_needs.as_deref().unwrap_or("a C compiler");
                    let missing = match references {
                        Some(_) => Stop::Unsupported(format!(
                            "its reference is not built; that needs {needs}"
                        )),
                        None => {
                            Stop::unsupported("it exists only as a reference; use latfloor run")
                        }
                    };
                    let path = path.filter(|path| path.is_file());
                    add(
                        Implementation::C,
                        path.clone(),
                        path.is_none().then_some(missing),
                    );
                }
            }
            record.probes.push(plan.info);
        }
        let names = [
            measuring.label.as_deref(),
            Some(configuration.name.as_str()).filter(|name| !name.is_empty()),
        ];
        record.label = names
            .into_iter()
            .flatten()
            .map(String::from)
            .reduce(|label, side| format!("{label} ({side})"));
        let load = configuration.load.map(|load| load.name().into());
        let wrapper = configuration.suite.wrapper_name();
        record.run = Some(record::Run {
            load,
            wrapper,
            ..record::Run::default()
        });
        let generator = configuration
            .load
            .map(Generator::new)
            .transpose()
            .map_err(|stop| format!("--load: {}", stop.reason()))?;
        Ok(Self {
            suite: configuration.suite.clone(),
            generator,
            jobs,
            record,
            clocks: Vec::new(),
            reference_compiler: None,
        })
    }

    /// A record of one case in one fresh process.
    fn run_process(&mut self, job: usize, time: Duration, events: Events) -> Result<Record> {
        let job = &self.jobs[job];
        let mut command = job
            .reference
            .as_ref()
            .map_or_else(|| self.suite.command(&job.probe), Command::new);
        command
            .arg(job.info.name())
            .args(&job.arguments)
            .arg(format!("--time={}", latfloor::parse::spell(time)));
        if job.reference.is_some() {
            // Told, so that it runs exactly where the probe chose to.
            command.arg("--raw").args(
                ["--cpu", "--peer-cpu"]
                    .iter()
                    .zip(&job.info.cpus)
                    .map(|(flag, cpu)| format!("{flag}={cpu}")),
            );
        } else {
            command.args(["--json", "--round", "--events", events.name()]);
        }
        let ending = match self.generator.as_mut().zip(job.merged.case.load.as_ref()) {
            Some((generator, load)) => generator.beside(&load.cpus, || process::run(command, time)),
            None => process::run(command, time),
        }?;
        let record = match job.reference {
            Some(_) => raw::parse(
                &String::from_utf8_lossy(&ending.output),
                job.info.blank(Implementation::C),
            )
            .transpose()?,
            None => crate::read::parse(ending.json())
                .ok()
                .filter(|record| !record.partial),
        };
        let record =
            record.filter(|record| matches!(&record.cases[..], [case] if case.id == job.info.id));
        record
            .filter(|record| ending.status.success() || record.cases[0].status != Status::Ok)
            .ok_or_else(|| ending.explain())
    }

    /// Keeps what a round says of the machine. A probe's view is the one to keep, as it is from
    /// under the wrapper.
    fn learn_from(&mut self, round: Record) {
        let record = &mut self.record;
        let build = round.build.unwrap_or_default();
        record.warn(
            round
                .warnings
                .into_iter()
                .filter(|warning| !WARNINGS_ABOUT_ONE_ROUND.contains(&warning.code.as_str())),
        );
        if build.references.is_some() {
            self.reference_compiler = build.references;
            if self
                .clocks
                .last()
                .is_some_and(|clock| clock.source != round.clock.source)
            {
                let message = format!(
                    "A C reference fell back to another clock ({}), with another floor. Choose \
                     one with --clock.",
                    round.clock.source
                );
                record.warn([Warning::new("clock-fallback", message)]);
            }
        } else if record.placement.is_none() {
            record.host = round.host;
            record.placement = round.placement;
            record.build = Some(build);
        }
        self.clocks
            .extend(Some(round.clock).filter(|clock| clock.hz > 0));
    }

    pub fn run_round(&mut self, job: usize, pace: &Pace, number: u32, start_ms: u64) {
        let time = pace.time(&self.jobs[job].info);
        let mut outcome = self.run_process(job, time, Events::None);
        // A probe falls back by itself; a reference has to be started again.
        if outcome == Err(Stop::UnsteadyClock)
            && self.jobs[job]
                .arguments
                .iter()
                .any(|argument| argument == "--clock=auto")
        {
            self.jobs[job].arguments.push("--clock=monotonic".into());
            outcome = self.run_process(job, time, Events::None);
        }
        let outcome = outcome.and_then(|mut round| {
            let case = round.cases.remove(0);
            self.learn_from(round);
            match (case.status, case.reason.clone().unwrap_or_default()) {
                (Status::Ok, _) => Ok(case),
                (Status::Unsupported, reason) => Err(Stop::Unsupported(reason)),
                (Status::Failed, reason) => Err(Stop::Failed(reason)),
            }
        });
        match outcome {
            Ok(case) => self.jobs[job].merged.add(case, number, start_ms),
            Err(_) if latfloor::signals::interruption().is_some() => {}
            Err(stop) => self.jobs[job].merged.stop(&stop),
        }
    }

    /// The pass that counts events, whose times are thrown away. If the first case gets no
    /// counters, none will.
    pub fn count_events(&mut self, events: Events) {
        let mut offered = false;
        for job in 0..self.jobs.len() {
            if self.jobs[job].reference.is_some() || self.jobs[job].merged.case.usage.is_empty() {
                continue;
            }
            let counted = self
                .run_process(job, TIME_FOR_EVENTS, events)
                .map(|mut record| record.cases.remove(0).usage)
                .unwrap_or_default();
            offered |= !counted.is_empty();
            if !offered {
                return;
            }
            self.jobs[job].merged.case.usage.extend(counted);
        }
    }

    pub fn finish(self) -> Record {
        let mut record = self.record;
        record.cases = self
            .jobs
            .into_iter()
            .filter_map(|job| job.merged.finish())
            .collect();
        record.clock = typical_clock(self.clocks);
        if let Some(build) = &mut record.build {
            build.references = self.reference_compiler.clone();
        }
        let sharing = record.cases.iter().filter(|case| {
            case.implementation == Implementation::Rust
                && case.load.as_ref().is_some_and(|load| load.shared)
        });
        let sharing: Vec<String> = sharing.map(|case| case.id.clone()).collect();
        if !sharing.is_empty() {
            let cases = latfloor::term::units::some_of(&sharing);
            let message = format!(
                "The load shared a CPU with {cases}, so their tails show time slices. Move it \
                 with --load-cpus, if there is room."
            );
            record.warn([Warning::new("load-shared", message)]);
        }
        record
    }
}

/// The median of each measurement, over the rounds that used the most common source.
fn typical_clock(mut clocks: Vec<record::Clock>) -> record::Clock {
    clocks.sort_by(|a, b| a.source.cmp(&b.source));
    let Some(clocks) = clocks
        .chunk_by(|a, b| a.source == b.source)
        .max_by_key(|same| same.len())
    else {
        return record::Clock::default();
    };
    let median = |field: fn(&record::Clock) -> f64| {
        crate::compare::statistics::median(clocks.iter().map(field)).unwrap_or(0.0)
    };
    record::Clock {
        source: clocks[0].source.clone(),
        hz: median(|clock| clock.hz as f64) as u64,
        floor_ns: record::rounded(median(|clock| clock.floor_ns)),
        step_ns: record::rounded(median(|clock| clock.step_ns)),
    }
}
