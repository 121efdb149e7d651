//! A program with no loader and no libc that reports when it began.
#![no_std]
#![no_main]

mod stamp;

// The kernel enters with the argument count on top of the stack.
#[cfg(target_arch = "x86_64")]
core::arch::global_asm!(".globl _start", "_start:", "mov edi, [rsp]", "call {}", sym begin);
#[cfg(target_arch = "aarch64")]
core::arch::global_asm!(".globl _start", "_start:", "ldr w0, [sp]", "bl {}", sym begin);

extern "C" fn begin(argument_count: i32) -> ! {
    stamp::report(stamp::now(argument_count));
    stamp::exit(0)
}
