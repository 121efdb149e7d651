//! Adding a case's rounds together.

use latfloor::error::{Result, Stop};
use latfloor::record::Matrix;
use latfloor::record::distribution::{Distribution, Exact};
use latfloor::record::{Case, Loss, PEAK_MEMORY_KEY, Round, rounded};
use std::time::Duration;

#[derive(Debug, Clone, Copy)]
pub struct RoundLabel {
    /// The round's number, which is the same for every job of a case.
    pub number: u32,
    /// Set for a round that counts for the floor only, to how long it may wait for an empty core.
    pub wait: Option<Duration>,
}

#[derive(Clone)]
pub struct Merged {
    case: Case,
    distribution: Distribution,
    matrices: Vec<Matrix>,
    /// Why the latest attempt gave nothing, until one does.
    last_stop: Option<Stop>,
    rounds_lost_in_a_row: u32,
    given_up: bool,
}

impl Merged {
    pub fn new(blank: Case) -> Self {
        Self {
            case: blank,
            distribution: Distribution::default(),
            matrices: Vec::new(),
            last_stop: None,
            rounds_lost_in_a_row: 0,
            given_up: false,
        }
    }

    pub fn so_far(&self) -> &Case {
        &self.case
    }

    /// Of all its samples so far.
    pub fn quantile(&self, share: f64) -> Option<f64> {
        self.distribution.quantile(share)
    }

    /// Takes what the trial of one of the user's own cases has shown.
    pub fn learn_from(&mut self, trial: &Case) {
        self.case.cpus = trial.cpus.clone();
        self.case.first_ns = trial.first_ns.or(trial.ns.and_then(|ns| ns.max));
        // A function's trial is all warm-up.
        self.case.warm_up_max_ns = trial.warm_up_max_ns;
    }

    /// Whether it is to get no more rounds, which says nothing of those that it had.
    pub fn has_stopped(&self) -> bool {
        self.given_up
    }

    pub fn last_stop(&self) -> Option<&Stop> {
        self.last_stop.as_ref()
    }

    pub fn has_succeeded(&self) -> bool {
        !self.case.rounds.is_empty()
    }

    /// Gives the case up. It keeps the figures of any good rounds.
    pub fn stop(&mut self, stop: &Stop) {
        self.last_stop = Some(stop.clone());
        self.given_up = true;
    }

    pub fn lose_attempt(&mut self, stop: &Stop, number: u32) {
        let failed = matches!(stop, Stop::Failed(_) | Stop::UnsteadyClock);
        self.case.lost.push(Loss {
            round: number,
            reason: stop.reason().into(),
            failed,
            unsupported: matches!(stop, Stop::Unsupported(_)),
            recovered: false,
        });
        self.last_stop = Some(stop.clone());
    }

    /// A case that has worked gets more chances than one that never has.
    pub fn lose_round(&mut self) {
        self.rounds_lost_in_a_row += 1;
        self.given_up |= self.rounds_lost_in_a_row >= if self.has_succeeded() { 4 } else { 2 };
    }

    /// Refuses a round that did not measure what the others did.
    pub fn check(&self, round: &Case) -> Result {
        let case = &self.case;
        if round.cpus != case.cpus {
            return Err(Stop::NotStarted(
                "its CPUs were no longer allowed; keep the CPU set as it is".into(),
            ));
        }
        if self.has_succeeded() && (round.settings != case.settings || round.batch != case.batch) {
            return Err(Stop::Failed("its settings changed between rounds".into()));
        }
        Ok(())
    }

