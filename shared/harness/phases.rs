//! When to warm up, measure, wait for an empty core, and stop. It is told the time, so that tests can
//! use a fake clock.

use crate::clock::Ticks;
use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Budget {
    Time(Duration),
    Samples(u64),
}

/// The time that a measurement may take before and after its budget.
#[derive(Debug, Clone, Copy, Default)]
pub struct Margins {
    /// The warm-up takes at least this long, however short the budget is.
    pub warm_up: Duration,
    /// How long it may go on, until it has seen an empty core.
    pub wait: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Phase {
    WarmUp,
    Measuring,
    /// The case goes on running, so that it is warm when a neighbour pauses. These samples count for
    /// the floor only.
    Waiting,
    Done,
}

/// The warm-up is judged in blocks of this length, or of one sample if that is longer.
const WARM_UP_BLOCK: Duration = Duration::from_micros(400);
/// A case is warm when no block has been faster than those before it for at least this many blocks,
/// and for as many as it had been getting faster. Some cases speed up in steps, with ever longer
/// between them.
const BLOCKS_WITHOUT_GAIN: u32 = 3;
const GAIN: f64 = 0.98;
const LONGEST_WARM_UP: Duration = Duration::from_millis(40);

#[derive(Debug)]
pub struct Phases {
    pub phase: Phase,
    /// When the present phase ends at the latest.
    end: Ticks,
    earliest_warm: Ticks,
    block: Ticks,
    best_block: f64,
    blocks: u32,
    last_gain: u32,
    measuring: Ticks,
    wanted: u64,
    wait: Ticks,
    /// Whether the case makes its samples. One that only waits for them may get none, so its phases
    /// end by the clock alone.
    makes_samples: bool,
    pub measuring_began: Ticks,
    pub measuring_ended: Ticks,
}

impl Phases {
    pub fn new(
        budget: Budget,
        margins: Margins,
        makes_samples: bool,
        start: Ticks,
        ticks_in: impl Fn(Duration) -> Ticks,
    ) -> Self {
        let (least_warm_up, measuring, wanted) = match budget {
            Budget::Time(time) => (
                (time / 10).min(Duration::from_millis(20)),
                ticks_in(time),
                u64::MAX,
            ),
            Budget::Samples(count) => {
                let timeout =
                    Duration::from_secs(2) + Duration::from_millis(count.min(60_000) * 10);
                let measuring = if makes_samples {
                    Ticks::MAX
                } else {
                    ticks_in(timeout)
                };
                (Duration::from_millis(5), measuring, count)
            }
        };
        let least_warm_up = least_warm_up.max(margins.warm_up);
        let longest_warm_up = if makes_samples {
            LONGEST_WARM_UP
        } else {
            least_warm_up
        };
        Self {
            phase: Phase::WarmUp,
            end: start.saturating_add(ticks_in(longest_warm_up)),
            earliest_warm: start.saturating_add(ticks_in(least_warm_up)),
            block: ticks_in(WARM_UP_BLOCK),
            best_block: f64::INFINITY,
            blocks: 0,
            last_gain: 0,
            measuring,
            wanted,
            wait: ticks_in(margins.wait),
            makes_samples,
            measuring_began: start,
            measuring_ended: start,
        }
    }

    /// When the samples must next be looked at.
    pub fn next_look(&self, time: Ticks) -> Ticks {
        match self.phase {
            Phase::WarmUp => self.end.min(time.saturating_add(self.block)),
            _ => self.end,
        }
    }

    /// How many more samples the present phase can take.
    pub fn room(&self, taken: u64) -> u64 {
        match self.phase {
            Phase::Measuring => self.wanted - taken,
            _ => u64::MAX,
        }
    }

    pub fn share_measured(&self, time: Ticks, taken: u64) -> f64 {
        let of_time = (time - self.measuring_began) as f64 / self.measuring as f64;
        of_time.max(taken as f64 / self.wanted as f64)
    }

