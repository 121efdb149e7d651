//! Noticing another task on a case's CPUs, by the time that our threads wait in the run queue.

use super::usage::Usage;
use super::witness::peer_witness::ThreadId;
use crate::clock::monotonic_ns;
use crate::system::schedstat::Schedstat;

/// In nanoseconds.
#[derive(Debug, Clone, Copy, Default)]
struct RunQueueTimes {
    time: i64,
    waited: i64,
    remote_waited: i64,
    /// What our other threads and processes ran on this CPU, which this thread is meant to wait
    /// for.
    ours_ran: i64,
}

impl RunQueueTimes {
    fn is_crowded_since(self, earlier: Self) -> bool {
        let share = |total: fn(Self) -> i64| {
            (total(self) - total(earlier)) as f64 / (self.time - earlier.time).max(1) as f64
        };
        let ours = share(|totals| totals.ours_ran);
        // Waking an idle CPU counts as waiting in the run queue, for up to half of a round trip, so
        // the limit is higher unless our own peers keep the CPU busy.
        let limit = if ours > 0.05 { 0.25 } else { 0.6 };
        share(|totals| totals.waited) - ours > limit || share(|totals| totals.remote_waited) > 0.6
    }
}

pub struct RunQueueCheck {
    own: Schedstat,
    remote: Option<Schedstat>,
    /// `None` if some of our threads run on another CPU.
    local_processes: Option<Vec<Schedstat>>,
    last: Option<RunQueueTimes>,
}

impl RunQueueCheck {
    /// `None` where the kernel keeps no such account, or hides it.
    pub fn open(
        remote: Option<ThreadId>,
        local_processes: Option<Vec<libc::pid_t>>,
    ) -> Option<Self> {
        let of_process = |pid| Schedstat::of(pid, pid);
        let local_processes = match local_processes {
            Some(pids) => Some(pids.into_iter().map(of_process).collect::<Option<_>>()?),
            None => None,
        };
        Some(Self {
            own: Schedstat::of_this_thread()?,
            remote: remote.and_then(|thread_id| Schedstat::of(thread_id.process, thread_id.thread)),
            local_processes,
            last: None,
        })
    }

    fn totals(&self) -> Option<RunQueueTimes> {
        let mut totals = RunQueueTimes {
            time: monotonic_ns(),
            ..RunQueueTimes::default()
        };
        if let Some(processes) = &self.local_processes {
            totals.ours_ran = Usage::so_far()?.cpu_ns();
            for process in processes {
                totals.ours_ran += process.read()?.ran_ns;
            }
        }

        let own = self.own.read()?;
        totals.waited = own.waited_ns;
        totals.ours_ran =
            (totals.ours_ran - own.ran_ns) * i64::from(self.local_processes.is_some());
        if let Some(remote) = &self.remote {
            totals.remote_waited = remote.read()?.waited_ns;
        }
        Some(totals)
    }

    /// Whether another task had much of the time since the last call.
    pub fn was_crowded(&mut self) -> bool {
        let now = self.totals();
        let earlier = std::mem::replace(&mut self.last, now);
        now.zip(earlier)
            .is_some_and(|(now, earlier)| now.is_crowded_since(earlier))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waiting_for_our_own_peer_or_for_a_wake_is_no_crowding() {
        let crowded = |waited, ours_ran, remote_waited| {
            RunQueueTimes {
                time: 100,
                waited,
                remote_waited,
                ours_ran,
            }
            .is_crowded_since(RunQueueTimes::default())
        };
        assert!(!crowded(50, 50, 0));
        assert!(!crowded(40, 0, 40));
        assert!(crowded(70, 30, 0));
        assert!(crowded(90, 0, 0));
        assert!(crowded(0, 0, 80));
    }
}
