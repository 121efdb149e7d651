//! The thread that watches one CPU. It may have idle priority, so it does no more than it must, and leaves all
//! explaining to the collector.

use super::delays::DelayHistogram;
use super::lane::NEVER;
use super::lines::{Header, Priority};
use super::message::{Message, News};
use latfloor::clock::monotonic_ns;
use latfloor::error::{Explain, Result};
use latfloor::record::Method;
use latfloor::stalls::delay::{Delay, ThreadCounters};
use latfloor::system::{cpus, scheduling, threads};
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create,
    timerfd_settime,
};
use std::io::PipeWriter;
use std::os::fd::OwnedFd;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Release;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// A shorter lateness is told of only if it is above the threshold.
const LEAST_PART_NS: i64 = 500_000;
/// The sleep of a thread of idle priority that has just had to wait. Before Linux 7.3 it gets a turn at nearly
/// every tick if the busy task is in another cgroup or session, and a whole interval would hide much of that task.
const RETRY_NS: i64 = 60_000;
/// How long a thread must be overdue before the collector looks who has its CPU. The alarm is set again
/// only when less than a third of this is left, since that takes a system call.
const ALARM_NS: i64 = 9_000_000;

/// What the collector can see of a CPU's thread.
pub struct WatchedCpu {
    pub delays: DelayHistogram,
    pub thread: OnceLock<libc::pid_t>,
    /// When the thread wants its CPU next, or has wanted it since. Every earlier delay has been sent.
    pub due_ns: AtomicI64,
    /// Goes off while the thread is held up, unless there are tracepoints.
    pub alarm: OwnedFd,
}

struct Sleeper {
    cpu: usize,
    watched: Arc<WatchedCpu>,
    pipe: Arc<PipeWriter>,
    /// Unlike `poll` it has no slack, and unlike `nanosleep` it must be woken to be frozen, which shows.
    timer: OwnedFd,
    counters: ThreadCounters,
    interval_ns: i64,
    least_ns: i64,
    spins: bool,
    retries: bool,
    alarm_ns: i64,
}

fn set_timer(timer: &OwnedFd, at_ns: i64, every_ns: i64) {
    let timespec = |ns: i64| Timespec {
        tv_sec: ns / 1_000_000_000,
        tv_nsec: ns % 1_000_000_000,
    };
    let times = Itimerspec {
        it_interval: timespec(every_ns),
        it_value: timespec(at_ns),
    };
    let _ = timerfd_settime(timer, TimerfdTimerFlags::ABSTIME, &times);
}

impl Sleeper {
    /// Spins for one interval, or until a delay. Returns the longest gap, and the time at the end.
    fn spin(&self, from_ns: i64) -> ((i64, i64), i64) {
        let mut longest = (from_ns, from_ns);
        let mut now_ns = from_ns;
        while now_ns < from_ns + self.interval_ns && longest.1 - longest.0 <= self.least_ns {
            self.watched.due_ns.store(now_ns, Release);
            let before_ns = std::mem::replace(&mut now_ns, monotonic_ns());
            if now_ns - before_ns > longest.1 - longest.0 {
                longest = (before_ns, now_ns);
            }
        }
        (longest, now_ns)
    }

    fn sleep(&mut self, due_ns: i64) -> ((i64, i64), i64) {
        self.watched.due_ns.store(due_ns, Release);
        if monotonic_ns() < due_ns {
            set_timer(&self.timer, due_ns, 0);
            let _ = rustix::io::retry_on_intr(|| rustix::io::read(&self.timer, &mut [0; 8]));
            self.counters.sleeps += 1;
        }
        let now_ns = monotonic_ns();
        ((due_ns.min(now_ns), now_ns), now_ns)
    }

    fn set_alarm(&mut self, due_ns: i64) {
        if self.alarm_ns < due_ns + ALARM_NS / 3 {
            self.alarm_ns = due_ns + ALARM_NS;
            set_timer(&self.watched.alarm, self.alarm_ns, ALARM_NS / 2);
        }
    }

    /// For a CPU that went offline, or out of our cpuset. Returns false if the watch has ended.
    fn await_cpu(&mut self) -> bool {
        if !Message::without_delay(News::Offline, self.cpu, NEVER).send(&self.pipe) {
            return false;
        }
        self.watched.due_ns.store(NEVER, Release);
        set_timer(&self.watched.alarm, 0, 0);
        while cpus::pin(self.cpu).is_err() {
            std::thread::sleep(Duration::from_millis(500));
        }
        self.counters = ThreadCounters::new(self.cpu);
        Message::without_delay(News::Online, self.cpu, monotonic_ns()).send(&self.pipe)
    }

