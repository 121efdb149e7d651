//! The shortest timed loops, in assembly, so that no compiler or build profile can move their figures.
//! Each begins on a cache line, and takes at least one turn.

#![allow(dead_code, reason = "each probe uses its own")]

use std::arch::asm;
use std::num::NonZeroU64;

/// Counts its own turns, and does nothing else.
#[inline(always)]
pub fn count(turns: NonZeroU64) -> u64 {
    let mut count = 0;
    // SAFETY: it touches only the registers that it names.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        asm!(
            ".p2align 6", "2:", "add {count}, 1", "dec {turns}", "jnz 2b",
            count = inout(reg) count, turns = inout(reg) turns.get() => _, options(nostack),
        )
    };
    // SAFETY: as above.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        asm!(
            ".p2align 6", "2:", "add {count}, {count}, #1", "subs {turns}, {turns}, #1", "b.ne 2b",
            count = inout(reg) count, turns = inout(reg) turns.get() => _, options(nostack),
        )
    };
    count
}

/// Reads the counter in each turn as a stamp does, and returns the last reading.
#[inline(always)]
pub fn read_counter(turns: NonZeroU64) -> i64 {
    let ticks;
    // SAFETY: it touches only the registers that it names.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        asm!(
            ".p2align 6", "2:", "lfence", "rdtsc", "lfence", "shl rdx, 32", "or rax, rdx",
            "dec {turns}", "jnz 2b",
            turns = inout(reg) turns.get() => _, out("rax") ticks, out("rdx") _, options(nostack),
        )
    };
    // SAFETY: as above, and Linux lets user space read the counter.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        asm!(
            ".p2align 6", "2:", "isb", "mrs {ticks}, cntvct_el0", "isb",
            "subs {turns}, {turns}, #1", "b.ne 2b",
            turns = inout(reg) turns.get() => _, ticks = out(reg) ticks, options(nostack),
        )
    };
    ticks
}

/// Follows a chain of pointers, with one load in each turn, and returns where it ended.
///
/// # Safety
/// `pointer`, and every address that it leads to, must hold a readable address.
#[inline(always)]
pub unsafe fn follow_pointers(mut pointer: *mut *mut u8, turns: NonZeroU64) -> *mut *mut u8 {
    // SAFETY: the caller's promise.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        asm!(
            ".p2align 6", "2:", "mov rax, [rax]", "dec {turns}", "jnz 2b",
            turns = inout(reg) turns.get() => _, inout("rax") pointer, options(nostack),
        )
    };
    // SAFETY: as above.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        asm!(
            ".p2align 6", "2:", "ldr {pointer}, [{pointer}]", "subs {turns}, {turns}, #1", "b.ne 2b",
            turns = inout(reg) turns.get() => _, pointer = inout(reg) pointer, options(nostack),
        )
    };
    pointer
}
