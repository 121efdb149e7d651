//! The short rounds that give a lone probe its floors. A process tends to keep one of a case's two or three speeds,
//! so no length of one round tells the floor. Each round starts the program anew, as the driver would: a fork would
//! keep its parent's addresses, and its memory, which slows the cases that fork in their turn.

use super::hints::window_argument;
use super::packing::Packed;
use super::parse;
use super::phases::{Budget, Margins};
use super::runner::{Runner, patience_with_a_round};
use super::spec::CaseSpec;
use crate::error::{Result, Stop};
use crate::floor::reason::NoFloor;
use crate::floor::{self, CaseSlices, HardwareStates, ROUNDS_WANTED};
use crate::record::{CaseSum, Loss, RoundResult, Status};
use crate::system::exit::Exit;
use crate::system::placement::Machine;
use crate::system::supervisor::child::{Child, Owner};
use crate::system::{cpus, inherited, signals};
use crate::term::progress::Progress;
use std::io::Write;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const TIME_PER_WEIGHT: Duration = Duration::from_millis(2);
/// For all cases together.
const USUAL_WAIT: Duration = Duration::from_secs(4);
/// What these rounds may take beside their wait. Only a slow function of the user's needs more.
const TIME_FOR_ROUNDS: Duration = Duration::from_secs(2);

/// A round for a floor gives up after about this long, and leaves the next pause to another case or another core.
pub const LONGEST_WAIT: Duration = Duration::from_millis(70);

/// The tests set this variable, so that no probe of theirs waits for seconds beside a neighbour.
fn usual_wait() -> Duration {
    let text = std::env::var("LATFLOOR_WAIT").unwrap_or_default();
    parse::time_or_none(&text).unwrap_or(USUAL_WAIT)
}

/// Starts this program anew, with `hints` before the user's arguments. `None` if it could not be started, as in some
/// sandboxes.
fn request(case: &CaseSpec, hints: Vec<String>) -> Option<Result<RoundResult>> {
    let mut command = Command::new(std::env::current_exe().ok()?);
    command.args(hints).args(std::env::args_os().skip(1));
    command.stdout(Stdio::piped()).stderr(Stdio::piped());

    // The round has to choose its CPUs as this process did, which may be pinned by now.
    cpus::set_affinity(inherited::cpus()).ok()?;
    let mut child = Child::start(command, Owner::Latfloor).ok()?;
    let ending = child.wait(patience_with_a_round()).ok()?;
    let crash = || {
        let stop = (case.explain_silence)(ending.status);
        (ending.status.code().is_none() && stop.is_failure()).then_some(Err(stop))
    };
    Packed::unpack(&mut &ending.output[..]).or_else(crash)
}

/// The other end of a `request`.
pub(super) fn serve(runner: &Runner, case: &CaseSpec) -> Exit {
    let margins = Margins {
        wait: Duration::from_micros(runner.flags.hints.floor_wait),
        ..Margins::default()
    };
    let budget = Budget::Time(TIME_PER_WEIGHT * case.info.weight);
    let measure = |()| runner.measure(case, budget, runner.times(case, margins));

    let mut bytes = Vec::new();
    runner.begin().and_then(measure).pack(&mut bytes);
    // Without an answer, the probe makes do with the rounds that it has.
    let _ = std::io::stdout().write_all(&bytes);
    Exit::Measured
}

struct Search {
    /// Where a case may take its floor too.
    like_core: Option<usize>,
    states: HardwareStates,
    is_on_like_core: bool,
    wait_left: Duration,
}

impl Search {
    fn wants_a_round(&self, sum: &CaseSum, number: usize) -> bool {
        let slices = CaseSlices::new(sum, &self.states);
        let why_none = slices.nearest_floor().err();
        // Another task on the CPU is unlikely to leave in the next few seconds.
        let is_worth_a_wait = !self.wait_left.is_zero() && why_none != Some(NoFloor::Crowded);
        // The user's `--samples` may have left the first round too short for a slice, which says nothing of the next.
        let is_first_try =
            number == 2 && sum.case.floor_reason.is_none() && sum.case.kind.makes_samples();
        sum.case.status == Status::Ok
            && sum.case.lost.is_empty()
            && (is_first_try || !why_none.is_some_and(NoFloor::is_lasting))
            && slices.rounds_with_floor() < ROUNDS_WANTED
            && (number <= ROUNDS_WANTED || is_worth_a_wait)
    }

