//! The jobs that are to be compared: Rust and C, the sides of a comparison, or the user's own cases. They run next
//! to each other, and stop together, so that their rounds stay in pairs.

use super::launch::Launcher;
use super::merge::{Merged, RoundLabel};
use super::pace::{MOST_ROUNDS, Pace};
use super::side::{JobState, Side, fail_own_cases_if_spoilt};
use super::stopping::{self, Needs};
use latfloor::floor::HardwareStates;
use latfloor::harness::catalogue::CaseInfo;
use latfloor::record::Implementation;
use std::time::Duration;

/// Four such rounds give a p99.
const SAMPLES_A_ROUND: u32 = 30;
const LONGEST_FOR_SAMPLES: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
struct JobPosition {
    side: usize,
    index: usize,
    /// Set for a C reference whose floor needs no more rounds. Only the sides need to stay in pairs.
    sits_out: bool,
}

pub struct CaseGroup {
    name: String,
    /// That of its first job.
    pub info: CaseInfo,
    positions: Vec<JobPosition>,
    /// What any of its jobs still needs.
    pub needs: Needs,
    pub rounds: u32,
    floor_rounds: u32,

    /// When its last regular round began.
    pub last_round: Duration,
    /// What its rounds for the floor have taken, for each job.
    pub floor_round_time: Duration,
    /// The least length of its next regular round.
    pub least_time: Duration,
}

pub fn groups(sides: &[Side]) -> Vec<CaseGroup> {
    let mut groups: Vec<CaseGroup> = Vec::new();
    for (side, Side { jobs, .. }) in sides.iter().enumerate() {
        for (index, JobState { job, .. }) in jobs.iter().enumerate() {
            let position = JobPosition {
                side,
                index,
                sits_out: false,
            };
            match groups.iter_mut().find(|group| group.name == job.group) {
                Some(group) => group.positions.push(position),
                None => groups.push(CaseGroup {
                    name: job.group.clone(),
                    info: job.info.clone(),
                    positions: vec![position],
                    needs: Needs {
                        regular_rounds: true,
                        ..Needs::default()
                    },
                    rounds: 0,
                    floor_rounds: 0,
                    last_round: Duration::ZERO,
                    floor_round_time: Duration::ZERO,
                    least_time: Duration::ZERO,
                }),
            }
        }
    }
    groups
}

impl CaseGroup {
    pub fn is_unsettled(&self) -> bool {
        self.needs.regular_rounds || self.needs.floor || self.needs.is_imprecise
    }

    pub fn cost(&self, pace: &Pace) -> Duration {
        pace.time(&self.info) * self.positions.len() as u32
    }

    /// With a `wait`, the round counts for the floor only, and may wait that long for an empty core.
    pub fn run_round(
        &mut self,
        sides: &mut [Side],
        launcher: &mut impl Launcher,
        pace: &Pace,
        wait: Option<Duration>,
    ) {
        self.rounds += 1;
        let label = RoundLabel {
            number: self.rounds,
            wait,
        };
        let is_for_floor = wait.is_some();
        let time = if is_for_floor {
            pace.floor_round_time(&self.info)
        } else {
            pace.time_at_least(&self.info, self.least_time)
        };
        let start = launcher.elapsed();
        // The jobs take turns to go first, in each kind of round, so that the order favours none.
        let earlier_of_kind = if is_for_floor {
            self.floor_rounds
        } else {
            self.rounds - 1 - self.floor_rounds
        };
        let positions = self.positions.iter().cycle().skip(earlier_of_kind as usize);
        for position in positions.take(self.positions.len()) {
            let side = &mut sides[position.side];
            let merged = &side.jobs[position.index].merged;
            let is_of_use = !is_for_floor || merged.has_succeeded() && !position.sits_out;
            let may_run = !merged.has_stopped() && is_of_use;
            if may_run && !launcher.is_interrupted() {
                side.run_round(launcher, position.index, time, label);
                fail_own_cases_if_spoilt(sides);
            }
        }

        if is_for_floor {
            self.floor_rounds += 1;
            self.floor_round_time += (launcher.elapsed() - start) / self.positions.len() as u32;
        } else {
            self.last_round = start;
        }
    }

    fn results<'a>(&self, sides: &'a [Side]) -> impl Iterator<Item = &'a Merged> {
        self.positions
            .iter()
            .map(|position| &sides[position.side].jobs[position.index].merged)
    }

    pub fn can_go_on(&self, sides: &[Side]) -> bool {
        self.rounds < MOST_ROUNDS && self.results(sides).any(|merged| !merged.has_stopped())
    }

    pub fn has_case(&self, sides: &[Side], ids: &[String]) -> bool {
        self.results(sides)
            .any(|merged| ids.contains(&merged.so_far().id))
    }

    /// Lengthens the next round if the last was too short for its case, as for a slow disk.
    pub fn allow_for_slow_samples(&mut self, sides: &[Side], pace: &Pace) {
        let latest = self
            .results(sides)
            .filter_map(|merged| merged.so_far().rounds.last());
        let fewest = latest
            .map(|round| round.samples)
            .min()
            .filter(|_| self.info.kind.makes_samples() && !self.info.whole_runs);
        if let Some(samples) = fewest {
            let per_sample = pace
                .time_at_least(&self.info, self.least_time)
                .div_f64(samples.max(1) as f64);
            self.least_time = (per_sample * SAMPLES_A_ROUND).min(LONGEST_FOR_SAMPLES);
        }
    }

    /// `states` has an entry for each side.
    pub fn review(&mut self, sides: &[Side], states: &[HardwareStates], pace: &Pace) {
        self.needs = Needs {
            rounds_with_floor: usize::MAX,
            ..Needs::default()
        };
        for position in &mut self.positions {
            let merged = &sides[position.side].jobs[position.index].merged;
            if merged.has_stopped() {
                continue;
            }
            let needs = stopping::needs(
                merged.so_far(),
                &states[position.side],
                pace,
                self.floor_round_time,
            );
            position.sits_out = merged.so_far().implementation == Implementation::C && !needs.floor;
            self.needs.regular_rounds |= needs.regular_rounds;
            self.needs.has_floor |= needs.has_floor;
            self.needs.lacks_floor |= needs.lacks_floor;
            self.needs.is_imprecise |= needs.is_imprecise;
            if needs.floor {
                self.needs.floor = true;
                self.needs.rounds_with_floor =
                    self.needs.rounds_with_floor.min(needs.rounds_with_floor);
            }
        }
    }
}
