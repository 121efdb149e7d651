//! Measuring the clock itself: its rate, its overhead and its step.

use super::{Source, Ticks, now, read_ns, timed};
use crate::record::{Clock, rounded};
use std::hint::black_box;
use std::time::Duration;

const READS: usize = 1024;
/// Each end of the calibration is good to some tens of nanoseconds, so this span gives a few parts
/// per million.
const SHORTEST_CALIBRATION_NS: i64 = 2_500_000;

/// One instant on both our clock and `CLOCK_MONOTONIC_RAW`.
#[derive(Debug, Clone, Copy)]
struct Anchor {
    ticks: Ticks,
    ns: i64,
}

impl Anchor {
    /// Brackets the reference between two of our reads, and keeps the tightest try: the others were
    /// interrupted.
    fn tightest(mut read: impl FnMut() -> Ticks, mut reference: impl FnMut() -> i64) -> Self {
        let mut best = Self { ticks: 0, ns: 0 };
        let mut tightest = u64::MAX;
        for _ in 0..16 {
            let before = read();
            let ns = reference();
            let after = read();
            let width = after.wrapping_sub(before);
            if (width as u64) < tightest {
                tightest = width as u64;
                best = Self {
                    ticks: before.wrapping_add(width / 2),
                    ns,
                };
            }
        }
        best
    }

    fn now() -> Self {
        Self::tightest(now, || read_ns(libc::CLOCK_MONOTONIC_RAW))
    }

    fn hz_until(self, later: Self) -> f64 {
        later.ticks.wrapping_sub(self.ticks) as f64 * 1e9 / (later.ns - self.ns) as f64
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Survey {
    pub source: Source,
    /// The cost of an empty measurement, in ticks.
    pub overhead: f64,
    /// The smallest difference that the clock can show, in ticks.
    pub step: f64,
    /// Good enough for deadlines. Figures use `calibrated_hz`.
    pub rough_hz: f64,
    pub goes_backwards: bool,
    start: Anchor,
}

impl Survey {
    /// Makes `source` the current clock, and starts its calibration.
    pub fn take(source: Source) -> Self {
        source.make_current();
        let start = Anchor::now();
        let mut empty: Vec<Ticks> = (0..READS).map(|_| timed(|| ()).0).collect();
        let delay = |turns| {
            for turn in 0..turns {
                black_box(turn);
            }
        };
        let mut varied: Vec<Ticks> = (0..READS)
            .map(|read| timed(|| delay(read % 256)).0)
            .collect();
        empty.sort_unstable();
        varied.sort_unstable();
        // The mean resolves what falls between two steps; the slowest reads were interrupted.
        let undisturbed = READS * 9 / 10;
        let overhead = empty[..undisturbed]
            .iter()
            .map(|ticks| *ticks as f64)
            .sum::<f64>()
            / undisturbed as f64;
        let step = step_of(&varied[..undisturbed]).unwrap_or_else(first_change);
        let mut survey = Self {
            source,
            overhead,
            step,
            rough_hz: 0.0,
            goes_backwards: empty[0].min(varied[0]) < 0,
            start,
        };
        survey.rough_hz = survey.hz_over(100_000);
        survey
    }

    fn hz_over(&self, shortest_ns: i64) -> f64 {
        if self.source == Source::Monotonic {
            return 1e9;
        }
        // A coarse reference needs many of its own steps.
        let resolution = rustix::time::clock_getres(rustix::time::ClockId::MonotonicRaw).tv_nsec;
        let missing =
            shortest_ns.max(resolution * 20) - (read_ns(libc::CLOCK_MONOTONIC_RAW) - self.start.ns);
        if missing > 0 {
            std::thread::sleep(Duration::from_nanos(missing as u64));
        }
        self.start.hz_until(Anchor::now())
    }

    /// The rate over everything since the survey, which is to say across the measurement.
    pub fn calibrated_hz(&self) -> f64 {
        self.hz_over(SHORTEST_CALIBRATION_NS)
    }

    pub fn ticks_in(&self, duration: Duration) -> Ticks {
        (duration.as_secs_f64() * self.rough_hz) as Ticks
    }

    pub fn ns(&self, ticks: f64) -> f64 {
        ticks * 1e9 / self.rough_hz
    }

    pub fn to_record(&self, hz: f64) -> Clock {
        let ns = |ticks: f64| rounded(ticks * 1e9 / hz);
        Clock {
            source: self.source.name().into(),
            hz: hz.round() as u64,
            floor_ns: ns(self.overhead),
            step_ns: ns(self.step),
        }
    }
}

/// The spacing of the values that sorted intervals of many lengths fall on.
///
/// The smallest gap won't do: a counter that advances by 24.5 ticks at a time shows 24, 25, 49, 73,
/// 74.
fn step_of(sorted: &[Ticks]) -> Option<f64> {
    let values = Vec::from_iter(sorted.chunk_by(|a, b| a == b));
    let gap = |pair: &[&[Ticks]]| pair[1][0] - pair[0][0];
    // Gaps between rare values are only holes in the sample.
    let is_common = |pair: &&[&[Ticks]]| pair.iter().all(|repeats| repeats.len() >= 3);
    let mut common = Vec::from_iter(values.windows(2).filter(is_common).map(gap));
    if common.is_empty() {
        return values.windows(2).map(gap).min().map(|gap| gap as f64);
    }
    common.sort_unstable();
    // The gap that a point picked at random from the range falls into.
    let span: Ticks = common.iter().sum();
    let mut covered = 0;
    let typical = common.iter().find(|gap| {
        covered += **gap;
        covered * 2 >= span
    })?;
    let steps: f64 = common
        .iter()
        .map(|gap| (*gap as f64 / *typical as f64).round())
        .sum();
    Some(span as f64 / steps)
}

/// The step of a clock so coarse that short intervals all read the same. Infinite if it never
/// moves.
fn first_change() -> f64 {
    let start = now();
    let moved = (0..5_000_000)
        .map(|_| now().wrapping_sub(start))
        .find(|moved| *moved != 0);
    moved.map_or(f64::INFINITY, |ticks| ticks as f64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::cell::Cell;

    #[test]
    fn the_step_is_found_whether_or_not_it_is_a_whole_number_of_ticks() {
        let mut random = fastrand::Rng::with_seed(3);
        for step in [1.0, 2.0, 24.45, 26.0, 40.0] {
            let read = |time: f64| ((time / step).floor() * step) as Ticks;
            let mut interval = || {
                let start = random.f64() * 1e6;
                read(start + 60.0 + random.f64() * 200.0) - read(start)
            };
            let mut intervals: Vec<Ticks> = (0..READS).map(|_| interval()).collect();
            intervals.sort_unstable();
            let found = step_of(&intervals).unwrap();
            assert!((found / step - 1.0).abs() < 0.04, "{found} for {step}");
        }
        assert_eq!(step_of(&[0; 100]), None);
    }

    #[test]
    fn interrupted_brackets_do_not_spoil_the_rate() {
        let time_ns = Cell::new(0);
        let reads = Cell::new(0);
        let advance = || {
            reads.set(reads.get() + 1);
            time_ns.set(time_ns.get() + if reads.get() % 7 == 2 { 50_000 } else { 20 });
            time_ns.get()
        };
        let anchor = || Anchor::tightest(|| advance() * 5 / 2, advance);
        let first = anchor();
        time_ns.set(time_ns.get() + 5_000_000);
        assert!((first.hz_until(anchor()) / 2.5e9 - 1.0).abs() < 1e-6);
    }
}
