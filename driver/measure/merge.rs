//! Adding a case's rounds together.

use latfloor::error::Stop;
use latfloor::record::distribution::{Distribution, Exact};
use latfloor::record::{Case, Round, Status, rounded};

pub struct Merged {
    case: Case,
    distribution: Distribution,
}

impl Merged {
    pub fn new(blank: Case) -> Self {
        Self {
            case: blank,
            distribution: Distribution::default(),
        }
    }

    pub fn so_far(&self) -> &Case {
        &self.case
    }

    pub fn has_stopped(&self) -> bool {
        self.case.status != Status::Ok
    }

    pub fn has_succeeded(&self) -> bool {
        !self.has_stopped() && !self.case.rounds.is_empty()
    }

    /// One bad round takes the figures away, since the others can't be called typical. They stay
    /// under `rounds`.
    pub fn stop(&mut self, stop: &Stop) {
        self.case.stop(stop);
        let done = self.case.rounds.len();
        if done > 0 {
            self.case.reason = Some(format!("{} (in round {})", stop.reason(), done + 1));
        }
    }

    pub fn add(&mut self, mut round: Case, number: u32, start_ms: u64) {
        let is_first = self.case.rounds.is_empty();
        if !is_first && (round.settings != self.case.settings || round.batch != self.case.batch) {
            return self.stop(&Stop::Failed("its settings changed between rounds".into()));
        }

        let entry = Round::take_from(&mut round, number, start_ms);
        self.distribution.add(&Distribution::of_case(&round));
        if is_first {
            self.case = Case {
                rounds: Vec::new(),
                load: self.case.load.take(),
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
        for (key, mean) in std::mem::take(&mut case.usage) {
            if let Some(latest) = round.usage.get(&key) {
                case.usage.insert(key, mean + (latest - mean) * share);
            }
        }
        for (name, count) in &round.counts {
            *case.counts.entry(name.clone()).or_default() += count;
        }
        case.kind.merge(case, round);
    }

    /// Takes what the pass that counts events found an operation to use.
    pub fn add_usage(&mut self, counted: Case) {
        self.case.usage.extend(counted.usage);
    }

    /// `None` if the run was interrupted before the case's first round.
    pub fn finish(mut self) -> Option<Case> {
        if self.has_stopped() {
            return Some(self.case);
        }
        if !self.has_succeeded() {
            return None;
        }

        let rounds = self.case.rounds.iter();
        let exact = Exact::of_parts(rounds.map(|round| (round.samples, round.ns)));
        self.distribution.fill(&mut self.case, exact);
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
            merged.add(round, number, 70 * u64::from(number));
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
    fn a_round_with_other_settings_fails_the_case() {
        let mut resized = round(100, 300, 10.0);
        resized.settings.insert("size".into(), 9.into());
        let case = merged([round(100, 300, 10.0), resized]);
        assert_eq!(case.ns, None);
        assert_eq!(
            case.reason.unwrap(),
            "its settings changed between rounds (in round 2)"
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
