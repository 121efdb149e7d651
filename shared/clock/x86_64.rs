//! The time-stamp counter.

use core::arch::asm;

pub const NAME: &str = "tsc";
/// What the kernel calls this counter as a clock source.
pub const CLOCK_SOURCE: &str = "tsc";

/// The first fence waits for earlier instructions and the second holds back later ones. `cpuid`
/// would do both, but it exits a VM.
#[inline(always)]
fn halves() -> (u64, u64) {
    let (low, high): (u64, u64);
    // SAFETY: every x86-64 CPU has these instructions, and they touch only the two outputs.
    unsafe {
        asm!(
            "lfence", "rdtsc", "lfence",
            out("rax") low, out("rdx") high,
            options(nostack, preserves_flags),
        )
    };
    (low, high)
}

#[inline(always)]
pub fn read() -> i64 {
    read_lazily()()
}

/// Reads now, and puts the halves together when the result is called, which keeps that work out of
/// a timed region.
#[inline(always)]
pub fn read_lazily() -> impl FnOnce() -> i64 {
    let (mut low, mut high) = halves();
    move || {
        // SAFETY: there is no instruction. It only keeps the compiler from joining the halves any
        // earlier.
        unsafe {
            asm!(
                "/* {} {} */",
                inout(reg) low, inout(reg) high,
                options(nomem, nostack, preserves_flags),
            )
        };
        (high << 32 | low) as i64
    }
}
