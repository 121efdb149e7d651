//! From two sides' values of one quantity to a verdict. The work is on logarithms, so that
//! changes are ratios.

use super::evidence::Evidence;
use super::split::{Amounts, Split};
use super::values::{FEWEST_BOOTS, FEWEST_ROUNDS, SamplingUnit, Values, typical_values};
use crate::analyse::amounts::Amount;
use crate::analyse::statistics::holm;
use latfloor::record::rounded;
use latfloor::statistics::estimate::Estimate;
use latfloor::statistics::order::TRIM;
use serde::Serialize;

const ALPHA: f64 = 0.05;
/// The drift that is allowed for between separate runs, in standard deviations of a round.
const DRIFT_PER_SCATTER: f64 = 0.4;

const MOST_UNITS_ADVISED: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Slower,
    Faster,
    Same,
    Unclear,
}

impl Verdict {
    pub fn is_change(self) -> bool {
        matches!(self, Self::Slower | Self::Faster)
    }
}

/// What qualifies a verdict.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Note {
    Zero,
    DifferentSettings,
    DifferentRevision,
    WithinStep,
    NeedsBoots,
    WithinDrift,
    NearThreshold,
    Drifted,
    Neighbour,
    CoreToCoreMoved,
    Frequency,
    NoCommonCoreToCore,
    MixedSide,
    NoneSeen,
    OfTimeLost,
    OfStallRate,
}

#[derive(Debug, Clone)]
pub struct Change {
    pub a: f64,
    pub b: f64,
    pub ratio: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub verdict: Verdict,
    /// The p-value, after Holm's correction for the number of cases.
    pub p: Option<f64>,
    pub unit: SamplingUnit,
    /// The number of units on the side that has fewer.
    pub units: usize,
    /// About how many units a side would settle an unclear case.
    pub rounds_needed: Option<usize>,
    pub note: Option<Note>,
    test: Option<Test>,
}

/// What is left to decide once the p-values of all cases are known.
#[derive(Debug, Clone, Copy)]
struct Test {
    evidence: Evidence,
    /// The smallest change that matters, as the logarithm of a ratio.
    threshold: f64,
    /// The change that the null hypothesis allows for drift, also as a logarithm.
    margin: f64,
    beyond_step: bool,
    /// Boots on one side and rounds on the other, where more rounds would not help.
    mixed_units: bool,
}

/// What a change rests on: each side's unit, and how many it has.
#[derive(Clone, Copy)]
struct SampleSizes {
    sides: [(SamplingUnit, usize); 2],
    fewest_rounds: usize,
}

impl SampleSizes {
    fn is_mixed(self) -> bool {
        let [(a, _), (b, _)] = self.sides;
        a != b
    }

    fn unit(self) -> SamplingUnit {
        let [(unit, _), _] = self.sides;
        if self.is_mixed() {
            SamplingUnit::Rounds
        } else {
            unit
        }
    }

    fn units(self) -> usize {
        let alike = self
            .sides
            .into_iter()
            .filter(|(unit, _)| *unit == self.unit());
        alike.map(|(_, count)| count).min().unwrap_or(0)
    }

    fn is_enough(self) -> bool {
        self.sides.iter().all(|(unit, count)| {
            *count
                >= if *unit == SamplingUnit::Boots {
                    FEWEST_BOOTS
                } else {
                    self.fewest_rounds
                }
        })
    }
}

/// `None` for a change from or to nothing.
fn ratio_of(log: f64) -> Option<f64> {
    log.is_finite()
        .then(|| (log.clamp(-40.0, 40.0).exp() * 1e6).round() / 1e6)
}

impl Change {
    fn undecided(a: f64, b: f64, sizes: SampleSizes) -> Self {
        Self {
            a: rounded(a),
            b: rounded(b),
            ratio: None,
            low: None,
            high: None,
            verdict: Verdict::Unclear,
            p: None,
            unit: sizes.unit(),
            units: sizes.units(),
            rounds_needed: (!sizes.is_enough()).then_some(sizes.fewest_rounds),
            note: None,
            test: None,
        }
    }

