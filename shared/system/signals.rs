//! Signal handlers and masks, and the user's request to stop.

use libc::c_int;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};

pub type Handler = extern "C" fn(c_int);
pub type DetailedHandler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut libc::c_void);

/// What a signal did before it was given a new handler.
pub struct Action(c_int, libc::sigaction);

impl Action {
    pub fn put_back(&self) {
        // SAFETY: the kernel gave this action for this signal.
        unsafe { libc::sigaction(self.0, &self.1, std::ptr::null_mut()) };
    }

    fn was_to_ignore(&self) -> bool {
        self.1.sa_sigaction == libc::SIG_IGN
    }
}

fn set_of(signals: &[c_int]) -> libc::sigset_t {
    // SAFETY: all zeros is the empty set on Linux.
    let mut set = unsafe { std::mem::zeroed() };
    for signal in signals {
        // SAFETY: `set` is a valid set.
        unsafe { libc::sigaddset(&mut set, *signal) };
    }
    set
}

/// Sets a disposition and returns the old one. Without `SA_RESTART` among the flags, a signal ends a
/// blocking call.
///
/// # Safety
/// `handler` must be `SIG_IGN`, `SIG_DFL` or an async-signal-safe function of the type that `flags` say.
unsafe fn set_action(signal: c_int, handler: libc::sighandler_t, flags: c_int) -> Action {
    // SAFETY: all zeros is a valid `sigaction`.
    let [mut new, mut old]: [libc::sigaction; 2] = unsafe { std::mem::zeroed() };
    new.sa_sigaction = handler;
    new.sa_flags = flags;
    // SAFETY: both structures are valid, and the caller vouches for the handler.
    unsafe { libc::sigaction(signal, &new, &mut old) };
    Action(signal, old)
}

/// # Safety
/// `handler` can interrupt any code, so it must be async-signal-safe.
pub unsafe fn handle(signal: c_int, handler: Handler) {
    // SAFETY: the caller's promise.
    unsafe { set_action(signal, handler as libc::sighandler_t, libc::SA_NOCLDSTOP) };
}

/// # Safety
/// As for `handle`.
pub unsafe fn handle_with_details(signal: c_int, handler: DetailedHandler, flags: c_int) -> Action {
    // SAFETY: the caller's promise.
    unsafe {
        set_action(
            signal,
            handler as libc::sighandler_t,
            flags | libc::SA_SIGINFO,
        )
    }
}

/// Returns whether it was ignored already.
pub fn ignore(signal: c_int) -> bool {
    // SAFETY: no handler is installed.
    unsafe { set_action(signal, libc::SIG_IGN, 0) }.was_to_ignore()
}

/// Returns whether it was ignored until now.
pub fn restore_default(signal: c_int) -> bool {
    // SAFETY: no handler is installed.
    unsafe { set_action(signal, libc::SIG_DFL, 0) }.was_to_ignore()
}

/// Makes `signals` the only ones that the calling thread blocks.
pub fn block_only(signals: &[c_int]) {
    // SAFETY: the set is valid.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &set_of(signals), std::ptr::null_mut()) };
}

/// Unblocks every signal and sleeps until a handler has run.
#[inline]
pub fn suspend() {
    // SAFETY: the set is valid.
    unsafe { libc::sigsuspend(&set_of(&[])) };
}

/// Callers name a thread of their own, or of a child that is not yet reaped.
pub fn send_to_thread(process: libc::pid_t, thread: libc::pid_t, signal: c_int) {
    // SAFETY: no pointers.
    unsafe { libc::syscall(libc::SYS_tgkill, process, thread, signal) };
}

/// Sleeps until a handler has run.
pub fn pause() {
    // SAFETY: no arguments.
    unsafe { libc::pause() };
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
    unsafe { handle_with_details(signal, note_interruption, 0) };
}

/// Catches Ctrl-C, `kill` and a hang-up.
pub fn catch_interruptions() {
    catch(libc::SIGINT);
    catch(libc::SIGTERM);

    let is_under_nohup = ignore(libc::SIGHUP);
    if !is_under_nohup {
        catch(libc::SIGHUP);
    }
}

/// For when nothing is left to lose, and output may block for ever. A request to stop that has
/// already come takes effect after a moment's grace.
pub fn stop_catching() {
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        if restore_default(signal) {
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
        // SAFETY: no pointers.
        unsafe { libc::alarm(3) };
    }
}

#[inline]
pub fn interruption() -> Option<c_int> {
    Some(INTERRUPTION.load(Relaxed)).filter(|signal| *signal != 0)
}
