//! The interval of one term of a rule, from the runs of one machine.
//!
//! A floor has that of its figure. A percentile and a rate are counts over all samples, and have the interval of a count.

use super::clusters::Clusters;
use super::percentile;
use super::rule::{Basis, Rule, Term};
use crate::figure::amounts::{self, Amount};
use crate::figure::cases::{CaseFigures, Measured};
use crate::figure::thresholds::{FEWEST_ROUNDS, FEWEST_ROUNDS_OF_A_FLOOR, Repeatability};
use latfloor::record::distribution::Distribution;
use latfloor::record::{Case, Quantity, Round};
use latfloor::statistics::estimate::normal_critical_value;
use latfloor::term::units::plural;

/// Why a figure has no upper bound. A term's reason goes on from the id of its case.
#[derive(Debug, Clone)]
pub struct Unbounded {
    pub reason: String,
    pub may_pass_with_time: bool,
}

impl Unbounded {
    /// For what more rounds can't mend.
    pub fn lasting(reason: &str) -> Self {
        Self {
            reason: reason.into(),
            may_pass_with_time: false,
        }
    }

    fn so_far(reason: String) -> Self {
        Self {
            reason,
            may_pass_with_time: true,
        }
    }
}

/// What was measured of a term or of a sum of terms, and the bounds on its true value.
#[derive(Debug)]
pub struct Interval {
    pub value: Option<f64>,
    pub low: f64,
    pub high: Result<f64, Unbounded>,
}

impl Interval {
    pub const ZERO: Self = Self {
        value: Some(0.0),
        low: 0.0,
        high: Ok(0.0),
    };

    pub fn add(&mut self, term: &Term, mut own: Self) {
        if let Err(why) = &mut own.high {
            why.reason = format!("{} {}", term.id, why.reason);
        }
        let plus = |sum, own| sum + term.factor * own;
        self.value = self.value.zip(own.value).map(|(sum, own)| plus(sum, own));
        self.low = plus(self.low, own.low);
        self.high = self.high.clone().and_then(|sum| Ok(plus(sum, own.high?)));
    }

    /// What was measured, or else the least that it can be, if the rule does not allow that much.
    pub fn over(&self, rule: &Rule) -> Option<f64> {
        Some(self.value.unwrap_or(self.low)).filter(|value| !rule.allows(*value))
    }

    pub fn unknown(value: Option<f64>, why: Unbounded) -> Self {
        Self {
            value,
            low: 0.0,
            high: Err(why),
        }
    }
}

fn few_rounds(fewest: usize) -> Unbounded {
    Unbounded::so_far(format!(
        "has fewer than {fewest} rounds that give the figure"
    ))
}

fn floor(runs: &[Measured], risk: f64) -> Interval {
    let (_, case) = runs[0];
    let figures = CaseFigures::of(runs).unwrap_or_default();
    let Some(floor) = figures.get(Quantity::Floor) else {
        let why = match &case.floor_reason {
            Some(why) => format!("has no floor: {why}"),
            None => "has no floor in this record".into(),
        };
        return Interval::unknown(None, Unbounded::so_far(why));
    };

    let value = Some(floor.value());
    if floor.round_count() < FEWEST_ROUNDS_OF_A_FLOOR {
        return Interval::unknown(value, few_rounds(FEWEST_ROUNDS_OF_A_FLOOR));
    }
    let (low, high) = floor.interval(risk);
    Interval {
        value,
        low,
        high: Ok(high),
    }
}

fn percentile(cases: &[&Case], share: f64, risk: f64) -> Interval {
    let mut all = Distribution::default();
    let [mut min, mut max] = [f64::MAX, 0.0];
    for case in cases {
        let figures = case.ns.unwrap_or_default();
        let (Some(p50), Some(fastest), Some(slowest)) = (figures.p50, figures.min, figures.max)
        else {
            continue;
        };
        let own = Distribution::of_case(case);
        if own
            .quantile(0.5)
            .is_none_or(|ns| (ns - p50).abs() > 0.02 * p50)
        {
            let why = Unbounded::lasting("has no histogram that fits its figures");
            return Interval::unknown(None, why);
        }
        all.add(&own);
        [min, max] = [min.min(fastest), max.max(slowest)];
    }
    let few_samples = Unbounded::so_far(format!(
        "has {}, too few to bound it; latfloor run with this limit takes more",
        plural(all.count(), "sample")
    ));
    let Some(middle) = all.quantile(share) else {
        return Interval::unknown(None, few_samples);
    };

    let exact = |ns: f64| ns.max(min).min(max);
    let has_samples = all.count() as f64 >= (1.0 / (1.0 - share)).round();
    let value = has_samples.then(|| exact(middle));
    let rounds = cases.iter().flat_map(|case| &case.rounds);
    let rounds: Vec<&Round> = rounds.filter(|round| round.samples > 0).collect();
    if rounds.len() < FEWEST_ROUNDS {
        return Interval::unknown(value, few_rounds(FEWEST_ROUNDS));
    }

    let clusters = Clusters::new(rounds.len(), cases.len(), risk);
    let (low, high) = percentile::interval(&all, &rounds, clusters, share, risk);

    // The counts show what bursts add, but not that all samples move together from one run to the next, as a p50 does.
    // That widens each end, though not past every sample, so that enough samples always decide such a limit.
    let between_runs = Repeatability::Variable.scatter().between_runs;
    let shift = normal_critical_value(risk) * between_runs / (cases.len() as f64).sqrt();
    let reach = |end: f64| (end - middle).hypot(shift * end);
    Interval {
        value,
        low: exact(middle - reach(low)).min(low),
        high: high
            .map(|high| exact(middle + reach(high)))
            .ok_or(few_samples),
    }
}

