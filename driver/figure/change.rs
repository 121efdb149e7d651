//! The change in one figure between two sides.

use super::amounts::Amount;
use super::evidence::Evidence;
use super::sample::{Figure, Unit};
use super::split::Split;
use super::thresholds::{
    Allowance, Criteria, FEWEST_ROUNDS, FEWEST_ROUNDS_OF_A_FLOOR, LEAST_SHARE_OF_A_NEIGHBOUR,
    Repeatability, threshold_percent,
};
use super::values::{SamplingUnit, Values, log_ratio, typical_values};
use super::verdict::{Note, Test, Verdict, holm};
use latfloor::record::{Quantity, SAME_CORE_TO_CORE_FACTOR, rounded};

#[derive(Debug, Clone, serde::Serialize)]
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
    /// The p-value, after Holm's correction for the number of cases.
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

/// The ratio by which `slower` may exceed `faster` through what the witnesses saw alone.
fn ratio_of_conditions(slower: &Figure, faster: &Figure, lacks_runs: bool) -> f64 {
    // A single run's share is only a rough guide to that of each case, so there the neighbour counts
    // unless the other side clearly had more of it.
    let margin = if lacks_runs {
        -LEAST_SHARE_OF_A_NEIGHBOUR
    } else {
        LEAST_SHARE_OF_A_NEIGHBOUR
    };
    let repeatability = slower.repeatability();
    let had_neighbour = match slower.share_beside_neighbour() {
        Some(share) => {
            let others = faster.share_beside_neighbour().unwrap_or(0.0);
            share > LEAST_SHARE_OF_A_NEIGHBOUR.max(others + margin)
        }
        // Without witnesses a neighbour can't be ruled out, and even a brief one moves a tail.
        None => lacks_runs && repeatability == Repeatability::Tail,
    };
    let neighbour = if had_neighbour {
        repeatability.ratio_beside_neighbour()
    } else {
        1.0
    };

    let latencies = slower.core_to_core_ns().zip(faster.core_to_core_ns());
    let farther = latencies
        .map(|(slower, faster)| slower / faster)
        .filter(|ratio| *ratio > SAME_CORE_TO_CORE_FACTOR);
    // A case that does nothing but cross between the CPUs slows by the whole of that ratio, which is
    // itself only known to within the factor.
    neighbour.max(farther.map_or(1.0, |ratio| ratio * SAME_CORE_TO_CORE_FACTOR))
}

/// What the test must allow for, and whether a side has too few runs to show how they scatter.
fn allowance(a: &Figure, b: &Figure, criteria: Criteria) -> (Allowance, bool) {
    let mut allowance =
        Allowance::of_threshold(threshold_percent(a.quantity, criteria.threshold_percent));
    if criteria.interleaved {
        return (allowance, false);
    }

    let repeatability = if a.repeatability() == Repeatability::Steady {
        b.repeatability()
    } else {
        a.repeatability()
    };
    let lacks_runs = [a, b]
        .iter()
        .any(|side| side.sampling_unit() == SamplingUnit::Rounds);
    if lacks_runs {
        let ratio = repeatability.ratio_between_runs();
        allowance.widen(ratio, ratio);
        allowance.drift = repeatability.drift();
    } else if repeatability == Repeatability::Steady {
        // Three runs can agree closely by chance, so the scatter that is usual counts here too.
        allowance.drift = repeatability.drift() / 2.0;
    }

    if criteria.same_setup {
        allowance.widen(
            ratio_of_conditions(b, a, lacks_runs),
            ratio_of_conditions(a, b, lacks_runs),
        );
    }
    (allowance, lacks_runs)
}

/// Both sides' times, as pairs of rounds if the sides were interleaved.
fn times(a: &Figure, b: &Figure, interleaved: bool) -> [Values; 2] {
    // A pair is lost if a neighbour kept either of its rounds from having a floor. Where many are
    // lost, an unpaired test of all the rounds has more power.
    let fewest_pairs = match a.quantity {
        Quantity::Floor => FEWEST_ROUNDS.max(a.round_count().min(b.round_count()) / 2),
        _ => 1,
    };
    let pairs = a
        .paired_with(b)
        .filter(|[pairs, _]| interleaved && pairs.each.len() >= fewest_pairs);
    pairs.unwrap_or_else(|| [a, b].map(|side| side.values(side.sampling_unit(), Unit::Nanoseconds)))
}

