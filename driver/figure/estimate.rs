//! How far a figure can be trusted, and the ratio of two. All values are logarithms.
//!
//! A few rounds or runs say little of how far they scatter. So each variance is moderated by what is usual for that
//! kind of figure, as in Smyth's moderated t-test (2004).

use super::amounts::{Amount, clump};
use super::run_values::log;
use super::thresholds::{FEWEST_RUNS, Scatter};
use super::{Figure, RunValues};
use latfloor::statistics::estimate::Estimate;
use latfloor::statistics::order::{TRIM, median, trimmed, trimmed_mean};
use latfloor::statistics::sorting::Sorting;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// The usual scatter weighs as much as so many of a figure's own rounds, or of its runs.
const WEIGHT_OF_THE_USUAL: f64 = 2.0;
/// Between runs most of the variance is the usual one, which is known about this well.
const DEGREES_OF_FREEDOM_OF_THE_USUAL: f64 = 60.0;

/// What counts as one independent observation in a test, from the smallest to the largest.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum SamplingUnit {
    PairedRounds,
    #[default]
    Rounds,
    Runs,
    Boots,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Unit {
    Time,
    Cycles,
    /// For a rate, with the amount that makes one independent event.
    Events(f64),
}

impl Unit {
    /// A burst counts as few events, on both sides alike.
    pub fn events_in(figures: [&Figure; 2]) -> Self {
        let [a, b] = figures.map(|figure| {
            let clumps = figure.runs.iter().map(|run| clump(&run.amounts));
            median(clumps.filter(|clump| *clump > 0.0)).unwrap_or(0.0)
        });
        Self::Events(a.max(b))
    }
}

/// One run's value, and the variance that its rounds give that.
fn of_run(run: &RunValues, unit: Unit, usual: Scatter) -> (f64, f64) {
    if let Unit::Events(one_event) = unit {
        // Half an event more gives "none seen" a logarithm.
        let sum = Amount::sum(&run.amounts);
        let events = sum.total / one_event;
        let rate = (events + 0.5) * one_event / sum.exposure;
        return (rate.ln(), 1.0 / (events + 1.0));
    }

    let in_cycles = run.in_cycles.filter(|_| unit == Unit::Cycles);
    let centre = in_cycles.unwrap_or(run.in_time);
    let rounds = run.round_count.max(1) as f64;
    let own = centre.error.powi(2);
    let usual = usual.between_rounds.powi(2) / rounds;
    let moderated =
        ((rounds - 1.0) * own + WEIGHT_OF_THE_USUAL * usual) / (rounds - 1.0 + WEIGHT_OF_THE_USUAL);
    // Rounds that agree may do so by chance, but those that disagree have shown a second speed.
    (centre.value, moderated.max(own))
}

/// The runs of one side, or its boots where it has enough of them.
pub struct Level {
    pub value: f64,
    count: f64,
    /// The variance of one of them, as its rounds show it.
    own_variance: f64,
    /// The sum of their squared distances from the level, with the outer fifths pulled in.
    squares: f64,
}

impl Level {
    /// The variance of the level. `other` is the other side, whose runs can show a wider scatter, but no narrower one.
    fn variance(&self, other: Option<&Self>, usual: Scatter) -> f64 {
        let expected = self.own_variance + usual.between_runs.powi(2);
        let moderated = |squares: f64, degrees: f64| {
            (squares + WEIGHT_OF_THE_USUAL * expected) / (degrees + WEIGHT_OF_THE_USUAL)
        };
        let alone = moderated(self.squares, self.count - 1.0);
        let pooled = other.map_or(0.0, |other| {
            moderated(self.squares + other.squares, self.count + other.count - 2.0)
        });
        alone.max(pooled) / self.count
    }
}

impl Figure {
    /// The largest unit of which it has enough, and how many.
    pub fn sampling_unit(&self) -> (SamplingUnit, usize) {
        let boots = BTreeSet::from_iter(self.runs.iter().map(|run| run.boot)).len();
        if boots >= FEWEST_RUNS {
            (SamplingUnit::Boots, boots)
        } else if self.runs.len() >= FEWEST_RUNS {
            (SamplingUnit::Runs, self.runs.len())
        } else {
            (SamplingUnit::Rounds, self.round_count())
        }
    }

