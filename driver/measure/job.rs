//! One case in one implementation: what it takes to start a round of it, and what has come of its rounds.

use latfloor::clock::trust::Choice;
use latfloor::error::{Result, Stop};
use latfloor::harness::catalogue::CaseInfo;
use latfloor::record::{CaseLoad, CaseSum, Implementation, Loss, RoundResult};
use std::path::PathBuf;

#[derive(Debug, Clone, Default)]
pub struct Job {
    pub info: CaseInfo,
    /// Jobs with the same group take turns. It is the case's id, or that of the case that it stands in for. For the
    /// user's own cases it is their probe, so that they can be compared with each other.
    pub group: String,
    /// The C program that runs in place of the probe.
    pub reference: Option<PathBuf>,
    pub arguments: Vec<String>,
    pub clock: Choice,
    pub load: Option<CaseLoad>,
    /// For a command: how many runs its next round has, unless the user has fixed a round's time.
    pub runs: Option<u32>,
}

impl Job {
    pub fn implementation(&self) -> Implementation {
        match self.reference {
            None => Implementation::Rust,
            Some(_) => Implementation::C,
        }
    }

    /// Whether it is a C reference that checks a probe, and not the only way to measure its case.
    pub fn is_check(&self) -> bool {
        self.reference.is_some() && self.info.rust
    }
}

/// A job, the sum of its rounds, and the attempts that were lost.
#[derive(Clone)]
pub struct JobState {
    pub job: Job,
    pub sum: CaseSum,
    /// Why the latest attempt that gave nothing did so.
    pub last_stop: Option<Stop>,
    rounds_lost_in_a_row: u32,
    /// Whether it is to get no more rounds. It keeps the figures of any good ones.
    pub has_stopped: bool,
}

impl JobState {
    pub fn new(job: Job) -> Self {
        let mut blank = job.info.blank(job.implementation());
        blank.load = job.load.clone();
        Self {
            job,
            sum: CaseSum::new(blank),
            last_stop: None,
            rounds_lost_in_a_row: 0,
            has_stopped: false,
        }
    }

    /// For a job that is to have no figure.
    pub fn stopped(job: Job, stop: &Stop) -> Self {
        Self {
            last_stop: Some(stop.clone()),
            has_stopped: true,
            ..Self::new(job)
        }
    }

    pub fn has_succeeded(&self) -> bool {
        !self.sum.case.rounds.is_empty()
    }

    pub fn lose_attempt(&mut self, stop: &Stop, number: u32) {
        self.sum.case.lost.push(Loss::of(stop, number));
        self.last_stop = Some(stop.clone());
    }

    /// A case that has worked gets more chances than one that never has.
    pub fn lose_round(&mut self) {
        self.rounds_lost_in_a_row += 1;
        self.has_stopped |= self.rounds_lost_in_a_row >= if self.has_succeeded() { 4 } else { 2 };
    }

    /// Refuses a round that did not measure what the others did.
    pub fn check(&self, round: &RoundResult, moved_to: Option<usize>) -> Result {
        if round.cpus != moved_to.map_or(self.sum.case.cpus.clone(), |cpu| vec![cpu]) {
            return Err(Stop::NotStarted(
                "its CPUs were no longer allowed; keep the CPU set as it is".into(),
            ));
        }
        if self.has_succeeded() && !self.sum.is_measured_alike(round) {
            return Err(Stop::Failed("its settings changed between rounds".into()));
        }
        Ok(())
    }

    pub fn add(&mut self, round: RoundResult, number: u32, start_ms: u64, is_for_floor: bool) {
        self.rounds_lost_in_a_row = 0;
        for loss in &mut self.sum.case.lost {
            loss.recovered |= loss.round == number;
        }
        self.sum.add(round, number, start_ms, is_for_floor);
    }

    /// `None` if the run was interrupted before the case's first round.
    pub fn finish(mut self) -> Option<CaseSum> {
        if !self.has_succeeded() {
            let case = &mut self.sum.case;
            case.stop(&self.last_stop?);
            // Work that failed outranks a later refusal.
            let lost = std::mem::take(&mut case.lost);
            if let Some(loss) = lost.into_iter().find(|loss| loss.failed) {
                case.stop(&Stop::Failed(loss.reason));
            }
        }
        Some(self.sum)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_round_with_other_settings_or_cpus_is_refused() {
        let mut state = JobState::new(Job::default());
        let first = RoundResult::default();
        state.add(first.clone(), 1, 0, false);
        assert_eq!(state.check(&first, None), Ok(()));

        let batched = RoundResult {
            batch: 9,
            ..first.clone()
        };
        assert!(state.check(&batched, None).is_err());

        let moved = RoundResult {
            cpus: vec![7],
            ..first
        };
        assert!(state.check(&moved, None).is_err());
        assert_eq!(state.check(&moved, Some(7)), Ok(()));
    }
}
