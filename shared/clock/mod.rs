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

/// Pads the code so that what follows begins on a cache line. How short code lies across lines
/// changes its time, and without this it would move whenever any code before it changed.
#[inline(always)]
pub fn align_code() {
    // SAFETY: the padding does nothing.
    unsafe { core::arch::asm!(".p2align 6", options(nostack, preserves_flags)) };
}

/// The opening stamp of a sample that `timed` can't take, because another thread closes it.
#[inline(always)]
pub fn opening_stamp() -> Ticks {
    align_code();
    now()
}

/// How long `operation` takes, and what it returns. The source is chosen first, so that no branch
/// is timed.
///
/// What runs between the stamps must not depend on the optimiser. `operation` and everything of ours
/// that it calls must be `#[inline(always)]` or assembly, unless it is a closure with one call in it.
#[inline(always)]
pub fn timed<T>(operation: impl FnOnce() -> T) -> (Ticks, T) {
    match Source::current() {
        Source::Counter => {
            align_code();
            let start = counter::read_lazily();
            let result = operation();
            let end = counter::read_lazily();
            (end.ticks().wrapping_sub(start.ticks()), result)
        }
        Source::Monotonic => {
            align_code();
            let start = monotonic_ns();
            let result = operation();
            let end = monotonic_ns();
            (end.wrapping_sub(start), result)
        }
    }
}

#[inline(always)]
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
#[inline(always)]
pub fn monotonic_ns() -> i64 {
    read_ns(libc::CLOCK_MONOTONIC)
}

#[inline(always)]
pub fn timespec(ns: i64) -> libc::timespec {
    libc::timespec {
        tv_sec: ns / 1_000_000_000,
        tv_nsec: ns % 1_000_000_000,
    }
}
