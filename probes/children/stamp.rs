//! What the child programs share. They have no `std`, which would add its own start-up to the
//! figure.

use core::arch::asm;

#[cfg_attr(target_arch = "x86_64", path = "../../shared/clock/x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "../../shared/clock/aarch64.rs")]
#[allow(dead_code, reason = "only the read is needed here")]
mod counter;

#[cfg(target_arch = "x86_64")]
const WRITE_EXIT_CLOCK: [usize; 3] = [1, 231, 228];
#[cfg(target_arch = "aarch64")]
const WRITE_EXIT_CLOCK: [usize; 3] = [64, 94, 113];

/// # Safety
/// The arguments must be valid for the call.
unsafe fn syscall(number: usize, [a, b, c]: [usize; 3]) {
    // SAFETY: the caller's promise. The kernel changes only the registers named here.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!(
            "syscall",
            inout("rax") number => _, in("rdi") a, in("rsi") b, in("rdx") c,
            out("rcx") _, out("r11") _,
        );
        #[cfg(target_arch = "aarch64")]
        asm!("svc 0", in("x8") number, inout("x0") a => _, in("x1") b, in("x2") c);
    }
}

/// The parent passes an extra argument when it uses `CLOCK_MONOTONIC`.
#[inline(always)]
pub fn now(argument_count: i32) -> i64 {
    if argument_count < 2 {
        return counter::read();
    }
    let mut time = [0i64; 2];
    // SAFETY: `time` has the layout of a timespec.
    unsafe { syscall(WRITE_EXIT_CLOCK[2], [1, time.as_mut_ptr() as usize, 0]) };
    time[0] * 1_000_000_000 + time[1]
}

pub fn report(stamp: i64) {
    // SAFETY: `stamp` is readable for eight bytes.
    unsafe { syscall(WRITE_EXIT_CLOCK[0], [1, &raw const stamp as usize, 8]) };
}

pub fn exit(status: usize) -> ! {
    loop {
        // SAFETY: no pointers.
        unsafe { syscall(WRITE_EXIT_CLOCK[1], [status, 0, 0]) };
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    exit(1)
}
