//! The clock: a fenced counter where it can be trusted, and `clock_gettime` where not.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
pub mod counter;
pub mod survey;
pub mod trust;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// A reading of the clock, or the difference of two. Signed, so that going backwards shows.
pub type Ticks = i64;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Source {
    Counter,
    Monotonic,
}

static USE_MONOTONIC: AtomicBool = AtomicBool::new(false);

impl Source {
    #[inline(always)]
    pub fn current() -> Self {
        if USE_MONOTONIC.load(Relaxed) {
            Self::Monotonic
        } else {
            Self::Counter
        }
    }

    pub fn make_current(self) {
        USE_MONOTONIC.store(self == Self::Monotonic, Relaxed);
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Counter => counter::NAME,
            Self::Monotonic => "monotonic",
        }
    }
}

#[inline(always)]
pub fn now() -> Ticks {
    match Source::current() {
        Source::Counter => counter::read(),
        Source::Monotonic => monotonic_ns(),
    }
}

/// How long `operation` takes, and what it returns. The source is chosen first, so that no branch
/// is timed.
#[inline(always)]
pub fn timed<T>(operation: impl FnOnce() -> T) -> (Ticks, T) {
    #[inline(always)]
    fn between<T, S: FnOnce() -> Ticks>(
        read: impl Fn() -> S,
        operation: impl FnOnce() -> T,
    ) -> (Ticks, T) {
        let start = read();
        let result = operation();
        let end = read();
        (end().wrapping_sub(start()), result)
    }
    let monotonic = || {
        let ns = monotonic_ns();
        move || ns
    };
    match Source::current() {
        Source::Counter => between(counter::read_lazily, operation),
        Source::Monotonic => between(monotonic, operation),
    }
}

#[inline]
fn read_ns(clock: libc::clockid_t) -> i64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is valid for the call.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec * 1_000_000_000 + time.tv_nsec
}

/// `CLOCK_MONOTONIC`: the clock of sleeps and of kernel traces.
#[inline]
pub fn monotonic_ns() -> i64 {
    read_ns(libc::CLOCK_MONOTONIC)
}

#[inline]
pub fn timespec(ns: i64) -> libc::timespec {
    libc::timespec {
        tv_sec: ns / 1_000_000_000,
        tv_nsec: ns % 1_000_000_000,
    }
}
