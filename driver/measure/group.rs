//! The jobs that are to be compared: Rust and C, the sides of a comparison, or the user's own cases. They run next
//! to each other, and stop together, so that their rounds stay in pairs.

use super::launch::{FloorRound, Launcher, Order};
use super::pace::{MOST_ROUNDS, Pace};
use super::side::{JobState, Learnt, Side, fail_own_cases_if_spoilt};
use super::stopping::{self, Needs};
use latfloor::harness::catalogue::CaseInfo;
use std::time::Duration;

/// Four such rounds give a p99.
const SAMPLES_A_ROUND: u32 = 30;
const LONGEST_FOR_SAMPLES: Duration = Duration::from_millis(500);

/// Where one of a group's jobs is.
#[derive(Clone, Copy)]
struct Member {
    side: usize,
    index: usize,
    /// Set while the group's next round for a floor is not for this job.
    sits_out: bool,
}

impl Member {
    fn state(self, sides: &[Side]) -> &JobState {
        &sides[self.side].jobs[self.index]
    }
}

#[derive(Default)]
pub struct CaseGroup {
    name: String,
    /// That of its first job.
    pub info: CaseInfo,
    members: Vec<Member>,
    /// What any of its jobs still needs.
    pub needs: Needs,
    pub rounds: u32,
    floor_rounds: u32,

    /// When its last regular round began.
    pub last_round: Duration,
    /// What its rounds for the floor have taken, for each job.
    pub floor_round_time: Duration,
    /// The least length of its next regular round, unless the user has fixed that.
    pub least_time: Duration,
}

pub fn groups(sides: &[Side]) -> Vec<CaseGroup> {
    let mut groups: Vec<CaseGroup> = Vec::new();
    for (side, Side { jobs, .. }) in sides.iter().enumerate() {
        for (index, JobState { job, .. }) in jobs.iter().enumerate() {
            let member = Member {
                side,
                index,
                sits_out: false,
            };
            match groups.iter_mut().find(|group| group.name == job.group) {
                Some(group) => group.members.push(member),
                None => groups.push(CaseGroup {
                    name: job.group.clone(),
                    info: job.info.clone(),
                    members: vec![member],
                    needs: Needs {
                        regular_rounds: true,
                        ..Needs::default()
                    },
                    ..CaseGroup::default()
                }),
            }
        }
    }
    groups
}

impl CaseGroup {
    pub fn is_unsettled(&self) -> bool {
        self.needs.regular_rounds || self.needs.floor.is_some() || self.needs.is_imprecise
    }

    pub fn cost(&self, pace: &Pace) -> Duration {
        self.time_of_round(pace, false) * self.members.len() as u32
    }

    /// Rounds for the floor are shorter, so that more of them fit into a neighbour's pause.
    pub fn time_of_round(&self, pace: &Pace, is_for_floor: bool) -> Duration {
        let by_weight = pace.time_per_weight * self.info.weight.clamp(1, 100);
        match pace.request.conditions.time {
            Some(fixed) => fixed,
            None if is_for_floor => by_weight / 2,
            None => by_weight.max(self.least_time),
        }
    }

    /// Gives each job that takes part one round. Every round that counts is started from here.
    pub fn run_round(
        &mut self,
        sides: &mut [Side],
        pace: &Pace,
        for_floor: Option<FloorRound>,
        launcher: &mut impl Launcher,
    ) {
        let is_for_floor = for_floor.is_some();
        let order = Order {
            time: self.time_of_round(pace, is_for_floor),
            for_floor,
            ..Order::default()
        };
        let earlier_of_kind = if is_for_floor {
            self.floor_rounds
        } else {
            self.rounds - self.floor_rounds
        };
        // Unless the rounds are fixed, the C references sit out every third regular one.
        let has_checks = pace.goal.is_none() || earlier_of_kind % 3 != 2;
        // The jobs take turns to go first, in each kind of round, so that the order favours none.
        let mut members = self.members.clone();
        members.rotate_left(earlier_of_kind as usize % self.members.len());

        self.rounds += 1;
        let start = launcher.elapsed();
        for member in members {
            let state = member.state(sides);
            let takes_part = if is_for_floor {
                state.has_succeeded() && !member.sits_out
            } else {
                has_checks || !state.job.is_check()
            };
            if takes_part && !state.has_stopped && !launcher.is_interrupted() {
                sides[member.side].run_round(launcher, member.index, order, self.rounds);
                fail_own_cases_if_spoilt(sides);
            }
        }

        if is_for_floor {
            self.floor_rounds += 1;
            let jobs = self.members.iter().filter(|member| !member.sits_out);
            self.floor_round_time += (launcher.elapsed() - start) / jobs.count().max(1) as u32;
        } else {
            self.last_round = start;
        }
    }

    fn states<'a>(&self, sides: &'a [Side]) -> impl Iterator<Item = &'a JobState> {
        self.members.iter().map(|member| member.state(sides))
    }

    pub fn can_go_on(&self, sides: &[Side]) -> bool {
        self.rounds < MOST_ROUNDS && self.states(sides).any(|state| !state.has_stopped)
    }

    pub fn has_case(&self, sides: &[Side], ids: &[String]) -> bool {
        self.states(sides)
            .any(|state| ids.contains(&state.job.info.id))
    }

    /// Lengthens the next round if the last was too short for its case, as for a slow disk.
    pub fn allow_for_slow_samples(&mut self, sides: &[Side], pace: &Pace) {
        let latest = self
            .states(sides)
            .filter_map(|state| state.sum.case.rounds.last());
        let fewest = latest
            .map(|round| round.samples)
            .min()
            .filter(|_| self.info.kind.makes_samples() && !self.info.whole_runs);
        if let Some(samples) = fewest {
            let per_sample = self
                .time_of_round(pace, false)
                .div_f64(samples.max(1) as f64);
            self.least_time = (per_sample * SAMPLES_A_ROUND).min(LONGEST_FOR_SAMPLES);
        }
    }

    /// `learnt` has an entry for each side.
    pub fn review(&mut self, sides: &[Side], learnt: &[Learnt], pace: &Pace) {
        let needs_of = |member: &Member| {
            stopping::needs(
                member.state(sides),
                &learnt[member.side],
                pace,
                self.floor_round_time,
            )
        };
        let needs = Vec::from_iter(self.members.iter().map(needs_of));
        self.needs = needs.iter().copied().fold(Needs::default(), Needs::and);

        // A probe and its reference need not stay in pairs, so only the one that is further behind runs.
        if self.states(sides).any(|state| state.job.is_check()) {
            for (member, own) in self.members.iter_mut().zip(needs) {
                member.sits_out = own.floor != self.needs.floor;
            }
        }
    }
}