impl Change {
    /// Estimates the change. Its verdict is given by `judge`, once all the changes are known.
    pub fn between(a: &Figure, b: &Figure, criteria: Criteria) -> Self {
        let (allowance, lacks_runs) = allowance(a, b, criteria);
        let mut change = match a.quantity {
            Quantity::TimeLost | Quantity::StallRate => Self::of_rates(a, b, criteria, allowance),
            _ => Self::of_times(a, b, criteria, allowance),
        };

        if let Some(test) = &mut change.test {
            test.lacks_runs = lacks_runs;
            test.is_of_steady_floor = b.repeatability() == Repeatability::Steady;
        }
        // Interleaved sides found the cache equally full, unless one of them filled it.
        if !(a.is_valid && b.is_valid || criteria.interleaved) {
            change.withhold(Note::MissedCache);
        }
        change
    }

    fn of_times(a: &Figure, b: &Figure, criteria: Criteria, allowance: Allowance) -> Self {
        let fewest_rounds = match a.quantity {
            Quantity::Floor => FEWEST_ROUNDS_OF_A_FLOOR,
            _ => FEWEST_ROUNDS,
        };
        let times = times(a, b, criteria.interleaved);
        let (a_ns, b_ns) = typical_values(&times[0], &times[1]);
        // The tenth covers a step that is not a whole number of ticks.
        let step = (1.1 * a.step_ns().max(b.step_ns()) / a_ns.min(b_ns)).ln_1p();

        // Interleaved sides ran at the same frequency, and their times carry no witness's error.
        let is_in_cycles = criteria.same_cpu_model
            && !criteria.interleaved
            && [a, b]
                .iter()
                .all(|side| side.repeatability() == Repeatability::Steady && side.has_cycles());
        if !is_in_cycles {
            return Self::of_values(&times, allowance, step, fewest_rounds);
        }

        let cycles = [a, b].map(|side| side.values(side.sampling_unit(), Unit::Cycles));
        let change = Self::of_values(&cycles, allowance, step, fewest_rounds);
        Self {
            a: rounded(a_ns),
            b: rounded(b_ns),
            cycles: Some([change.a, change.b]),
            ..change
        }
    }

    /// `sizes` has each side's sampling unit, and how many of it there are.
    fn untested(values: [f64; 2], sizes: [(SamplingUnit, usize); 2], fewest_rounds: usize) -> Self {
        let [(a_unit, _), (b_unit, _)] = sizes;
        let unit = a_unit.min(b_unit);
        let of_that_unit = sizes.into_iter().filter(|(own, _)| *own == unit);
        let units = of_that_unit.map(|(_, count)| count).min().unwrap_or(0);
        let has_too_few = unit < SamplingUnit::Runs && units < fewest_rounds;

        let [a, b] = values.map(rounded);
        Self {
            a,
            b,
            cycles: None,
            ratio: None,
            low: None,
            high: None,
            verdict: Verdict::Unclear,
            p: None,
            detectable: None,
            unit,
            units,
            rounds_needed: has_too_few.then_some(fewest_rounds),
            note: None,
            test: None,
        }
    }

    fn of_values(
        [a, b]: &[Values; 2],
        allowance: Allowance,
        step: f64,
        fewest_rounds: usize,
    ) -> Self {
        let (typical_a, typical_b) = typical_values(a, b);
        let sizes = [a, b].map(|side| (side.unit, side.each.len()));
        let mut change = Self::untested([typical_a, typical_b], sizes, fewest_rounds);
        if a.each.contains(&0.0) || b.each.contains(&0.0) {
            change.withhold(Note::Zero);
            return change;
        }

        change.ratio = ratio_of(typical_b.ln() - typical_a.ln());
        if let Some(estimate) = log_ratio(a, b, allowance.drift) {
            change.weigh(Evidence::Times(estimate), allowance, step);
        }
        change
    }

    /// For events that a unit may have few or none of.
    fn of_rates(a: &Figure, b: &Figure, criteria: Criteria, allowance: Allowance) -> Self {
        let sides = [a, b].map(|side| {
            side.amounts(if criteria.interleaved {
                SamplingUnit::PairedRounds
            } else {
                side.sampling_unit()
            })
        });
        let rates = sides.each_ref().map(|side| Amount::sum(&side.each).rate());
        let sizes = sides.each_ref().map(|side| (side.unit, side.each.len()));
        let mut change = Self::untested(rates, sizes, FEWEST_ROUNDS);

        match Split::between(&sides[0].each, &sides[1].each) {
            Some(split) => {
                let margin = 2.0 * allowance.drift;
                change.weigh(Evidence::Events { split, margin }, allowance, 0.0);
            }
            None if change.rounds_needed.is_none() => {
                change.verdict = Verdict::Same;
                change.note = Some(Note::NoneSeen);
            }
            None => {}
        }
        change
    }

