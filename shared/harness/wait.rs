//! Waiting, always under the watchdog's deadline. Most of this runs between stamps, and so is always
//! inlined.

use super::watchdog;
use crate::clock::{self, Ticks, monotonic_ns};
use crate::error::{Explain, Result, checked, prove};
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI64, AtomicU32};

/// Makes a call that may block, again after a harmless signal. `doing` completes "can't ...".
#[inline(always)]
pub fn blocking<T>(doing: &str, mut call: impl FnMut() -> io::Result<T>) -> Result<T> {
    loop {
        match call() {
            Err(error) if error.raw_os_error() == Some(libc::EINTR) => watchdog::check()?,
            other => return other.or_fail(doing),
        }
    }
}

/// Has no `pause` instruction, which would add up to 40 ns to the reaction.
#[inline(always)]
pub fn spin_until(mut done: impl FnMut() -> bool) -> Result {
    while !done() {
        watchdog::check()?;
    }
    Ok(())
}

#[inline(always)]
pub fn yield_cpu() {
    // SAFETY: no arguments.
    unsafe { libc::sched_yield() };
}

/// Yields until `done`, and returns how many yields that took.
#[inline(always)]
pub fn yield_until(mut done: impl FnMut() -> bool) -> Result<u64> {
    let mut yields = 0;
    while !done() {
        watchdog::check()?;
        yield_cpu();
        yields += 1;
    }
    Ok(yields)
}

/// Gives a thread on another CPU, which is about to sleep, the time to get there.
pub fn settle() {
    let until = monotonic_ns() + 20_000;
    while monotonic_ns() < until {}
}

/// Sleeps until an instant on `CLOCK_MONOTONIC`.
#[inline(always)]
pub fn sleep_until(deadline_ns: i64) -> Result {
    let deadline = clock::timespec(deadline_ns);
    blocking("sleep", || {
        // SAFETY: `deadline` is valid, and an absolute sleep has no remainder.
        match unsafe {
            libc::clock_nanosleep(
                libc::CLOCK_MONOTONIC,
                libc::TIMER_ABSTIME,
                &deadline,
                std::ptr::null_mut(),
            )
        } {
            0 => Ok(()),
            errno => Err(io::Error::from_raw_os_error(errno)),
        }
    })
}

/// One `read` through libc, as the C references make it.
#[inline(always)]
pub fn read(from: impl AsFd, bytes: &mut [u8]) -> Result<usize> {
    blocking("read", || {
        // SAFETY: `bytes` is writable for its length.
        checked(unsafe {
            libc::read(
                from.as_fd().as_raw_fd(),
                bytes.as_mut_ptr().cast(),
                bytes.len(),
            )
        })
    })
    .map(|count| count as usize)
}

#[inline(always)]
pub fn read_exact(from: impl AsFd, mut bytes: &mut [u8]) -> Result {
    while !bytes.is_empty() {
        let count = read(&from, bytes)?;
        prove(count > 0, "the other end closed early")?;
        bytes = &mut bytes[count..];
    }
    Ok(())
}

/// One `write` through libc, of few enough bytes to go whole.
#[inline(always)]
pub fn write(to: impl AsFd, bytes: &[u8]) -> Result {
    let count = blocking("write", || {
        // SAFETY: `bytes` is readable for its length.
        checked(unsafe { libc::write(to.as_fd().as_raw_fd(), bytes.as_ptr().cast(), bytes.len()) })
    })?;
    prove(count as usize == bytes.len(), "a write was cut short")
}

#[inline(always)]
fn futex(word: &AtomicU32, operation: libc::c_int, value: u32) -> io::Result<libc::c_long> {
    // SAFETY: `word` is valid, and waiting and waking use no other pointer but the null timeout.
    checked(unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), operation, value, 0usize) })
}

#[inline(always)]
fn futex_wait(word: &AtomicU32, operation: libc::c_int, expected: u32) -> Result {
    blocking(
        "wait on a futex",
        #[inline(always)]
        || match futex(word, operation, expected) {
            Err(error) if error.raw_os_error() == Some(libc::EAGAIN) => Ok(()),
            other => other.map(drop),
        },
    )
}

/// A futex between the threads of one process.
#[derive(Default)]
#[repr(align(128))]
pub struct Futex(pub AtomicU32);

impl Futex {
    /// Sleeps until woken, unless the value is no longer `expected`.
    #[inline(always)]
    pub fn wait(&self, expected: u32) -> Result {
        futex_wait(
            &self.0,
            libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG,
            expected,
        )
    }

    /// Returns how many sleepers the kernel woke.
    #[inline(always)]
    pub fn wake(&self, most: u32) -> Result<u32> {
        Ok(
            futex(&self.0, libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG, most)
                .or_fail("wake a futex")? as u32,
        )
    }

    /// Wakes one thread, trying again until one is really asleep. Returns the time just before the
    /// call that did it.
    #[inline(always)]
    pub fn wake_a_sleeper(&self) -> Result<Ticks> {
        loop {
            let start = clock::opening_stamp();
            if self.wake(1)? == 1 {
                return Ok(start);
            }
            watchdog::check()?;
            yield_cpu();
        }
    }
}

/// Carries a stamp from a peer, thread or process, back to the thread that measures.
#[derive(Default)]
#[repr(align(128))]
pub struct Mailbox {
    stamp: AtomicI64,
    state: AtomicU32,
}

impl Mailbox {
    const EMPTY: u32 = 0;
    const POSTED: u32 = 1;
    const SENDER_DONE: u32 = 2;

    pub fn post(&self, stamp: Ticks) -> Result {
        self.stamp.store(stamp, Relaxed);
        self.state.store(Self::POSTED, Release);
        futex(&self.state, libc::FUTEX_WAKE, 1).or_fail("wake a futex")?;
        self.state.store(Self::SENDER_DONE, Release);
        Ok(())
    }

    /// Sleeps until there is a stamp. Being woken may preempt the sender, so this lets it go back
    /// to its own wait: otherwise the next sample would find it awake.
    pub fn take(&self) -> Result<Ticks> {
        while self.state.load(Acquire) == Self::EMPTY {
            watchdog::check()?;
            futex_wait(&self.state, libc::FUTEX_WAIT, Self::EMPTY)?;
        }
        yield_until(|| self.state.load(Acquire) == Self::SENDER_DONE)?;
        self.state.store(Self::EMPTY, Relaxed);
        Ok(self.stamp.load(Relaxed))
    }
}