    pub fn level(&self, unit: Unit, usual: Scatter) -> Level {
        let is_by_boot = self.sampling_unit().0 == SamplingUnit::Boots;
        let mut groups = BTreeMap::<Option<u64>, Vec<f64>>::new();
        let mut variances = Vec::new();
        for (number, run) in (0..).zip(&self.runs) {
            let (value, variance) = of_run(run, unit, usual);
            let group = if is_by_boot { run.boot } else { Some(number) };
            groups.entry(group).or_default().push(value);
            variances.push(variance);
        }

        let values = Vec::from_iter(groups.values().map(|runs| trimmed_mean(runs, TRIM)));
        let count = values.len() as f64;
        let variance_of_mean = Estimate::of(&values, TRIM).map_or(0.0, |it| it.variance);
        Level {
            value: trimmed_mean(&values, TRIM),
            count,
            own_variance: trimmed_mean(&variances, TRIM),
            squares: variance_of_mean * count * (count - 1.0),
        }
    }

    /// The interval of its time, which allows for how far it moves between runs. `risk` is the chance that it misses.
    pub fn interval(&self, risk: f64) -> (f64, f64) {
        let usual = self.repeatability(false).scatter();
        let level = self.level(Unit::Time, usual);
        let estimate = Estimate {
            value: level.value,
            variance: level.variance(None, usual) + usual.lasting.powi(2) / 2.0,
            degrees_of_freedom: DEGREES_OF_FREEDOM_OF_THE_USUAL,
        };
        let factor = estimate.half_width(risk).exp();
        (self.value() / factor, self.value() * factor)
    }
}

/// B over A.
pub struct Ratio {
    pub estimate: Estimate,
    /// The part of its variance that more runs would remove only if the sides took turns.
    pub lasting_variance: f64,
    /// The values whose ratio it is.
    pub sides: [f64; 2],
}

/// How many times each side was measured before the other had its turn again, on average.
fn turns_taken(a: &Figure, b: &Figure) -> f64 {
    let mut starts = Vec::new();
    for (side, figure) in [a, b].into_iter().enumerate() {
        starts.extend(figure.runs.iter().map(|run| (run.started, side)));
    }
    starts.order_by(Ord::cmp);
    let stretches = starts.chunk_by(|(_, a), (_, b)| a == b).count();
    (stretches / 2).max(1) as f64
}

impl Ratio {
    pub fn of_levels([a, b]: [&Figure; 2], unit: Unit, usual: Scatter, interleaved: bool) -> Self {
        let [from, to] = [a, b].map(|side| side.level(unit, usual));
        let mut lasting_variance = 0.0;
        let mut estimate = Estimate {
            value: to.value - from.value,
            variance: from.own_variance / from.count + to.own_variance / to.count,
            degrees_of_freedom: (a.round_count() + b.round_count()) as f64 + WEIGHT_OF_THE_USUAL,
        };
        if !interleaved {
            lasting_variance = usual.lasting.powi(2) / turns_taken(a, b);
            estimate.variance = from.variance(Some(&to), usual)
                + to.variance(Some(&from), usual)
                + lasting_variance;
            estimate.degrees_of_freedom = DEGREES_OF_FREEDOM_OF_THE_USUAL;
        }
        Self {
            estimate,
            lasting_variance,
            sides: [from.value, to.value],
        }
    }

    /// By Yuen's test on the rounds that both sides of an interleaved run have. Also gives how many there are.
    pub fn of_pairs([a, b]: [&Figure; 2]) -> Option<(Self, usize)> {
        let mut theirs = HashMap::new();
        for run in &b.runs {
            for round in run.rounds.iter() {
                theirs.insert((run.pairing, round.number?), log(round.value));
            }
        }
        let mut pairs = Vec::new();
        for run in &a.runs {
            for round in run.rounds.iter() {
                let partner = theirs.get(&(run.pairing, round.number?));
                pairs.extend(partner.map(|partner| [log(round.value), *partner]));
            }
        }

        // Pairs are trimmed whole, so that the two sides differ by the ratio that is reported.
        pairs.order_by_number(|[a, b]| b - a);
        let differences = Vec::from_iter(pairs.iter().map(|[a, b]| b - a));
        let kept = trimmed(&pairs, TRIM);
        let mean =
            |side: usize| kept.iter().map(|pair| pair[side]).sum::<f64>() / kept.len() as f64;
        let ratio = Self {
            estimate: Estimate::of(&differences, TRIM)?,
            lasting_variance: 0.0,
            sides: [0, 1].map(mean),
        };
        Some((ratio, pairs.len()))
    }
}
