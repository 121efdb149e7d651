//! The CPU time, switches and faults that the kernel charges to a process.

use std::collections::BTreeMap;

const KEYS: [&str; 5] = [
    "user_ns",
    "system_ns",
    "voluntary_switches",
    "involuntary_switches",
    "page_faults",
];

#[derive(Debug, Clone, Copy, Default)]
pub struct Usage(pub [i64; KEYS.len()]);

impl Usage {
    fn of(who: libc::c_int) -> Option<Self> {
        // SAFETY: all zeros is a valid `rusage`.
        let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
        // SAFETY: `usage` is valid for the call.
        let known = unsafe { libc::getrusage(who, &mut usage) } == 0;
        let ns = |time: libc::timeval| time.tv_sec * 1_000_000_000 + time.tv_usec * 1000;
        let faults = usage.ru_minflt + usage.ru_majflt;
        known.then(|| {
            Self([
                ns(usage.ru_utime),
                ns(usage.ru_stime),
                usage.ru_nvcsw,
                usage.ru_nivcsw,
                faults,
            ])
        })
    }

    /// All threads of this process, io_uring's included, and the children that it has reaped.
    pub fn so_far() -> Option<Self> {
        // The kernel charges a running thread at ticks, or when its CPU clock is read.
        let _ = rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
        Some(Self::of(libc::RUSAGE_SELF)?.combine(Self::of(libc::RUSAGE_CHILDREN)?, 1))
    }

    fn combine(self, other: Self, sign: i64) -> Self {
        Self(std::array::from_fn(|index| {
            self.0[index] + sign * other.0[index]
        }))
    }

    pub fn minus(self, earlier: Self) -> Self {
        self.combine(earlier, -1)
    }

    pub fn involuntary_switches(self) -> u64 {
        self.0[3] as u64
    }

    pub fn switches(self) -> u64 {
        (self.0[2] + self.0[3]) as u64
    }

    pub fn page_faults(self) -> u64 {
        self.0[4] as u64
    }

    pub fn per(self, operations: u64) -> BTreeMap<String, f64> {
        let share =
            |total: i64| crate::record::rounded(total.max(0) as f64 / operations.max(1) as f64);
        KEYS.iter()
            .zip(self.0)
            .map(|(key, total)| ((*key).into(), share(total)))
            .collect()
    }
}
