//! Running a probe's cases and making its record.

use super::bench::Bench;
use super::cli::Flags;
use super::events::{Counters, Events};
use super::probe::{Case, Cpus};
use super::sampler::Budget;
use super::watchdog;
use crate::clock::survey::Survey;
use crate::clock::trust::{self, Choice};
use crate::error::{Result, Stop};
use crate::host::activity::Meter;
use crate::process::{self, Policy};
use crate::record::{
    self, Build, Implementation, Placement, ProbeInfo, Record, Round, Status, Warning,
};
use crate::{clock, cpus, host, placement, signals};
use serde::{Deserialize, Serialize};
use std::io::{Read, Write};
use std::time::{Duration, Instant};

const TIME_PER_WEIGHT: Duration = Duration::from_millis(200);
/// With warm-ups and the pass that counts events, this keeps a probe under three seconds.
const TIME_FOR_ALL_CASES: Duration = Duration::from_secs(2);
const TIME_FOR_EVENTS: Duration = Duration::from_millis(20);

#[derive(Serialize, Deserialize)]
struct Outcome {
    case: record::Case,
    clock: Option<record::Clock>,
    warnings: Vec<Warning>,
}

impl Outcome {
    fn stopped(case: &Case, stop: &Stop) -> Self {
        let mut case = case.info.blank(Implementation::Rust);
        case.stop(stop);
        Self {
            case,
            clock: None,
            warnings: Vec::new(),
        }
    }
}

pub struct Runner<'a> {
    pub cases: &'a [Case],
    pub flags: &'a Flags,
    pub options: &'a clap::ArgMatches,
}

