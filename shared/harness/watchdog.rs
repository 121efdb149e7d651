//! The deadline on every wait. A signal marks the case as over and ends the blocking call, so that
//! the case returns an error and cleans up in the ordinary way.

use crate::error::{Result, Stop};
use crate::system::{process, signals};
use std::sync::atomic::{AtomicI64, AtomicU8, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

const RUNNING: u8 = 0;
const OVER: u8 = 1;
const HUNG: u8 = 2;
const PEER_LOST: u8 = 3;

/// Alarms are counted, not seconds: however long the process is paused, it gets only one.
const ALARMS_TO_A_HANG: u32 = 12;
const FIRST_ALARM_NS: i64 = 2_000_000_000;
const NEXT_ALARM_NS: i64 = 500_000_000;

static STATE: AtomicU8 = AtomicU8::new(RUNNING);
static ALARMS: AtomicU32 = AtomicU32::new(0);
/// Not zero where the first alarm, after this long, is the deadline.
static TIMEOUT_NS: AtomicI64 = AtomicI64::new(0);

fn set_alarm(first_ns: i64, next_ns: i64) {
    let timeval = |ns: i64| libc::timeval {
        tv_sec: ns / 1_000_000_000,
        tv_usec: ns % 1_000_000_000 / 1000,
    };
    let timer = libc::itimerval {
        it_value: timeval(first_ns),
        it_interval: timeval(next_ns),
    };
    // SAFETY: `timer` is valid, and the old value is not asked for.
    unsafe {
        libc::syscall(
            libc::SYS_setitimer,
            libc::ITIMER_REAL,
            &timer,
            std::ptr::null_mut::<libc::itimerval>(),
        )
    };
}

fn end_with(state: u8) -> bool {
    STATE
        .compare_exchange(RUNNING, state, Relaxed, Relaxed)
        .is_ok()
}

extern "C" fn on_alarm(_: libc::c_int) {
    let alarms = ALARMS.fetch_add(1, Relaxed) + 1;
    if alarms >= ALARMS_TO_A_HANG {
        end_with(HUNG);
    }
    if alarms >= 2 * ALARMS_TO_A_HANG {
        let _ = rustix::io::write(
            rustix::stdio::stderr(),
            b"error: the case hangs and can't be interrupted\n",
        );
        process::exit_now(1);
    }
}

pub fn start() {
    STATE.store(RUNNING, Relaxed);
    // SAFETY: the handler uses only atomics, `write` and `_exit`.
    unsafe { signals::handle(libc::SIGALRM, on_alarm) };
    feed();
}

/// Reports progress. While that keeps coming, no alarm fires to disturb a sample.
pub fn feed() {
    let (alarms, first_ns) = match TIMEOUT_NS.load(Relaxed) {
        0 => (0, FIRST_ALARM_NS),
        timeout_ns => (ALARMS_TO_A_HANG - 1, timeout_ns),
    };
    if STATE.load(Relaxed) == RUNNING {
        ALARMS.store(alarms, Relaxed);
        set_alarm(first_ns, NEXT_ALARM_NS);
    }
}

/// For the user's own code, which no alarm may disturb before its time is up.
pub fn allow(timeout: Duration) {
    TIMEOUT_NS.store(timeout.as_nanos() as i64, Relaxed);
    feed();
}

/// Ends the waits of all threads, now that the case is done.
pub fn end_waits() {
    end_with(OVER);
}

pub fn stop() {
    set_alarm(0, 0);
}

/// Async-signal-safe. The alarm gets the main thread out of a wait that it had not yet entered.
pub fn report_lost_peer() {
    if end_with(PEER_LOST) {
        set_alarm(1_000_000, NEXT_ALARM_NS);
    }
}

pub fn peer_was_lost() -> bool {
    STATE.load(Relaxed) == PEER_LOST
}

#[inline(always)]
pub fn check() -> Result {
    #[cold]
    fn why(state: u8) -> Stop {
        Stop::Failed(match state {
            HUNG => "it hung: nothing happened for 7 seconds".into(),
            PEER_LOST => "its peer was lost".into(),
            _ => "the case is over".into(),
        })
    }
    match STATE.load(Relaxed) {
        RUNNING => Ok(()),
        state => Err(why(state)),
    }
}
