//! Measuring one case once, in this process or in a fresh one.

use super::bench::{Bench, FloorPlan};
use super::cli::Flags;
use super::events::{EventCounters, Events};
use super::hints::HostDetail;
use super::packing::Packed;
use super::peer::Peers;
use super::phases::{Budget, Margins};
use super::spec::{CaseSpec, Cpus};
use super::{warnings, watchdog, witness};
use crate::clock::trust::{self, Choice, Selected};
use crate::error::{Result, Stop};
use crate::floor::CoreKind;
use crate::record::{Host, Method, Notice, Placement, RoundResult};
use crate::system::children::GRACE;
use crate::system::scheduling::{self, Policy};
use crate::system::supervisor::child::{Child, Patience};
use crate::system::{cpus, host, sandbox, settings, signals};
use std::io::Write;
use std::time::Duration;

const TIME_PER_WEIGHT: Duration = Duration::from_millis(200);
/// With warm-ups, the rounds for the floor and the pass that counts events, this keeps a probe under three seconds.
const TIME_FOR_ALL_CASES: Duration = Duration::from_millis(1000);

/// After an interruption, the user's command has its grace. Then the command that cleans up has its reprieve and its
/// grace, and what is left has a grace too.
pub const TIME_TO_STOP: Duration = Duration::from_secs(4 * GRACE.as_secs() + 1);

/// What a measurement is for. Only the times of the first are published.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Times(FloorPlan),
    Events(Events),
    Causes(Method),
}

pub(super) struct Runner<'a> {
    pub cases: &'a [CaseSpec],
    pub flags: &'a Flags,
    pub options: &'a clap::ArgMatches,
    pub placement: Placement,
}