    /// `threshold` is a share, and `step_ns` the smallest difference that the clock can show in
    /// this case.
    pub fn estimate(a: &Values, b: &Values, threshold: f64, step_ns: f64) -> Self {
        Self::of_times(a, b, threshold, step_ns, FEWEST_ROUNDS)
    }

    /// As `estimate`, for floors. Three rounds are enough, because no neighbour has disturbed them
    /// and so none has to be trimmed.
    pub fn of_floors(a: &Values, b: &Values, threshold: f64, step_ns: f64) -> Self {
        Self::of_times(a, b, threshold, step_ns, 3)
    }

    fn of_times(
        a: &Values,
        b: &Values,
        threshold: f64,
        step_ns: f64,
        fewest_rounds: usize,
    ) -> Self {
        let sizes = SampleSizes {
            sides: [a, b].map(|side| (side.unit, side.ns.len())),
            fewest_rounds,
        };
        let (typical_a, typical_b) = typical_values(a, b);
        let mut change = Self::undecided(typical_a, typical_b, sizes);
        if a.ns.contains(&0.0) || b.ns.contains(&0.0) {
            change.withhold(Note::Zero);
            return change;
        }

        change.ratio = ratio_of(typical_b.ln() - typical_a.ln());
        if let Some(estimate) = log_ratio(a, b) {
            let scatter = (estimate.variance * a.ns.len().min(b.ns.len()) as f64).sqrt();
            // The allowance covers a step that is not a whole number of ticks.
            let beyond_step = (typical_b - typical_a).abs() > step_ns * 1.1;
            change.weigh(
                Evidence::Times(estimate),
                sizes,
                threshold,
                scatter,
                beyond_step,
            );
        }
        change
    }

    /// For events that a unit may have few or none of.
    pub fn of_rates(a: &Amounts, b: &Amounts, threshold: f64) -> Self {
        let sizes = SampleSizes {
            sides: [a, b].map(|side| (side.unit, side.each.len())),
            fewest_rounds: FEWEST_ROUNDS,
        };
        let rate = |side: &Amounts| Amount::sum(&side.each).rate();
        let mut change = Self::undecided(rate(a), rate(b), sizes);

        match Split::between(&a.each, &b.each) {
            Some(split) => change.weigh(
                Evidence::Events(split),
                sizes,
                threshold,
                split.scatter(sizes.units()),
                true,
            ),
            None if sizes.is_enough() => {
                change.verdict = Verdict::Same;
                change.note = Some(Note::NoneSeen);
            }
            None => {}
        }
        change
    }

    fn weigh(
        &mut self,
        evidence: Evidence,
        sizes: SampleSizes,
        threshold: f64,
        scatter: f64,
        beyond_step: bool,
    ) {
        let (low, high) = evidence.interval();
        self.ratio = ratio_of(evidence.value());
        self.low = ratio_of(low);
        self.high = ratio_of(high);

        // The rounds of one run share the state that the machine was in at the time, so their
        // variance understates the variance between runs. Unless the sides are interleaved, the
        // test therefore allows for a drift: half the threshold, and more if the rounds vary much.
        let threshold = threshold.ln_1p();
        let margin = match sizes.unit() {
            SamplingUnit::Rounds => threshold / 2.0 + DRIFT_PER_SCATTER * scatter,
            SamplingUnit::PairedRounds | SamplingUnit::Boots => 0.0,
        };
        self.test = sizes.is_enough().then_some(Test {
            evidence,
            threshold,
            margin,
            beyond_step,
            mixed_units: sizes.is_mixed(),
        });
    }

    pub fn was_tested(&self) -> bool {
        self.test.is_some()
    }

    /// Drops the margin for drift. Interleaved rounds need none, even if they are not paired.
    pub fn allow_no_drift(&mut self) {
        if let Some(test) = &mut self.test {
            test.margin = 0.0;
        }
    }

