//! Reading the witnesses of two CPUs together, between samples.
//!
//! The peer's side runs in a signal handler. It therefore works whatever the peer is doing, needs
//! no thread that would compete with it, and leaves it free to sleep in between.
//!
//! ```text
//!  measuring thread        stage        peer
//!  signal                  REQUESTED
//!  read                    READING      read
//!  read the width again    PAUSING      pause
//!  pass the lines                       pass them back
//!                          IDLE         return to its own wait
//! ```

use super::Witness;
use crate::clock::{monotonic_ns, timed};
use crate::error::Result;
use crate::harness::wait::settle;
use crate::record::{PeerReading, Reading};
use crate::system::memory::shared;
use crate::system::signals;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU16, AtomicU32};

/// Nothing else uses it, and it is ignored where it has no handler.
const REQUEST_SIGNAL: libc::c_int = libc::SIGURG;
/// Longer than a time slice, which the peer may have to wait out.
const TIMEOUT_NS: i64 = 5_000_000;
/// A line's address decides which part of the cache it passes through, so there are several.
const LINES: usize = 16;

const IDLE: u32 = 0;
const REQUESTED: u32 = 1;
const READING: u32 = 2;
const PAUSING: u32 = 3;

#[derive(Default)]
#[repr(align(128))]
struct CacheLine(AtomicU32);

#[derive(Default)]
struct SharedState {
    stage: CacheLine,
    lines: [CacheLine; LINES],
    witness: std::sync::OnceLock<Witness>,
    peer_width: AtomicU32,
    peer_ghz: AtomicU32,
    peer_window: AtomicU16,
}

static SHARED_STATE: AtomicPtr<SharedState> = AtomicPtr::new(std::ptr::null_mut());

/// Spins until `word` holds `value`, or the timeout passes.
#[inline(always)]
fn await_value(word: &CacheLine, value: u32, between_loads: impl Fn()) -> Option<()> {
    await_until(word, |held| held == value, between_loads)
}

#[inline(always)]
fn await_until(
    word: &CacheLine,
    is_due: impl Fn(u32) -> bool,
    between_loads: impl Fn(),
) -> Option<()> {
    let mut deadline = None;
    loop {
        for _ in 0..2000 {
            if is_due(word.0.load(Acquire)) {
                return Some(());
            }
            between_loads();
        }
        if monotonic_ns() > *deadline.get_or_insert_with(|| monotonic_ns() + TIMEOUT_NS) {
            return None;
        }
    }
}

impl SharedState {
    fn advance(&self, from: u32, to: u32) -> bool {
        self.stage
            .0
            .compare_exchange(from, to, AcqRel, Acquire)
            .is_ok()
    }

    /// The first pass warms the TLBs, and the second is timed. Each line counts 1, 2, 3, 4.
    #[inline(always)]
    fn pass_lines(&self, pass: u32) -> Option<()> {
        for line in &self.lines {
            line.0.store(2 * pass + 1, Release);
            await_value(line, 2 * pass + 2, || ())?;
        }
        Some(())
    }

    fn read_as_peer(&self) -> Option<()> {
        let reading = self.witness.get()?.read();
        self.peer_width.store(reading.width.to_bits(), Relaxed);
        self.peer_ghz.store(reading.ghz.to_bits(), Relaxed);
        self.peer_window.store(reading.window, Relaxed);
        self.stage.0.store(PAUSING, Release);
        await_value(&self.lines[0], 1, std::hint::spin_loop)?;

        for pass in 0..2 {
            for line in &self.lines {
                await_value(line, 2 * pass + 1, || ())?;
                line.0.store(2 * pass + 2, Release);
            }
        }
        Some(())
    }
}

fn shared_state() -> Option<&'static SharedState> {
    // SAFETY: the pointer is null or names shared memory that is never unmapped.
    unsafe { SHARED_STATE.load(Acquire).as_ref() }
}

extern "C" fn on_request(_: libc::c_int) {
    if let Some(state) = shared_state().filter(|state| state.advance(REQUESTED, READING)) {
        state.read_as_peer();
        state.stage.0.store(IDLE, Release);
    }
}

/// A thread, by its process's id and its own.
#[derive(Debug, Clone, Copy)]
pub struct ThreadId {
    pub process: libc::pid_t,
    pub thread: libc::pid_t,
}

/// Before the peer starts, so that a forked one has the shared state and the handler too.
pub fn prepare() -> Result {
    let state = shared::<SharedState>()?;
    SHARED_STATE.store(std::ptr::from_ref(state).cast_mut(), Release);
    // SAFETY: the handler uses only arithmetic, atomics and the clock.
    unsafe { signals::handle(REQUEST_SIGNAL, on_request) };
    Ok(())
}

/// `None` if the peer did not come, or was taken off its CPU on the way.
pub fn read(witness: Witness, thread_id: ThreadId) -> Option<Reading> {
    let state = shared_state()?;
    state.witness.get_or_init(|| witness);
    if state.stage.0.load(Acquire) != IDLE {
        return None;
    }
    for line in &state.lines {
        line.0.store(0, Relaxed);
    }

    state.stage.0.store(REQUESTED, Release);
    signals::send_to_thread(thread_id.process, thread_id.thread, REQUEST_SIGNAL);
    let answered = await_until(&state.stage, |stage| stage != REQUESTED, || ());
    if answered.is_none() && state.advance(REQUESTED, IDLE) {
        return None;
    }
    let reading = match state.stage.0.load(Acquire) {
        READING => read_together(state, witness),
        // We were held up, and the peer has read alone. It still waits for the lines.
        PAUSING => read_together(state, witness).and(None),
        _ => None,
    };

    // The next sample expects to find the peer back in its own wait.
    await_value(&state.stage, IDLE, || ());
    settle();
    reading
}

fn read_together(state: &SharedState, witness: Witness) -> Option<Reading> {
    let mut reading = witness.read();
    await_value(&state.stage, PAUSING, || ())?;
    let width_apart = witness.additions_per_ns() as f32 / reading.ghz;

    state.pass_lines(0)?;
    let (ticks, passed) = timed(|| state.pass_lines(1));
    passed?;
    let ns = witness.survey.ns(ticks as f64 - witness.survey.overhead);
    reading.peer = Some(PeerReading {
        width: f32::from_bits(state.peer_width.load(Relaxed)),
        ghz: f32::from_bits(state.peer_ghz.load(Relaxed)),
        window: state.peer_window.load(Relaxed),
        width_apart,
        core_to_core_ns: ns as f32 / (2 * LINES) as f32,
    });
    Some(reading)
}