    pub fn add(&mut self, mut round: Case, label: RoundLabel, start_ms: u64) {
        let number = label.number;
        let is_first = self.case.rounds.is_empty();
        self.rounds_lost_in_a_row = 0;
        for loss in &mut self.case.lost {
            loss.recovered |= loss.round == number;
        }

        let slowest =
            |own: Option<f64>, other: Option<f64>| own.into_iter().chain(other).reduce(f64::max);
        self.case.first_ns = slowest(self.case.first_ns, round.first_ns);
        self.case.warm_up_max_ns = slowest(self.case.warm_up_max_ns, round.warm_up_max_ns);

        let entry = Round::take_from(&mut round, number, start_ms);
        if label.wait.is_some() {
            let of_round = slowest(round.floor_rounds_max_ns, entry.ns.max);
            self.case.floor_rounds_max_ns = slowest(self.case.floor_rounds_max_ns, of_round);
            return self.case.floor_rounds.push(entry);
        }
        self.distribution.add(&Distribution::of_case(&round));
        self.matrices.extend(round.matrix.take());
        if is_first {
            self.case = Case {
                rounds: Vec::new(),
                load: self.case.load.take(),
                lost: std::mem::take(&mut self.case.lost),
                first_ns: self.case.first_ns,
                warm_up_max_ns: self.case.warm_up_max_ns,
                ..round
            };
        } else {
            self.add_totals(round);
        }
        self.case.rounds.push(entry);
    }

    fn add_totals(&mut self, round: Case) {
        let case = &mut self.case;
        case.samples += round.samples;

        let share = round.samples as f64 / case.samples.max(1) as f64;
        for (key, earlier) in std::mem::take(&mut case.usage) {
            let all = match round.usage.get(&key) {
                Some(latest) if key == PEAK_MEMORY_KEY => latest.max(earlier),
                Some(latest) => earlier + (latest - earlier) * share,
                None => continue,
            };
            case.usage.insert(key, all);
        }
        for (name, count) in &round.counts {
            *case.counts.entry(name.clone()).or_default() += count;
        }
        if let (Some(stalls), Some(later)) = (&mut case.stalls, round.stalls) {
            stalls.append(later);
        }
        if let (Some(disk), Some(later)) = (&mut case.disk, round.disk) {
            disk.append(later);
        }
    }

    /// Takes what the pass that counts events found an operation to use.
    pub fn add_usage(&mut self, counted: Case) {
        self.case.usage.extend(counted.usage);
    }

    pub fn add_cause_report(&mut self, pass: Case) {
        self.case.add_cause_report(pass);
    }

