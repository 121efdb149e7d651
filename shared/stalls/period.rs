//! Finding the period of something that comes at even intervals. A turn is one run of a periodic
//! task, from waking until it sleeps again.

use crate::statistics::order::median;

/// The scheduler may cut one turn of a task into time slices that lie this far apart.
pub const MOST_NS_BETWEEN_TIME_SLICES: i64 = 10_000_000;
/// Starts that lie within one of these gaps of each other are joined into one turn. The shortest
/// gap is tried first.
const JOINS_NS: [i64; 4] = [0, 2_000_000, MOST_NS_BETWEEN_TIME_SLICES, 25_000_000];
const FEWEST_INTERVALS: usize = 4;
/// A task that wakes may have to wait for a tick before it runs.
const LATENESS_NS: i64 = 5_000_000;
/// How many of the starts are tried as a series' first and second, since another task's burst may
/// come first, or between any two turns.
const FIRSTS_TRIED: usize = 24;
const SECONDS_TRIED: usize = 32;
/// The two starts of a guess may be up to this many turns apart. The further apart they are, the
/// less their lateness spoils the guess.
const MOST_TURNS_APART: i64 = 4;
/// The significance level. It is small because some thousand guesses are tested.
const MOST_CHANCE: f64 = 1e-6;

fn period_joining(starts: &[i64], join_ns: i64) -> Option<f64> {
    let turns = starts.chunk_by(|earlier, later| later - earlier <= join_ns);
    let turns: Vec<i64> = turns.map(|turn| turn[0]).collect();
    let intervals: Vec<f64> = turns
        .windows(2)
        .map(|pair| (pair[1] - pair[0]) as f64)
        .collect();

    let usual = median(intervals.iter().copied())?;
    let mut even = intervals.clone();
    even.retain(|interval| (interval / usual - 1.0).abs() <= 0.1);
    // By time as well as by count, or the slices of a long turn would pass for turns.
    let is_mostly_even = even.len() >= FEWEST_INTERVALS
        && even.len() * 10 >= intervals.len() * 7
        && even.iter().sum::<f64>() >= 0.7 * intervals.iter().sum::<f64>();
    // A slow task has few turns in a pass, so those must agree closely.
    let is_exact = intervals.len() >= 3
        && intervals
            .iter()
            .all(|interval| (interval / usual - 1.0).abs() <= 0.01);
    let is_even = is_mostly_even || is_exact;
    (is_even && usual > 2.0 * join_ns as f64)
        .then(|| (even.iter().sum::<f64>() / even.len() as f64).round())
}

/// The period of many starts that are evenly spaced but for their lateness, which can be a third of
/// a short period.
fn period_despite_lateness(starts: &[i64]) -> Option<f64> {
    const FEWEST: usize = 16;
    let intervals = Vec::from_iter(starts.windows(2).map(|pair| (pair[1] - pair[0]) as f64));
    let mean = intervals.iter().sum::<f64>() / intervals.len() as f64;
    let leeway = (0.4 * mean).min(LATENESS_NS as f64);
    let is_even = intervals
        .iter()
        .all(|interval| (interval - mean).abs() < leeway);
    (is_even && intervals.len() >= FEWEST).then(|| mean.round())
}

/// How far from its time a turn may start.
fn leeway_ns(period_ns: i64) -> i64 {
    (period_ns / 40).max(LATENESS_NS.min(period_ns / 8))
}

fn nearest(starts: &[i64], due: i64, leeway: i64) -> Option<i64> {
    let from = starts.partition_point(|start| *start < due - leeway);
    let near = starts[from..]
        .iter()
        .take_while(|start| **start <= due + leeway);
    near.min_by_key(|start| (*start - due).abs()).copied()
}

/// Starts that follow each other at one period, where a few may be missing.
struct PeriodicSeries {
    starts: Vec<i64>,
    period_ns: i64,
}

