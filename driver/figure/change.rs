//! The change in one figure between two sides.

use super::Figure;
use super::estimate::{Ratio, SamplingUnit, Unit};
use super::thresholds::{
    Criteria, FEWEST_ROUNDS, FEWEST_ROUNDS_OF_A_FLOOR, FEWEST_RUNS, LEAST_SHARE_OF_A_NEIGHBOUR,
    Repeatability, is_same_frequency, threshold_percent,
};
use super::verdict::{Note, Test, Verdict};
use latfloor::record::{Quantity, SAME_CORE_TO_CORE_FACTOR, rounded};

#[derive(Debug, Clone, Default, serde::Serialize)]
pub struct Change {
    /// Each side's typical value, which for a time is in nanoseconds.
    pub a: f64,
    pub b: f64,
    /// Each side's value in cycles, if it was judged in cycles. The ratios are then of these.
    pub cycles: Option<[f64; 2]>,
    pub ratio: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub verdict: Verdict,
    /// The p-value, after the correction for the number of cases.
    pub p: Option<f64>,
    /// The smallest ratio that these two sides could have shown as slower.
    pub detectable: Option<f64>,
    pub unit: SamplingUnit,
    /// The number of units on the side that has fewer.
    pub units: usize,
    /// About how many units a side would settle an unclear case.
    pub rounds_needed: Option<usize>,
    pub note: Option<Note>,
    #[serde(skip)]
    test: Option<Test>,
}

/// `None` for a change from or to nothing.
fn ratio_of(log: f64) -> Option<f64> {
    log.is_finite()
        .then(|| (log.clamp(-40.0, 40.0).exp() * 1e6).round() / 1e6)
}

/// The ratio by which `slower` may exceed `faster` through the state of the host alone.
fn ratio_of_conditions(
    [faster, slower]: [&Figure; 2],
    repeatability: Repeatability,
    lacks_runs: bool,
    criteria: Criteria,
) -> f64 {
    let usual = repeatability.scatter();
    let mut ratio: f64 = 1.0;
    if lacks_runs {
        let [of_one, of_two] = usual.ratio_without_runs;
        let has_single_run = faster.runs.len().min(slower.runs.len()) == 1;
        ratio = if has_single_run { of_one } else { of_two };
    }
    if criteria.interleaved || !criteria.same_setup {
        return ratio;
    }

    // A single run's share is only a rough guide to that of each case, and even a brief neighbour moves a tail. So
    // there it counts unless the other side clearly had more of it.
    let is_tail = repeatability == Repeatability::Tail;
    let margin = if lacks_runs || is_tail { -1.0 } else { 1.0 } * LEAST_SHARE_OF_A_NEIGHBOUR;
    let others = faster.share_beside_neighbour().unwrap_or(0.0);
    let had_neighbour = match slower.share_beside_neighbour() {
        Some(share) => share > LEAST_SHARE_OF_A_NEIGHBOUR.max(others + margin),
        None => lacks_runs && is_tail,
    };
    if had_neighbour {
        ratio = ratio.max(usual.ratio_beside_neighbour);
    }

    // A case that does nothing but cross between the CPUs slows by the whole ratio of the core-to-core latencies,
    // which is itself only known to within the factor.
    let latencies = slower.core_to_core_ns().zip(faster.core_to_core_ns());
    match latencies.map(|(slower, faster)| slower / faster) {
        Some(farther) if farther > SAME_CORE_TO_CORE_FACTOR => {
            ratio.max(farther * SAME_CORE_TO_CORE_FACTOR)
        }
        _ => ratio,
    }
}

fn unit_for(sides: [&Figure; 2], criteria: Criteria) -> Unit {
    if sides[0].is_rate() {
        return Unit::events_in(sides);
    }
    let [a, b] = sides.map(Figure::ghz);
    if criteria.in_cycles && a.zip(b).is_some_and(|(a, b)| is_same_frequency(a, b)) {
        Unit::Cycles
    } else {
        Unit::Time
    }
}