    /// Takes away the verdict, for a change that something else accounts for, and returns it.
    pub fn explain_away(&mut self, why: Note) -> Verdict {
        self.note = Some(why);
        std::mem::replace(&mut self.verdict, Verdict::Unclear)
    }

    pub fn has_too_few(&self) -> bool {
        self.test.is_none() && self.note.is_none()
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

fn log_ratio(a: &Values, b: &Values) -> Option<Estimate> {
    if a.unit == SamplingUnit::PairedRounds {
        let differences: Vec<f64> = a.logs().iter().zip(b.logs()).map(|(a, b)| b - a).collect();
        return Estimate::of(&differences, TRIM);
    }
    let from = Estimate::of(&a.logs(), a.trim())?;
    let to = Estimate::of(&b.logs(), b.trim())?;
    Some(to.minus(from))
}

impl Test {
    fn is_large(&self) -> bool {
        self.evidence.value().abs() > self.threshold
    }

    /// How many units a side would settle the verdict, if the change and the variance stay as they
    /// are.
    fn units_needed(&self, units: usize, cases: usize) -> Option<usize> {
        let mut count = units + 1;
        while count <= MOST_UNITS_ADVISED {
            let evidence = self.evidence.scaled(count as f64 / units as f64);
            let settles = if self.is_large() {
                evidence.p_value(self.margin) * (cases as f64) < ALPHA
            } else {
                evidence.is_within(self.threshold)
            };
            if settles {
                return Some(count);
            }
            count += count / 8 + 1;
        }
        None
    }

    /// `p` has been corrected for this many `cases`.
    fn decide(&self, change: &mut Change, p: f64, cases: usize) {
        change.p = Some(p);
        if p < ALPHA && self.is_large() && self.beyond_step {
            change.verdict = if self.evidence.value() > 0.0 {
                Verdict::Slower
            } else {
                Verdict::Faster
            };
        } else if self.evidence.is_within(self.threshold) {
            change.verdict = Verdict::Same;
        } else if self.is_large() && !self.beyond_step {
            change.note = Some(Note::WithinStep);
        } else if self.mixed_units {
            change.note = Some(Note::NeedsBoots);
        } else if let Some(needed) = self.units_needed(change.units, cases) {
            change.rounds_needed = Some(needed);
        } else if self.is_large() && self.margin > 0.0 {
            change.note = Some(Note::WithinDrift);
        } else {
            change.note = Some(Note::NearThreshold);
        }
    }
}

/// Gives the verdicts of a family of changes, correcting for how many there are.
pub fn judge<'a>(changes: impl Iterator<Item = &'a mut Change>) {
    let tested: Vec<(Test, &mut Change)> = changes
        .filter_map(|change| Some((change.test?, change)))
        .collect();
    let p_values: Vec<f64> = tested
        .iter()
        .map(|(test, _)| test.evidence.p_value(test.margin))
        .collect();
    for ((test, change), p) in tested.into_iter().zip(holm(&p_values)) {
        test.decide(change, p, p_values.len());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(a: &[f64], b: &[f64], unit: SamplingUnit, step_ns: f64) -> Change {
        Change::estimate(
            &Values { ns: a.into(), unit },
            &Values { ns: b.into(), unit },
            0.05,
            step_ns,
        )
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
        assert_eq!(verdict(&[100.0; 10], &[103.0; 10], 0.5), Verdict::Same);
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
        let rows = include_str!("../../../tests/fixtures/noise-rounds.csv")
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
    fn on_real_noise_separate_runs_are_rarely_accused() {
        for column in [1, 2] {
            let rounds = noisy("A", column);
            let runs: Vec<Vec<f64>> = rounds
                .chunks_exact(100)
                .flat_map(|time| {
                    (0..10).map(|first| time[first..].iter().step_by(10).copied().collect())
                })
                .collect();
            let pairs = || {
                runs.iter()
                    .flat_map(|a| runs.iter().step_by(3).map(move |b| (a, b)))
            };
            assert!(
                pairs()
                    .filter(|(a, b)| verdict(a, b, 2.0).is_change())
                    .count()
                    * 50
                    <= pairs().count()
            );
        }
    }
}
