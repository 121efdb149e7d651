//! The witnesses' fixed work on x86-64. `c-reference/harness/witness.c` does the same.

use crate::record::Hypervisor;
use crate::system::cpuid::{cpuid, hypervisor};
use core::arch::asm;

pub const CYCLES_PER_TURN: u64 = 60;
/// With the loop's own count.
pub const ADDITIONS_PER_TURN: u64 = 193;

/// Multiplications that each wait three cycles for the last, and leave the core nearly idle.
#[inline(never)]
pub fn frequency_loop(turns: u64) {
    // SAFETY: it touches only the registers that it names.
    unsafe {
        asm!(
            ".p2align 6", "2:",
            ".rept 20", "imul eax, eax", ".endr",
            "dec rcx", "jnz 2b",
            inout("rcx") turns => _, out("eax") _,
            options(nostack),
        );
    }
}

/// Additions in eight independent chains, which is more than any core does in a cycle.
#[inline(never)]
pub fn width_loop(turns: u64) {
    // SAFETY: it touches only the registers that it names.
    unsafe {
        asm!(
            ".p2align 6", "2:",
            ".rept 24",
            "add r8, rcx", "add r9, rcx", "add r10, rcx", "add r11, rcx",
            "add r12, rcx", "add r13, rcx", "add r14, rcx", "add r15, rcx",
            ".endr",
            "dec rcx", "jnz 2b",
            inout("rcx") turns => _,
            out("r8") _, out("r9") _, out("r10") _, out("r11") _,
            out("r12") _, out("r13") _, out("r14") _, out("r15") _,
            options(nostack),
        );
    }
}

/// An empty core of this kind does at least so many additions a cycle. A steady neighbour can leave
/// a sharp peak too, but a lower one.
pub fn least_width() -> f64 {
    const ZEN_5: u32 = 0x1a;
    let signature = cpuid(1).eax;
    let family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
    if family >= ZEN_5 {
        4.5
    } else if std::arch::is_x86_feature_detected!("bmi2") {
        4.0
    } else {
        3.0
    }
}

pub fn is_emulated() -> bool {
    hypervisor() == Hypervisor::Emulator
}
