//! From readings of one thread, a few milliseconds apart, to the times in which it could not run.
//!
//! The kernel counts a thread's waits for a CPU exactly, but does not say when they were, nor how long each was. A stop
//! or an uninterruptible sleep is known only from the state that each reading finds.

use crate::stalls::delay::PART_NS;
use crate::system::schedstat::Times;

/// A change of state is put midway between two readings, but no further than this from the one that saw the state.
const MOST_MARGIN_NS: i64 = 15_000_000;
/// The CPU time of a running thread may stand still for a tick, of which there are at least 100 a second.
const LONGEST_TICK_NS: i64 = 12_000_000;
/// Beyond this doubt about when a wait was, it is spread over all of the time that it may have been in.
const MOST_DOUBT_NS: i64 = 30_000_000;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum State {
    #[default]
    Asleep,
    /// Running, or waiting for a CPU.
    Ready,
    /// In an uninterruptible sleep.
    Blocked,
    /// Stopped or frozen.
    Stopped,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Reading {
    pub at_ns: i64,
    pub times: Times,
    pub state: State,
    pub cpu: usize,
}

/// Time that a thread lost in one state.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Pause {
    pub state: State,
    pub cpu: usize,
    pub from_ns: i64,
    pub to_ns: i64,
    pub lost_ns: i64,
    /// False if it may be the sum of several short ones.
    pub is_unbroken: bool,
    /// For a wait that is over, the two readings between which it ended.
    pub ending: Option<(i64, i64)>,
    /// Otherwise `cpu` is only where the thread was after its wait.
    pub was_seen_waiting: bool,
    pub is_over: bool,
    pub is_continued: bool,
}

#[derive(Default)]
pub struct Timeline {
    pub last: Reading,
    /// When the thread came into its state, or its last part ended.
    entered_ns: i64,
    /// The readings that have found it so.
    sightings: u32,
    is_continued: bool,
    /// The part of the thread's total wait that has been reported.
    reported_wait_ns: i64,
    /// It can't have been waiting at this time.
    not_ready_at_ns: i64,
    /// Whether it is known to be waiting for a CPU.
    is_overdue: bool,
}

impl Timeline {
    pub fn new(first: Reading) -> Self {
        Self {
            last: first,
            entered_ns: first.at_ns,
            reported_wait_ns: first.times.waited_ns,
            ..Self::default()
        }
    }

    pub fn waiting_since_ns(&self) -> Option<i64> {
        self.is_overdue.then_some(self.entered_ns)
    }

    fn is_blocked_or_stopped(&self) -> bool {
        matches!(self.last.state, State::Blocked | State::Stopped)
    }

    pub fn is_held(&self) -> bool {
        self.is_blocked_or_stopped() || self.is_overdue
    }

    fn state_until(&mut self, to_ns: i64, is_over: bool) -> Pause {
        let from_ns = std::mem::replace(&mut self.entered_ns, to_ns).min(to_ns);
        if self.last.state == State::Ready {
            self.reported_wait_ns += to_ns - from_ns;
        }
        Pause {
            state: self.last.state,
            cpu: self.last.cpu,
            from_ns,
            to_ns,
            lost_ns: to_ns - from_ns,
            is_unbroken: self.sightings > 1,
            ending: None,
            was_seen_waiting: true,
            is_over,
            is_continued: std::mem::replace(&mut self.is_continued, !is_over),
        }
    }

    /// The waits that have ended since `since_ns`.
    fn wait(&mut self, new: Reading, since_ns: i64) -> Option<Pause> {
        let reported_ns = std::mem::replace(&mut self.reported_wait_ns, new.times.waited_ns);
        let lost_ns = (new.times.waited_ns - reported_ns).max(0);
        // A kernel that leaves sleeping threads in its queues, as from 6.12 on, can count a sleep as a wait.
        if new.at_ns - lost_ns < self.not_ready_at_ns && !self.is_continued {
            return None;
        }

        let ran_ns = (new.times.ran_ns - self.last.times.ran_ns).clamp(0, new.at_ns - since_ns);
        let latest_end_ns = new.at_ns - ran_ns;
        // What does not fit between the two readings is one wait, which began before them.
        let earlier_ns = lost_ns - (latest_end_ns - since_ns);
        let earliest_end_ns = since_ns
            .max(self.not_ready_at_ns + lost_ns)
            .min(latest_end_ns);
        let is_one = new.times.turns - self.last.times.turns == 1 || 2 * earlier_ns >= lost_ns;
        let is_unbroken = is_one && latest_end_ns - earliest_end_ns < MOST_DOUBT_NS;

        let middle_ns = earliest_end_ns.midpoint(latest_end_ns);
        let (from_ns, to_ns) = match is_unbroken {
            true => (middle_ns - lost_ns, middle_ns),
            false => (since_ns - earlier_ns.max(0), new.at_ns),
        };
        Some(Pause {
            state: State::Ready,
            // A thread that waits is often taken over by another CPU in the end.
            cpu: if self.is_overdue {
                self.last.cpu
            } else {
                new.cpu
            },
            from_ns,
            to_ns,
            lost_ns,
            is_unbroken,
            ending: Some((since_ns, new.at_ns)),
            was_seen_waiting: self.is_overdue,
            is_over: true,
            is_continued: std::mem::take(&mut self.is_continued),
        })
    }