    /// Returns when it finds that the collector has gone.
    fn run(mut self, mut due_ns: i64) {
        // Until then it asks again at once. It is 0 once the collector has heard that the delay is over.
        let mut retry_until_ns = 0;
        loop {
            self.set_alarm(due_ns);
            let (late, now_ns) = if self.spins {
                self.spin(due_ns)
            } else {
                self.sleep(due_ns)
            };
            if rustix::thread::sched_getcpu() != self.cpu {
                if !self.await_cpu() {
                    return;
                }
                due_ns = monotonic_ns();
                continue;
            }

            self.watched.delays.add(late.1 - late.0);
            let is_told = late.1 - late.0 > self.least_ns;
            let mut delay = Delay::new(self.cpu, now_ns, now_ns);
            if is_told {
                delay = self.counters.describe(late);
                // A host that is slow to wake a CPU would be so at every retry, and seem to stall for ever.
                let was_kept_off =
                    delay.waited_ns > Some(LEAST_PART_NS / 2) || delay.late_ns > 4 * LEAST_PART_NS;
                if self.retries && was_kept_off {
                    retry_until_ns = retry_until_ns.max(delay.goes_on_until_ns());
                }
            } else {
                self.counters.pass_over(late, now_ns, self.least_ns);
            }

            let retries = now_ns + RETRY_NS <= retry_until_ns;
            let ends_retries = !retries && std::mem::take(&mut retry_until_ns) > 0;
            due_ns = now_ns
                + match (self.spins, retries) {
                    (true, _) => 0,
                    (false, true) => RETRY_NS,
                    (false, false) => self.interval_ns,
                };
            let message = Message {
                news: News::Delay,
                delay,
                due_ns,
            };
            if (is_told || ends_retries) && !message.send(&self.pipe) {
                return;
            }
            // Telling of a gap must not make the next one, unless the thread was held up in that.
            if self.spins && is_told {
                due_ns = Some(monotonic_ns())
                    .filter(|ns| ns - now_ns < LEAST_PART_NS)
                    .unwrap_or(now_ns);
            }
        }
    }
}

/// Returns once a thread is due on the CPU.
pub fn start(cpu: usize, header: &Header, pipe: Arc<PipeWriter>) -> Result<Arc<WatchedCpu>> {
    let new_timer =
        |flags| timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC | flags);
    let timer = new_timer(TimerfdFlags::empty()).or_unsupported("make a timer")?;
    let watched = Arc::new(WatchedCpu {
        delays: DelayHistogram::new(),
        thread: OnceLock::new(),
        due_ns: AtomicI64::new(NEVER),
        alarm: new_timer(TimerfdFlags::NONBLOCK).or_unsupported("make a timer")?,
    });

    let Header {
        interval_ns,
        threshold_ns,
        spin,
        priority,
        method,
        ..
    } = *header;
    // With a service, it is that service's waits that call for a look.
    let has_alarm = method == Some(Method::Schedstat) && header.followed.is_empty();
    let theirs = watched.clone();
    // It is not awaited on its own CPU, which a real-time task may never let it have.
    threads::start(rustix::thread::sched_getcpu(), move || {
        let sleeper = Sleeper {
            cpu,
            watched: theirs,
            pipe,
            timer,
            counters: ThreadCounters::new(cpu),
            interval_ns: interval_ns as i64,
            least_ns: LEAST_PART_NS.min(threshold_ns as i64),
            spins: spin,
            retries: priority == Priority::Idle && !spin,
            alarm_ns: if has_alarm { 0 } else { NEVER },
        };
        let due_ns = monotonic_ns() + if spin { 0 } else { sleeper.interval_ns };
        sleeper.watched.due_ns.store(due_ns, Release);
        sleeper
            .watched
            .thread
            .get_or_init(|| rustix::thread::gettid().as_raw_pid());
        let _ = cpus::pin(cpu);
        if priority == Priority::Idle {
            scheduling::use_policy(scheduling::Policy::Idle);
        }
        sleeper.run(due_ns);
        Ok(())
    })?;
    watched.thread.wait();
    Ok(watched)
}
