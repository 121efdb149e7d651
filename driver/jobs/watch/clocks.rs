//! The time of day, which may be stepped, and the time that a suspend hides.

use super::lines::{Line, Missed, Named};
use crate::store::date;
use crate::store::date::long_time;
use latfloor::clock::{monotonic_ns, read_ns};

/// A smaller change is the clock being slewed, or a delay between two readings.
const LEAST_JUMP_NS: i64 = 100_000_000;

/// How far two other clocks are ahead of `CLOCK_MONOTONIC`.
#[derive(Debug, Clone, Copy)]
pub struct Offsets {
    real_ns: i64,
    boot_ns: i64,
}

/// The line for something that the watch has just failed to see, or to pass on.
pub fn missed(reason: &str, message: String) -> Line {
    missed_of(None, reason, message)
}

/// The message must not hold the process's name, which a page hides.
pub fn missed_of(process: Option<Named>, reason: &str, message: String) -> Line {
    Line::Missed(Missed {
        time: date::utc(read_ns(libc::CLOCK_REALTIME), 3),
        reason: reason.into(),
        message,
        process,
    })
}

impl Offsets {
    /// A stall between the readings would look like a step, so they are taken again after one.
    pub fn read() -> Self {
        loop {
            let before_ns = monotonic_ns();
            let real_ns = read_ns(libc::CLOCK_REALTIME) - before_ns;
            let boot_ns = read_ns(libc::CLOCK_BOOTTIME) - before_ns;
            if monotonic_ns() - before_ns < 500_000 {
                return Self { real_ns, boot_ns };
            }
        }
    }

    pub fn jumps_since(self, earlier: Self) -> Vec<Line> {
        let mut jumps = Vec::new();
        let suspended_ns = self.boot_ns - earlier.boot_ns;
        if suspended_ns >= LEAST_JUMP_NS {
            let message = format!(
                "The machine was suspended for {}, which the watch did not see.",
                long_time(suspended_ns as f64)
            );
            jumps.push(missed("suspend", message));
        }

        let stepped_ns = self.real_ns - earlier.real_ns - suspended_ns;
        if stepped_ns.abs() >= LEAST_JUMP_NS {
            let message = format!(
                "The clock was set {} by {}. Later times follow the new clock, and no length is affected.",
                if stepped_ns > 0 { "forward" } else { "back" },
                long_time(stepped_ns.abs() as f64)
            );
            jumps.push(missed("clock-step", message));
        }
        jumps
    }

    /// The last time before this one at which the time of day was a whole millisecond.
    pub fn whole_millisecond(self, monotonic_ns: i64) -> i64 {
        monotonic_ns - (monotonic_ns + self.real_ns).rem_euclid(1_000_000)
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
            let lines = Offsets { real_ns, boot_ns }.jumps_since(Offsets {
                real_ns: 0,
                boot_ns: 0,
            });
            let describe = |line| match line {
                Line::Missed(missed) => format!("{}: {}", missed.reason, missed.message),
                other => panic!("{other:?}"),
            };
            Vec::from_iter(lines.into_iter().map(describe))
        };
        assert_eq!(
            jumps(60 * SECOND, 60 * SECOND),
            ["suspend: The machine was suspended for 60.0 s, which the watch did not see."]
        );
        assert_eq!(
            jumps(-SECOND, 0),
            [
                "clock-step: The clock was set back by 1.00 s. Later times follow the new clock, and no length is affected."
            ]
        );
        assert_eq!(jumps(250_000, 0), [""; 0]);
    }
}
