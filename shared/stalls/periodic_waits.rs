//! Finding periods among a thread's waits in the run queue, and the task that each belongs to. The
//! kernel's counters say how long each task ran, but not when.

use super::period::{self, MOST_NS_BETWEEN_TIME_SLICES};
use crate::statistics::order::{median, quantile};

const MOST_PERIODS: usize = 4;

/// Waits that come at even intervals.
pub struct PeriodicWaits {
    pub period_ns: f64,
    /// When each wait began. One turn of a task can make several waits, one for each time slice.
    pub starts: Vec<i64>,
    /// How many of the task's turns were found, and how long it ran in them.
    turns: f64,
    ns: f64,
}

/// What the kernel's counters say of a task, over the whole search.
pub struct Candidate {
    pub lost_ns: f64,
    /// `None` for a task that can't be seen.
    pub sleeps: Option<u64>,
}

impl PeriodicWaits {
    /// Looks for a period among the waits that lasted at least `least_ns`.
    fn find(waits: &[(i64, f64)], least_ns: f64) -> Option<Self> {
        let long = waits.iter().filter(|(_, ns)| *ns >= least_ns);
        let long_starts = Vec::from_iter(long.map(|(start, _)| *start));
        let period_ns = period::of(&long_starts)?;

        let mut starts = Vec::new();
        let mut turns_ns = Vec::new();
        for first in period::turns(&long_starts, period_ns) {
            let from = waits.partition_point(|(start, _)| *start < first);
            let to = waits.partition_point(|(start, _)| *start <= first + period_ns as i64 / 2);
            let slices = waits[from..to]
                .chunk_by(|earlier, later| later.0 - earlier.0 <= MOST_NS_BETWEEN_TIME_SLICES)
                .next()?;
            starts.extend(slices.iter().map(|(start, _)| *start));
            turns_ns.push(slices.iter().map(|(_, ns)| ns).sum::<f64>());
        }

        // Another task's bursts fall into some of the turns, and only ever lengthen them.
        let usual_ns = median(turns_ns.iter().copied())?;
        Some(Self {
            period_ns,
            starts,
            turns: turns_ns.len() as f64,
            ns: turns_ns.iter().map(|ns| ns.min(usual_ns)).sum(),
        })
    }

    /// Whether these waits lasted through the whole search, and account for all that the candidate
    /// did: it ran for about as long, and slept once in each turn.
    pub fn is_all_of(&self, candidate: &Candidate, elapsed_ns: f64) -> bool {
        let turns = elapsed_ns / self.period_ns;
        let slept_once = |sleeps: u64| (sleeps as f64 - turns).abs() <= 1.0 + 0.03 * turns;
        self.turns + 1.0 >= 0.9 * turns
            && (0.6..1.7).contains(&(candidate.lost_ns / self.ns))
            && candidate.sleeps.is_some_and(slept_once)
    }

    /// The position of the only candidate that ran and slept enough to have caused these waits. If
    /// several did, it is that of the only one that did nothing else.
    pub fn owner(&self, candidates: &[Candidate], elapsed_ns: f64) -> Option<usize> {
        // A few of the turns that were found may be another task's waits.
        let slept_enough = |sleeps: u64| sleeps as f64 + 1.0 >= 0.8 * self.turns;
        let could_be = |candidate: &Candidate| {
            candidate.lost_ns >= 0.6 * self.ns && candidate.sleeps.is_none_or(slept_enough)
        };
        let the_only = |holds: &dyn Fn(&Candidate) -> bool| {
            let mut positions =
                (0..candidates.len()).filter(|position| holds(&candidates[*position]));
            positions.next().filter(|_| positions.next().is_none())
        };
        the_only(&could_be).or_else(|| the_only(&|candidate| self.is_all_of(candidate, elapsed_ns)))
    }
}

