//! The instruction sequences of the kernel's mitigations, run in user space. Each is a function
//! that adds one to its argument, so that the count proves every call and return. The loop that
//! calls it is assembly too, and lies at a fixed place beside it.

#[cfg(target_arch = "aarch64")]
#[path = "sequences/aarch64.rs"]
mod sequences;
#[cfg(target_arch = "x86_64")]
#[path = "sequences/x86_64.rs"]
mod sequences;

use latfloor::prelude::*;

const BATCH: u64 = 200;

/// Calls a sequence so many times, starting from a count of 0, and returns the count.
type Calls = extern "C" fn(calls: u64) -> u64;

fn time(bench: &mut Bench, calls: Calls) -> Result {
    sequences::check_allowed()?;
    bench.revision(1).batch(BATCH).time(
        || calls(BATCH),
        |count| prove(count == BATCH, "a sequence did not do its work"),
    )
}

fn main() -> ExitCode {
    let case = |name, about, measure| {
        CaseSpec::new(name, "call", about, measure).moved_by("the CPU and its microcode")
    };

    Probe::new(
        "mitigation",
        "Mitigations",
        "The kernel's mitigation sequences, run in user space",
    )
    .case(case(
        "plain",
        "a call and a return, which the others include",
        sequences::plain,
    ))
    .case(case(
        "clear-buffers",
        "the same with verw, which clears the CPU's buffers",
        sequences::clear_buffers,
    ))
    .case(case(
        "return-thunk",
        "the same, returning through a Safe RET thunk",
        sequences::return_thunk,
    ))
    .case(
        case(
            "branch-history",
            "the same with the loop that clears the branch history",
            sequences::branch_history,
        )
        .varies_with(unseen::FRONT_END),
    )
    .case(case(
        "return-stack",
        "the same with 32 calls that fill the return stack",
        sequences::return_stack,
    ))
    .case(case(
        "barrier",
        "the same with a speculation barrier",
        sequences::barrier,
    ))
    .case(case(
        "indirect",
        "the same with a plain indirect call",
        sequences::indirect,
    ))
    .case(
        case(
            "retpoline",
            "that indirect call through a retpoline",
            sequences::retpoline,
        )
        .varies_with(unseen::PREDICTOR),
    )
    .main()
}
