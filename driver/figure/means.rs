//! Occasional slow runs, which change the average time of the user's code and leave its typical time as it was.

use crate::figure::verdict::Verdict;
use latfloor::record::Round;
use latfloor::statistics::estimate::Estimate;
use latfloor::statistics::order::median;
use latfloor::statistics::sorting::Sorting;

/// Two sides whose average times differ far more than their typical times do, or the other way round.
#[derive(Debug, Clone, Copy)]
pub struct Means {
    pub typical_ns: [f64; 2],
    pub mean_ns: [f64; 2],
    /// Whether the rounds agree on it, so that it is not one hiccup of the machine.
    pub is_sure: bool,
    /// Whether they are apart without each side's two slowest rounds.
    pub recurs: bool,
}

impl Means {
    /// `None` if the typical times tell the whole story.
    pub fn apart(a: &[Round], b: &[Round]) -> Option<Self> {
        const LEAST_FACTOR_OF_MEANS: f64 = 1.5;
        const LEAST_FACTOR_BEYOND_TYPICAL: f64 = 1.2;
        const RISK: f64 = 0.01;

        let typical = |rounds: &[Round]| median(rounds.iter().filter_map(|round| round.ns.p50));
        let typical_ns = [typical(a)?, typical(b)?];
        // Whether the typical times are apart too is no reason to pass over the averages: their own verdict may
        // still be "same" or "unclear".
        let explained = |slower: usize| (typical_ns[slower] / typical_ns[1 - slower]).max(1.0);
        let far_slower_side = |means: [f64; 2]| {
            let slower = usize::from(means[1] > means[0]);
            let least = LEAST_FACTOR_OF_MEANS.max(LEAST_FACTOR_BEYOND_TYPICAL * explained(slower));
            (means[slower] > least * means[1 - slower]).then_some((slower, means))
        };

        // A hiccup on one side must neither make it the slower one, nor hide the other's slow runs.
        let of_all = far_slower_side([mean_ns(a)?, mean_ns(b)?]);
        let without_hiccups = mean_without_hiccups(a).zip(mean_without_hiccups(b));
        let recurring = without_hiccups.and_then(|means| far_slower_side(means.into()));
        let (slower, means) = recurring.or(of_all)?;
        let (_, mean_ns) = of_all
            .filter(|(side, _)| *side == slower)
            .unwrap_or((slower, means));

        let excess = |(own, other): (&Round, &Round)| {
            Some(own.ns.mean? - explained(slower) * other.ns.mean?)
        };
        let rounds = [a, b];
        let pairs = rounds[slower].iter().zip(rounds[1 - slower]);
        let excess = Estimate::of(&Vec::from_iter(pairs.filter_map(excess)), 0.0);
        Some(Self {
            typical_ns,
            mean_ns,
            is_sure: excess.is_some_and(|excess| excess.value > excess.half_width(RISK)),
            recurs: recurring.is_some(),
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

fn mean_without_hiccups(rounds: &[Round]) -> Option<f64> {
    let mut others = rounds.to_vec();
    others.order_by_number(|round| round.ns.mean.unwrap_or(0.0));
    mean_ns(&others[..others.len().saturating_sub(2)])
}

pub fn mean_ns(rounds: &[Round]) -> Option<f64> {
    let total = |round: &Round| Some(round.ns.mean? * round.samples as f64);
    let samples: f64 = rounds.iter().map(|round| round.samples as f64).sum();
    Some(rounds.iter().map(total).sum::<Option<f64>>()? / samples).filter(|ns| ns.is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Twenty rounds with this median, of which every `step`th has a mean of `slow_ns`.
    fn case(typical_ns: f64, slow_ns: f64, step: usize) -> Vec<Round> {
        let mut rounds = Vec::new();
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
            rounds.push(round);
        }
        rounds
    }

    #[test]
    fn slow_runs_in_many_rounds_count_and_one_hiccup_does_not() {
        let even = case(10.0, 10.0, 1);
        let is_sure = |other: Vec<Round>| Means::apart(&even, &other).map(|means| means.is_sure);
        assert_eq!(is_sure(case(9.0, 90.0, 2)), Some(true));
        assert_eq!(is_sure(case(10.0, 900.0, 20)), Some(false));
        assert_eq!(is_sure(case(10.0, 12.0, 1)), None);
    }

    #[test]
    fn only_what_the_typical_times_do_not_explain_counts_on_either_side() {
        let even = case(10.0, 10.0, 1);
        for (other, expected) in [
            (case(13.0, 400.0, 2), Some(true)),
            (case(20.0, 90.0, 2), Some(true)),
            (case(50.0, 400.0, 20), Some(false)),
            (case(20.0, 22.0, 1), None),
        ] {
            for means in [Means::apart(&even, &other), Means::apart(&other, &even)] {
                assert_eq!(means.map(|means| means.is_sure), expected);
            }
        }
    }

    #[test]
    fn a_hiccup_in_the_baseline_hides_no_slow_runs() {
        for hiccup_ns in [70.0, 7000.0] {
            let means = Means::apart(&case(10.0, hiccup_ns, 20), &case(10.0, 17.0, 1)).unwrap();
            assert!(means.recurs && means.verdict() == Verdict::Slower);
        }
    }

    #[test]
    fn the_counts_of_a_damaged_record_do_not_overflow() {
        let mut damaged = case(8.0, 8.0, 1);
        for round in &mut damaged {
            round.samples = u64::MAX;
        }
        assert_eq!(mean_ns(&damaged), Some(8.0));
    }
}
