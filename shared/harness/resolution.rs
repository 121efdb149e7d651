//! What a clock is too coarse or too slow to time.

use crate::error::{Result, Stop};
use crate::record::Clock;
use crate::term::units::time;

/// Refuses a median that says more about the clock than about the operation.
pub fn check_resolvable(median_interval_ns: f64, clock: &Clock) -> Result {
    let why = if median_interval_ns < 2.0 * clock.step_ns {
        format!("moves in steps of {}", time(clock.step_ns))
    } else if median_interval_ns < 1.5 * clock.floor_ns {
        format!("takes {} to read", time(clock.floor_ns))
    } else {
        return Ok(());
    };
    Err(Stop::Unsupported(format!(
        "too short to time with a clock that {why}; use a batched case or another --clock"
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_median_near_the_step_or_the_floor_gives_a_reason() {
        let clock = |floor_ns, step_ns| Clock {
            floor_ns,
            step_ns,
            ..Clock::default()
        };
        assert_eq!(check_resolvable(130.0, &clock(16.0, 40.0)), Ok(()));
        assert!(
            check_resolvable(0.0, &clock(5.0, 4e6))
                .unwrap_err()
                .reason()
                .contains("steps of 4.00 ms")
        );
        assert!(
            check_resolvable(1300.0, &clock(1200.0, 70.0))
                .unwrap_err()
                .reason()
                .contains("to read")
        );
    }
}
