//! A descriptor that becomes readable when a child stops or ends, so that one `poll` waits for that and for pipes.
//! A pidfd would need Linux 5.3, and tells nothing of stops.

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use rustix::event::{EventfdFlags, eventfd};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};

static CURRENT: AtomicI32 = AtomicI32::new(-1);
static HAS_BEEN_RESUMED: AtomicBool = AtomicBool::new(false);

extern "C" fn wake(signal: libc::c_int) {
    HAS_BEEN_RESUMED.fetch_or(signal == libc::SIGCONT, Relaxed);
    let descriptor = CURRENT.load(Relaxed);
    if descriptor >= 0 {
        // SAFETY: the descriptor is open for as long as it is current, and the write can't fail, so `errno` stays.
        unsafe { libc::eventfd_write(descriptor, 1) };
    }
}

/// The handler is there only during a wait, so that it interrupts nothing else.
pub struct Waker {
    event: OwnedFd,
    earlier: [(Signal, nix::Result<SigAction>); 2],
}

impl Waker {
    pub fn new() -> io::Result<Self> {
        let event = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        CURRENT.store(event.as_raw_fd(), Relaxed);
        HAS_BEEN_RESUMED.store(false, Relaxed);
        let action = SigAction::new(
            SigHandler::Handler(wake),
            SaFlags::SA_RESTART,
            SigSet::empty(),
        );
        // SAFETY: the handler only writes.
        let handle = |signal| (signal, unsafe { sigaction(signal, &action) });
        let earlier = [Signal::SIGCHLD, Signal::SIGCONT].map(handle);
        Ok(Self { event, earlier })
    }

    pub fn has_been_resumed(&self) -> bool {
        HAS_BEEN_RESUMED.load(Relaxed)
    }

    pub fn pipe(&self) -> BorrowedFd<'_> {
        self.event.as_fd()
    }

    pub fn clear(&self) {
        let _ = rustix::io::read(&self.event, &mut [0; 8]);
    }
}

impl Drop for Waker {
    fn drop(&mut self) {
        for (signal, action) in self.earlier {
            // SAFETY: the kernel gave this action for this signal.
            let _ = action.and_then(|action| unsafe { sigaction(signal, &action) });
        }
        CURRENT.store(-1, Relaxed);
    }
}
