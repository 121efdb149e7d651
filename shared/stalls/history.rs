//! Which task had a CPU in the last moments. A followed thread's wait is known only once it is over.

use super::delay::Holders;
use super::replay::{Event, Replay, Running};
use crate::record::Culprit;
use crate::statistics::sorting::Sorting;
use std::collections::VecDeque;

const MOST_KEPT: usize = 1 << 14;
/// Between two switches, an event is kept this often, to tell who is running.
const SEEN_EVERY_NS: i64 = 1_000_000;

pub struct Sighting {
    pub time_ns: i64,
    pub running: Running,
    /// As our namespace numbers it.
    pub thread: u32,
    /// A switch, or `Event::Seen`.
    pub event: Event,
}

/// One stay of a thread on a CPU.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Turn {
    pub cpu: usize,
    pub from_ns: i64,
    /// When it was last seen there.
    pub to_ns: i64,
    /// Since when other tasks had had the CPU without a break.
    pub busy_since_ns: i64,
}

/// The turn that a thread had waited `waited_ns` for, of those that began between two readings. `None` if the wait may
/// have been spread over several, which `is_unbroken` rules out.
pub fn turn_after_wait(
    mut turns: Vec<Turn>,
    (since_ns, until_ns): (i64, i64),
    waited_ns: i64,
    is_unbroken: bool,
) -> Option<Turn> {
    turns.order_by_key(|turn| turn.from_ns);
    // Each with the longest that the thread can have waited for it.
    let mut candidates = Vec::new();
    let mut left_ns = since_ns - waited_ns;
    for turn in turns {
        // Under a quota a thread also waits for a CPU that idles.
        let earliest_ns = if is_unbroken {
            left_ns
        } else {
            left_ns.max(turn.busy_since_ns)
        };
        if (since_ns..until_ns).contains(&turn.from_ns) {
            candidates.push((turn.from_ns - earliest_ns, turn));
        }
        left_ns = turn.to_ns;
    }

    let all_ns: i64 = candidates.iter().map(|(ns, _)| ns).sum();
    let (longest_ns, turn) = candidates.into_iter().max_by_key(|(ns, _)| *ns)?;
    let stands_alone = is_unbroken || 4 * (all_ns - longest_ns) <= waited_ns;
    (4 * longest_ns >= 3 * waited_ns && stands_alone).then_some(turn)
}

#[derive(Default)]
pub struct History {
    sightings: VecDeque<Sighting>,
    /// The processes that have ended, each with its parent, until the caller takes them.
    pub exits: Vec<(u32, u32)>,
}

impl History {
    pub fn wants_another_event(&self, time_ns: i64) -> bool {
        self.sightings
            .back()
            .is_none_or(|last| time_ns - last.time_ns >= SEEN_EVERY_NS)
    }

    pub fn add(&mut self, sighting: Sighting) {
        if self.sightings.len() == MOST_KEPT {
            self.sightings.pop_front();
        }
        self.sightings.push_back(sighting);
    }

    /// For when events were lost.
    pub fn forget(&mut self) {
        self.sightings.clear();
    }

    fn position_of(&self, time_ns: i64) -> usize {
        self.sightings
            .partition_point(|sighting| sighting.time_ns <= time_ns)
    }

    /// The thread's turns from about that time on. One that began earlier is given from then.
    pub fn turns(&self, cpu: usize, thread: u32, since_ns: i64) -> Vec<Turn> {
        let mut turns: Vec<Turn> = Vec::new();
        let mut switched_ns = since_ns;
        let mut busy_since_ns = since_ns;
        for sighting in self.sightings.range(self.position_of(since_ns)..) {
            if sighting.thread == thread {
                turns.pop_if(|turn| turn.from_ns == switched_ns);
                turns.push(Turn {
                    cpu,
                    from_ns: switched_ns,
                    to_ns: sighting.time_ns,
                    busy_since_ns,
                });
            }
            if matches!(sighting.event, Event::Switch { .. }) {
                switched_ns = sighting.time_ns;
                if sighting.thread == thread || sighting.running == Running::Idle {
                    busy_since_ns = switched_ns;
                }
            }
        }
        turns
    }

    /// Who had the CPU in that time, other than the thread.
    pub fn holders(
        &self,
        thread: u32,
        from_ns: i64,
        to_ns: i64,
        below_kernel: &Culprit,
    ) -> Holders {
        let first = self.position_of(from_ns);
        let mut replay = Replay::new(from_ns, true);
        replay.has_a_hole = first == 0;
        for sighting in self.sightings.range(first..) {
            let time_ns = sighting.time_ns.min(to_ns);
            if sighting.thread == thread {
                replay.reached_ns = time_ns;
            } else {
                replay.step(time_ns, sighting.running, sighting.event.clone());
            }
            // The task that ran at the end gives its name only when it leaves.
            if sighting.time_ns >= to_ns && matches!(sighting.event, Event::Switch { .. }) {
                break;
            }
        }
        replay.finish(None, below_kernel)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::CauseKind;

    const MS: i64 = 1_000_000;
    const SERVICE: u32 = 7;

    /// Each thread leaves the CPU at that millisecond. Thread 0 idles.
    fn history(switches: &[(u32, i64)]) -> History {
        let mut history = History::default();
        for &(thread, ms) in switches {
            let task = Running::Task {
                id: thread as i32,
                pid: Some(thread),
            };
            history.add(Sighting {
                time_ns: ms * MS,
                running: if thread == 0 { Running::Idle } else { task },
                thread,
                event: Event::Switch {
                    name: format!("task {thread}"),
                    sleeps: true,
                },
            });
        }
        history
    }

    fn end_of_wait_ms(history: &History, waited_ms: i64) -> Option<i64> {
        let turn = turn_after_wait(
            history.turns(1, SERVICE, 0),
            (100 * MS, 130 * MS),
            waited_ms * MS,
            false,
        );
        turn.map(|turn| turn.from_ns / MS)
    }

    #[test]
    fn one_wait_among_several_turns_is_placed_and_split_among_the_tasks() {
        let history = history(&[
            (0, 102),
            (SERVICE, 103),
            (0, 104),
            (8, 110),
            (9, 112),
            (SERVICE, 113),
            (0, 125),
            (SERVICE, 126),
        ]);
        assert_eq!(end_of_wait_ms(&history, 8), Some(112));

        let holders = history.holders(
            SERVICE,
            104 * MS,
            112 * MS,
            &Culprit::new(CauseKind::Host, ""),
        );
        let times = Vec::from_iter(
            holders
                .causes
                .iter()
                .map(|it| (&*it.culprit.name, it.lost_ns as i64 / MS)),
        );
        assert_eq!(times, [("task 8", 6), ("task 9", 2)]);
    }

    #[test]
    fn waits_that_are_spread_over_several_turns_are_not_one() {
        let history = history(&[
            (0, 100),
            (8, 103),
            (SERVICE, 104),
            (8, 107),
            (SERVICE, 108),
            (8, 110),
            (SERVICE, 111),
        ]);
        assert_eq!(end_of_wait_ms(&history, 8), None);
    }
}
