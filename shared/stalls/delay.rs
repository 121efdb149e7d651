//! A delay is time in which a thread wanted its CPU and got almost none of it. A stall is a delay that is longer
//! than the threshold.

use super::cause::{StallCause, add_cause};
use crate::clock::monotonic_ns;
use crate::system::schedstat::Schedstat;

/// A delay that lasts is reported whenever this much more of it has passed.
pub const PART_NS: i64 = 3_500_000_000;
/// The most time between two late wakes of one delay. It is less than a watch's usual sleep.
const LONGEST_BREAK_NS: i64 = 900_000;
/// A reading of the counters that takes longer than this was itself held up.
const LONGEST_READING_NS: i64 = 200_000;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Delay {
    pub cpu: usize,
    pub from_ns: i64,
    pub to_ns: i64,
    /// How much of that time the thread was late. The moments in which it ran or slept are left out.
    pub late_ns: i64,
    /// How much of that it spent in the run queue. `None` where that can't be read, or not yet.
    pub waited_ns: Option<i64>,
    /// The thread blocked more often than it slept, which a stop or a freezer makes it do.
    pub stopped_ns: i64,
    /// It had to fetch a page of its own from disk.
    pub paging_ns: i64,
    /// `None` without tracepoints.
    pub traced: Option<Holders>,
    /// `None` for a thread of our own.
    pub of_service: Option<OfService>,
}

/// What a followed service tells of a delay of one of its threads.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct OfService {
    /// What the counter of the service's own quota grew by.
    pub throttled_ns: i64,
    /// The CPU time of its other threads on that CPU at about that time, for each process.
    pub own: Vec<StallCause>,
    /// For an uninterruptible sleep, the kernel's function that it was in. It is empty if that can't be read.
    pub blocked_in: Option<String>,
}

/// Who had the CPU during a delay.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Holders {
    pub causes: Vec<StallCause>,
    /// Whether the thread got the CPU because the last of them went to sleep.
    pub gave_way: bool,
}

impl Delay {
    pub fn new(cpu: usize, from_ns: i64, to_ns: i64) -> Self {
        Self {
            cpu,
            from_ns,
            to_ns,
            late_ns: to_ns - from_ns,
            ..Self::default()
        }
    }

    pub fn is_a_stop(&self) -> bool {
        2 * self.stopped_ns > self.late_ns
    }

    /// A thread that is late again by this time has had almost none of the CPU in between.
    pub fn goes_on_until_ns(&self) -> i64 {
        self.to_ns + LONGEST_BREAK_NS.min(self.late_ns / 3)
    }

    pub fn absorb(&mut self, later: Self) {
        self.to_ns = self.to_ns.max(later.to_ns);
        self.late_ns += later.late_ns;
        self.waited_ns = self.waited_ns.zip(later.waited_ns).map(|(a, b)| a + b);
        self.stopped_ns += later.stopped_ns;
        self.paging_ns += later.paging_ns;
        if let Some(later) = later.traced {
            let traced = self.traced.get_or_insert_default();
            traced.gave_way = later.gave_way;
            for cause in later.causes {
                add_cause(&mut traced.causes, cause);
            }
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Counts {
    waited_ns: Option<i64>,
    times_blocked: i64,
    major_faults: i64,
}

/// What the calling thread can tell of its own delays. It neither allocates nor takes a lock.
pub struct ThreadCounters {
    cpu: usize,
    schedstat: Option<Schedstat>,
    before: Counts,
    /// The caller adds each time that it goes to sleep.
    pub sleeps: i64,
    /// The sum of the small delays since the last reading, which can't have been longer waits than that.
    passed_over_ns: i64,
}

impl ThreadCounters {
    pub fn new(cpu: usize) -> Self {
        let mut counters = Self {
            cpu,
            schedstat: Schedstat::of_this_thread(),
            before: Counts::default(),
            sleeps: 0,
            passed_over_ns: 0,
        };
        counters.count_from(counters.read());
        counters
    }

    fn read(&self) -> Counts {
        // SAFETY: all zeros is a valid `rusage`.
        let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
        // SAFETY: `usage` is valid for the call.
        unsafe { libc::getrusage(libc::RUSAGE_THREAD, &mut usage) };
        // Before Linux 5.14 the file holds only zeros where delay accounting is off.
        let times = self.schedstat.as_ref().and_then(Schedstat::read);
        let times = times.filter(|times| times.ran_ns + times.waited_ns > 0);
        Counts {
            waited_ns: times.map(|times| times.waited_ns),
            times_blocked: usage.ru_nvcsw,
            major_faults: usage.ru_majflt,
        }
    }

    fn count_from(&mut self, counts: Counts) {
        self.before = counts;
        self.sleeps = 0;
        self.passed_over_ns = 0;
    }

    /// For a delay that is too small to be described. The counting begins afresh once such delays add up to more
    /// than `most_ns`. `now_ns` is the thread's latest reading of the clock.
    pub fn pass_over(&mut self, (from_ns, to_ns): (i64, i64), now_ns: i64, most_ns: i64) {
        self.passed_over_ns += to_ns - from_ns;
        if self.passed_over_ns > most_ns {
            let counts = self.read();
            // If it was held up meanwhile, the counts are the next delay's evidence.
            if monotonic_ns() - now_ns < LONGEST_READING_NS {
                self.count_from(counts);
            }
        }
    }

    /// For a delay that has just ended.
    pub fn describe(&mut self, (from_ns, to_ns): (i64, i64)) -> Delay {
        let mut counts = self.read();
        let mut delay = Delay::new(self.cpu, from_ns, to_ns);
        if let Some((now_ns, before_ns)) = counts.waited_ns.zip(self.before.waited_ns) {
            let grown_ns = (now_ns - before_ns - self.passed_over_ns).max(0);
            delay.waited_ns = Some(grown_ns.min(delay.late_ns));
            // A wait that came between the delay's end and this reading belongs to the next delay.
            let next_ns = (grown_ns - delay.late_ns).clamp(0, monotonic_ns() - to_ns);
            counts.waited_ns = Some(now_ns - next_ns);
        }

        let absent_ns = delay.late_ns - delay.waited_ns.unwrap_or(0);
        if counts.major_faults > self.before.major_faults {
            delay.paging_ns = absent_ns;
        } else if counts.times_blocked - self.before.times_blocked > self.sleeps {
            delay.stopped_ns = absent_ns;
        }
        self.count_from(counts);
        delay
    }
}
