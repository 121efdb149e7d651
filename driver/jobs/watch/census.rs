//! Naming the task behind a wait without tracepoints: from the CPU time of every process before and after
//! it, and from who was seen on the CPU while it lasted.

use super::counters::Readings;
use super::identity::{Presence, identify, presence};
use super::lines::StallCause;
use super::message::Delay;
use latfloor::clock::monotonic_ns;
use latfloor::statistics::sorting::Sorting;
use latfloor::system::files::Root;
use latfloor::system::{processes, tasks};
use std::collections::BTreeMap;

/// Only so many of the processes that ran the most are looked at more closely.
const MOST_CANDIDATES: usize = 16;

/// A thread gets the CPU now and then even from a busy task, and is then held up by the same task again.
const BETWEEN_PIECES_NS: i64 = 2_500_000;

/// Many a process runs for a few milliseconds between two censuses, so a shorter wait would fit one by chance.
const LEAST_WAIT_TO_INFER_NS: f64 = 8e6;

/// Each process's CPU time, in the order of their ids.
type CpuTimes = Vec<(u32, u64)>;

/// A process that may have made a thread wait.
#[derive(Debug, Clone)]
struct Candidate {
    cause: StallCause,
    /// Since the census before the delay. `None` if it has ended.
    ran_ns: Option<f64>,
    /// Whether it was seen on the CPU during the delay.
    was_caught: bool,
}

/// Shares a wait among the candidates that the evidence supports, which may be none. `window_ns` is the time
/// over which their CPU time was counted.
fn share_out(waited_ns: f64, window_ns: f64, mut candidates: Vec<Candidate>) -> Vec<StallCause> {
    let caught: Vec<Candidate> = candidates.extract_if(.., |each| each.was_caught).collect();
    let ran_for_the_wait = |ran_ns: f64| (0.6 * waited_ns..1.7 * waited_ns).contains(&ran_ns);
    let had_the_cpu = |ran_ns: f64| ran_ns > waited_ns.max(window_ns / 2.0);
    candidates.retain(|each| {
        each.ran_ns
            .is_some_and(|ns| ran_for_the_wait(ns) || had_the_cpu(ns))
    });

    // A task that was merely queued behind the culprit is caught too, but has run for much less.
    let weight = |each: &Candidate| each.ran_ns.unwrap_or(waited_ns).min(waited_ns);
    let mut named = Vec::from_iter(
        caught
            .into_iter()
            .filter(|each| weight(each) >= 0.2 * waited_ns),
    );
    if named.is_empty() && candidates.len() == 1 && waited_ns >= LEAST_WAIT_TO_INFER_NS {
        named = candidates;
    }

    let scale = (waited_ns / named.iter().map(weight).sum::<f64>()).min(1.25);
    let with_time = |each: Candidate| StallCause {
        lost_ns: (weight(&each) * scale) as u64,
        inferred: true,
        ..each.cause
    };
    named.into_iter().map(with_time).collect()
}

pub struct Census {
    root: Root,
    readings: Readings<CpuTimes>,
    /// For each CPU, who was last seen or found to hold its thread up, and when.
    caught: BTreeMap<usize, (i64, Vec<StallCause>)>,
}

impl Census {
    pub fn new() -> Self {
        Self {
            root: Root::system(),
            readings: Readings::new(),
            caught: BTreeMap::new(),
        }
    }

    pub fn take(&mut self, needed_from_ns: i64) {
        let others = tasks::other_processes(&self.root);
        let mut times =
            Vec::from_iter(others.filter_map(|pid| Some((pid, processes::cpu_time_ns(pid)?))));
        times.order_by(Ord::cmp);
        self.readings.push(monotonic_ns(), times, needed_from_ns);
    }

    pub fn taken_at_ns(&self) -> i64 {
        self.readings.latest().map_or(0, |(at_ns, _)| *at_ns)
    }

    /// The processes that are new or have run since the census before `ns`, the busiest first, and the time
    /// since that census.
    fn busiest_since(&self, ns: i64) -> (Vec<(u32, f64)>, f64) {
        let Some(((from_ns, before), (to_ns, after))) =
            self.readings.before(ns).zip(self.readings.latest())
        else {
            return (Vec::new(), 0.0);
        };
        let mut busy = Vec::new();
        for (pid, total) in after {
            let position = before.binary_search_by_key(pid, |(pid, _)| *pid).ok();
            let earlier = position.map(|position| before[position].1);
            if earlier != Some(*total) {
                busy.push((*pid, total.saturating_sub(earlier.unwrap_or(0)) as f64));
            }
        }
        busy.order_by_number(|(_, ran_ns)| -ran_ns);
        busy.truncate(MOST_CANDIDATES);
        (busy, (to_ns - from_ns) as f64)
    }

