//! The interval of a floor, from its own rounds and from those of the run's like cases.
//!
//! A few rounds say little of how far they scatter, and Student's interval on them alone is far wider than the real
//! error. So each case's variance is moderated by what is usual in the run, as in Smyth's moderated t-test (2004).

use crate::record::{Floor, RoundFloor};
use crate::statistics::estimate::{Estimate, USUAL_RISK};
use crate::statistics::order::{around_median, median, quantile};

/// What is usual in the run weighs as much as so many of a case's own rounds.
const POOLED_DEGREES_OF_FREEDOM: f64 = 5.0;
/// The quantile of the like cases' variances that counts as usual. It is above the median because a case whose few
/// rounds agree may well have another speed that they did not meet.
const POOLED_QUANTILE: f64 = 0.75;
/// The standard deviations of a round on the hosts that we have records of. They join each pool as so many cases,
/// and so decide where a run has few of its own.
const USUAL_IF_STEADY: f64 = 0.02;
const USUAL_IF_VARIABLE: f64 = 0.05;
const USUAL_CASES: usize = 3;

/// Where a process's memory lies moves a floor by about this much, however well its rounds agree.
const LEAST_UNCERTAINTY: f64 = 0.0025;
/// The standard deviation of what the host's state does to all rounds alike, if they lie within a moment.
pub const DRIFT_OF_A_MOMENT: f64 = 0.01;
/// What a 95 % interval from the ranks of the rounds takes.
const STANDARD_ERRORS: f64 = 1.96;
const FEWEST_FOR_RANKS: usize = 6;

type Unit = fn(&RoundFloor) -> Option<f64>;
const TIME: Unit = |round| Some(round.ns);
const CYCLES: Unit = |round| round.cycles;

fn logs(floor: &Floor, unit: Unit) -> Vec<f64> {
    floor.rounds.iter().filter_map(unit).map(f64::ln).collect()
}

/// `None` with fewer than two values.
fn variance(logs: &[f64]) -> Option<f64> {
    Some(Estimate::of(logs, 0.0)?.variance * logs.len() as f64)
}

/// The half-width by the method of batch means. The host's state lasts longer than a round, so many rounds
/// are not as good as independent ones. The medians of a few long batches of them are much less correlated.
fn half_width_over_batches(logs: &[f64]) -> Option<f64> {
    const BATCHES: usize = 4;
    const FEWEST_IN_A_BATCH: usize = 4;

    let batch =
        |index: usize| &logs[index * logs.len() / BATCHES..(index + 1) * logs.len() / BATCHES];
    let medians = (0..BATCHES).filter_map(|index| median(batch(index).iter().copied()));
    let half_width = Estimate::of(&Vec::from_iter(medians), 0.0)?.half_width(USUAL_RISK);
    (logs.len() >= BATCHES * FEWEST_IN_A_BATCH).then_some(half_width)
}

/// Rounded outwards, so that it holds the rounded floor.
fn interval(centre: f64, logs: &[f64], pooled_variance: f64, drift: f64) -> (f64, f64) {
    let own_degrees = logs.len() as f64 - 1.0;
    let degrees_of_freedom = own_degrees + POOLED_DEGREES_OF_FREEDOM;
    let squares =
        own_degrees * variance(logs).unwrap_or(0.0) + POOLED_DEGREES_OF_FREEDOM * pooled_variance;
    let moderated = Estimate {
        value: centre.ln(),
        variance: squares / degrees_of_freedom / logs.len() as f64 + drift * drift,
        degrees_of_freedom,
    };

    let factor = moderated
        .half_width(USUAL_RISK)
        .max(half_width_over_batches(logs).unwrap_or(0.0))
        .max(LEAST_UNCERTAINTY)
        .exp();
    let (mut low, mut high) = (centre / factor, centre * factor);
    // The floor is a median, which may have fallen on either of two speeds.
    if logs.len() >= FEWEST_FOR_RANKS
        && let Some((below, above)) = around_median(logs, STANDARD_ERRORS)
    {
        low = low.min(below.exp());
        high = high.max(above.exp());
    }
    ((low * 1e3).floor() / 1e3, (high * 1e3).ceil() / 1e3)
}

/// The usual variance of the logarithm of a round's floor.
#[derive(Debug, Clone, Copy)]
struct Variances {
    in_time: f64,
    in_cycles: f64,
}

/// How far rounds usually scatter in one run.
#[derive(Debug, Clone, Copy)]
pub struct Pool {
    steady: Variances,
    variable: Variances,
    /// The standard deviation of what the rounds have in common, and so can't show.
    pub drift: f64,
}

