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

/// Returns the lower and upper bound. With too few samples, they are 0 and `None`.
pub fn interval(
    all: &Distribution,
    rounds: &[&Round],
    clusters: Clusters,
    share: f64,
    risk: f64,
) -> (f64, Option<f64>) {
    let samples = all.count() as f64;
    let tail = 1.0 - share;

    // The effective numbers of independent samples above `ns` and not above it.
    let effective_counts = |ns: f64, above: f64| {
        let amount = |round: &&Round| Amount {
            total: round.samples as f64 * share_above(round, ns),
            events: 0.0,
            exposure: round.samples as f64,
        };
        let amounts = Vec::from_iter(rounds.iter().map(amount));
        let share = Amount::sum(&amounts).rate();
        let binomial_variance = samples * share * (1.0 - share);
        let design_effect = if above > 0.0 && binomial_variance > 1e-6 {
            clusters.variance(&amounts) / binomial_variance
        } else {
            1.0
        };
        [above, samples - above].map(|count| count / design_effect.max(1.0))
    };
    let is_surely_above_percentile = |ns, above| {
        let [above, others] = effective_counts(ns, above);
        Beta::new(above + 1.0, others).is_ok_and(|beta| beta.sf(tail) <= risk / 2.0)
    };
    let is_surely_below_percentile = |ns, above| {
        let [above, others] = effective_counts(ns, above);
        Beta::new(above, others + 1.0).is_ok_and(|beta| beta.cdf(tail) <= risk / 2.0)
    };

    // Both bounds are sought from the slow end. Among the fast samples, differences between rounds
    // leave the tests with little power.
    let mut high = None;
    let mut is_above = true;
    let mut slower = 0.0;
    for (ns, count) in Vec::from_iter(all.bins_ns()).into_iter().rev() {
        is_above = is_above && is_surely_above_percentile(ns, slower);
        if is_above {
            high = Some(ns);
        }

        slower += count as f64;
        // Test just below the bin, so that the rounds' estimates include its samples.
        if is_surely_below_percentile(ns * 0.999, slower) {
            return (ns, high);
        }
    }
    (0.0, high)
}
