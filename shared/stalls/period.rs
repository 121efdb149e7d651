//! Finding the period of something that comes at even intervals. A turn is one run of a periodic task, from
//! waking until it sleeps again. Each pair of early turns suggests a period, which is then followed through the rest.

use crate::statistics::order::median;

const TURNS_KEPT: usize = 256;
/// The scheduler may cut a turn into time slices, with pauses of about their own length, up to this.
const LONGEST_PAUSE_NS: i64 = 25_000_000;
/// A task that wakes may have to wait for a tick before it runs.
const LATENESS_NS: i64 = 5_000_000;
/// How many turns are tried as a series' first and second, since others may come first, or between any two.
const FIRSTS_TRIED: usize = 24;
const SECONDS_TRIED: usize = 12;
/// The two turns of a guess may be this many periods apart. The further they are, the less their lateness spoils it.
const MOST_PERIODS_APART: i64 = 4;
const LEAST_SHARE_FOUND: f64 = 0.75;
/// The significance level, for all guesses together.
const MOST_CHANCE: f64 = 0.002;

/// The first few turns of one culprit, each from its start to its end.
#[derive(Debug, Clone, Default)]
pub struct Spans(Vec<(i64, i64)>);

fn nearest(starts: &[i64], due: i64, leeway: i64) -> Option<i64> {
    let from = starts.partition_point(|start| *start < due - leeway);
    let near = starts[from..]
        .iter()
        .take_while(|start| **start <= due + leeway);
    near.min_by_key(|start| (*start - due).abs()).copied()
}

/// Turns that follow each other at one period, where a few may be missing.
struct Series {
    /// Each turn's number and its start.
    turns: Vec<(i64, i64)>,
    period_ns: i64,
    /// How far from its time a turn may start.
    leeway_ns: i64,
}

impl Series {
    /// The guess is corrected with each turn that is found, slowly at first, since that turn may be late.
    fn follow(starts: &[i64], first: i64, guess_ns: i64, leeway_ns: i64) -> Self {
        const WEIGHT_OF_GUESS: i64 = 2 * MOST_PERIODS_APART;
        let mut period_ns = guess_ns;
        let mut turns = vec![(0, first)];
        let mut number = 1;
        while number - turns[turns.len() - 1].0 <= 4 && number <= 2 * turns.len() as i64 + 2 {
            if let Some(start) = nearest(starts, first + number * period_ns, leeway_ns) {
                turns.push((number, start));
                period_ns =
                    (start - first + WEIGHT_OF_GUESS * guess_ns) / (number + WEIGHT_OF_GUESS);
            }
            number += 1;
        }
        Self {
            turns,
            period_ns,
            leeway_ns,
        }
    }

    /// The logarithm of Chernoff's bound on finding as many turns among starts that fall at random.
    /// The two that made the guess prove nothing. It is 0 if too many turns are missing.
    fn log_chance(&self, starts: &[i64]) -> f64 {
        let extent_ns = starts[starts.len() - 1] - starts[0];
        let density = starts.len() as f64 / extent_ns as f64;
        let by_chance = 1.0 - (-density * 2.0 * self.leeway_ns as f64).exp();
        let found =
            (self.turns.len() as f64 / (extent_ns / self.period_ns + 1) as f64).min(1.0 - 1e-9);
        if found < LEAST_SHARE_FOUND.max(by_chance) {
            return 0.0;
        }
        let divergence = found * (found / by_chance).ln()
            + (1.0 - found) * ((1.0 - found) / (1.0 - by_chance)).ln();
        -divergence * (self.turns.len() as f64 - 2.0) / found
    }

    /// The median over pairs of turns that are half the series apart, so that an outlier does not move it.
    fn steady_period_ns(&self) -> Option<f64> {
        let pairs = self.turns[self.turns.len() / 2..].iter().zip(&self.turns);
        median(pairs.map(|(to, from)| (to.1 - from.1) as f64 / (to.0 - from.0) as f64))
            .map(f64::round)
    }

    /// Whether there are also starts at even steps between the turns. Lateness that is large beside a short period
    /// can hide that period, and leave only its multiples to be found.
    fn may_be_a_multiple(&self, starts: &[i64]) -> bool {
        (2..=6).any(|parts| {
            let step_ns = self.period_ns / parts;
            let between =
                |(_, start): (i64, i64)| (1..parts).map(move |part| start + part * step_ns);
            let dues = Vec::from_iter(self.turns.iter().copied().flat_map(between));
            let met = dues
                .iter()
                .filter_map(|due| nearest(starts, *due, LATENESS_NS.min(step_ns / 3)));
            met.count() * 4 >= dues.len() * 3
        })
    }
}

