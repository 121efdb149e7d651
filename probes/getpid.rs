//! The cost of entering and leaving the kernel.

mod loops;

use latfloor::prelude::*;
use std::num::NonZeroU64;

const LOOP: u64 = 1000;

#[inline(always)]
fn getpid() -> i64 {
    // SAFETY: no arguments.
    unsafe { libc::syscall(libc::SYS_getpid) }
}

fn is_our_pid() -> impl Fn(i64) -> Result {
    let pid = i64::from(std::process::id());
    move |returned| prove(returned == pid, "getpid returned something else")
}

fn empty(bench: &mut Bench) -> Result {
    const TURNS: NonZeroU64 = NonZeroU64::new(LOOP).unwrap();
    bench.revision(1).batch(LOOP).time(
        || loops::count(TURNS),
        |count| prove(count == LOOP, "the loop was cut short"),
    )
}

/// As `perf bench syscall basic` does.
fn parent(bench: &mut Bench) -> Result {
    let parent = std::os::unix::process::parent_id() as i32;
    // SAFETY: no arguments.
    let getppid = || unsafe { libc::getppid() };
    bench.time_batched(LOOP, 1, getppid, |returned| {
        prove(returned == parent, "getppid returned something else")
    })
}

fn main() -> ExitCode {
    let entry = "mitigations at kernel entry (PTI, buffer clearing, IBRS), seccomp and audit";
    Probe::new("getpid", "Entering the kernel", "Kernel entry and exit")
        .case(
            CaseSpec::new("syscall", "call", "one getpid system call", |bench| {
                bench.time(getpid, is_our_pid())
            })
            .moved_by(entry)
            .with_reference(),
        )
        .case(
            CaseSpec::new(
                "loop",
                "call",
                "getpid, averaged over a tight loop",
                |bench| bench.time_batched(LOOP, 1, getpid, is_our_pid()),
            )
            .moved_by(entry)
            .with_reference(),
        )
        .case(
            CaseSpec::new("empty", "turn", "a loop that only counts its turns", empty)
                .moved_by("the CPU's speed only")
                .varies_with(unseen::FRONT_END)
                .with_reference(),
        )
        .case(
            CaseSpec::new(
                "parent",
                "call",
                "getppid, averaged over a tight loop",
                parent,
            )
            .moved_by(entry),
        )
        .main()
}