impl Runner<'_> {
    /// Readies this process for measuring. If that fails, no case is to be measured.
    pub fn begin(&self) -> Result {
        signals::catch_interruptions();
        let mut mitigations = self.flags.conditions.mitigate.iter();
        mitigations.try_for_each(|mitigation| mitigation.switch(true))
    }

    pub fn core_kind(&self, cpus: &[usize]) -> CoreKind {
        CoreKind {
            full_window: self.flags.hints.window,
            ..witness::core_kind(cpus)
        }
    }

    pub fn times(&self, case: &CaseSpec, margins: Margins) -> Purpose {
        let core = self.core_kind(&case.info.cpus);
        Purpose::Times(FloorPlan { core, margins })
    }

    pub fn budget(&self, case: &CaseSpec) -> Budget {
        let by_need =
            (TIME_PER_WEIGHT * case.info.weight).min(TIME_FOR_ALL_CASES / self.cases.len() as u32);
        self.flags.samples.map_or(
            Budget::Time(self.flags.conditions.time.unwrap_or(by_need)),
            Budget::Samples,
        )
    }

    /// Measures the case in whichever process suits it.
    pub fn measure(
        &self,
        case: &CaseSpec,
        budget: Budget,
        purpose: Purpose,
    ) -> Result<RoundResult> {
        // The user's code must not be run a second time, or in this process.
        if case.info.is_users_own() {
            return self
                .in_fresh_process(case, budget, purpose)
                .unwrap_or_else(no_process);
        }
        // A lone case stays in this process, where the user's signals reach it.
        if self.cases.len() > 1
            && let Some(result) = self.in_fresh_process(case, budget, purpose)
        {
            return result;
        }
        self.in_this_process(case, budget, purpose)
    }

    /// Searches in a fresh process, and again without tracing if a seccomp filter has killed the first.
    pub fn search_for_causes(&self, case: &CaseSpec, budget: Budget) -> Result<RoundResult> {
        let by = |method| self.in_fresh_process(case, budget, Purpose::Causes(method));
        match by(Method::Tracepoints) {
            None | Some(Err(Stop::Unsupported(_))) => {
                by(Method::Schedstat).unwrap_or_else(no_process)
            }
            Some(traced) => traced,
        }
    }

    /// Keeps one case's state, and its crash, from the others. `None` if no process can be had.
    pub fn in_fresh_process(
        &self,
        case: &CaseSpec,
        budget: Budget,
        purpose: Purpose,
    ) -> Option<Result<RoundResult>> {
        let report = |mut pipe: std::io::PipeWriter| {
            let mut bytes = Vec::new();
            self.in_this_process(case, budget, purpose).pack(&mut bytes);
            i32::from(pipe.write_all(&bytes).is_err())
        };
        let ending = Child::fork(report)
            .ok()?
            .wait(patience_with_a_round())
            .ok()?;
        let result = Packed::unpack(&mut &ending.output[..]);
        Some(result.unwrap_or_else(|| Err((case.explain_silence)(ending.status))))
    }

    fn in_this_process(
        &self,
        case: &CaseSpec,
        budget: Budget,
        purpose: Purpose,
    ) -> Result<RoundResult> {
        if let Some(reason) = Policy::current().refusal(case.blocks) {
            return Err(Stop::Unsupported(reason));
        }
        let has_peer_cpu = case.cpus == Cpus::Two;
        if has_peer_cpu && case.info.cpus.len() < 2 {
            return Err(Stop::unsupported(
                "it needs two CPUs, and only one is allowed; widen the CPU set or give --peer-cpu",
            ));
        }
        cpus::pin(case.info.cpus[0])?;

        // The check waits for a thread on the other CPU, which may never get to run.
        let choice = self.flags.conditions.clock;
        watchdog::start();
        let clock = trust::select(choice, has_peer_cpu.then(|| case.info.cpus[1]));
        watchdog::stop();

        let mut result = self.sample(case, budget, purpose, clock?);
        if choice == Choice::Auto && matches!(result, Err(Stop::UnsteadyClock)) {
            let clock = trust::fall_back("it went backwards or changed its rate during a case");
            result = self.sample(case, budget, purpose, clock);
        }
        match result {
            // There is no further clock for the driver to try.
            Err(stop @ Stop::UnsteadyClock) => Err(Stop::Failed(stop.reason().into())),
            other => other,
        }
    }

    fn sample(
        &self,
        case: &CaseSpec,
        budget: Budget,
        purpose: Purpose,
        clock: Selected,
    ) -> Result<RoundResult> {
        let survey = clock.survey;
        let mut bench = Bench {
            info: &case.info,
            result: RoundResult {
                cpus: case.info.cpus.clone(),
                batch: 1,
                notices: Vec::from_iter(clock.warning),
                ..RoundResult::default()
            },
            survey,
            budget,
            options: self.options,
            trial: self.flags.hints.trial,
            is_first_case: case.info.id == self.cases[0].info.id,
            is_for_tail: false,
            counters: EventCounters::default(),
            idle_time: None,
            kept_busy: false,
            causes: None,
            floor_plan: None,
            has_peer_cpu: case.cpus == Cpus::Two,
            peers: Peers::of(case.info.cpus[0]),
            sampled: None,
        };
        match purpose {
            Purpose::Times(_) if self.flags.no_witnesses => {}
            Purpose::Times(plan) => bench.floor_plan = Some(plan),
            Purpose::Events(events) => bench.counters = EventCounters::open(events)?,
            Purpose::Causes(method) => bench.causes = Some(method),
        }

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
        bench.conclude(hz)
    }

    /// The warnings about this process, whatever came of its cases.
    pub fn warnings(&self) -> Vec<Notice> {
        let mut notices = Vec::new();
        if self.placement.peer_is_sibling && self.cases.iter().any(|case| case.cpus == Cpus::Two) {
            notices.push(Notice::new(
                "smt-peer",
                "The two CPUs are SMT threads of one core, so cross-CPU figures share its caches and its \
                 pipeline. Choose another core with --peer-cpu, if there is one.",
            ));
        }
        notices.extend(warnings::of_scheduling(
            Policy::current(),
            scheduling::nice(),
        ));
        if sandbox::is_gvisor() {
            notices.push(Notice::new(
                "unpinned",
                "gVisor accepts a pin and pins nothing, so the probes ran on any CPU, and cases with a second \
                 thread or process are left out. Run outside it for the machine's own figures.",
            ));
        }
        notices
    }

    pub fn host(&self, detail: HostDetail, has_figures: bool) -> Host {
        let mut host = host::read(self.placement.cpu);
        // A case that ran out of memory may have left none for this.
        if has_figures && detail == HostDetail::Settings {
            settings::add_to(&mut host, self.placement.cpu);
        }
        host
    }
}

pub(super) fn patience_with_a_round() -> Patience {
    Patience {
        grace: TIME_TO_STOP,
        // The round's own watchdog bounds this wait.
        ..Patience::of(Duration::MAX)
    }
}

fn no_process() -> Result<RoundResult> {
    Err(Stop::unsupported("can't start a process"))
}
