//! The cost of switching between coroutines. Figures are one switch, which is half a round trip.

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, Yielder};
use latfloor::clock::align_code;
use latfloor::prelude::*;
use latfloor::system::files::Root;
use latfloor::system::host::cache_bytes;
use latfloor::system::memory::Mapping;
use std::mem::{ManuallyDrop, MaybeUninit};

const STACK_BYTES: usize = 64 << 10;
const TOUCHED_BYTES: usize = 4 << 10;
const CACHE_LINE_BYTES: usize = 64;

type Echo = Coroutine<u64, u64, (), DefaultStack>;

/// A coroutine that does `work` and answers each number with the next. It is never dropped, because
/// it never finishes.
fn echo(work: impl Fn() + 'static) -> Result<ManuallyDrop<Echo>> {
    let stack = DefaultStack::new(STACK_BYTES).or_unsupported("map a stack")?;
    let answer = move |yielder: &Yielder<u64, u64>, mut number| {
        align_code();
        loop {
            work();
            number = yielder.suspend(number + 1);
        }
    };
    Ok(ManuallyDrop::new(Coroutine::with_stack(stack, answer)))
}

/// The timed loops. Each resume adds one, so the total shows that every one of them ran.
///
/// corosensei does not mark `resume` for inlining, so it is inlined only within its own code
/// generation unit. rustc puts a type's methods into one unit, which is why these are methods of the
/// coroutine's type.
trait Resumes: Sized {
    fn resume_repeatedly(&mut self, calls: u64) -> u64;

    fn resume_in_turn(ring: &mut [ManuallyDrop<Self>], next: &mut usize, calls: u64) -> u64;
}

impl Resumes for Echo {
    #[inline(never)]
    fn resume_repeatedly(&mut self, calls: u64) -> u64 {
        let mut total = 0;
        align_code();
        for _ in 0..calls {
            total = self.resume(total).as_yield().unwrap_or(0);
        }
        total
    }

    #[inline(never)]
    fn resume_in_turn(ring: &mut [ManuallyDrop<Self>], next: &mut usize, calls: u64) -> u64 {
        let mut position = *next;
        let mut total = 0;
        align_code();
        for _ in 0..calls {
            position = if position + 1 == ring.len() {
                0
            } else {
                position + 1
            };
            total = ring[position].resume(total).as_yield().unwrap_or(0);
        }
        *next = position;
        total
    }
}

fn all_ran(calls: u64) -> impl Fn(u64) -> Result {
    move |total| prove(total == calls, "a coroutine did not run")
}

fn corosensei(bench: &mut Bench) -> Result {
    const CALLS: u64 = 1000;
    let mut coroutine = echo(|| ())?;
    bench
        .batch(2 * CALLS)
        .time(|| coroutine.resume_repeatedly(CALLS), all_ran(CALLS))
}

#[inline(always)]
fn touch_stack() {
    let mut frame = [MaybeUninit::<u8>::uninit(); TOUCHED_BYTES];
    for line in 0..TOUCHED_BYTES / CACHE_LINE_BYTES {
        frame[line * CACHE_LINE_BYTES].write(1);
    }
    black_box(&mut frame);
}

fn ring(bench: &mut Bench, count: usize) -> Result {
    bench.setting("coroutines", count);
    let mut ring = (0..count)
        .map(|_| echo(touch_stack))
        .collect::<Result<Vec<_>>>()?;
    // The first visit takes the page faults.
    let mut next = 0;
    Echo::resume_in_turn(&mut ring, &mut next, count as u64);

    const CALLS: u64 = 100;
    bench.revision(1).batch(CALLS).time(
        || Echo::resume_in_turn(&mut ring, &mut next, CALLS),
        all_ran(CALLS),
    )
}

fn cold(bench: &mut Bench) -> Result {
    let l2_bytes = cache_bytes(&Root::system(), bench.cpu(On::SameCpu)?, 2).unwrap_or(2 << 20);
    // The upper bound keeps the probe within its memory limit.
    ring(bench, (4 * l2_bytes / TOUCHED_BYTES).clamp(512, 2048))
}

struct Contexts {
    main: libc::ucontext_t,
    other: libc::ucontext_t,
    visits: u64,
}

// SAFETY: all zeros is valid for each field.
static mut CONTEXTS: Contexts = unsafe { std::mem::zeroed() };

extern "C" fn bounce() {
    loop {
        // SAFETY: only this thread uses the contexts, and `main` was saved by the switch that led
        // here.
        unsafe {
            CONTEXTS.visits += 1;
            libc::swapcontext(&raw mut CONTEXTS.other, &raw const CONTEXTS.main);
        }
    }
}

fn ucontext(bench: &mut Bench) -> Result {
    let stack = Mapping::anonymous(STACK_BYTES)?;
    // SAFETY: only this thread uses the contexts, and the stack outlives the last switch.
    unsafe {
        checked(libc::getcontext(&raw mut CONTEXTS.other)).or_unsupported("get a context")?;
        CONTEXTS.other.uc_stack = libc::stack_t {
            ss_sp: stack.start().cast(),
            ss_flags: 0,
            ss_size: STACK_BYTES,
        };
        CONTEXTS.visits = 0;
        libc::makecontext(&raw mut CONTEXTS.other, bounce, 0);
    }
    // SAFETY: `other` is either new or was saved by `bounce`.
    let round_trip =
        || unsafe { libc::swapcontext(&raw mut CONTEXTS.main, &raw const CONTEXTS.other) };
    bench.time_batched(50, 2, round_trip, |_| Ok(()))?;
    // SAFETY: the other context is suspended.
    prove(
        unsafe { CONTEXTS.visits } * 2 == bench.operations(),
        "the other context did not run each time",
    )
}

fn main() -> ExitCode {
    let branches = "the CPU's speed and its branch prediction";
    let visit = "resume, which is two switches and the touching";
    Probe::new("coroutine", "Switching", "Switching between coroutines")
        .case(
            CaseSpec::new(
                "corosensei",
                "switch",
                "one switch with the corosensei crate",
                corosensei,
            )
            .moved_by(branches),
        )
        .case(
            CaseSpec::new("ucontext", "switch", "one swapcontext", ucontext)
                .moved_by("the system call that swaps the signal mask")
                .with_reference(),
        )
        .case(
            CaseSpec::reference_only(
                "boost",
                "switch",
                "one Boost.Context switch",
                "ref-boost",
                "a C++ compiler and Boost.Context",
            )
            .moved_by(branches),
        )
        .case(
            CaseSpec::new(
                "warm",
                visit,
                "resuming one of 2 coroutines that touch 4 KiB of stack",
                |bench| ring(bench, 2),
            )
            .moved_by("the L1 cache"),
        )
        .case(
            CaseSpec::new(
                "cold",
                visit,
                "the same with enough coroutines to overflow the L2 cache",
                cold,
            )
            .moved_by("the L3 cache, the TLB and nested paging")
            .varies_with(unseen::SHARED_MEMORY),
        )
        .main()
}