    fn weigh(&mut self, evidence: Evidence, allowance: Allowance, step: f64) {
        let (low, high) = evidence.interval();
        self.ratio = ratio_of(evidence.value());
        self.low = ratio_of(low);
        self.high = ratio_of(high);

        let test = Test {
            evidence,
            allowance,
            step,
            lacks_runs: false,
            is_of_steady_floor: false,
        };
        self.test = self.rounds_needed.is_none().then_some(test);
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
        let size = self.ratio.or(self.low).map(f64::ln);
        self.verdict == Verdict::Unclear
            && self.test.is_some_and(|test| size > Some(test.suspect()))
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
    let tested: Vec<(Test, &mut Change)> = changes
        .filter_map(|change| Some((change.test?, change)))
        .collect();
    let p_values: Vec<f64> = tested.iter().map(|(test, _)| test.p_value()).collect();

    for ((test, change), p) in tested.into_iter().zip(holm(&p_values)) {
        change.p = Some(p);
        change.verdict = test.verdict(p);
        change.detectable = ratio_of(test.detectable(p_values.len()));
        if change.verdict == Verdict::Unclear {
            let needed = test.units_needed(change.units, p_values.len());
            change.rounds_needed = needed.ok();
            change.note = needed.err();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(a: &[f64], b: &[f64], unit: SamplingUnit, step_ns: f64) -> Change {
        let allowance = Allowance {
            drift: if unit == SamplingUnit::Rounds {
                Repeatability::Steady.drift()
            } else {
                0.0
            },
            ..Allowance::of_threshold(5.0)
        };
        let step = (1.1 * step_ns / a[0].min(b[0])).ln_1p();
        let sides = [a, b].map(|side| Values {
            each: side.into(),
            unit,
        });
        Change::of_values(&sides, allowance, step, FEWEST_ROUNDS)
    }

    /// The verdict on one case among sixty.
    fn among_sixty(change: Change) -> Change {
        let mut changes = vec![self::change(&[9.0; 10], &[9.0; 10], SamplingUnit::Rounds, 0.0); 59];
        changes.push(change);
        judge(changes.iter_mut());
        changes.remove(59)
    }

    fn verdict(a: &[f64], b: &[f64], step_ns: f64) -> Verdict {
        among_sixty(change(a, b, SamplingUnit::Rounds, step_ns)).verdict
    }

    #[test]
    fn ties_zeros_steps_and_short_runs_give_no_false_verdict() {
        assert_eq!(verdict(&[100.0; 10], &[100.0; 10], 10.0), Verdict::Same);
        assert_eq!(verdict(&[100.0; 10], &[102.0; 10], 0.5), Verdict::Same);
        assert_eq!(verdict(&[100.0; 10], &[110.0; 10], 10.0), Verdict::Unclear);
        assert_eq!(verdict(&[100.0; 10], &[110.0; 10], 0.5), Verdict::Slower);
        assert_eq!(verdict(&[0.0; 10], &[110.0; 10], 0.5), Verdict::Unclear);
        assert_eq!(verdict(&[100.0; 4], &[900.0; 4], 0.5), Verdict::Unclear);
        assert_eq!(verdict(&[100.0], &[900.0], 0.5), Verdict::Unclear);
    }

    #[test]
    fn swapping_the_sides_mirrors_the_verdict_and_scaling_both_changes_nothing() {
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..200 {
            let count = random.usize(1..25);
            let noise = random.f64() * 0.2;
            let factor = 0.7 + random.f64() * 0.6;
            let mut side = |level: f64| {
                (0..count)
                    .map(|_| level * (1.0 + noise * random.f64()))
                    .collect::<Vec<_>>()
            };
            let a = side(100.0);
            let b = side(100.0 * factor);
            let mirrored = match verdict(&b, &a, 0.0) {
                Verdict::Slower => Verdict::Faster,
                Verdict::Faster => Verdict::Slower,
                other => other,
            };
            let [large_a, large_b] =
                [&a, &b].map(|side| side.iter().map(|ns| ns * 1024.0).collect::<Vec<_>>());
            assert_eq!(
                [mirrored, verdict(&large_a, &large_b, 0.0)],
                [verdict(&a, &b, 0.0); 2]
            );
        }
    }

    #[test]
    fn the_two_values_differ_by_the_reported_ratio() {
        let mut random = fastrand::Rng::with_seed(10);
        for unit in [
            SamplingUnit::PairedRounds,
            SamplingUnit::Rounds,
            SamplingUnit::Boots,
        ]
        .repeat(50)
        {
            let count = random.usize(1..25);
            let mut side = || {
                (0..count)
                    .map(|_| 1000.0 + 900.0 * random.f64())
                    .collect::<Vec<_>>()
            };
            let change = change(&side(), &side(), unit, 0.0);
            assert!(
                (change.b / change.a / change.ratio.unwrap() - 1.0).abs() < 1e-3,
                "{change:?}"
            );
        }
    }

    #[test]
    fn the_rounds_that_are_advised_settle_the_case() {
        let a = [100.0; 10];
        let b = [
            90.0, 92.0, 95.0, 98.0, 100.0, 101.0, 104.0, 107.0, 109.0, 112.0,
        ];
        let unclear = among_sixty(change(&a, &b, SamplingUnit::PairedRounds, 0.0));
        let times = unclear.rounds_needed.unwrap().div_ceil(10);
        let repeated = |times| {
            among_sixty(change(
                &a.repeat(times),
                &b.repeat(times),
                SamplingUnit::PairedRounds,
                0.0,
            ))
            .verdict
        };
        assert_eq!(
            [unclear.verdict, repeated(times)],
            [Verdict::Unclear, Verdict::Same]
        );
        assert!(times <= 3, "the advice is wasteful");
    }

    /// One column of real rounds from a noisy VM, for one side.
    fn noisy(side: &str, column: usize) -> Vec<f64> {
        let rows = include_str!("../../tests/fixtures/noise-rounds.csv")
            .lines()
            .map(|line| line.split(',').collect::<Vec<_>>());
        rows.filter(|row| row[0] == side)
            .map(|row| row[column].parse().unwrap())
            .collect()
    }

    /// The share of interleaved 20-round windows that get `wanted`, with side B multiplied by
    /// `factor`.
    fn share(b: &str, column: usize, factor: f64, wanted: fn(Verdict) -> bool) -> f64 {
        let a = noisy("A", column);
        let b: Vec<f64> = noisy(b, column)
            .iter()
            .map(|ticks| ticks * factor)
            .collect();
        let windows = a.windows(20).zip(b.windows(20)).step_by(4);
        let verdicts: Vec<Verdict> = windows
            .map(|(a, b)| among_sixty(change(a, b, SamplingUnit::PairedRounds, 2.0)).verdict)
            .collect();
        verdicts.iter().filter(|verdict| wanted(**verdict)).count() as f64 / verdicts.len() as f64
    }

    #[test]
    fn on_real_noise_changes_are_found_and_identical_sides_are_not_accused() {
        let getpid = 1;
        let pipe = 2;
        assert!(
            share("B", getpid, 1.0, Verdict::is_change) <= 0.01
                && share("B", pipe, 1.0, Verdict::is_change) <= 0.01
        );
        assert!(share("B", getpid, 1.0, |verdict| verdict == Verdict::Same) >= 0.7);
        assert!(share("B", getpid, 1.1, |verdict| verdict == Verdict::Slower) >= 0.9);
        assert_eq!(
            share("indirect-branch", pipe, 1.0, |verdict| verdict
                == Verdict::Slower),
            1.0
        );
    }

    #[test]
    fn a_change_just_beyond_the_detectable_one_is_found_and_one_just_short_of_it_is_not() {
        let a = [92.0, 96.0, 99.0, 100.0, 101.0, 104.0, 109.0];
        let with = |factor: f64| {
            among_sixty(change(
                &a,
                &a.map(|ns| ns * factor),
                SamplingUnit::Rounds,
                0.0,
            ))
        };

        let detectable = with(1.0).detectable.unwrap();
        assert!(
            detectable > 1.06,
            "the scatter should decide, and not the threshold"
        );
        assert_eq!(
            [0.999, 1.001].map(|near| with(near * detectable).verdict),
            [Verdict::Unclear, Verdict::Slower]
        );
    }
}
