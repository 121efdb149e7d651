//! Summing up stalls that come too fast, so that the log's growth is bounded.

use super::lines::{Stall, Storm};
use super::merging::keep_largest;
use latfloor::stalls::cause::{add_cause, largest_first};
use latfloor::system::cpus;

/// So many stalls get a line each, however fast they come. After that the allowance comes back slowly.
const MOST_AT_ONCE: f64 = 600.0;
const LINES_A_SECOND: f64 = 1.0;
const SUMMED_FOR_NS: i64 = 10_000_000_000;
const MOST_CAUSES_KEPT: usize = 64;

pub struct Storms {
    allowance: f64,
    updated_ns: i64,
    /// With the time at which it began.
    open: Option<(i64, Storm)>,
}

impl Storms {
    pub fn new(now_ns: i64) -> Self {
        Self {
            allowance: MOST_AT_ONCE,
            updated_ns: now_ns,
            open: None,
        }
    }

    /// Returns whether the stall is to have a line of its own. In a storm, the allowance goes to those that are
    /// twice as long as its others.
    pub fn admit(&mut self, stall: &Stall) -> bool {
        let from_ns = stall.from_ns;
        let elapsed_s = (from_ns - self.updated_ns).max(0) as f64 / 1e9;
        self.allowance = (self.allowance + elapsed_s * LINES_A_SECOND).min(MOST_AT_ONCE);
        self.updated_ns = self.updated_ns.max(from_ns);

        let stands_out = self
            .open
            .as_ref()
            .is_some_and(|(_, storm)| stall.length_ns > 2 * storm.longest_ns);
        let lasts = stall.ongoing || stall.continued;
        if lasts || self.allowance >= 1.0 && (self.open.is_none() || stands_out) {
            self.allowance = (self.allowance - 1.0).max(0.0);
            return true;
        }

        let new = || {
            (
                from_ns,
                Storm {
                    start: stall.start.clone(),
                    ..Storm::default()
                },
            )
        };
        let (began_ns, storm) = self.open.get_or_insert_with(new);
        storm.length_ns = storm
            .length_ns
            .max((from_ns - *began_ns).max(0) as u64 + stall.length_ns);
        storm.stalls += 1;
        storm.stalled_ns += stall.length_ns;
        storm.longest_ns = storm.longest_ns.max(stall.length_ns);
        storm.cpus = cpus::union(&storm.cpus, &stall.cpus);
        for cause in &stall.causes {
            add_cause(&mut storm.causes, cause.clone());
        }
        largest_first(&mut storm.causes);
        storm.causes.truncate(MOST_CAUSES_KEPT);
        false
    }

    pub fn take_finished(&mut self, now_ns: i64) -> Option<Storm> {
        let (_, mut storm) = self
            .open
            .take_if(|(began_ns, _)| now_ns - *began_ns >= SUMMED_FOR_NS)?;
        keep_largest(&mut storm.causes);
        Some(storm)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_hour_of_storm_takes_few_lines_loses_no_count_and_shows_its_longest() {
        let mut storms = Storms::new(0);
        let mut lines = 0;
        let mut counted = 0;
        for number in 0..360_000 {
            let is_long = number == 200_500;
            let now_ns = number * 10_000_000;
            let stall = Stall {
                from_ns: now_ns,
                length_ns: if is_long { 90_000_000 } else { 3_000_000 },
                ..Stall::default()
            };
            let has_line = storms.admit(&stall);
            assert!(has_line || !is_long);

            let storm = storms.take_finished(now_ns);
            lines += u64::from(has_line) + u64::from(storm.is_some());
            counted += u64::from(has_line) + storm.map_or(0, |storm| storm.stalls);
        }
        counted += storms
            .take_finished(i64::MAX)
            .map_or(0, |storm| storm.stalls);
        assert!(
            counted == 360_000 && lines < 600 + 3600 + 360,
            "{counted} in {lines}"
        );
    }
}
