//! The cost of reading the time.

mod loops;

use latfloor::clock::{counter, monotonic_ns, timespec};
use latfloor::prelude::*;
use std::num::NonZeroU64;

const BATCH: NonZeroU64 = NonZeroU64::new(100).unwrap();

#[inline(always)]
fn through_the_kernel() -> i64 {
    let mut time = timespec(0);
    // SAFETY: `time` is valid for the call.
    unsafe { libc::syscall(libc::SYS_clock_gettime, libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec * 1_000_000_000 + time.tv_nsec
}

fn reads(bench: &mut Bench, read: impl Fn() -> i64 + Copy) -> Result {
    let first = read();
    bench.time_batched(BATCH.get(), 1, read, |time| {
        prove(time >= first, "the clock went back")
    })?;
    prove(read() > first, "the clock stood still")
}

fn counter_reads(bench: &mut Bench) -> Result {
    let first = counter::read();
    bench.revision(1).batch(BATCH.get()).time(
        || loops::read_counter(BATCH),
        |time| prove(time >= first, "the clock went back"),
    )?;
    prove(counter::read() > first, "the clock stood still")
}

fn main() -> ExitCode {
    let case = |name, about, measure: fn(&mut Bench) -> Result, moved_by| {
        CaseSpec::new(name, "read", about, measure).moved_by(moved_by)
    };
    Probe::new("clock", "Entering the kernel", "Reading the time")
        .case(case(
            "counter",
            "one fenced read of the CPU's counter",
            counter_reads,
            "the CPU, and a hypervisor that traps the read",
        ))
        .case(case(
            "vdso",
            "clock_gettime through libc, which normally stays in user space",
            |bench| reads(bench, monotonic_ns),
            "the kernel's clock source",
        ))
        .case(case(
            "syscall",
            "clock_gettime as a real system call",
            |bench| reads(bench, through_the_kernel),
            "kernel entry and the clock source",
        ))
        .main()
}