    /// `None` if the run was interrupted before the case's first round.
    pub fn finish(mut self) -> Option<Case> {
        if !self.has_succeeded() {
            self.case.stop(&self.last_stop?);
            // Work that failed outranks a later refusal.
            if let Some(loss) = std::mem::take(&mut self.case.lost)
                .into_iter()
                .find(|loss| loss.failed)
            {
                self.case.stop(&Stop::Failed(loss.reason));
            }
            return Some(self.case);
        }

        let rounds = self.case.rounds.iter();
        let exact = Exact::of_parts(rounds.map(|round| (round.samples, round.ns)));
        self.distribution.fill(&mut self.case, exact);
        self.case.matrix = Matrix::typical(&self.matrices);
        for value in self.case.usage.values_mut() {
            *value = rounded(*value);
        }
        Some(self.case)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::measure::scripted::{self, probe_job};
    use latfloor::record::{CpuStalls, Stall, Stalls};

    fn round(ns: u64, samples: u64, system_ns: f64) -> Case {
        let mut case = scripted::round(&probe_job("a/b", 1), ns, samples);
        case.usage.insert("system_ns".into(), system_ns);
        case.counts.insert("missed".into(), 2);
        case
    }

    fn merged(rounds: impl IntoIterator<Item = Case>) -> Case {
        let mut merged = Merged::new(Case::default());
        for (number, round) in (1..).zip(rounds) {
            merged.add(
                round,
                RoundLabel { number, wait: None },
                70 * u64::from(number),
            );
        }
        merged.finish().unwrap()
    }

    #[test]
    fn rounds_are_weighted_by_their_samples() {
        let case = merged([round(100, 300, 10.0), round(500, 100, 50.0)]);
        let ns = case.ns.unwrap();
        assert_eq!([ns.min, ns.max, ns.mean], [100.0, 500.0, 200.0].map(Some));
        assert_eq!(
            [ns.p50, ns.p90].map(|ns| ns.unwrap().round()),
            [100.0, 500.0]
        );
        assert_eq!(case.samples, 400);
        assert_eq!(case.usage["system_ns"], 20.0);
        assert_eq!(case.counts["missed"], 4);
        assert_eq!(case.rounds[1].start_ms, 140);
    }

    #[test]
    fn the_slowest_sample_of_a_round_for_the_floor_is_saved_apart() {
        let mut merged = Merged::new(Case::default());
        for (number, ns) in (1..).zip([100, 900, 500]) {
            let wait = (number > 1).then_some(Duration::ZERO);
            merged.add(round(ns, 300, 0.0), RoundLabel { number, wait }, 0);
        }
        let saved = serde_json::to_string(&merged.finish().unwrap()).unwrap();
        let case: Case = serde_json::from_str(&saved).unwrap();
        assert_eq!(
            [case.ns.unwrap().max, case.floor_rounds_max_ns],
            [Some(100.0), Some(900.0)]
        );
    }

    #[test]
    fn a_round_with_other_settings_or_cpus_is_refused() {
        let mut merged = Merged::new(Case::default());
        let first = round(100, 300, 10.0);
        merged.add(
            first.clone(),
            RoundLabel {
                number: 1,
                wait: None,
            },
            0,
        );
        assert_eq!(merged.check(&first), Ok(()));
        assert!(
            merged
                .check(&Case {
                    batch: 9,
                    ..first.clone()
                })
                .is_err()
        );
        assert!(
            merged
                .check(&Case {
                    cpus: vec![7],
                    ..first
                })
                .is_err()
        );
    }

    /// Half a second on one CPU, with `count` stalls of one length, the worst 0.1 s in.
    fn stalling(length_ns: u64, count: u64) -> Case {
        let mut case = round(length_ns, count, 0.0);
        let cpu = CpuStalls {
            cpu: 3,
            samples: count,
            stalls: count,
            lost_ns: Some((length_ns * count) as f64),
            ns: case.ns.unwrap_or_default(),
        };
        let worst = Stall {
            observed_s: 0.1,
            length_ns: length_ns as f64,
            ..Stall::default()
        };
        case.stalls = Some(Stalls {
            threshold_ns: 1e6,
            observed_ns: 5e8,
            count,
            examined: count,
            coincident: Some(count / 2),
            per_cpu: vec![cpu],
            worst: vec![worst; count as usize],
            cause_report: None,
        });
        case
    }

    #[test]
    fn stalls_are_laid_end_to_end_and_a_quiet_round_adds_only_its_time() {
        let case = merged([
            stalling(2_000_000, 60),
            stalling(0, 0),
            stalling(9_000_000, 10),
        ]);
        let stalls = case.stalls.unwrap();
        assert_eq!(stalls.observed_ns, 1.5e9);
        assert_eq!([stalls.count, stalls.examined], [70, 70]);
        assert_eq!(stalls.coincident, Some(35));
        assert_eq!(stalls.lost_ns(), Some(210e6));

        let ns = stalls.per_cpu[0].ns;
        assert_eq!([ns.min, ns.mean, ns.max], [2e6, 3e6, 9e6].map(Some));
        assert_eq!(ns.p50, None);

        assert_eq!(stalls.worst.len(), Stalls::WORST_KEPT);
        assert_eq!(stalls.worst[9].length_ns, 9e6);
        assert_eq!(stalls.worst[9].observed_s, 1.1);
        assert_eq!(stalls.worst[10].observed_s, 0.1);

        let counts: Vec<_> = case
            .rounds
            .iter()
            .map(|round| round.watch.unwrap().stalls)
            .collect();
        assert_eq!(counts, [60, 0, 10]);
    }
}