impl Change {
    /// Estimates the change. It gets its verdict from `judge`, once the number of changes is known.
    pub fn between(a: &Figure, b: &Figure, criteria: Criteria) -> Self {
        let sides = [a, b];
        let unit = unit_for(sides, criteria);
        let [of_a, of_b] = sides.map(|side| side.repeatability(unit == Unit::Cycles));
        let repeatability = of_a.max(of_b);
        let usual = repeatability.scatter();

        let is_floor = a.quantity == Quantity::Floor;
        // A floor loses a pair whenever a neighbour meets either of its rounds. Where many are lost, all rounds tell more.
        let fewest_pairs = FEWEST_ROUNDS.max(a.round_count().min(b.round_count()) / 2);
        let pairs = (criteria.interleaved && !a.is_rate()).then(|| Ratio::of_pairs(sides));
        let (ratio, (sampling_unit, units)) = match pairs.flatten() {
            Some((ratio, pairs)) if !is_floor || pairs >= fewest_pairs => {
                (ratio, (SamplingUnit::PairedRounds, pairs))
            }
            _ => (
                Ratio::of_levels(sides, unit, usual, criteria.interleaved),
                a.sampling_unit().min(b.sampling_unit()),
            ),
        };

        let [a_value, b_value] = match unit {
            Unit::Time => ratio.sides.map(f64::exp),
            Unit::Cycles => sides.map(|side| side.level(Unit::Time, usual).value.exp()),
            Unit::Events(_) => sides.map(Figure::value),
        };
        let mut change = Self {
            a: rounded(a_value),
            b: rounded(b_value),
            cycles: (unit == Unit::Cycles).then(|| ratio.sides.map(|log| rounded(log.exp()))),
            unit: sampling_unit,
            units,
            ..Self::default()
        };
        if criteria.interleaved && a.is_rate() {
            change.unit = SamplingUnit::PairedRounds;
        }

        // Where a side has several runs, they show what a single run's few rounds can't.
        let fewest_rounds = if is_floor {
            FEWEST_ROUNDS_OF_A_FLOOR
        } else {
            FEWEST_ROUNDS
        };
        let has_runs = !criteria.interleaved && a.runs.len() + b.runs.len() >= FEWEST_RUNS;
        change.rounds_needed = (!has_runs && units < fewest_rounds).then_some(fewest_rounds);

        let lacks_runs = !criteria.interleaved && sampling_unit == SamplingUnit::Rounds;
        let threshold = (threshold_percent(a.quantity, criteria.threshold_percent) / 100.0).ln_1p();
        let least = |sides| ratio_of_conditions(sides, repeatability, lacks_runs, criteria).ln();
        let test = Test {
            quantity: a.quantity,
            estimate: ratio.estimate,
            lasting_variance: ratio.lasting_variance,
            repeatability,
            threshold,
            least_slower: threshold.max(least([a, b])),
            least_faster: threshold.max(least([b, a])),
            step: match unit {
                Unit::Events(_) => 0.0,
                // The tenth covers a step that is not a whole number of ticks.
                _ => (1.1 * a.step_ns().max(b.step_ns()) / a_value.min(b_value)).ln_1p(),
            },
            lacks_runs,
        };
        change.weigh(test, sides, unit);

        // Interleaved sides found the cache equally full, unless one of them filled it.
        if !(a.is_valid() && b.is_valid() || criteria.interleaved) {
            change.withhold(Note::MissedCache);
        }
        change
    }