impl Spans {
    pub fn add(&mut self, (from_ns, to_ns): (i64, i64)) {
        let count = self.0.len();
        let longest_pause_ns = LONGEST_PAUSE_NS.min((to_ns - from_ns) * 3 / 2);
        match self.0.last_mut() {
            Some((start, end)) if (*start..=*end + longest_pause_ns).contains(&from_ns) => {
                *end = to_ns
            }
            _ if count < TURNS_KEPT => self.0.push((from_ns, to_ns)),
            _ => {}
        }
    }

    /// Of the series that are too regular for chance, that of the one with the most turns.
    pub fn period_ns(&self) -> Option<f64> {
        let mut starts = Vec::from_iter(self.0.iter().map(|(start, _)| *start));
        starts.sort_unstable();
        let extent_ns = starts.last()? - starts[0];

        let mut guesses = Vec::new();
        for (position, &first) in starts.iter().enumerate().take(FIRSTS_TRIED) {
            for second in starts[position + 1..].iter().take(SECONDS_TRIED) {
                guesses.extend(
                    (1..=MOST_PERIODS_APART).map(|apart| (first, (second - first) / apart)),
                );
            }
        }
        let room = |period_ns: i64| (extent_ns / period_ns.max(1) + 1) as usize;
        let could_fill =
            |room: usize| room >= 3 && LEAST_SHARE_FOUND * room as f64 <= starts.len() as f64;
        guesses.retain(|(_, period_ns)| could_fill(room(*period_ns)));

        let most_log_chance = (MOST_CHANCE / guesses.len() as f64).ln();
        let mut best: Option<Series> = None;
        for (first, guess_ns) in guesses {
            for leeway_ns in [
                guess_ns / 400,
                guess_ns / 40,
                guess_ns / 10,
                LATENESS_NS.min(guess_ns * 2 / 5),
            ] {
                let to_beat = best.as_ref().map_or(3, |best| best.turns.len());
                if (room(guess_ns) + 1).min(starts.len()) > to_beat {
                    let series = Series::follow(&starts, first, guess_ns, leeway_ns);
                    if series.turns.len() > to_beat && series.log_chance(&starts) < most_log_chance
                    {
                        best = Some(series);
                    }
                }
            }
        }
        best.filter(|series| !series.may_be_a_multiple(&starts))?
            .steady_period_ns()
    }
}

#[cfg(test)]
mod tests {
    const MS: i64 = 1_000_000;

    fn of_spans(starts: &[i64], length_ns: i64) -> Option<f64> {
        let mut spans = super::Spans::default();
        for start in starts {
            spans.add((*start, start + length_ns));
        }
        spans.period_ns()
    }

    fn of(starts: &[i64]) -> Option<f64> {
        of_spans(starts, 0)
    }

    #[test]
    fn a_period_survives_slices_delays_and_a_missed_turn() {
        let mut random = fastrand::Rng::with_seed(15);
        let mut starts = Vec::new();
        for turn in (0..15).filter(|turn| *turn != 6) {
            let start = turn * 200 * MS + random.i64(0..4 * MS);
            starts.extend([start, start + 5 * MS]);
        }
        assert!((of(&starts).unwrap() / 200e6 - 1.0).abs() < 0.01);
        assert_eq!(
            of(&Vec::from_iter((0..99).map(|tick| tick * 4 * MS))),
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
            found += i32::from(of(&starts).is_some());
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
                of(&starts).is_some_and(|period| (period / 2e8 - 1.0).abs() < 0.05),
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

            if let Some(ns) = of(&starts) {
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
            assert!(of(&starts).is_some_and(is_right), "{period}");
            if late_in_every == 2 {
                starts.remove(50);
                assert!(of(&starts).is_none_or(is_right), "{period}");
            }
        }
    }

    #[test]
    fn the_slices_of_a_long_turn_are_no_period() {
        for count in [8, 14, 20] {
            let slices = |turn: i64| (0..count).map(move |slice| turn * 200 * MS + slice * 8 * MS);
            let starts = Vec::from_iter((0..20).flat_map(slices));
            assert_eq!(of_spans(&starts, 4 * MS), Some(2e8));
        }
    }

    #[test]
    fn a_few_turns_show_a_period_only_if_they_agree_closely() {
        assert_eq!(of(&[0, 1001, 2000, 3001].map(|ms| ms * MS)), Some(1e9));
        assert_eq!(of(&[0, 1050, 1980, 3000].map(|ms| ms * MS)), None);
    }

    #[test]
    fn a_period_is_found_after_another_tasks_burst() {
        let burst = (0..14).map(|slice| slice * 31 * MS + slice * slice * MS);
        let mut starts = Vec::from_iter((3..20).map(|turn| turn * 200 * MS + 70 * MS).chain(burst));
        starts.sort_unstable();
        assert_eq!(of(&starts), Some(2e8));
    }
}