impl Pool {
    /// Each floor comes with whether its case is steady.
    pub fn of(floors: &[(bool, Floor)]) -> Self {
        let pooled = |steady: bool, usual: f64| {
            let in_unit = |unit| {
                let alike = floors.iter().filter(|(is_steady, _)| *is_steady == steady);
                let own = alike.filter_map(|(_, floor)| variance(&logs(floor, unit)));
                let all = own.chain([usual * usual; USUAL_CASES]);
                quantile(all, POOLED_QUANTILE).unwrap_or_default()
            };
            Variances {
                in_time: in_unit(TIME),
                in_cycles: in_unit(CYCLES),
            }
        };
        Self {
            steady: pooled(true, USUAL_IF_STEADY),
            variable: pooled(false, USUAL_IF_VARIABLE),
            drift: 0.0,
        }
    }

    pub fn with_interval(&self, mut floor: Floor, is_steady: bool) -> Floor {
        let pooled = if is_steady {
            self.steady
        } else {
            self.variable
        };
        let in_time = interval(floor.ns, &logs(&floor, TIME), pooled.in_time, self.drift);
        let in_cycles = floor
            .cycles
            .map(|cycles| interval(cycles, &logs(&floor, CYCLES), pooled.in_cycles, self.drift));

        (floor.low, floor.high) = Some(in_time).unzip();
        (floor.cycles_low, floor.cycles_high) = in_cycles.unzip();
        floor
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn floor_of(times: impl IntoIterator<Item = f64>) -> Floor {
        let round = |ns| RoundFloor {
            ns,
            ..RoundFloor::default()
        };
        let rounds = Vec::from_iter(times.into_iter().map(round));
        Floor {
            ns: median(rounds.iter().map(|round| round.ns)).unwrap(),
            rounds,
            ..Floor::default()
        }
    }

    /// The uncertainty of a steady floor, in a run of fifty other cases that have the same rounds as each other.
    fn beside(others: &[f64], are_steady: bool, own: &[f64]) -> f64 {
        let pool = Pool::of(&vec![(are_steady, floor_of(others.to_vec())); 50]);
        let floor = pool.with_interval(floor_of(own.to_vec()), true);
        floor.uncertainty().unwrap()
    }

    #[test]
    fn a_few_rounds_borrow_the_scatter_of_the_like_cases_and_of_no_others() {
        let [calm, rough] = [[100.0, 100.5, 101.0], [90.0, 100.0, 110.0]];
        // Student's interval on these two alone is ±6 %.
        let own = [100.0, 101.0];
        assert!(beside(&calm, true, &own) < 0.01);
        assert!(beside(&rough, true, &own) > 0.1);
        assert_eq!(beside(&rough, false, &own), beside(&calm, false, &own));

        assert!(beside(&calm, true, &[100.0, 150.0]) > 0.15);
    }

    #[test]
    fn the_interval_of_two_speeds_holds_the_more_usual_one_whichever_the_median_fell_on() {
        let mut random = fastrand::Rng::with_seed(15);
        let mut held = 0;
        for _ in 0..1000 {
            let speed = |_| if random.f64() < 0.6 { 100.0 } else { 113.0 };
            let floor = Pool::of(&[]).with_interval(floor_of((0..15).map(speed)), true);
            held += i32::from(floor.low <= Some(100.0));
        }
        assert!(held >= 950, "{held}");
    }

    #[test]
    fn no_number_of_rounds_within_a_moment_narrows_the_interval_past_the_drift() {
        let uncertainty = |drift| {
            let pool = Pool {
                drift,
                ..Pool::of(&[])
            };
            pool.with_interval(floor_of([100.0; 100]), true)
                .uncertainty()
        };
        assert!(uncertainty(0.0) < Some(0.003));
        assert!(uncertainty(0.01) > Some(0.0196));
    }

    #[test]
    fn the_interval_holds_the_truth_when_the_host_changes_slowly() {
        let mut random = fastrand::Rng::with_seed(14);
        let mut held = 0;
        for _ in 0..1000 {
            let mut rounds = Vec::new();
            for _period in 0..4 {
                let host = 100.0 + 10.0 * (random.f64() - random.f64());
                rounds.extend((0..5).map(|_| host + random.f64() - random.f64()));
            }
            let floor = Pool::of(&[]).with_interval(floor_of(rounds), true);
            held += i32::from((floor.low..floor.high).contains(&Some(100.0)));
        }
        assert!((910..980).contains(&held), "{held}");
    }
}