    fn weigh(&mut self, test: Test, sides: [&Figure; 2], unit: Unit) {
        let estimate = test.estimate;
        let (low, high) = estimate.interval();
        let rounds = sides.iter().flat_map(|side| &side.runs);
        let mut rounds = rounds.flat_map(|run| run.rounds.iter());
        self.test = self.rounds_needed.is_none().then_some(test);

        match unit {
            Unit::Events(0.0) => {
                if self.test.take().is_some() {
                    self.verdict = Verdict::Same;
                    self.note = Some(Note::NoneSeen);
                }
            }
            _ if !(estimate.value + estimate.variance).is_finite() => self.withhold(Note::Damaged),
            // The ratio is of what was seen, so the interval must reach it, and is open where that is nothing.
            Unit::Events(_) => {
                let seen = (self.b / self.a).ln();
                self.ratio = ratio_of(seen);
                self.low = ratio_of(low.min(seen));
                self.high = ratio_of(high.max(seen));
            }
            _ if rounds.any(|round| round.value == 0.0) => self.withhold(Note::Zero),
            _ => {
                self.ratio = ratio_of(estimate.value);
                self.low = ratio_of(low).filter(|_| self.units > 1);
                self.high = ratio_of(high).filter(|_| self.units > 1);
            }
        }
    }

    /// Gives the verdict, as one of so many figures that are tested together.
    pub fn judge(&mut self, figures: usize) {
        let Some(test) = self.test else { return };
        self.p = Some(test.p_value(figures));
        self.verdict = test.verdict(figures);
        self.detectable = ratio_of(test.detectable(figures));
        if self.verdict == Verdict::Unclear {
            let needed = test.units_needed(self.units, figures);
            self.rounds_needed = needed.ok();
            self.note = needed.err();
        }
    }

    /// Its verdict as one of so many figures, for those who need no more than that.
    pub fn verdict_among(&self, figures: usize) -> Verdict {
        self.test.map_or(self.verdict, |test| test.verdict(figures))
    }

    pub fn was_tested(&self) -> bool {
        self.test.is_some()
    }

    /// Whether anything can be said of it, if only that neither side saw an event.
    pub fn was_judged(&self) -> bool {
        self.was_tested() || self.verdict != Verdict::Unclear
    }

    pub fn has_too_few(&self) -> bool {
        self.test.is_none() && self.note.is_none()
    }

    /// Whether it has no verdict, but is too large to let pass.
    pub fn looks_far_slower(&self) -> bool {
        self.verdict == Verdict::Unclear && self.test.is_some_and(|test| test.is_suspect())
    }

    /// Whether B measured slower by more than this share of the threshold, whatever the verdict.
    pub fn is_above(&self, share_of_threshold: f64) -> bool {
        let is_above = |test: Test| test.estimate.value > share_of_threshold * test.threshold;
        self.test.is_some_and(is_above)
    }

    /// Whether it lies to one side of the threshold, but for a chance of `risk`.
    pub fn is_settled(&self, risk: f64) -> bool {
        self.test.is_some_and(|test| {
            (test.size() - test.threshold).abs() > test.estimate.half_width(risk)
        })
    }

    /// Whether it is of a floor, and how well it repeats. `None` unless it is tested.
    pub fn family(&self) -> Option<(bool, Repeatability)> {
        self.test
            .map(|test| (test.quantity == Quantity::Floor, test.repeatability))
    }

    /// Takes away the verdict, for sides that did not measure the same thing.
    pub fn withhold(&mut self, why: Note) {
        self.ratio = None;
        self.low = None;
        self.high = None;
        self.verdict = Verdict::Unclear;
        self.rounds_needed = None;
        self.test = None;
        self.note = Some(why);
    }

    /// A change between two other figures, which are not tested and take this change's verdict.
    pub fn lend_verdict(&self, a: f64, b: f64, note: Note) -> Self {
        let mut lent = Self {
            a: rounded(a),
            b: rounded(b),
            ..self.clone()
        };
        lent.withhold(note);
        lent.ratio = ratio_of((b / a).ln());
        lent.verdict = self.verdict;
        lent
    }
}

/// Gives the verdicts of a family of changes, correcting for how many there are.
pub fn judge<'a>(changes: impl Iterator<Item = &'a mut Change>) {
    let tested = Vec::from_iter(changes.filter(|change| change.was_tested()));
    let figures = tested.len();
    for change in tested {
        change.judge(figures);
    }
}
