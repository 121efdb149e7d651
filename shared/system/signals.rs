//! Signal handlers and masks, and the user's request to stop.

use libc::c_int;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};

pub use nix::unistd::pause;

pub type Handler = extern "C" fn(c_int);

/// Sets a disposition, and returns the old one if it could. Without `SA_RESTART` among the flags, a signal
/// ends a blocking call.
///
/// # Safety
/// A handler can interrupt any code, so it must be async-signal-safe.
unsafe fn set_action(signal: c_int, handler: SigHandler, flags: SaFlags) -> Option<SigAction> {
    let action = SigAction::new(handler, flags, SigSet::empty());
    // SAFETY: the caller's promise.
    unsafe { sigaction(signal.try_into().ok()?, &action) }.ok()
}

/// # Safety
/// As for `set_action`.
pub unsafe fn handle(signal: c_int, handler: Handler) {
    // SAFETY: the caller's promise.
    unsafe { set_action(signal, SigHandler::Handler(handler), SaFlags::SA_NOCLDSTOP) };
}

/// Returns whether it was ignored until now.
fn set_ignored(signal: c_int, is_ignored: bool) -> bool {
    let handler = if is_ignored {
        SigHandler::SigIgn
    } else {
        SigHandler::SigDfl
    };
    // SAFETY: no function is installed.
    let earlier = unsafe { set_action(signal, handler, SaFlags::empty()) };
    earlier.is_some_and(|action| matches!(action.handler(), SigHandler::SigIgn))
}

pub fn ignore(signal: c_int) {
    set_ignored(signal, true);
}

pub fn restore_default(signal: c_int) {
    set_ignored(signal, false);
}

/// Makes `signals` the only ones that the calling thread blocks.
pub fn block_only(signals: &[c_int]) {
    let known = signals.iter().flat_map(|signal| Signal::try_from(*signal));
    let _ = SigSet::from_iter(known).thread_set_mask();
}

/// Unblocks every signal and sleeps until a handler has run. This is timed, so it makes no other call.
#[inline]
pub fn suspend() {
    // SAFETY: all zeros is the empty set on Linux.
    unsafe { libc::sigsuspend(&std::mem::zeroed()) };
}

/// Callers name a thread of their own, or of a child that is not yet reaped.
pub fn send_to_thread(process: libc::pid_t, thread: libc::pid_t, signal: c_int) {
    // SAFETY: no pointers.
    unsafe { libc::syscall(libc::SYS_tgkill, process, thread, signal) };
}

pub fn name(signal: c_int) -> String {
    // SAFETY: `strsignal` returns a valid string for any number, which is copied at once.
    let description = unsafe { std::ffi::CStr::from_ptr(libc::strsignal(signal)) };
    format!("signal {signal} ({})", description.to_string_lossy())
}

static INTERRUPTION: AtomicI32 = AtomicI32::new(0);

static CAME_FROM_TERMINAL: AtomicBool = AtomicBool::new(false);

extern "C" fn note_interruption(
    signal: c_int,
    details: *mut libc::siginfo_t,
    _: *mut libc::c_void,
) {
    // SAFETY: the kernel passes valid details.
    let sender = unsafe { (*details).si_code };
    CAME_FROM_TERMINAL.store(signal == libc::SIGINT && sender == libc::SI_KERNEL, Relaxed);
    INTERRUPTION.store(signal, Relaxed);
}

/// Whether the interruption was a Ctrl-C, which every process of this one's group has had too.
pub fn came_from_terminal() -> bool {
    CAME_FROM_TERMINAL.load(Relaxed)
}

/// Turns a signal into a request that `interruption` reports.
pub fn catch(signal: c_int) {
    // SAFETY: the handler only stores into atomics.
    unsafe {
        set_action(
            signal,
            SigHandler::SigAction(note_interruption),
            SaFlags::empty(),
        )
    };
}

/// Catches Ctrl-C, `kill` and a hang-up.
pub fn catch_interruptions() {
    catch(libc::SIGINT);
    catch(libc::SIGTERM);

    let is_under_nohup = set_ignored(libc::SIGHUP, true);
    if !is_under_nohup {
        catch(libc::SIGHUP);
    }
}

/// For when nothing is left to lose, and output may block for ever. A request to stop that has
/// already come takes effect after a moment's grace.
pub fn stop_catching() {
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        let was_ignored = set_ignored(signal, false);
        if was_ignored {
            ignore(signal);
        }
    }

    extern "C" fn give_up(_: c_int) {
        // SAFETY: always safe to call.
        unsafe { libc::_exit(128 + INTERRUPTION.load(Relaxed)) }
    }
    if interruption().is_some() {
        // SAFETY: `_exit` is async-signal-safe.
        unsafe { handle(libc::SIGALRM, give_up) };
        nix::unistd::alarm::set(3);
    }
}

#[inline]
pub fn interruption() -> Option<c_int> {
    Some(INTERRUPTION.load(Relaxed)).filter(|signal| *signal != 0)
}
