//! The sequences on x86-64, after Intel's and AMD's guidance.

use super::time;
use latfloor::prelude::*;
use std::arch::{asm, naked_asm};
use std::sync::atomic::AtomicU16;

/// Three of the sequences return to where no call came from, which a shadow stack forbids.
pub fn check_allowed() -> Result {
    let mut shadow_stack = 0u64;
    // SAFETY: this reads a register, and does nothing where there is no shadow stack.
    unsafe { asm!("rdsspq {}", inout(reg) shadow_stack, options(nomem, nostack)) };
    if shadow_stack != 0 {
        return Err(Stop::unsupported(
            "a shadow stack forbids these sequences; run with \
             GLIBC_TUNABLES=glibc.cpu.hwcaps=-SHSTK",
        ));
    }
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
                "push rbx",
                "mov rbx, rdi",
                "xor eax, eax",
                ".p2align 6",
                "8:", "mov rdi, rax", "call 9f", "dec rbx", "jnz 8b",
                "pop rbx",
                "ret",
                ".balign 64, 0xcc",
                "9:",
                $($sequence)*
            )
        }
        calls
    }};
}

pub fn plain(bench: &mut Bench) -> Result {
    time(bench, called_in_a_loop!("lea rax, [rdi + 1]", "ret"))
}

/// Only the form with a memory operand clears the buffers, and a writable data segment is its
/// fastest. The count advances only if `verw` found the segment writable.
pub fn clear_buffers(bench: &mut Bench) -> Result {
    static SELECTOR: AtomicU16 = AtomicU16::new(0);

    let calls = called_in_a_loop!("xor eax, eax", "verw word ptr [rip + {}]", "setz al", "add rax, rdi", "ret", sym SELECTOR);

    let stack_segment: u16;
    // SAFETY: this reads a register.
    unsafe { asm!("mov {:x}, ss", out(reg) stack_segment, options(nomem, nostack)) };
    SELECTOR.store(stack_segment, Relaxed);
    time(bench, calls)
}

/// The return is predicted to go to the trap, and then goes to the caller.
///
/// ```text
///  | caller's return address |  <- used by ret
///  | address of the trap     |  <- pushed by the call, and skipped
/// ```
pub fn return_thunk(bench: &mut Bench) -> Result {
    let calls = called_in_a_loop!(
        "lea rax, [rdi + 1]",
        "jmp 2f",
        ".balign 64, 0xcc",
        "2:",
        "call 3f",
        "int3",
        "3:",
        "lea rsp, [rsp + 8]",
        "ret",
        "int3",
    );
    time(bench, calls)
}

/// Five turns of a call and five jumps, which overwrite the history of cores before Alder Lake.
///
/// ```text
///  | caller's return address |
///  | to the barrier          |
///  | to the return at 4      |  one for each turn, all unwound after the last
/// ```
pub fn branch_history(bench: &mut Bench) -> Result {
    let calls = called_in_a_loop!(
        "mov ecx, 5",
        "call 2f",
        "lfence",
        "lea rax, [rdi + 1]",
        "ret",
        ".balign 64, 0xcc",
        "2:",
        "call 5f",
        "4:",
        "ret",
        ".balign 64, 0xcc",
        "5:",
        "mov edx, 5",
        "6:",
        "jmp 7f",
        "nop",
        "7:",
        "dec edx",
        "jnz 6b",
        "dec ecx",
        "jnz 2b",
        "ret",
    );
    time(bench, calls)
}

/// As in the kernel, the return after it is mispredicted.
///
/// ```text
///  | caller's return address |
///  | address of a trap       |  32 of them, dropped at once
/// ```
pub fn return_stack(bench: &mut Bench) -> Result {
    let calls = called_in_a_loop!(
        "mov ecx, 16",
        "2:",
        "call 3f",
        "int3",
        "3:",
        "call 4f",
        "int3",
        "4:",
        "dec ecx",
        "jnz 2b",
        "add rsp, 32 * 8",
        "lfence",
        "lea rax, [rdi + 1]",
        "ret",
    );
    time(bench, calls)
}

pub fn barrier(bench: &mut Bench) -> Result {
    let calls = called_in_a_loop!("lfence", "lea rax, [rdi + 1]", "ret");
    time(bench, calls)
}

pub fn indirect(bench: &mut Bench) -> Result {
    let calls = called_in_a_loop!(
        "lea r11, [rip + 4f]",
        "call r11",
        "ret",
        ".balign 64, 0xcc",
        "4:",
        "lea rax, [rdi + 1]",
        "ret"
    );
    time(bench, calls)
}

/// The return is predicted to go to the trap, and then goes to the target.
///
/// ```text
///  | caller's return address |
///  | to our own return       |  <- used by the target
///  | address of the trap     |  <- replaced by the target's
/// ```
pub fn retpoline(bench: &mut Bench) -> Result {
    let calls = called_in_a_loop!(
        "lea r11, [rip + 4f]",
        "call 2f",
        "ret",
        ".balign 32, 0xcc",
        "2:",
        "call 3f",
        "int3",
        "3:",
        "mov [rsp], r11",
        "ret",
        "int3",
        ".balign 64, 0xcc",
        "4:",
        "lea rax, [rdi + 1]",
        "ret",
    );
    time(bench, calls)
}
