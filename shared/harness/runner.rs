//! Running a probe's cases and making its record.

use super::bench::{Bench, FloorPlan};
use super::causes::OpenTracepoints;
use super::cli::Flags;
use super::events::{EventCounters, Events};
use super::hints::Trial;
use super::phases::{Budget, Margins};
use super::recording::HostDetail;
use super::recording::{Recording, this_build};
use super::spec::{CaseSpec, Cpus};
use super::watchdog;
use super::{hints, witness};
use crate::clock::Source;
use crate::clock::trust::{self, Choice, CounterProblem, Selected};
use crate::error::{Result, Stop};
use crate::floor::{self, CoreKind, HardwareStates};
use crate::record::{
    self, Implementation, Method, Notice, Placement, ProbeInfo, Record, Round, Status,
};
use crate::system::children::GRACE;
use crate::system::scheduling::{self, Policy};
use crate::system::supervisor::child::{Child, Patience};
use crate::system::{cpus, host, process, sandbox, settings, signals};
use crate::term::warning::Warning;
use serde::{Deserialize, Serialize};
use std::io::Write;
use std::time::Duration;

const TIME_PER_WEIGHT: Duration = Duration::from_millis(200);
/// With warm-ups and the pass that counts events, this keeps a probe under three seconds.
const TIME_FOR_ALL_CASES: Duration = Duration::from_secs(2);

const TIME_FOR_WATCHING: Duration = Duration::from_millis(1000);
const TIME_FOR_EVENTS: Duration = Duration::from_millis(20);

/// After an interruption, the user's command has its grace. Then the command that cleans up has its reprieve and its
/// grace, and what is left has a grace too.
pub const TIME_TO_STOP: Duration = Duration::from_secs(4 * GRACE.as_secs() + 1);

/// For all cases together.
const USUAL_WAIT: Duration = Duration::from_secs(4);
/// A core can take milliseconds to reach its full speed, and a lone probe has no other rounds to outvote
/// a slow one.
const WARM_UP_ALONE: Duration = Duration::from_millis(20);
/// A round needs only its median, and a lone probe needs an interval too.
const QUIET_SLICES_IN_A_ROUND: usize = 5;
const QUIET_SLICES_ALONE: usize = 12;

#[derive(Serialize, Deserialize)]
struct CaseResult {
    case: record::Case,
    clock: Option<record::Clock>,
    warnings: Vec<Notice>,
}

impl CaseResult {
    fn stopped(case: &CaseSpec, stop: &Stop) -> Self {
        let mut case = case.info.blank(Implementation::Rust);
        case.stop(stop);
        Self {
            case,
            clock: None,
            warnings: Vec::new(),
        }
    }

    fn add_to(self, record: &mut Record, start_ms: u64) {
        let mut case = self.case;
        if case.status == Status::Ok {
            let round = Round::take_from(&mut case, 1, start_ms);
            case.rounds.push(round);
        }
        record.cases.push(case);
        record.warn(self.warnings);

        // If any case fell back to the slower clock, that is the one to show.
        if let Some(clock) = self.clock
            && (record.clock.hz == 0 || clock.source != Source::Counter.name())
        {
            record.clock = clock;
        }
    }
}

/// What a measurement is for. Only the times of the first are published.
#[derive(Clone, Copy)]
enum Purpose {
    Times(FloorPlan),
    Events(Events),
    Causes(Method),
}

pub struct Runner<'a> {
    pub cases: &'a [CaseSpec],
    pub flags: &'a Flags,
    pub options: &'a clap::ArgMatches,
}

