//! The sequences on aarch64, after Arm's guidance.

use super::time;
use latfloor::prelude::*;
use latfloor::system::files::{Root, field};
use std::arch::naked_asm;
use std::sync::atomic::AtomicU64;

pub use only_x86 as clear_buffers;
pub use only_x86 as indirect;
pub use only_x86 as retpoline;
pub use only_x86 as return_stack;
pub use only_x86 as return_thunk;

pub fn only_x86(_: &mut Bench) -> Result {
    Err(Stop::unsupported("only x86 kernels have this sequence"))
}

/// Every call here has its return, so a guarded control stack allows them.
pub fn check_allowed() -> Result {
    Ok(())
}

/// Makes the `Calls` of a sequence. It begins on a page, and the loop and the sequence
/// each on a cache line.
macro_rules! called_in_a_loop {
    ($($sequence:tt)*) => {{
        #[unsafe(naked)]
        extern "C" fn calls(calls: u64) -> u64 {
            naked_asm!(
                ".p2align 12",
                "stp x19, x30, [sp, #-16]!",
                "mov x19, x0",
                "mov x0, #0",
                ".p2align 6",
                "8:", "bl 9f", "subs x19, x19, #1", "b.ne 8b",
                "ldp x19, x30, [sp], #16",
                "ret",
                ".p2align 6",
                "9:",
                $($sequence)*
            )
        }
        calls
    }};
}

pub fn plain(bench: &mut Bench) -> Result {
    time(bench, called_in_a_loop!("add x0, x0, #1", "ret"))
}

/// How many turns the kernel's loop takes on this core.
fn turns(cpu: usize) -> u64 {
    let cpuinfo = Root::system().cpuinfo(cpu).unwrap_or_default();
    match field(&cpuinfo, "CPU part") {
        Some("0xd4e" | "0xd4f") => 132,
        Some("0xd4d" | "0xd81") => 38,
        Some("0xd0b" | "0xd0c" | "0xd0d" | "0xd0e" | "0x804" | "0xd02") => 24,
        Some("0xac3") => 11,
        Some("0xd07" | "0xd08") => 8,
        _ => 32,
    }
}

static TURNS: AtomicU64 = AtomicU64::new(0);

/// The loop that clears the history, and then a barrier.
macro_rules! clearing_loop {
    ($barrier:literal) => {
        called_in_a_loop!(
            "adrp x1, {turns}",
            "ldr x1, [x1, :lo12:{turns}]",
            "2:", "b 3f", "3:", "subs x1, x1, #1", "b.ne 2b",
            $barrier,
            "add x0, x0, #1",
            "ret",
            turns = sym TURNS,
        )
    };
}

pub fn branch_history(bench: &mut Bench) -> Result {
    let turns = turns(bench.cpu(On::SameCpu)?);
    bench.setting("turns", turns);
    TURNS.store(turns, Relaxed);

    // The kernel too takes the speculation barrier where the core has one. An assembler for plain
    // Armv8.0 does not know it, so it is given by its encoding.
    if std::arch::is_aarch64_feature_detected!("sb") {
        bench.setting("barrier", "sb");
        return time(bench, clearing_loop!(".inst 0xd50330ff"));
    }
    time(bench, clearing_loop!("dsb nsh; isb"))
}

pub fn barrier(bench: &mut Bench) -> Result {
    time(
        bench,
        called_in_a_loop!("dsb nsh", "isb", "add x0, x0, #1", "ret"),
    )
}
