//! The interval of a percentile of all samples, where samples come in rounds.
//!
//! The p99 is below a given time exactly if fewer than 1 % of the samples are above it. So each
//! time in the histogram gets an exact binomial test, with the sample size divided by the design
//! effect of clustering in rounds. No round needs a p99 of its own, which matters for a slow disk.

use super::clusters::Clusters;
use crate::figure::amounts::Amount;
use latfloor::record::Round;
use latfloor::record::distribution::Distribution;
use statrs::distribution::{Beta, ContinuousCDF};

/// The effective number of samples in the tail is capped here. Beyond it, the state of the host
/// matters more than sampling error.
const MOST_EVENTS: f64 = 400.0;

/// A round keeps only a few percentiles, so this is interpolated between them.
fn share_above(round: &Round, ns: f64) -> f64 {
    let figures = round.ns;
    let last = 1.0 / round.samples as f64;
    let points = [
        (figures.min, 1.0),
        (figures.p50, 0.5),
        (figures.p90, 0.1),
        (figures.p99, 0.01),
        (figures.p999, 0.001),
        (figures.max, last),
    ];

    let mut below: Option<(f64, f64)> = None;
    for (time, share) in points
        .into_iter()
        .filter_map(|(time, share)| Some((time?.max(1e-3), share)))
    {
        if ns < time {
            return below.map_or(1.0, |(earlier, more)| {
                more * (share / more).powf((ns / earlier).ln() / (time / earlier).ln())
            });
        }
        below = Some((time, share));
    }
    0.0
}

struct BinomialTests<'a> {
    rounds: &'a [&'a Round],
    clusters: Clusters,
    samples: f64,
    /// The share of the samples that lie above the percentile.
    tail: f64,
}

impl BinomialTests<'_> {
    /// The effective numbers of independent samples above `ns` and not above it.
    fn effective_counts(&self, ns: f64, above: f64) -> [f64; 2] {
        let amount = |round: &&Round| {
            let samples = round.samples as f64;
            Amount {
                total: samples * share_above(round, ns),
                events: 0.0,
                exposure: samples,
            }
        };
        let rounds: Vec<Amount> = self.rounds.iter().map(amount).collect();
        let share = Amount::sum(&rounds).rate();
        let binomial_variance = self.samples * share * (1.0 - share);
        let design_effect = if above > 0.0 && binomial_variance > 1e-6 {
            self.clusters.variance(&rounds) / binomial_variance
        } else {
            1.0
        };

        let weight = 1.0
            / design_effect
                .max(1.0)
                .max(self.samples * self.tail / MOST_EVENTS);
        [above * weight, (self.samples - above) * weight]
    }

    /// The probability of at most this many samples above `ns`, if `ns` were the true percentile.
    fn p_value_of_fewer(&self, ns: f64, above: f64) -> f64 {
        let [above, others] = self.effective_counts(ns, above);
        Beta::new(above + 1.0, others).map_or(1.0, |beta| beta.sf(self.tail))
    }

    fn p_value_of_more(&self, ns: f64, above: f64) -> f64 {
        let [above, others] = self.effective_counts(ns, above);
        Beta::new(above, others + 1.0).map_or(1.0, |beta| beta.cdf(self.tail))
    }
}

/// Returns the lower and upper bound. With too few samples, they are 0 and `None`.
pub fn interval(
    all: &Distribution,
    rounds: &[&Round],
    clusters: Clusters,
    share: f64,
    risk: f64,
) -> (f64, Option<f64>) {
    let tests = BinomialTests {
        rounds,
        clusters,
        samples: all.count() as f64,
        tail: 1.0 - share,
    };
    let bins: Vec<(f64, u64)> = all.bins_ns().collect();

    let mut high = None;
    let mut above = 0.0;
    for &(ns, count) in bins.iter().rev() {
        if tests.p_value_of_fewer(ns, above) > risk / 2.0 {
            break;
        }
        high = Some(ns);
        above += count as f64;
    }

    // The search for the lower bound also starts at the slow end. Among the fast samples,
    // differences between rounds leave the tests with little power.
    let mut at_or_above = 0.0;
    for &(ns, count) in bins.iter().rev() {
        at_or_above += count as f64;
        // Test just below the bin, so that the rounds' estimates include its samples.
        if tests.p_value_of_more(ns * 0.999, at_or_above) <= risk / 2.0 {
            return (ns, high);
        }
    }
    (0.0, high)
}