    /// Takes the median of the samples since the last look, if there were any.
    pub fn after_warm_up_block(&mut self, time: Ticks, median: Option<f64>) {
        if let Some(median) = median {
            self.blocks += 1;
            if median < GAIN * self.best_block {
                self.last_gain = self.blocks;
            }
            self.best_block = self.best_block.min(median);
        }

        let is_level = self.blocks - self.last_gain >= self.last_gain.max(BLOCKS_WITHOUT_GAIN);
        let is_warm = is_level && time >= self.earliest_warm;
        let has_run = self.best_block.is_finite() || !self.makes_samples;
        if has_run && (is_warm || time >= self.end) {
            self.phase = Phase::Measuring;
            self.measuring_began = time;
            self.end = time.saturating_add(self.measuring);
        }
    }

    /// `taken` is the number of samples so far.
    pub fn after_measuring(&mut self, time: Ticks, taken: u64, lacks_floor: impl FnOnce() -> bool) {
        self.measuring_ended = time;
        let has_time = time < self.end || taken == 0 && self.makes_samples;
        if !has_time || taken >= self.wanted {
            self.phase = Phase::Waiting;
            self.end = time.saturating_add(self.wait);
            self.after_waiting(time, lacks_floor);
        }
    }

    pub fn after_waiting(&mut self, time: Ticks, lacks_floor: impl FnOnce() -> bool) {
        if time >= self.end || !lacks_floor() {
            self.phase = Phase::Done;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NO_WAIT: Duration = Duration::ZERO;

    /// The samples of the warm-up, the measurement and the wait, on a fake clock in microseconds.
    /// `cost_us` is told how many came before, and the floor is found at `floor_at_us`.
    fn run(
        budget: Budget,
        wait: Duration,
        floor_at_us: Ticks,
        cost_us: impl Fn(u64) -> Ticks,
    ) -> [u64; 3] {
        let mut time = 0;
        let mut phases = Phases::new(
            budget,
            Margins {
                wait,
                ..Margins::default()
            },
            true,
            time,
            |duration| duration.as_micros() as Ticks,
        );
        let mut taken = [0; 3];
        while phases.phase != Phase::Done {
            let look = phases.next_look(time);
            let mut cost;
            loop {
                cost = cost_us(taken.iter().sum());
                time += cost;
                taken[phases.phase as usize] += 1;
                if time >= look || phases.room(taken[1]) == 0 || phases.phase == Phase::Waiting {
                    break;
                }
            }

            match phases.phase {
                Phase::WarmUp => phases.after_warm_up_block(time, Some(cost as f64)),
                Phase::Measuring => phases.after_measuring(time, taken[1], || time < floor_at_us),
                _ => phases.after_waiting(time, || time < floor_at_us),
            }
        }
        taken
    }

    fn milliseconds(count: u64) -> Budget {
        Budget::Time(Duration::from_millis(count))
    }

    #[test]
    fn the_warm_up_comes_on_top_of_the_budget() {
        assert_eq!(
            run(milliseconds(100), NO_WAIT, 0, |_| 10),
            [1000, 10_000, 0]
        );
        assert_eq!(run(Budget::Samples(7), NO_WAIT, 0, |_| 10), [520, 7, 0]);
        assert_eq!(run(milliseconds(1), NO_WAIT, 0, |_| 5_000_000), [1, 1, 0]);
    }

    #[test]
    fn a_short_round_warms_up_for_as_long_as_its_case_gets_faster() {
        let slow_to_warm = |earlier: u64| 400 + (1600 >> earlier.min(20));
        let [warm_up, ..] = run(milliseconds(2), NO_WAIT, 0, slow_to_warm);
        assert!(slow_to_warm(warm_up) < 404, "{warm_up}");

        let in_steps = |earlier| match earlier {
            0..2 => 600,
            2..5 => 550,
            5..9 => 500,
            _ => 450,
        };
        assert_eq!(run(milliseconds(2), NO_WAIT, 0, in_steps)[0], 20);

        // One that never stops getting faster is measured after 40 ms.
        let never_warm = |earlier: u64| (8000.0 * 0.9f64.powi(earlier as i32)) as Ticks;
        assert_eq!(run(milliseconds(2), NO_WAIT, 0, never_warm)[0], 7);
    }

    #[test]
    fn it_waits_until_it_has_a_floor_and_no_longer_than_it_may() {
        let waited = |floor_at_us| {
            run(
                milliseconds(20),
                Duration::from_millis(50),
                floor_at_us,
                |_| 100,
            )[2]
        };
        assert_eq!([5_000, 30_000, Ticks::MAX].map(waited), [0, 80, 500]);
    }
}
