//! Occasional slow runs, which change the average time of the user's code and leave its typical time as it was.

use crate::figure::verdict::Verdict;
use latfloor::record::{Case, Round};
use latfloor::statistics::estimate::Estimate;
use latfloor::statistics::order::median;

/// Two sides whose average times differ far more than their typical times do, or the other way round.
#[derive(Debug, Clone, Copy)]
pub struct Means {
    pub typical_ns: [f64; 2],
    pub mean_ns: [f64; 2],
    /// Whether the rounds agree on it, so that it is not one hiccup of the machine.
    pub is_sure: bool,
}

impl Means {
    /// `None` if the typical times tell the whole story.
    pub fn apart(a: &Case, b: &Case) -> Option<Self> {
        const LEAST_FACTOR_OF_MEANS: f64 = 1.5;
        const MOST_FACTOR_OF_TYPICAL: f64 = 1.25;
        const RISK: f64 = 0.01;

        let typical = |case: &Case| {
            median(Vec::from_iter(
                case.rounds.iter().filter_map(|round| round.ns.p50),
            ))
        };
        let typical_ns = [typical(a)?, typical(b)?];
        let mean_ns = [mean_ns(a)?, mean_ns(b)?];
        let (slower, faster) = if mean_ns[1] > mean_ns[0] {
            (1, 0)
        } else {
            (0, 1)
        };
        let are_apart = mean_ns[slower] > LEAST_FACTOR_OF_MEANS * mean_ns[faster]
            && typical_ns[slower] < MOST_FACTOR_OF_TYPICAL * typical_ns[faster];

        let difference = |(a, b): (&Round, &Round)| Some(b.ns.mean? - a.ns.mean?);
        let differences = Vec::from_iter(a.rounds.iter().zip(&b.rounds).filter_map(difference));
        let is_sure = Estimate::of(&differences, 0.0)
            .is_some_and(|difference| difference.value.abs() > difference.half_width(RISK));
        are_apart.then_some(Self {
            typical_ns,
            mean_ns,
            is_sure,
        })
    }

    /// What the averages say of B.
    pub fn verdict(&self) -> Verdict {
        let [a, b] = self.mean_ns;
        if b > a {
            Verdict::Slower
        } else {
            Verdict::Faster
        }
    }
}

/// That of all its rounds so far.
pub fn mean_ns(case: &Case) -> Option<f64> {
    let totals = case
        .rounds
        .iter()
        .map(|round| Some(round.ns.mean? * round.samples as f64));
    let samples: f64 = case.rounds.iter().map(|round| round.samples as f64).sum();
    Some(totals.sum::<Option<f64>>()? / samples).filter(|ns| ns.is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Twenty rounds with this median, of which every `step`th has a mean of `slow_ns`.
    fn case(typical_ns: f64, slow_ns: f64, step: usize) -> Case {
        let mut case = Case::default();
        for number in 0..20 {
            let mut round = Round {
                samples: 9,
                ..Round::default()
            };
            round.ns.p50 = Some(typical_ns);
            round.ns.mean = Some(if number % step == 0 {
                slow_ns
            } else {
                typical_ns
            });
            case.rounds.push(round);
        }
        case
    }

    #[test]
    fn slow_runs_in_many_rounds_count_and_one_hiccup_does_not() {
        let even = case(10.0, 10.0, 1);
        let is_sure = |other| Means::apart(&even, &other).map(|means| means.is_sure);
        assert_eq!(is_sure(case(9.0, 90.0, 2)), Some(true));
        assert_eq!(is_sure(case(10.0, 900.0, 20)), Some(false));
        assert_eq!(is_sure(case(20.0, 90.0, 2)), None);
        assert_eq!(is_sure(case(10.0, 12.0, 1)), None);
    }

    #[test]
    fn the_counts_of_a_damaged_record_do_not_overflow() {
        let mut damaged = case(8.0, 8.0, 1);
        for round in &mut damaged.rounds {
            round.samples = u64::MAX;
        }
        assert_eq!(mean_ns(&damaged), Some(8.0));
    }
}