    /// `rivals` is the number of cases that share what is left of the wait. `None` if the program can't be started.
    fn run_round(
        &mut self,
        case: &CaseSpec,
        sum: &mut CaseSum,
        number: usize,
        rivals: usize,
    ) -> Option<()> {
        let like_core = self.like_core.filter(|_| case.info.may_move());
        let wait = match like_core {
            Some(_) => LONGEST_WAIT,
            None => LONGEST_WAIT.max(self.wait_left / (2 * rivals as u32)),
        };
        let mut hints = vec![
            format!("--floor-of={}", case.info.id),
            format!("--floor-wait={}", wait.min(self.wait_left).as_micros()),
        ];
        let moved_to = like_core.filter(|_| self.is_on_like_core);
        hints.extend(moved_to.map(|cpu| format!("--floor-cpu={cpu}")));
        hints.extend(window_argument(self.states.window()));

        let began = Instant::now();
        let outcome = request(case, hints)?;
        let had = CaseSlices::new(sum, &self.states).rounds_with_floor();
        let mut waited = Duration::ZERO;
        match outcome {
            Ok(result) if sum.is_measured_alike(&result) => {
                waited = Duration::from_nanos(result.waited_ns.unwrap_or(0.0) as u64);
                sum.add(result, number as u32, 0, true);
            }
            Err(stop) if stop.is_failure() && signals::interruption().is_none() => {
                // As in the driver, a case keeps its good rounds, unless it is the user's own.
                if case.info.is_users_own() {
                    *sum = CaseSum::new(case.info.blank(sum.case.implementation));
                    sum.case.stop(&stop);
                } else {
                    sum.case.lost.push(Loss::of(&stop, number as u32));
                }
            }
            Err(Stop::Unsupported(why)) => sum.case.floor_reason = Some(why),
            _ => {}
        }

        // A round beyond the usual ones makes up for one that found no empty core.
        if number > ROUNDS_WANTED {
            waited = began.elapsed();
        }
        self.wait_left = self.wait_left.saturating_sub(waited);
        if let Some(round) = sum.case.rounds.first_mut().filter(|_| !waited.is_zero()) {
            *round.waited_ns.get_or_insert(0.0) += waited.as_nanos() as f64;
        }
        let gave_none = CaseSlices::new(sum, &self.states).rounds_with_floor() <= had;
        self.is_on_like_core ^= gave_none && like_core.is_some();
        Some(())
    }
}

/// `sums` has the first round of each of the runner's cases. They take turns, which spreads the rounds of each.
pub(super) fn add(runner: &Runner, sums: &mut [CaseSum]) {
    let wait = runner.flags.wait.unwrap_or_else(usual_wait);
    let like_core = Machine::this().like_core(runner.placement);
    let mut search = Search {
        like_core: like_core.filter(|_| !runner.flags.conditions.has_chosen_cpus()),
        states: HardwareStates::default(),
        is_on_like_core: false,
        wait_left: wait,
    };
    let began = Instant::now();
    let mut progress = Progress::new("measuring while the core is free");

    for number in 2.. {
        search.states = floor::states_in(&*sums, runner.core_kind(&runner.placement.cpus()));
        let mut wanting = Vec::from_iter(runner.cases.iter().zip(&mut *sums));
        wanting.retain(|(_, sum)| search.wants_a_round(sum, number));

        let rivals = wanting.len();
        for (case, sum) in wanting {
            let share_done = began.elapsed().div_duration_f64(TIME_FOR_ROUNDS + wait);
            if share_done >= 1.0 || signals::interruption().is_some() {
                return;
            }
            progress.show(share_done);
            if search.run_round(case, sum, number, rivals).is_none() {
                return;
            }
        }
        if rivals == 0 {
            return;
        }
    }
}
