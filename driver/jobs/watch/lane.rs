//! Joining one watcher's late wakes into delays, and cutting a delay that lasts into parts.

use latfloor::stalls::delay::Delay;
use latfloor::stalls::tracing::Trace;

/// It stands for the disk where a CPU is asked for.
pub const DISK: usize = usize::MAX;
/// The due time of a watcher that wants nothing.
pub const NEVER: i64 = i64::MAX;

/// A delay, or a part of one that lasts.
#[derive(Debug, PartialEq)]
pub struct Part {
    pub delay: Delay,
    pub is_over: bool,
    /// Whether a part of the same delay came before it.
    pub is_continued: bool,
}

/// One CPU, or the disk.
pub struct Lane {
    cpu: usize,
    pub trace: Option<Trace>,
    /// The watcher's due time, as it was last read and as its last message gave it.
    pub seen_due_ns: i64,
    pub told_due_ns: i64,
    open: Option<Delay>,
    goes_on_until_ns: i64,
    /// No time before this is counted again.
    counted_until_ns: i64,
    is_continued: bool,
}

impl Lane {
    pub fn new(cpu: usize, trace: Option<Trace>) -> Self {
        Self {
            cpu,
            trace,
            seen_due_ns: 0,
            told_due_ns: if cpu == DISK { NEVER } else { 0 },
            open: None,
            goes_on_until_ns: 0,
            counted_until_ns: 0,
            is_continued: false,
        }
    }

    /// When the watcher wants its CPU or its disk next, or has wanted it since.
    pub fn due_ns(&self) -> i64 {
        self.seen_due_ns.max(self.told_due_ns)
    }

    fn waiting_since_ns(&self) -> i64 {
        self.due_ns().max(self.counted_until_ns)
    }

    /// No part that is still to come begins before this.
    pub fn reported_until_ns(&self) -> i64 {
        self.open
            .as_ref()
            .map_or(self.waiting_since_ns(), |open| open.from_ns)
    }

    /// Empties the ring, and keeps what it says of a delay that is under way.
    pub fn follow_trace(&mut self, now_ns: i64) {
        let from_ns = self.waiting_since_ns();
        if let Some(trace) = &mut self.trace {
            trace.follow(from_ns, now_ns);
        }
    }

    fn take_part(&mut self, is_over: bool) -> Option<Part> {
        let delay = self.open.take()?;
        let is_continued = std::mem::replace(&mut self.is_continued, !is_over);
        Some(Part {
            delay,
            is_over,
            is_continued,
        })
    }

    /// Returns the open delay, if a wake that is late from this time on would not belong to it.
    pub fn close_before(&mut self, from_ns: i64) -> Option<Part> {
        (from_ns > self.goes_on_until_ns).then(|| self.take_part(true))?
    }

    /// Returns the delay before it, if this begins a new one. `has_woken` is false if the watcher is still waiting.
    pub fn add(&mut self, mut late: Delay, has_woken: bool) -> Option<Part> {
        let earlier = self.close_before(late.from_ns);
        self.goes_on_until_ns = self.goes_on_until_ns.max(late.goes_on_until_ns());

        let counted_ns = (self.counted_until_ns - late.from_ns).max(0);
        late.from_ns = late.to_ns.min(late.from_ns + counted_ns);
        late.late_ns = (late.late_ns - counted_ns).max(0);
        late.waited_ns = late.waited_ns.map(|ns| ns.min(late.late_ns));
        self.counted_until_ns = self.counted_until_ns.max(late.to_ns);

        if let Some(trace) = &mut self.trace {
            late.traced = trace.holders(late.from_ns, late.to_ns, has_woken);
        }
        match &mut self.open {
            Some(open) => open.absorb(late),
            None => self.open = Some(late),
        }
        earlier
    }

    /// Returns the delay so far, if that is longer than `first_ns`, or than `later_ns` since its last part.
    pub fn cut(&mut self, now_ns: i64, first_ns: i64, later_ns: i64) -> Vec<Part> {
        let mut parts = Vec::from_iter(self.close_before(self.due_ns()));
        let waiting = Delay::new(self.cpu, self.waiting_since_ns().min(now_ns), now_ns);
        let late_ns = self.open.as_ref().map_or(0, |open| open.late_ns);
        if late_ns + waiting.late_ns
            > if self.is_continued {
                later_ns
            } else {
                first_ns
            }
        {
            // A thread that gets short turns will soon report its present wait itself, with better evidence.
            if waiting.late_ns > late_ns / 20 {
                parts.extend(self.add(waiting, false));
            }
            parts.extend(self.take_part(false));
            self.open = Some(Delay {
                waited_ns: Some(0),
                ..Delay::new(self.cpu, self.counted_until_ns, self.counted_until_ns)
            });
        }
        parts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const US: i64 = 1000;

    /// The parts that come of these late wakes, each as how late it was. All times are in microseconds.
    fn joined(wakes: impl IntoIterator<Item = (i64, i64)>) -> Vec<i64> {
        let mut lane = Lane::new(0, None);
        let add = |(from, to)| lane.add(Delay::new(0, from * US, to * US), true);
        let mut parts = Vec::from_iter(wakes.into_iter().filter_map(add));
        parts.extend(lane.close_before(NEVER));
        parts.iter().map(|part| part.delay.late_ns / US).collect()
    }

    #[test]
    fn short_turns_do_not_end_a_delay_and_a_sleep_does() {
        assert_eq!(
            joined((1..=10).map(|tick| (tick * 4000 + 100, tick * 4000 + 4000))),
            [39_000]
        );
        assert_eq!(
            joined((1..=3).map(|tick| (tick * 4000 + 1000, tick * 4000 + 4000))),
            [3000; 3]
        );
        assert_eq!(
            joined((1..=3).map(|wake| (wake * 160, wake * 160 + 60))),
            [60; 3]
        );
    }

    #[test]
    fn a_delay_that_lasts_comes_in_parts_before_its_thread_has_woken() {
        let mut lane = Lane::new(0, None);
        lane.seen_due_ns = 1000;
        let mut parts = Vec::from_iter(
            [2000, 5000, 6000, 9000]
                .into_iter()
                .flat_map(|now| lane.cut(now, 3000, 3000)),
        );
        parts.extend(lane.add(Delay::new(0, 1000, 9500), true));
        parts.extend(lane.close_before(NEVER));
        assert_eq!(
            Vec::from_iter(parts.iter().map(|part| (
                part.delay.late_ns,
                part.is_continued,
                part.is_over
            ))),
            [(4000, false, false), (4000, true, false), (500, true, true)]
        );
    }

    #[test]
    fn the_parts_add_up_to_how_late_the_thread_was() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut lane = Lane::new(0, None);
            let mut parts = Vec::new();
            let mut late_ns = 0;
            let mut now_ns = 0;
            for _ in 0..100 {
                lane.seen_due_ns = now_ns + random.i64(1..1500) * US;
                now_ns = lane.seen_due_ns + (random.i64(1..40_000_000) >> random.u32(..12));
                if random.bool() {
                    parts.extend(lane.cut(
                        random.i64(lane.seen_due_ns..=now_ns),
                        5000 * US,
                        3000 * US,
                    ));
                }
                late_ns += now_ns - lane.seen_due_ns;
                parts.extend(lane.add(Delay::new(0, lane.seen_due_ns, now_ns), true));
            }
            parts.extend(lane.close_before(NEVER));
            assert_eq!(
                parts.iter().map(|part| part.delay.late_ns).sum::<i64>(),
                late_ns,
                "{seed}"
            );
        }
    }
}
