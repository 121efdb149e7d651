//! The least that a switch between two stacks can cost. Rust can't call `setjmp` soundly, so the
//! switch is assembly.

use latfloor::clock::align_code;
use latfloor::prelude::*;
use latfloor::system::memory::Mapping;
use std::arch::asm;

const STACK_BYTES: usize = 64 << 10;

/// Saves this side and resumes the other. Takes the other side's stack pointer, and returns its
/// next one.
///
/// ```text
///  a suspended stack     | caller's frame |
///                        | rbp            |
///                        | rbx            |    r12 to r15 are left to the compiler, which
///  stack pointer ------> | resume address |    saves those that it is using
/// ```
///
/// It neither calls nor returns, so the return predictor and any shadow stack stay in step.
///
/// # Safety
/// `other` must be the top of a suspended stack, and must not be used again.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn switch(mut other: *mut usize) -> *mut usize {
    // SAFETY: the caller's promise. Every register is restored or declared lost.
    unsafe {
        asm!(
            "push rbp", "push rbx", "lea rax, [rip + 2f]", "push rax",
            "xchg rsp, rdi",
            "pop rax", "notrack jmp rax",
            "2:", "pop rbx", "pop rbp",
            inout("rdi") other, out("r12") _, out("r13") _, out("r14") _, out("r15") _,
            clobber_abi("C"),
        );
    }
    other
}

/// As on x86-64.
///
/// ```text
///  a suspended stack     | caller's frame      |
///                        | x19, x29            |    x20 to x28 and the vector registers
///  stack pointer ------> | resume address, pad |    are left to the compiler
/// ```
///
/// # Safety
/// `other` must be the top of a suspended stack, and must not be used again.
#[cfg(target_arch = "aarch64")]
#[inline(always)]
unsafe fn switch(mut other: *mut usize) -> *mut usize {
    // SAFETY: the caller's promise. Every register is restored or declared lost.
    unsafe {
        asm!(
            "stp x19, x29, [sp, #-16]!", "adr x16, 2f", "str x16, [sp, #-16]!",
            "mov x1, sp", "mov sp, x0", "mov x0, x1",
            "ldr x16, [sp], #16", "br x16",
            "2:", "hint #36", "ldp x19, x29, [sp], #16",
            inout("x0") other, out("x20") _, out("x21") _, out("x22") _, out("x23") _,
            out("x24") _, out("x25") _, out("x26") _, out("x27") _, out("x28") _, clobber_abi("C"),
        );
    }
    other
}

/// The two system calls of `sigsetjmp` and `siglongjmp`: one reads the mask and one restores it.
#[inline(always)]
fn save_and_restore_mask() -> bool {
    let mut mask = std::mem::MaybeUninit::uninit();
    // SAFETY: the second call reads `mask` only if the first has filled it.
    unsafe {
        libc::sigprocmask(libc::SIG_BLOCK, std::ptr::null(), mask.as_mut_ptr()) == 0
            && libc::sigprocmask(libc::SIG_SETMASK, mask.as_ptr(), std::ptr::null_mut()) == 0
    }
}

static mut VISITS: u64 = 0;

/// # Safety
/// As for `switch`.
#[inline(always)]
unsafe fn pass<const WITH_MASK: bool>(other: *mut usize) -> *mut usize {
    if WITH_MASK {
        save_and_restore_mask();
    }
    // SAFETY: the caller's promise.
    unsafe { switch(other) }
}

/// # Safety
/// As for `switch`.
unsafe extern "C" fn bounce<const WITH_MASK: bool>(mut main: *mut usize) -> ! {
    align_code();
    loop {
        // SAFETY: only this thread uses it.
        unsafe { VISITS += 1 };
        // SAFETY: `main` is what the last switch gave.
        main = unsafe { pass::<WITH_MASK>(main) };
    }
}

fn switches<const WITH_MASK: bool>(bench: &mut Bench, round_trips: u64) -> Result {
    prove(
        !WITH_MASK || save_and_restore_mask(),
        "sigprocmask was refused",
    )?;
    let mut stack = Mapping::anonymous(STACK_BYTES)?;
    // Taking the resume address off leaves the stack aligned as the ABI has it on entry to a
    // function.
    let top = &mut stack.words()[STACK_BYTES / 8 - 2..];
    top[0] = bounce::<WITH_MASK> as *const () as i64;
    let mut other = top.as_mut_ptr().cast();
    bench.batch(2 * round_trips).time(
        #[inline(always)]
        || {
            // SAFETY: only this thread uses it.
            let before = unsafe { VISITS };
            let mut suspended = other;
            align_code();
            for _ in 0..round_trips {
                // SAFETY: it is what the last switch, or the set-up, gave.
                suspended = unsafe { pass::<WITH_MASK>(suspended) };
            }
            other = suspended;
            // SAFETY: only this thread uses it.
            unsafe { VISITS - before }
        },
        |visits| {
            prove(
                visits == round_trips,
                "the other stack did not run each time",
            )
        },
    )
}

fn main() -> ExitCode {
    let case = |name, about, measure, moved_by| {
        CaseSpec::new(name, "switch", about, measure)
            .moved_by(moved_by)
            .with_reference()
    };
    Probe::new("setjmp", "Switching", "Switching between two stacks")
        .case(case(
            "switch",
            "one switch that saves only the callee-saved registers",
            |bench| switches::<false>(bench, 1000),
            "the CPU's speed, and store forwarding",
        ))
        .case(case(
            "sigmask",
            "the same, saving and restoring the signal mask too",
            |bench| switches::<true>(bench, 50),
            "the cost of two system calls",
        ))
        .main()
}
