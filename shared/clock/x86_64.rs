//! The time-stamp counter.

use core::arch::asm;

pub const NAME: &str = "tsc";
/// What the kernel calls this counter as a clock source.
pub const CLOCK_SOURCE: &str = "tsc";

/// A reading whose two halves have not been put together, which keeps that work out of a timed
/// region.
pub struct RawStamp {
    low: u64,
    high: u64,
}

impl RawStamp {
    #[inline(always)]
    pub fn ticks(mut self) -> i64 {
        // SAFETY: there is no instruction. It only keeps the compiler from joining the halves any
        // earlier.
        unsafe {
            asm!(
                "/* {} {} */",
                inout(reg) self.low, inout(reg) self.high, options(nomem, nostack, preserves_flags),
            )
        };
        (self.high << 32 | self.low) as i64
    }
}

/// The first fence waits for earlier instructions and the second holds back later ones. `cpuid`
/// would do both, but it exits a VM.
#[inline(always)]
pub fn read_lazily() -> RawStamp {
    let (low, high): (u64, u64);
    // SAFETY: every x86-64 CPU has these instructions, and they touch only the two outputs.
    unsafe {
        asm!(
            "lfence", "rdtsc", "lfence",
            out("rax") low, out("rdx") high, options(nostack, preserves_flags),
        )
    };
    RawStamp { low, high }
}

#[inline(always)]
pub fn read() -> i64 {
    read_lazily().ticks()
}