impl PeriodicSeries {
    /// The guess is corrected with each start that is found.
    fn follow(starts: &[i64], first: i64, guess_ns: i64) -> Self {
        let mut series = Self {
            starts: vec![first],
            period_ns: guess_ns,
        };
        let leeway = leeway_ns(guess_ns);
        let mut turn = 1;
        let mut last_found = 0;
        while turn - last_found <= 4 && turn <= 2 * series.starts.len() as i64 + 2 {
            let due = first + turn * series.period_ns;
            if let Some(start) = nearest(starts, due, leeway) {
                series.starts.push(start);
                last_found = turn;
                if turn >= MOST_TURNS_APART {
                    series.period_ns = (start - first) / turn;
                }
            }
            turn += 1;
        }
        series
    }

    /// The median period over pairs of starts that are half the series apart, so that an outlier at
    /// either end does not move it.
    fn steady_period_ns(&self) -> Option<f64> {
        let later = &self.starts[self.starts.len() / 2..];
        let spans = later.iter().zip(&self.starts).map(|(to, from)| to - from);
        let per_turn = |span: i64| span as f64 / (span as f64 / self.period_ns as f64).round();
        median(spans.map(per_turn)).map(f64::round)
    }

    /// The share of the expected turns that were found, between the first and the last of `starts`.
    fn share_found(&self, starts: &[i64]) -> f64 {
        let room = (starts[starts.len() - 1] - starts[0]) / self.period_ns + 1;
        (self.starts.len() as f64 / room as f64).min(1.0)
    }

    /// The logarithm of Chernoff's bound on finding as many among starts that fall at random. The
    /// two starts that made the guess prove nothing.
    fn log_chance(&self, starts: &[i64]) -> f64 {
        let density = starts.len() as f64 / (starts[starts.len() - 1] - starts[0]) as f64;
        let by_chance = 1.0 - (-density * 2.0 * leeway_ns(self.period_ns) as f64).exp();
        let found = self.share_found(starts).min(1.0 - 1e-9);
        if found <= by_chance {
            return 0.0;
        }
        let divergence = found * (found / by_chance).ln()
            + (1.0 - found) * ((1.0 - found) / (1.0 - by_chance)).ln();
        -divergence * (self.starts.len() as f64 - 2.0) / found
    }
}

/// The period of a series that has most of its turns, among starts that belong to other tasks.
/// Every second turn makes a series too, but a less significant one, so the most significant wins.
fn period_among_others(starts: &[i64]) -> Option<f64> {
    let mut best = None;
    let mut least_log_chance = MOST_CHANCE.ln();
    for (position, &first) in starts.iter().enumerate().take(FIRSTS_TRIED) {
        for second in starts[position + 1..].iter().take(SECONDS_TRIED) {
            let guesses = (1..=MOST_TURNS_APART).map(|turns| (second - first) / turns);
            for guess_ns in guesses.filter(|guess_ns| *guess_ns > 0) {
                let series = PeriodicSeries::follow(starts, first, guess_ns);
                let log_chance = series.log_chance(starts);
                if log_chance < least_log_chance {
                    (best, least_log_chance) = (Some(series), log_chance);
                }
            }
        }
    }
    best.filter(|series| series.share_found(starts) >= 0.75)?
        .steady_period_ns()
}

/// Whether there are also starts at even steps between the turns. Lateness that is large beside a
/// short period hides that period, and leaves only its multiples to be found.
fn may_be_a_multiple(starts: &[i64], period_ns: f64) -> bool {
    let turns = turns(starts, period_ns);
    (2..=6).any(|parts| {
        let step_ns = period_ns as i64 / parts;
        let leeway = LATENESS_NS.min(step_ns / 3);
        let between = |turn: i64| (1..parts).map(move |part| turn + part * step_ns);
        let dues = Vec::from_iter(turns.iter().copied().flat_map(between));
        let met = dues.iter().filter_map(|due| nearest(starts, *due, leeway));
        met.count() * 4 >= dues.len() * 3
    })
}

/// `starts` are in order, in nanoseconds.
pub fn of(starts: &[i64]) -> Option<f64> {
    let joining = |join_ns| period_joining(starts, join_ns);
    period_despite_lateness(starts)
        .or_else(|| JOINS_NS.into_iter().find_map(joining))
        .or_else(|| period_among_others(starts))
        .filter(|period_ns| !may_be_a_multiple(starts, *period_ns))
}