/// `waits` are the start and the length of each, in order. Short ones are left out only when they
/// hide every period, since a task's own turns differ in length.
pub fn among(waits: &[(i64, f64)]) -> Vec<PeriodicWaits> {
    let mut left = waits.to_vec();
    let next = || {
        let long_ns = quantile(left.iter().map(|(_, ns)| *ns), 0.9)?;
        let periodic = [0.0, long_ns / 16.0, long_ns / 4.0]
            .into_iter()
            .find_map(|least_ns| PeriodicWaits::find(&left, least_ns))?;
        left.retain(|(start, _)| !periodic.starts.contains(start));
        Some(periodic)
    };
    std::iter::from_fn(next).take(MOST_PERIODS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: i64 = 1_000_000;

    /// Four seconds of a task that takes 3 ms in every 200, among `others`.
    fn beside_a_timer(others: impl Iterator<Item = (i64, f64)>) -> Vec<(i64, f64)> {
        let turns = (0..20).map(|turn| (turn * 200 * MS + turn % 2 * 3 * MS, 3e6));
        let mut waits = Vec::from_iter(turns.chain(others));
        waits.sort_by_key(|(start, _)| *start);
        waits
    }

    fn candidate(lost_ms: f64, sleeps: u64) -> Candidate {
        Candidate {
            lost_ns: lost_ms * 1e6,
            sleeps: Some(sleeps),
        }
    }

    #[test]
    fn each_of_two_tasks_gets_its_own_period() {
        let waits = beside_a_timer((0..8).map(|turn| (110 * MS + turn * 512 * MS, 0.9e6)));
        let candidates = [candidate(7.2, 8), candidate(60.0, 20)];
        let period_and_owner = |periodic: &PeriodicWaits| {
            (
                (periodic.period_ns / 1e6).round(),
                periodic.owner(&candidates, 4e9),
            )
        };
        assert_eq!(
            Vec::from_iter(among(&waits).iter().map(period_and_owner)),
            [(200.0, Some(1)), (512.0, Some(0))]
        );
    }

    #[test]
    fn a_task_that_comes_at_random_never_gets_anothers_period() {
        let mut found = 0;
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let bursts = random.u64(1..100);
            let others = Vec::from_iter(
                (0..bursts).map(|_| (random.i64(0..4000 * MS), 1e5 + random.f64() * 3e6)),
            );
            let other = candidate(others.iter().map(|(_, ns)| ns / 1e6).sum(), bursts);
            let candidates = [other, candidate(60.0, 20)];

            for periodic in among(&beside_a_timer(others.into_iter())) {
                if let Some(owner) = periodic.owner(&candidates, 4e9) {
                    assert_eq!(owner, 1, "{seed}");
                    assert!((periodic.period_ns / 2e8 - 1.0).abs() < 0.05, "{seed}");
                    found += 1;
                }
            }
        }
        assert!(found >= 180, "{found}");
    }

    #[test]
    fn a_task_that_skips_turns_does_not_lose_its_period_to_a_bystander() {
        let mut waits = beside_a_timer(std::iter::empty());
        for turn in [15, 10, 5] {
            waits.remove(turn);
        }
        let timer = candidate(51.0, 17);
        let periodic = &among(&waits)[0];
        assert!(!periodic.is_all_of(&timer, 4e9));
        assert_eq!(periodic.owner(&[timer, candidate(36.0, 400)], 4e9), None);
        assert_eq!(periodic.owner(&[candidate(51.0, 17)], 4e9), Some(0));
    }

    #[test]
    fn waits_of_which_only_the_first_were_kept_are_not_all_of_their_task() {
        let waits = Vec::from_iter((0..1024).map(|turn| (turn * 2_500_000, 0.2e6)));
        let (periodic, task) = (&among(&waits)[0], candidate(320.0, 1600));
        assert!(!periodic.is_all_of(&task, 4e9));
        assert_eq!(periodic.owner(&[task], 4e9), Some(0));
    }

    #[test]
    fn a_period_goes_to_a_task_only_when_no_other_fits_as_well() {
        let periodic_waits = among(&beside_a_timer(std::iter::empty()));
        for (timer_sleeps, other, owner) in [
            (20, candidate(55.0, 2), Some(0)),
            (20, candidate(55.0, 160), Some(0)),
            (20, candidate(400.0, 20), Some(0)),
            (20, candidate(55.0, 20), None),
            (60, candidate(5.0, 160), Some(0)),
            (60, candidate(400.0, 160), None),
        ] {
            let candidates = [candidate(60.0, timer_sleeps), other];
            assert_eq!(periodic_waits[0].owner(&candidates, 4e9), owner);
        }
    }
}