    /// Notes who is on a CPU whose thread has been held up since `from_ns`, unless that is known. A short-lived
    /// task may be gone by the end of the delay.
    pub fn catch(&mut self, cpu: usize, from_ns: i64, needed_from_ns: i64) {
        if self
            .caught
            .get(&cpu)
            .is_some_and(|(at_ns, _)| *at_ns > from_ns)
        {
            return;
        }
        self.take(needed_from_ns);
        let (busy, _) = self.busiest_since(from_ns);
        let running = busy
            .into_iter()
            .filter(|(pid, _)| presence(&self.root, *pid, cpu) == Presence::Running);
        let causes = running.filter_map(|(pid, _)| identify(&self.root, pid));
        self.note(cpu, monotonic_ns(), causes.collect());
    }

    fn note(&mut self, cpu: usize, at_ns: i64, causes: Vec<StallCause>) {
        let is_newer = self
            .caught
            .get(&cpu)
            .is_none_or(|(known_ns, _)| *known_ns < at_ns);
        if is_newer && !causes.is_empty() {
            self.caught.insert(cpu, (at_ns, causes));
        }
    }

    /// Who made the thread wait, as far as that can be told. It needs a census from after the delay.
    pub fn name(&mut self, delay: &Delay) -> Vec<StallCause> {
        let waited_ns = delay.waited_ns as f64;
        let (busy, window_ns) = self.busiest_since(delay.from_ns);
        let caught = self.caught.get(&delay.cpu).cloned();
        let caught = caught.filter(|(at_ns, _)| *at_ns >= delay.from_ns - BETWEEN_PIECES_NS);

        let mut candidates = Vec::new();
        for cause in caught.into_iter().flat_map(|(_, causes)| causes) {
            let ran = busy.iter().find(|(pid, _)| cause.pid == Some(*pid));
            let is_alive = cause.pid.and_then(processes::cpu_time_ns).is_some();
            candidates.push(Candidate {
                ran_ns: ran.map(|(_, ns)| *ns).or(is_alive.then_some(0.0)),
                // It may have started another program since.
                cause: cause
                    .pid
                    .and_then(|pid| identify(&self.root, pid))
                    .unwrap_or(cause),
                was_caught: true,
            });
        }
        for (pid, ran_ns) in busy
            .into_iter()
            .filter(|(_, ran_ns)| *ran_ns >= 0.6 * waited_ns)
        {
            let is_listed = candidates.iter().any(|each| each.cause.pid == Some(pid));
            if !is_listed && presence(&self.root, pid, delay.cpu) > Presence::Elsewhere {
                let cause = identify(&self.root, pid);
                candidates.extend(cause.map(|cause| Candidate {
                    cause,
                    ran_ns: Some(ran_ns),
                    was_caught: false,
                }));
            }
        }
        let named = share_out(waited_ns, window_ns, candidates);
        self.note(delay.cpu, delay.to_ns, named.clone());
        named
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For a wait of 20 ms, in a window of 400. Each candidate is its time in ms, and whether it was caught.
    fn named(candidates: &[(Option<f64>, bool)]) -> Vec<(u32, u64)> {
        let candidate = |(pid, (ms, was_caught)): (u32, &(Option<f64>, bool))| Candidate {
            cause: StallCause {
                pid: Some(pid),
                ..StallCause::default()
            },
            ran_ns: ms.map(|ms| ms * 1e6),
            was_caught: *was_caught,
        };
        let causes = share_out(20e6, 400e6, (1..).zip(candidates).map(candidate).collect());
        Vec::from_iter(
            causes
                .iter()
                .map(|cause| (cause.pid.unwrap(), cause.lost_ns / 1_000_000)),
        )
    }

    #[test]
    fn a_task_that_was_caught_is_named_even_if_it_has_ended_but_not_if_it_only_queued() {
        assert_eq!(named(&[(None, true), (Some(21.0), false)]), [(1, 20)]);
        assert_eq!(named(&[(Some(0.1), true), (Some(20.0), true)]), [(2, 20)]);
    }

    #[test]
    fn cpu_time_alone_names_a_task_only_if_it_fits_and_no_other_does() {
        assert_eq!(
            named(&[(Some(21.0), false), (Some(90.0), false)]),
            [(1, 20)]
        );
        assert_eq!(named(&[(Some(390.0), false)]), [(1, 20)]);
        assert_eq!(named(&[(Some(21.0), false), (Some(19.0), false)]), []);
    }
}