impl Runner<'_> {
    pub fn record(&self, probe: ProbeInfo, placement: Placement) -> Record {
        if self.flags.round {
            process::die_with(rustix::process::getppid());
        }
        signals::catch_interruptions();
        let mut record = Record::begin();
        let start = Instant::now();
        let meter = Meter::start(
            self.cases
                .iter()
                .map(|case| case.info.cpus.clone())
                .max_by_key(Vec::len)
                .unwrap_or_default(),
        );
        let mitigated = self
            .flags
            .conditions
            .mitigate
            .iter()
            .try_for_each(|mitigation| mitigation.switch(true));
        let events = if self.flags.round {
            self.flags.conditions.events
        } else {
            Events::None
        };
        for case in self.cases {
            let start_ms = start.elapsed().as_millis() as u64;
            let measure = || self.measure(case, self.budget(case), events);
            let mut outcome = match &mitigated {
                Err(stop) => Outcome::stopped(case, stop),
                // A lone case stays in this process, where the user's signals reach it.
                Ok(()) if self.cases.len() == 1 => measure(),
                Ok(()) => in_fresh_process(case, measure).unwrap_or_else(measure),
            };
            record.partial = signals::interruption().is_some();
            let samples = outcome.case.samples;
            let ns = outcome.case.ns.unwrap_or_default();
            if outcome.case.status == Status::Ok {
                outcome.case.rounds.push(Round {
                    number: Some(1),
                    start_ms,
                    samples,
                    ns,
                });
            } else if record.partial {
                break;
            }
            // If any case fell back to the slower clock, that is the one to show.
            if let Some(clock) = outcome
                .clock
                .filter(|clock| record.clock.hz == 0 || clock.source != clock::counter::NAME)
            {
                record.clock = clock;
            }
            record.warn(outcome.warnings);
            record.warn(placement::warning(&placement).filter(|_| case.cpus == Cpus::Two));
            record.cases.push(outcome.case);
            if record.partial {
                break;
            }
        }
        let (activity, quota) = meter.finish();
        record.duration_ms = start.elapsed().as_millis() as u64;
        if !self.flags.round && !record.partial {
            self.count_events(&mut record.cases);
        }
        record.warn(quota.into_iter().chain(process::inherited_warnings(
            Policy::current(),
            process::nice(),
        )));
        record.add_closing_warnings();
        let build = Some(Build::this());
        let host = host::read(placement.cpu);
        Record {
            build,
            host,
            placement: Some(placement),
            activity,
            probes: vec![probe],
            ..record
        }
    }

    fn budget(&self, case: &Case) -> Budget {
        let by_need =
            (TIME_PER_WEIGHT * case.info.weight).min(TIME_FOR_ALL_CASES / self.cases.len() as u32);
        self.flags.samples.map_or(
            Budget::Time(self.flags.conditions.time.unwrap_or(by_need)),
            Budget::Samples,
        )
    }

    /// Always in a fresh process: a seccomp filter may kill whoever asks for a counter.
    fn count_events(&self, measured: &mut [record::Case]) {
        let events = self.flags.conditions.events;
        for (case, measured) in self
            .cases
            .iter()
            .zip(measured)
            .filter(|(_, case)| events != Events::None && case.status == Status::Ok)
        {
            let counted = in_fresh_process(case, || {
                self.measure(case, Budget::Time(TIME_FOR_EVENTS), events)
            });
            measured
                .usage
                .extend(counted.into_iter().flat_map(|outcome| outcome.case.usage));
        }
    }

    fn measure(&self, case: &Case, budget: Budget, events: Events) -> Outcome {
        let attempt = || {
            if let Some(reason) = Policy::current().refusal(case.blocks) {
                return Err(Stop::Unsupported(reason));
            }
            if case.cpus == Cpus::Two && case.info.cpus.len() < 2 {
                return Err(Stop::unsupported(
                    "it needs two CPUs, and only one is allowed; widen the CPU set or give \
                     --peer-cpu",
                ));
            }
            cpus::pin(case.info.cpus[0])?;
            let choice = self.flags.conditions.clock;
            let clock = trust::select(
                choice,
                case.info
                    .cpus
                    .get(1)
                    .copied()
                    .filter(|_| case.cpus == Cpus::Two),
            )?;
            match self.sample(case, budget, events, clock) {
                Err(Stop::UnsteadyClock) if choice == Choice::Auto => self.sample(
                    case,
                    budget,
                    events,
                    trust::fall_back("it went backwards or changed its rate during a case"),
                ),
                other => other,
            }
        };
        attempt().unwrap_or_else(|stop| Outcome::stopped(case, &stop))
    }

    fn sample(
        &self,
        case: &Case,
        budget: Budget,
        events: Events,
        (survey, doubt): (Survey, Option<Warning>),
    ) -> Result<Outcome> {
        let counters = Counters::open(events);
        if counters.is_empty() && events != Events::None {
            return Err(Stop::unsupported("this machine offers none of the events"));
        }
        let mut bench = Bench {
            case: case.info.blank(Implementation::Rust),
            survey,
            budget,
            options: self.options,
            shows_progress: !self.flags.round,
            counters,
            peers: Default::default(),
            warnings: doubt.into_iter().collect(),
            sampled: None,
        };
        watchdog::start();
        let measured = (case.measure)(&mut bench);
        let measured = bench.end_peers(measured);
        watchdog::stop();
        measured?;
        let hz = survey.calibrated_hz();
        // A counter that ran on through a suspend would make every sample look shorter.
        if !(0.9..1.1).contains(&(hz / survey.rough_hz)) {
            return Err(Stop::UnsteadyClock);
        }
        bench.conclude(hz)?;
        Ok(Outcome {
            case: bench.case,
            clock: Some(survey.to_record(hz)),
            warnings: bench.warnings,
        })
    }
}

/// Keeps one case's state, and its crash, from the others. `None` if no process can be had.
fn in_fresh_process(case: &Case, measure: impl FnOnce() -> Outcome) -> Option<Outcome> {
    let (mut reader, mut writer) = std::io::pipe().ok()?;
    let child = process::fork(move || {
        i32::from(
            writer
                .write_all(&serde_json::to_vec(&measure()).unwrap_or_default())
                .is_err(),
        )
    })
    .ok()?;
    let mut json = Vec::new();
    let mut chunk = [0; 4096];
    // The child's watchdog bounds this wait.
    loop {
        match reader.read(&mut chunk) {
            Ok(count @ 1..) => json.extend(&chunk[..count]),
            Err(error) if error.kind() == std::io::ErrorKind::Interrupted => {
                process::send_signal(child, libc::SIGINT)
            }
            _ => break,
        }
    }
    let status = process::reap(child).ok()?;
    Some(
        serde_json::from_slice(&json)
            .unwrap_or_else(|_| Outcome::stopped(case, &process::explain_silence(status))),
    )
}
