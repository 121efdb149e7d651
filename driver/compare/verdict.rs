//! From two sides' values of one percentile to a verdict. The work is on logarithms, so that
//! changes are ratios.

use super::statistics::{Estimate, TRIM, trimmed, trimmed_mean};
use latfloor::record::rounded;
use serde::Serialize;

pub const FEWEST_ROUNDS: usize = 5;
pub const FEWEST_BOOTS: usize = 3;
const ALPHA: f64 = 0.05;
const DRIFT_PER_SCATTER: f64 = 0.4;
const MOST_UNITS_ADVISED: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Slower,
    Faster,
    Same,
    Unclear,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Slower => "slower",
            Self::Faster => "faster",
            Self::Same => "same",
            Self::Unclear => "unclear",
        }
    }

    pub fn is_change(self) -> bool {
        matches!(self, Self::Slower | Self::Faster)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Unit {
    PairedRounds,
    Rounds,
    Boots,
}

/// One side's values in nanoseconds, one for each unit.
#[derive(Debug, Clone)]
pub struct Values {
    pub ns: Vec<f64>,
    pub unit: Unit,
}

impl Values {
    fn logs(&self) -> Vec<f64> {
        self.ns.iter().map(|ns| ns.ln()).collect()
    }

    /// A boot's value is robust already, and a few boots have none to spare.
    fn trim(&self) -> f64 {
        if self.unit == Unit::Boots && self.ns.len() < 10 {
            0.0
        } else {
            TRIM
        }
    }

    pub fn typical(&self) -> f64 {
        if self.ns.contains(&0.0) {
            trimmed_mean(&self.ns, self.trim())
        } else {
            trimmed_mean(&self.logs(), self.trim()).exp()
        }
    }

    fn fewest(&self) -> usize {
        if self.unit == Unit::Boots {
            FEWEST_BOOTS
        } else {
            FEWEST_ROUNDS
        }
    }
}

/// Both sides' values. Paired rounds are trimmed as pairs, so that the two differ by the change
/// that is reported.
fn typical_values(a: &Values, b: &Values) -> (f64, f64) {
    if [a, b]
        .iter()
        .any(|side| side.unit != Unit::PairedRounds || side.ns.contains(&0.0))
    {
        return (a.typical(), b.typical());
    }
    let mut pairs: Vec<(f64, f64)> = a.logs().into_iter().zip(b.logs()).collect();
    pairs.sort_by(|left, right| (left.1 - left.0).total_cmp(&(right.1 - right.0)));
    let (a, b): (Vec<f64>, Vec<f64>) = trimmed(&pairs, TRIM).iter().copied().unzip();
    (trimmed_mean(&a, 0.0).exp(), trimmed_mean(&b, 0.0).exp())
}

#[derive(Debug, Clone, Serialize)]
pub struct Change {
    pub a: f64,
    pub b: f64,
    pub ratio: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub verdict: Verdict,
    /// After correcting for the number of cases.
    pub p: Option<f64>,
    pub unit: Unit,
    /// Of the side that has fewer.
    pub units: usize,
    /// About how many units a side would settle an unclear case.
    pub rounds_needed: Option<usize>,
    /// Why more would not help, where they would not.
    pub note: Option<&'static str>,
    #[serde(skip)]
    test: Option<Test>,
}

/// What is left to decide once the p-values of all cases are known.
#[derive(Debug, Clone, Copy)]
struct Test {
    /// These three are logarithms of ratios.
    estimate: Estimate,
    threshold: f64,
    margin: f64,
    beyond_step: bool,
    /// Boots on one side and rounds on the other, where more rounds would not help.
    mixed_units: bool,
}

impl Change {
    /// `threshold` is a share, and `step_ns` the smallest difference that the clock can show in
    /// this case.
    pub fn estimate(a: &Values, b: &Values, threshold: f64, step_ns: f64) -> Self {
        let (typical_a, typical_b) = typical_values(a, b);
        let unit = if a.unit == b.unit {
            a.unit
        } else {
            Unit::Rounds
        };
        let units = [a, b]
            .iter()
            .filter(|side| side.unit == unit)
            .map(|side| side.ns.len())
            .min()
            .unwrap_or(0);
        let mut change = Self {
            a: rounded(typical_a),
            b: rounded(typical_b),
            ratio: None,
            low: None,
            high: None,
            verdict: Verdict::Unclear,
            p: None,
            unit,
            units,
            rounds_needed: None,
            note: None,
            test: None,
        };
        if a.ns.contains(&0.0) || b.ns.contains(&0.0) {
            change.note = Some("a time of zero");
            return change;
        }
        let estimate = if unit == Unit::PairedRounds {
            Estimate::of(
                &a.logs()
                    .iter()
                    .zip(b.logs())
                    .map(|(a, b)| b - a)
                    .collect::<Vec<_>>(),
                TRIM,
            )
        } else {
            Estimate::of(&b.logs(), b.trim())
                .zip(Estimate::of(&a.logs(), a.trim()))
                .map(|(b, a)| b.minus(a))
        };
        let ratio = |log: f64| (log.clamp(-40.0, 40.0).exp() * 1e6).round() / 1e6;
        change.ratio = Some(ratio(
            estimate.map_or(typical_b.ln() - typical_a.ln(), |estimate| estimate.value),
        ));
        (change.low, change.high) = estimate
            .map(Estimate::interval)
            .map(|(low, high)| (ratio(low), ratio(high)))
            .unzip();
        if a.ns.len() < a.fewest() || b.ns.len() < b.fewest() {
            change.rounds_needed = Some(FEWEST_ROUNDS);
            return change;
        }
        change.test = estimate.map(|estimate| Test {
            estimate,
            threshold: threshold.ln_1p(),
            // Rounds of one run share the machine's mood at the time, which their scatter does not
            // show. Unless they are interleaved, the test therefore allows for a drift: half the
            // threshold, and more on a machine that is seen to be restless.
            margin: if unit == Unit::Rounds {
                threshold.ln_1p() / 2.0
                    + DRIFT_PER_SCATTER
                        * (estimate.variance * a.ns.len().min(b.ns.len()) as f64).sqrt()
            } else {
                0.0
            },
            // The allowance covers a step that is not a whole number of ticks.
            beyond_step: (typical_b - typical_a).abs() > step_ns * 1.1,
            mixed_units: a.unit != b.unit,
        });
        change
    }

    pub fn has_too_few(&self) -> bool {
        self.test.is_none() && self.note.is_none()
    }

    /// Takes away the verdict, for sides that did not measure the same thing.
    pub fn withhold(&mut self, why: &'static str) {
        self.ratio = None;
        self.low = None;
        self.high = None;
        self.rounds_needed = None;
        self.test = None;
        self.note = Some(why);
    }
}

impl Test {
    fn is_large(&self) -> bool {
        self.estimate.value.abs() > self.threshold
    }

    fn is_within_threshold(&self, estimate: Estimate) -> bool {
        let nearest = self.threshold - estimate.value.abs();
        nearest >= 0.0
            && (estimate.variance < 1e-18 || estimate.chance_of_error(nearest) <= ALPHA / 2.0)
    }

    /// If the change and the noise stay as they are.
    fn units_needed(&self, units: usize, cases: usize) -> Option<usize> {
        let settles = |count: &usize| {
            let estimate = self.estimate.scaled(*count as f64 / units as f64);
            if self.is_large() {
                estimate.p_value(self.margin) * (cases as f64) < ALPHA
            } else {
                self.is_within_threshold(estimate)
            }
        };
        std::iter::successors(Some(units + 1), |count| Some(count + count / 8 + 1))
            .take_while(|count| *count <= MOST_UNITS_ADVISED)
            .find(settles)
    }
}

/// Gives the verdicts of a family of changes, correcting for how many there are.
pub fn judge<'a>(changes: impl Iterator<Item = &'a mut Change>) {
    let tested: Vec<(Test, &mut Change)> = changes
        .filter_map(|change| Some((change.test?, change)))
        .collect();
    let p_values: Vec<f64> = tested
        .iter()
        .map(|(test, _)| test.estimate.p_value(test.margin))
        .collect();
    for ((test, change), p) in tested.into_iter().zip(super::statistics::holm(&p_values)) {
        change.p = Some(p);
        if p < ALPHA && test.is_large() && test.beyond_step {
            change.verdict = if test.estimate.value > 0.0 {
                Verdict::Slower
            } else {
                Verdict::Faster
            };
        } else if test.is_within_threshold(test.estimate) {
            change.verdict = Verdict::Same;
        } else if test.is_large() && !test.beyond_step {
            change.note = Some("within a clock step");
        } else if test.mixed_units {
            change.note = Some("needs more boots");
        } else {
            change.rounds_needed = test.units_needed(change.units, p_values.len());
            change.note =
                change
                    .rounds_needed
                    .is_none()
                    .then_some(if test.is_large() && test.margin > 0.0 {
                        "within the drift"
                    } else {
                        "near the threshold"
                    });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(a: &[f64], b: &[f64], unit: Unit, step_ns: f64) -> Change {
        Change::estimate(
            &Values { ns: a.into(), unit },
            &Values { ns: b.into(), unit },
            0.05,
            step_ns,
        )
    }

    /// The verdict on one case among sixty.
    fn among_sixty(change: Change) -> Change {
        let mut changes = vec![self::change(&[9.0; 10], &[9.0; 10], Unit::Rounds, 0.0); 59];
        changes.push(change);
        judge(changes.iter_mut());
        changes.remove(59)
    }

    fn verdict(a: &[f64], b: &[f64], step_ns: f64) -> Verdict {
        among_sixty(change(a, b, Unit::Rounds, step_ns)).verdict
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
        for unit in [Unit::PairedRounds, Unit::Rounds, Unit::Boots].repeat(50) {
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
        let unclear = among_sixty(change(&a, &b, Unit::PairedRounds, 0.0));
        let times = unclear.rounds_needed.unwrap().div_ceil(10);
        let repeated = |times| {
            among_sixty(change(
                &a.repeat(times),
                &b.repeat(times),
                Unit::PairedRounds,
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
        let (a, b): (_, Vec<f64>) = (
            noisy("A", column),
            noisy(b, column)
                .iter()
                .map(|ticks| ticks * factor)
                .collect(),
        );
        let windows = a.windows(20).zip(b.windows(20)).step_by(4);
        let verdicts: Vec<Verdict> = windows
            .map(|(a, b)| among_sixty(change(a, b, Unit::PairedRounds, 2.0)).verdict)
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