/// A maximum has no confidence interval, and no run bounds a rarer delay than it saw. So both bounds
/// are the longest delay that was seen, in the rounds or in the search for causes.
fn max(cases: &[&Case]) -> Interval {
    let seen = cases
        .iter()
        .map(|case| case.longest_ns())
        .fold(0.0, f64::max);
    let rounds: usize = cases.iter().map(|case| case.rounds.len()).sum();

    // An interruption below the detection threshold would not have been seen.
    let threshold = cases[0].settings.get("threshold_ns");
    let unseen = threshold.and_then(|ns| ns.as_f64()).unwrap_or(0.0);
    let high = if rounds < FEWEST_ROUNDS {
        Err(few_rounds(FEWEST_ROUNDS))
    } else {
        Ok(seen.max(unseen))
    };
    Interval {
        value: Some(seen),
        low: seen,
        high,
    }
}

/// How long the case was watched for this figure.
pub fn watched_ns(case: &Case, basis: Basis) -> Option<f64> {
    let Some(stalls) = &case.stalls else {
        return Some(case.ns?.mean? * case.samples as f64 * case.batch as f64);
    };
    let search = case.cause_report().filter(|_| basis == Basis::Max);
    Some(stalls.observed_ns + search.map_or(0.0, |report| report.causes_observed_ns))
}

/// A confidence bound on the mean of a Poisson count, so many standard deviations away, by the
/// Wilson-Hilferty approximation.
fn poisson_bound(events: f64, deviations: f64) -> f64 {
    (events * (1.0 - 1.0 / (9.0 * events) + deviations / (3.0 * events.sqrt())).powi(3)).max(0.0)
}

fn rate(cases: &[&Case], quantity: Quantity, risk: f64) -> Interval {
    let each: Option<Vec<_>> = cases
        .iter()
        .map(|case| amounts::per_round(case, quantity))
        .collect();
    let (Some(each), Some(stalls)) = (each, &cases[0].stalls) else {
        let why = Unbounded::lasting("watches no CPU; jitter and sleep do");
        return Interval::unknown(None, why);
    };
    let rounds = each.concat();
    let sum = Amount::sum(&rounds);
    if rounds.len() < FEWEST_ROUNDS {
        return Interval::unknown(
            Some(sum.rate()).filter(|rate| rate.is_finite()),
            few_rounds(FEWEST_ROUNDS),
        );
    }

    // Even if the rounds hardly varied, the next event may be a whole stall, so an event counts as
    // at least that large.
    let one_stall = if quantity == Quantity::TimeLost {
        stalls.threshold_ns
    } else {
        1.0
    };
    let clusters = Clusters::new(rounds.len(), cases.len(), risk);
    let one_event = (clusters.variance(&rounds) / sum.total).max(one_stall);
    let events = sum.total / one_event;
    let z_score = normal_critical_value(risk);
    Interval {
        value: Some(sum.rate()),
        low: poisson_bound(events, -z_score) * one_event / sum.exposure,
        high: Ok(poisson_bound(events + 1.0, z_score) * one_event / sum.exposure),
    }
}

/// `runs` has one at least. `risk` is the probability that the interval misses the true value.
pub fn of(runs: &[Measured], basis: Basis, risk: f64) -> Interval {
    let cases = Vec::from_iter(runs.iter().map(|(_, case)| *case));
    match basis {
        Basis::Floor => floor(runs, risk),
        Basis::Percentile(share) => percentile(&cases, share, risk),
        Basis::Max => max(&cases),
        Basis::StallRate => rate(&cases, Quantity::StallRate, risk),
        Basis::TimeLost => rate(&cases, Quantity::TimeLost, risk),
    }
}
