//! Adding a case's rounds together.

use latfloor::error::Stop;
use latfloor::record::distribution::{Distribution, Exact};
use latfloor::record::{Case, Round, Stall, Stalls, Status, Summary, rounded};

pub struct Merged {
    pub case: Case,
    distribution: Distribution,
}

/// The extremes and the mean of several sets of samples.
fn combine(parts: impl Iterator<Item = (u64, Summary)>) -> Exact {
    let mut exact = Exact {
        min: f64::INFINITY,
        max: 0.0,
        mean: 0.0,
    };
    let mut total = 0.0;
    for (samples, ns) in parts.filter(|(samples, _)| *samples > 0) {
        total += samples as f64;
        exact.min = exact.min.min(ns.min.unwrap_or(f64::INFINITY));
        exact.max = exact.max.max(ns.max.unwrap_or(0.0));
        exact.mean += (ns.mean.unwrap_or(0.0) - exact.mean) * samples as f64 / total;
    }
    exact
}

fn add_stalls(total: &mut Stalls, round: Stalls) {
    let earlier_s = total.observed_ns / 1e9;
    total.worst.extend(round.worst.iter().map(|stall| Stall {
        observed_s: ((stall.observed_s + earlier_s) * 1e6).round() / 1e6,
        ..*stall
    }));
    total.keep_the_worst();
    total.observed_ns += round.observed_ns;
    total.count += round.count;
    total.examined += round.examined;
    total.coincident = total
        .coincident
        .zip(round.coincident)
        .map(|(earlier, new)| earlier + new);
    for (cpu, new) in total.per_cpu.iter_mut().zip(round.per_cpu) {
        // Percentiles can't be added, and a round keeps no histogram for each CPU.
        let exact = combine([(cpu.samples, cpu.ns), (new.samples, new.ns)].into_iter());
        cpu.samples += new.samples;
        cpu.stalls += new.stalls;
        cpu.lost_ns = cpu
            .lost_ns
            .zip(new.lost_ns)
            .map(|(earlier, new)| earlier + new);
        let [min, max, mean] =
            [exact.min, exact.max, rounded(exact.mean)].map(|ns| (cpu.samples > 0).then_some(ns));
        cpu.ns = Summary {
            min,
            max,
            mean,
            ..Summary::default()
        };
    }
}

impl Merged {
    pub fn new(blank: Case) -> Self {
        Self {
            case: blank,
            distribution: Distribution::default(),
        }
    }

    /// Whether further rounds are worth running.
    pub fn is_open(&self) -> bool {
        self.case.status == Status::Ok
    }

    /// One bad round takes the figures away, since the others can't be called typical. They stay
    /// under `rounds`.
    pub fn stop(&mut self, stop: &Stop) {
        self.case.stop(stop);
        if let (Some(reason), done @ 1..) = (&mut self.case.reason, self.case.rounds.len()) {
            *reason += &format!(" (in round {})", done + 1);
        }
    }

    pub fn add(&mut self, mut round: Case, number: u32, start_ms: u64) {
        self.distribution.add(&Distribution::of_case(&round));
        let entry = Round {
            number: Some(number),
            start_ms,
            samples: round.samples,
            ns: round.ns.unwrap_or_default(),
        };
        let case = &mut self.case;
        if case.rounds.is_empty() {
            *case = Case {
                rounds: vec![entry],
                load: case.load.take(),
                ..round
            };
            return;
        }
        if (&round.settings, round.batch) != (&case.settings, case.batch) {
            return self.stop(&Stop::Failed("its settings changed between rounds".into()));
        }
        case.samples += round.samples;
        let share = round.samples as f64 / case.samples.max(1) as f64;
        case.usage.retain(|key, value| {
            round
                .usage
                .get(key)
                .map(|new| *value += (new - *value) * share)
                .is_some()
        });
        for (name, count) in round.counts {
            *case.counts.entry(name).or_default() += count;
        }
        if let Some((total, round)) = case.stalls.as_mut().zip(round.stalls.take()) {
            add_stalls(total, round);
        }
        case.rounds.push(entry);
    }

    /// `None` if the run was interrupted before the case's first round.
    pub fn finish(mut self) -> Option<Case> {
        if self.is_open() {
            self.case.rounds.first()?;
            let exact = combine(
                self.case
                    .rounds
                    .iter()
                    .map(|round| (round.samples, round.ns)),
            );
            self.distribution.fill(&mut self.case, exact);
            for value in self.case.usage.values_mut() {
                *value = rounded(*value);
            }
        }
        Some(self.case)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn round(ns: u64, samples: u64, system_ns: f64) -> Case {
        let mut case = Case {
            usage: [("system_ns".into(), system_ns)].into(),
            counts: [("missed".into(), 2)].into(),
            ..Case::default()
        };
        Distribution::new([(ns * 1000, samples)]).fill(
            &mut case,
            Exact {
                min: ns as f64,
                max: ns as f64,
                mean: ns as f64,
            },
        );
        case
    }

    #[test]
    fn rounds_are_weighted_by_their_samples() {
        let mut merged = Merged::new(Case::default());
        merged.add(round(100, 300, 10.0), 1, 0);
        merged.add(round(500, 100, 50.0), 2, 70);
        let case = merged.finish().unwrap();
        let ns = case.ns.unwrap();
        assert_eq!([ns.min, ns.max, ns.mean], [100.0, 500.0, 200.0].map(Some));
        assert_eq!(
            [ns.p50, ns.p90].map(|ns| ns.unwrap().round()),
            [100.0, 500.0]
        );
        assert_eq!(
            (
                case.samples,
                case.usage["system_ns"],
                case.counts["missed"],
                case.rounds[1].start_ms
            ),
            (400, 20.0, 4, 70)
        );
    }

    #[test]
    fn a_late_failure_removes_the_figure_and_keeps_the_rounds() {
        let mut merged = Merged::new(Case::default());
        merged.add(round(100, 300, 10.0), 1, 0);
        merged.stop(&Stop::Failed("it crashed".into()));
        let case = merged.finish().unwrap();
        assert_eq!(
            (case.ns, case.rounds.len(), case.excuse().as_str()),
            (None, 1, "failed: it crashed (in round 2)")
        );
    }
}