impl Runner<'_> {
    pub fn record(&self, probe: ProbeInfo, placement: Placement) -> Record {
        if self.flags.round {
            process::die_with(rustix::process::getppid());
        }
        signals::catch_interruptions();
        let mut record = Record {
            build: Some(this_build()),
            placement: Some(placement),
            probes: vec![probe],
            ..Record::default()
        };

        let cpus = self.cases.iter().map(|case| case.info.cpus.clone());
        let recording = Recording::start(cpus.max_by_key(Vec::len).unwrap_or_default());
        self.measure_all(&recording, &mut record);
        let stopped = recording.stop();
        if !self.flags.round && signals::interruption().is_none() {
            self.count_events(&mut record.cases);
            let failures = self.find_causes(&mut record.cases);
            record.warn(failures);
        }

        if placement.peer_is_sibling && self.cases.iter().any(|case| case.cpus == Cpus::Two) {
            record.warn([Warning::SmtPeer]);
        }
        record.warn(inherited_warnings(Policy::current(), scheduling::nice()));
        record.warn(sandbox::is_gvisor().then_some(Warning::Unpinned));
        let detail = if self.flags.round {
            HostDetail::of_round()
        } else {
            HostDetail::Settings
        };
        if detail != HostDetail::Nothing {
            record.host = host::read(placement.cpu);
        }
        // A case that ran out of memory may have left none for this.
        let has_figures = record.cases.iter().any(|case| case.status == Status::Ok);
        if has_figures && detail == HostDetail::Settings {
            settings::add_to(&mut record.host, placement.cpu);
        }
        if self.flags.round {
            stopped.round(record)
        } else {
            stopped.whole(record)
        }
    }

    fn measure_all(&self, recording: &Recording, record: &mut Record) {
        let conditions = &self.flags.conditions;
        let mitigated = conditions
            .mitigate
            .iter()
            .try_for_each(|mitigation| mitigation.switch(true));
        let usual_wait = if self.flags.round {
            Duration::ZERO
        } else {
            USUAL_WAIT
        };
        let mut wait_left = self.flags.wait.or_else(hints::wait).unwrap_or(usual_wait);

        for (position, case) in self.cases.iter().enumerate() {
            let start_ms = recording.elapsed_ms();
            // The first cases must not use up all of the wait.
            let is_last = position + 1 == self.cases.len();
            let wait = if is_last { wait_left } else { wait_left / 2 };
            let pass = match conditions.events {
                events if self.flags.round && events != Events::None => Purpose::Events(events),
                _ => Purpose::Times(self.floor_plan(case, wait, record)),
            };

            let measure = || self.measure(case, self.budget(case), pass);
            let measured = match &mitigated {
                Err(stop) => CaseResult::stopped(case, stop),
                Ok(()) if self.flags.inquire => self.search_for_causes(case, self.budget(case)),
                // A lone case stays in this process, where the user's signals reach it.
                Ok(()) if self.cases.len() == 1 && !case.info.is_users_own() => measure(),
                // The user's code must not be run a second time, or in this process.
                Ok(()) if case.info.is_users_own() => in_fresh_process(case, measure)
                    .unwrap_or_else(|| {
                        CaseResult::stopped(case, &Stop::unsupported("can't start a process"))
                    }),
                Ok(()) => in_fresh_process(case, measure).unwrap_or_else(measure),
            };

            let waited_ns = measured
                .case
                .rounds
                .first()
                .and_then(|round| round.waited_ns);
            wait_left =
                wait_left.saturating_sub(Duration::from_nanos(waited_ns.unwrap_or(0.0) as u64));

            let interrupted = signals::interruption().is_some();
            if measured.case.status == Status::Ok || !interrupted {
                measured.add_to(record, start_ms);
            }
            if interrupted {
                break;
            }
        }
    }

    /// `record` holds the earlier cases, which may have shown the window of an empty core.
    fn floor_plan(&self, case: &CaseSpec, wait: Duration, record: &Record) -> FloorPlan {
        let kind = CoreKind {
            full_window: hints::full_window(),
            ..witness::core_kind(&case.info.cpus)
        };
        let seen = HardwareStates::seen_in(&floor::slices_of(&record.cases), kind);
        FloorPlan {
            core: seen.update(kind),
            margins: Margins {
                warm_up: if self.flags.round {
                    Duration::ZERO
                } else {
                    WARM_UP_ALONE
                },
                wait,
            },
            quiet_slices: if self.flags.round {
                QUIET_SLICES_IN_A_ROUND
            } else {
                QUIET_SLICES_ALONE
            },
        }
    }

    fn budget(&self, case: &CaseSpec) -> Budget {
        // The search for causes takes as long again, and so does closing its tracepoints.
        let watches_cpus = matches!(case.cpus, Cpus::Chosen { .. });
        let for_all = if watches_cpus {
            TIME_FOR_WATCHING
        } else {
            TIME_FOR_ALL_CASES
        };
        let by_need = (TIME_PER_WEIGHT * case.info.weight).min(for_all / self.cases.len() as u32);
        self.flags.samples.map_or(
            Budget::Time(self.flags.conditions.time.unwrap_or(by_need)),
            Budget::Samples,
        )
    }

    /// Always in a fresh process: a seccomp filter may kill whoever asks for a counter.
    fn count_events(&self, results: &mut [record::Case]) {
        let events = self.flags.conditions.events;
        for (case, result) in self.cases.iter().zip(results) {
            if events == Events::None || result.status != Status::Ok || case.info.whole_runs {
                continue;
            }
            let count =
                || self.measure(case, Budget::Time(TIME_FOR_EVENTS), Purpose::Events(events));
            if let Some(counted) = in_fresh_process(case, count) {
                result.usage.extend(counted.case.usage);
            }
        }
    }

    /// Searches in a fresh process, and again without tracing if a seccomp filter has killed the
    /// first.
    fn search_for_causes(&self, case: &CaseSpec, budget: Budget) -> CaseResult {
        let by =
            |method| in_fresh_process(case, || self.measure(case, budget, Purpose::Causes(method)));
        let traced =
            by(Method::Tracepoints).filter(|traced| traced.case.status != Status::Unsupported);
        let searched = traced.or_else(|| by(Method::Schedstat));
        searched.unwrap_or_else(|| {
            CaseResult::stopped(case, &Stop::unsupported("can't start a process"))
        })
    }

    /// Returns a warning for each search that failed.
    fn find_causes(&self, results: &mut [record::Case]) -> Vec<Notice> {
        let mut failures = Vec::new();
        let mut open_tracepoints = None;
        for (case, result) in self.cases.iter().zip(results) {
            if let Some(time) = self.flags.conditions.time_for_causes(result)
                && signals::interruption().is_none()
            {
                open_tracepoints.get_or_insert_with(OpenTracepoints::open);
                let searched = self.search_for_causes(case, Budget::Time(time)).case;
                failures.extend(
                    searched
                        .stopped()
                        .and_then(|stop| Warning::of_search(&stop, &result.id)),
                );
                result.add_cause_report(searched);
            }
        }
        failures
    }

    fn measure(&self, case: &CaseSpec, budget: Budget, pass: Purpose) -> CaseResult {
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
            let peer_cpu = case
                .info
                .cpus
                .get(1)
                .copied()
                .filter(|_| case.cpus == Cpus::Two);
            // The check waits for a thread on the other CPU, which may never get to run.
            watchdog::start();
            let clock = trust::select(choice, peer_cpu);
            watchdog::stop();
            let clock = clock?;
            match self.sample(case, budget, pass, clock) {
                Err(Stop::UnsteadyClock) if choice == Choice::Auto => self.sample(
                    case,
                    budget,
                    pass,
                    trust::fall_back(CounterProblem::Unsteady),
                ),
                other => other,
            }
        };
        attempt().unwrap_or_else(|stop| CaseResult::stopped(case, &stop))
    }

    fn sample(
        &self,
        case: &CaseSpec,
        budget: Budget,
        pass: Purpose,
        clock: Selected,
    ) -> Result<CaseResult> {
        let survey = clock.survey;
        let problem = clock.problem.map(|problem| match survey.source {
            Source::Monotonic => Warning::ClockFallback(problem),
            Source::Counter => Warning::DoubtfulClock(problem),
        });

        let events = match pass {
            Purpose::Events(events) => events,
            Purpose::Times(_) | Purpose::Causes(_) => Events::None,
        };
        let counters = EventCounters::open(events);
        if counters.is_empty() && events != Events::None {
            return Err(Stop::unsupported("this machine offers none of the events"));
        }
        let mut bench = Bench {
            case: case.info.blank(Implementation::Rust),
            survey,
            budget,
            options: self.options,
            shows_progress: !self.flags.round,
            trial: if self.flags.round {
                Trial::of_round()
            } else {
                Trial::Alone
            },
            is_first_case: case.info.id == self.cases[0].info.id,
            is_pinned: true,
            is_for_tail: false,
            counters,
            idle_time: None,
            kept_busy: false,
            causes: match pass {
                Purpose::Causes(method) => Some(method),
                Purpose::Times(_) | Purpose::Events(_) => None,
            },
            floor_plan: match pass {
                Purpose::Times(plan) if !self.flags.no_witnesses => Some(plan),
                _ => None,
            },
            has_peer_cpu: case.cpus == Cpus::Two,
            peers: Default::default(),
            warnings: problem.into_iter().map(Into::into).collect(),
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
        Ok(CaseResult {
            case: bench.case,
            clock: Some(survey.to_record(hz)),
            warnings: bench.warnings,
        })
    }
}

