//! The CPU time, switches and faults that the kernel charges to a process.

use crate::record::rounded;
use std::collections::BTreeMap;

#[derive(Debug, Clone, Copy, Default)]
pub struct Usage {
    pub user_ns: i64,
    pub system_ns: i64,
    pub voluntary_switches: i64,
    pub involuntary_switches: i64,
    pub page_faults: i64,
}

impl Usage {
    fn of(who: libc::c_int) -> Option<Self> {
        // SAFETY: all zeros is a valid `rusage`.
        let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
        // SAFETY: `usage` is valid for the call.
        if unsafe { libc::getrusage(who, &mut usage) } != 0 {
            return None;
        }

        Some(Self::of_rusage(&usage))
    }

    pub fn of_rusage(usage: &libc::rusage) -> Self {
        let ns = |time: libc::timeval| time.tv_sec * 1_000_000_000 + time.tv_usec * 1000;
        Self {
            user_ns: ns(usage.ru_utime),
            system_ns: ns(usage.ru_stime),
            voluntary_switches: usage.ru_nvcsw,
            involuntary_switches: usage.ru_nivcsw,
            page_faults: usage.ru_minflt + usage.ru_majflt,
        }
    }

    pub fn cpu_ns(self) -> i64 {
        self.user_ns + self.system_ns
    }

    /// Adds what processes used that their parents had not waited for.
    pub fn with_orphans(self, orphans: &[libc::rusage]) -> Self {
        orphans.iter().map(Self::of_rusage).fold(self, Self::plus)
    }

    pub fn plus(self, other: Self) -> Self {
        self.combine(other, i64::saturating_add)
    }

    /// All threads of this process, io_uring's included, and the children that it has reaped.
    pub fn so_far() -> Option<Self> {
        // The kernel charges a running thread at ticks, or when its CPU clock is read.
        let _ = rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
        let own = Self::of(libc::RUSAGE_SELF)?;
        let children = Self::of(libc::RUSAGE_CHILDREN)?;
        Some(own.plus(children))
    }

    pub fn minus(self, earlier: Self) -> Self {
        self.combine(earlier, i64::saturating_sub)
    }

    fn combine(self, other: Self, operation: fn(i64, i64) -> i64) -> Self {
        Self {
            user_ns: operation(self.user_ns, other.user_ns),
            system_ns: operation(self.system_ns, other.system_ns),
            voluntary_switches: operation(self.voluntary_switches, other.voluntary_switches),
            involuntary_switches: operation(self.involuntary_switches, other.involuntary_switches),
            page_faults: operation(self.page_faults, other.page_faults),
        }
    }

    /// One operation's share, under the record's keys.
    pub fn per(self, operations: u64) -> BTreeMap<String, f64> {
        let mut shares = BTreeMap::new();
        for (key, total) in [
            ("user_ns", self.user_ns),
            ("system_ns", self.system_ns),
            ("voluntary_switches", self.voluntary_switches),
            ("involuntary_switches", self.involuntary_switches),
            ("page_faults", self.page_faults),
        ] {
            shares.insert(
                key.into(),
                rounded(total.max(0) as f64 / operations.max(1) as f64),
            );
        }
        shares
    }
}
