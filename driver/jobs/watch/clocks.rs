//! The time of day, which may be stepped, and the time that a suspend hides.

use crate::store::date;
use rustix::time::{ClockId, clock_gettime};

/// A smaller change is the clock being slewed, or a delay between two readings.
const LEAST_JUMP_NS: i64 = 100_000_000;

/// How far two other clocks are ahead of `CLOCK_MONOTONIC`.
#[derive(Debug, Clone, Copy)]
pub struct Offsets {
    real_ns: i64,
    boot_ns: i64,
}

#[derive(Debug, PartialEq)]
pub enum Jump {
    Suspended { ns: i64 },
    Stepped { ns: i64 },
}

impl Offsets {
    /// A stall between the readings would look like a step, so they are taken again after one.
    pub fn read() -> Self {
        let read = |clock| {
            let time = clock_gettime(clock);
            time.tv_sec * 1_000_000_000 + time.tv_nsec
        };
        loop {
            let before_ns = read(ClockId::Monotonic);
            let real_ns = read(ClockId::Realtime) - before_ns;
            let boot_ns = read(ClockId::Boottime) - before_ns;
            if read(ClockId::Monotonic) - before_ns < 500_000 {
                return Self { real_ns, boot_ns };
            }
        }
    }

    pub fn jumps_since(self, earlier: Self) -> Vec<Jump> {
        let suspended_ns = self.boot_ns - earlier.boot_ns;
        let stepped_ns = self.real_ns - earlier.real_ns - suspended_ns;
        let suspend =
            (suspended_ns >= LEAST_JUMP_NS).then_some(Jump::Suspended { ns: suspended_ns });
        let step = (stepped_ns.abs() >= LEAST_JUMP_NS).then_some(Jump::Stepped { ns: stepped_ns });
        suspend.into_iter().chain(step).collect()
    }

    /// In UTC, to the millisecond.
    pub fn time_of_day(self, monotonic_ns: i64) -> String {
        date::utc(monotonic_ns + self.real_ns, 3)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suspend_is_told_from_a_step_and_slewing_is_neither() {
        const SECOND: i64 = 1_000_000_000;
        let jumps = |real_ns, boot_ns| {
            Offsets { real_ns, boot_ns }.jumps_since(Offsets {
                real_ns: 0,
                boot_ns: 0,
            })
        };
        assert_eq!(
            jumps(60 * SECOND, 60 * SECOND),
            [Jump::Suspended { ns: 60 * SECOND }]
        );
        assert_eq!(jumps(-SECOND, 0), [Jump::Stepped { ns: -SECOND }]);
        assert_eq!(jumps(250_000, 0), []);
    }
}