/// Keeps one case's state, and its crash, from the others. `None` if no process can be had.
fn in_fresh_process(case: &CaseSpec, measure: impl FnOnce() -> CaseResult) -> Option<CaseResult> {
    let report = |mut pipe: std::io::PipeWriter| {
        let json = serde_json::to_vec(&measure()).unwrap_or_default();
        i32::from(pipe.write_all(&json).is_err())
    };
    let patience = Patience {
        grace: TIME_TO_STOP,
        // The child's watchdog bounds this wait.
        ..Patience::of(Duration::MAX)
    };
    let ending = Child::fork(report)
        .and_then(|mut child| child.wait(patience))
        .ok()?;
    Some(
        serde_json::from_str(&String::from_utf8_lossy(&ending.output))
            .unwrap_or_else(|_| CaseResult::stopped(case, &(case.explain_silence)(ending.status))),
    )
}

/// Warnings about the inherited scheduling state that `inherited::reset` could not undo, or left on
/// purpose.
fn inherited_warnings(policy: Policy, nice: Option<i32>) -> Vec<Warning> {
    let mut warnings = Vec::new();
    if policy.is_real_time() {
        warnings.push(Warning::RealTime(policy));
    } else if policy.delays_wake_ups() {
        warnings.push(Warning::Policy(policy));
    }
    if let Some(nice @ 1..) = nice {
        warnings.push(Warning::Nice(nice));
    }
    warnings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_inheritance_that_moves_the_figures_is_warned_of() {
        assert_eq!(
            inherited_warnings(Policy::Fifo, Some(0))[0].code(),
            "real-time"
        );
        assert_eq!(inherited_warnings(Policy::Other, Some(-5)), []);
    }
}