/// Those of `starts` that begin a turn of this period.
pub fn turns(starts: &[i64], period_ns: f64) -> Vec<i64> {
    let firsts = starts.iter().take(FIRSTS_TRIED).rev();
    let all_series =
        firsts.map(|first| PeriodicSeries::follow(starts, *first, period_ns as i64).starts);
    all_series.max_by_key(Vec::len).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    const MS: i64 = 1_000_000;

    #[test]
    fn a_period_survives_slices_delays_and_a_missed_turn() {
        let mut random = fastrand::Rng::with_seed(15);
        let mut starts = Vec::new();
        for turn in (0..15).filter(|turn| *turn != 6) {
            let start = turn * 200 * MS + random.i64(0..4 * MS);
            starts.extend([start, start + 5 * MS]);
        }
        assert!((super::of(&starts).unwrap() / 200e6 - 1.0).abs() < 0.01);
        assert_eq!(
            super::of(&Vec::from_iter((0..99).map(|tick| tick * 4 * MS))),
            Some(4e6)
        );
    }

    #[test]
    fn chance_is_rarely_taken_for_one() {
        let mut random = fastrand::Rng::with_seed(16);
        let mut found = 0;
        for _ in 0..1000 {
            let mut starts: Vec<i64> = (0..random.usize(2..60))
                .map(|_| random.i64(0..3000 * MS))
                .collect();
            starts.sort_unstable();
            found += i32::from(super::of(&starts).is_some());
        }
        assert!(found <= 3, "{found}");
    }

    #[test]
    fn a_period_is_found_among_other_stalls() {
        for seed in 0..50 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut starts: Vec<i64> = (0..20).map(|turn| turn * 200_000_000).collect();
            starts.extend((0..8).map(|_| random.i64(0..4_000_000_000)));
            starts.sort_unstable();
            assert!(
                super::of(&starts).is_some_and(|period| (period / 2e8 - 1.0).abs() < 0.05),
                "{seed}"
            );
        }
    }

    #[test]
    fn a_task_that_is_late_in_some_turns_is_never_given_a_multiple_of_its_period() {
        let mut found = 0;
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let period = random.i64(40 * MS..300 * MS);
            let (late_in_every, lateness) = (random.i64(2..5), random.i64(0..4 * MS));
            let start = |turn| turn * period + lateness * i64::from(turn % late_in_every == 0);
            let mut starts = Vec::from_iter((0..4000 * MS / period).map(start));
            starts.extend((0..random.usize(0..40)).map(|_| random.i64(0..4000 * MS)));
            starts.sort_unstable();

            if let Some(ns) = super::of(&starts) {
                assert!((ns / period as f64 - 1.0).abs() < 0.05, "{seed}: {ns}");
                found += 1;
            }
        }
        assert!(found >= 285, "{found}");
    }

    #[test]
    fn lateness_does_not_make_a_short_period_a_longer_one() {
        for (period, late_in_every) in (12..40).flat_map(|ms| [(ms * MS, 2), (ms * MS, 3)]) {
            let start = |turn| turn * period + 4 * MS * i64::from(turn % late_in_every == 1);
            let is_right = |ns: f64| (ns / period as f64 - 1.0).abs() < 0.05;
            let mut starts = Vec::from_iter((0..100).map(start));
            assert!(super::of(&starts).is_some_and(is_right), "{period}");
            if late_in_every == 2 {
                starts.remove(50);
                assert!(super::of(&starts).is_none_or(is_right), "{period}");
            }
        }
    }

    #[test]
    fn the_slices_of_a_long_turn_are_no_period() {
        let slices = |turn: i64| (0..8).map(move |slice| turn * 200 * MS + slice * 8 * MS);
        let starts = Vec::from_iter((0..20).flat_map(slices));
        assert_eq!(super::of(&starts), Some(2e8));
    }

    #[test]
    fn a_period_is_found_after_another_tasks_burst() {
        let burst = (0..14).map(|slice| slice * 31 * MS + slice * slice * MS);
        let mut starts = Vec::from_iter((3..20).map(|turn| turn * 200 * MS + 70 * MS).chain(burst));
        starts.sort_unstable();
        assert_eq!(super::of(&starts), Some(2e8));
    }
}