    /// `since_ns` is the last time at which the thread is known to have been as it was last read.
    pub fn advance(&mut self, new: Reading, since_ns: i64) -> Vec<Pause> {
        let has_had_a_turn = new.times.turns > self.last.times.turns;
        let has_run = has_had_a_turn || new.times.ran_ns > self.last.times.ran_ns;
        let has_moved_on = has_run || new.state != self.last.state;
        let margin_ns = MOST_MARGIN_NS.min((new.at_ns - since_ns) / 2);

        let mut pauses = Vec::new();
        if has_moved_on && (self.is_blocked_or_stopped() || self.is_continued && !has_had_a_turn) {
            pauses.push(self.state_until(since_ns + margin_ns, true));
        }
        if has_had_a_turn {
            pauses.extend(self.wait(new, since_ns));
        }

        if has_moved_on {
            self.entered_ns = new.at_ns - margin_ns;
            self.sightings = 0;
        }
        self.sightings = self.sightings.saturating_add(1);
        let lasted_ns = new.at_ns - self.entered_ns;
        self.is_overdue = new.state == State::Ready
            && !has_run
            && (has_moved_on || self.is_overdue || lasted_ns > LONGEST_TICK_NS);
        if new.state != State::Ready {
            self.not_ready_at_ns = new.at_ns;
        }
        self.last = new;

        if lasted_ns > PART_NS {
            pauses.extend(self.cut(new.at_ns, false));
        }
        pauses
    }

    /// What there is so far of a state in which the thread can't run. It is over if the thread has ended.
    pub fn cut(&mut self, now_ns: i64, is_over: bool) -> Option<Pause> {
        self.is_held().then(|| self.state_until(now_ns, is_over))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use State::{Asleep, Blocked, Ready, Stopped};

    const MS: i64 = 1_000_000;

    /// The steps of a thread, in milliseconds. `None` is running.
    type Script = [(Option<State>, f64)];

    /// What the kernel would show at that time.
    fn reading(script: &Script, at_ns: i64) -> Reading {
        let mut reading = Reading {
            at_ns,
            ..Reading::default()
        };
        let mut began_ns = 0;
        for (step, ms) in script {
            let length_ns = (ms * 1e6) as i64;
            let passed_ns = length_ns.min(at_ns - began_ns);
            match step {
                None => {
                    reading.times.turns += 1;
                    reading.times.ran_ns += passed_ns;
                }
                Some(Ready) if passed_ns == length_ns => reading.times.waited_ns += length_ns,
                Some(_) => {}
            }
            began_ns += length_ns;
            if began_ns > at_ns {
                reading.state = step.unwrap_or(Ready);
                break;
            }
        }
        reading
    }

    fn pauses(script: &Script) -> Vec<Pause> {
        let end_ms: f64 = script.iter().map(|(_, ms)| ms).sum();
        let mut timeline = Timeline::new(reading(script, 0));
        let mut pauses = Vec::new();
        for at_ns in (5..end_ms as i64 + 10).step_by(5).map(|ms| ms * MS) {
            pauses.extend(timeline.advance(reading(script, at_ns), at_ns - 5 * MS));
        }
        pauses.retain(|pause| pause.lost_ns > 0);
        pauses
    }

    #[test]
    fn a_long_pause_is_one_and_is_placed_to_within_a_reading() {
        let mut random = fastrand::Rng::with_seed(33);
        for state in [Ready, Blocked, Stopped].repeat(300) {
            let start_ms = 1.0 + 20.0 * random.f64();
            let length_ms = 10.0 + 200.0 * random.f64();
            let mut script = vec![(Some(Asleep), start_ms), (Some(state), length_ms)];
            // A service has much to catch up with afterwards.
            script.extend([(None, 0.05), (Some(Asleep), 0.05)].repeat(40));

            let [pause] = pauses(&script)[..] else {
                panic!("{script:?}")
            };
            assert!(pause.is_unbroken && pause.state == state, "{pause:?}");
            assert!(
                (pause.from_ns as f64 / 1e6 - start_ms).abs() < 5.0,
                "{pause:?}"
            );
            let most_error_ms = if state == Ready { 0.001 } else { 5.0 };
            assert!((pause.lost_ns as f64 / 1e6 - length_ms).abs() < most_error_ms);
        }
    }

    #[test]
    fn many_short_pauses_are_counted_but_never_taken_for_one() {
        for state in [Ready, Blocked] {
            let pauses = pauses(&[(Some(state), 0.83), (None, 0.3)].repeat(1000));
            let lost_ms = pauses.iter().map(|pause| pause.lost_ns).sum::<i64>() / MS;
            assert!((800..860).contains(&lost_ms), "{lost_ms}");
            assert!(pauses.iter().all(|it| !it.is_unbroken || it.lost_ns < MS));
        }
    }

    #[test]
    fn the_parts_of_a_pause_that_lasts_add_up_to_it() {
        for state in [Ready, Stopped] {
            let parts = pauses(&[(Some(Asleep), 7.0), (Some(state), 8000.0), (None, 1.0)]);
            let flags = Vec::from_iter(parts.iter().map(|it| (it.is_continued, it.is_over)));
            assert_eq!(flags, [(false, false), (true, false), (true, true)]);
            let lost_ns: i64 = parts.iter().map(|part| part.lost_ns).sum();
            assert!((lost_ns - 8000 * MS).abs() <= 5 * MS);
        }
    }

    #[test]
    fn a_wait_that_would_cover_a_sleep_is_not_believed() {
        let script = [(Some(Asleep), 52.0), (None, 1.0)];
        let mut timeline = Timeline::new(reading(&script, 0));
        timeline.advance(reading(&script, 50 * MS), 45 * MS);
        let mut woken = reading(&script, 55 * MS);
        woken.times.waited_ns = 40 * MS;
        assert_eq!(timeline.advance(woken, 50 * MS), []);
    }
}
