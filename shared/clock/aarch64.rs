//! The generic timer's virtual count.

use core::arch::asm;

pub const NAME: &str = "cntvct";
/// What the kernel calls this counter as a clock source.
pub const CLOCK_SOURCE: &str = "arch_sys_counter";

/// The barriers keep the read from moving past the instructions on either side.
#[inline(always)]
pub fn read() -> i64 {
    let ticks: i64;
    // SAFETY: Linux lets user space read this register, and nothing else is touched.
    unsafe {
        asm!("isb", "mrs {}, cntvct_el0", "isb", out(reg) ticks, options(nostack, preserves_flags))
    };
    ticks
}

/// Unlike on x86-64, a read here leaves no work to put off until after the timed region.
pub struct RawStamp(i64);

impl RawStamp {
    #[inline(always)]
    pub fn ticks(self) -> i64 {
        self.0
    }
}

#[inline(always)]
pub fn read_lazily() -> RawStamp {
    RawStamp(read())
}
