//! Starting, pinning, watching and reaping the threads and processes that a case works with.

use super::usage::Usage;
use super::wait::Mailbox;
use super::watchdog;
use super::witness::peer_witness::{PeerWitness, ThreadId};
use crate::error::{Explain, Result, Stop};
use crate::system::cpus::Pinned;
use crate::system::memory::shared;
use crate::system::speculation::Mitigation;
use crate::system::{cpus, process, sandbox, signals, threads};
use std::os::unix::thread::JoinHandleExt;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8};
use std::thread::JoinHandle;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum On {
    SameCpu,
    OtherCpu,
}

const END_WAIT: libc::c_int = libc::SIGUSR2;

/// What a peer tells the case, in shared memory.
#[derive(Default)]
struct PeerStatus {
    ready: Mailbox,
    usage_when_ready: OnceLock<Usage>,
    ids: OnceLock<ThreadId>,
    unsupported: AtomicBool,
    stop_reason: [[AtomicU8; 32]; 8],
}

impl PeerStatus {
    fn set_stop(&self, stop: &Stop) {
        self.unsupported
            .store(matches!(stop, Stop::Unsupported(_)), Relaxed);
        for (slot, byte) in self.stop_reason.iter().flatten().zip(stop.reason().bytes()) {
            slot.store(byte, Release);
        }
    }

    fn stop(&self) -> Option<Stop> {
        let bytes: Vec<u8> = self
            .stop_reason
            .iter()
            .flatten()
            .map(|slot| slot.load(Acquire))
            .take_while(|byte| *byte != 0)
            .collect();
        let reason = format!("its peer stopped: {}", String::from_utf8_lossy(&bytes));
        (!bytes.is_empty()).then(|| {
            if self.unsupported.load(Relaxed) {
                Stop::Unsupported(reason)
            } else {
                Stop::Failed(reason)
            }
        })
    }
}

extern "C" fn on_child_end(_: libc::c_int) {
    watchdog::report_lost_peer();
}

extern "C" fn do_nothing(_: libc::c_int) {}

/// Each peer gets its own copy of this loop, so that `serve` is inlined in it. The rest is compiled only once.
pub(super) fn for_ever(mut serve: impl FnMut() -> Result) -> impl FnOnce() -> Result {
    move || loop {
        watchdog::check()?;
        serve()?;
    }
}

/// The whole work of a peer: it pins itself, says that it is ready, and serves until the case is
/// over.
fn peer_main(
    cpu: usize,
    peer_status: &'static PeerStatus,
    serve_for_ever: impl FnOnce() -> Result,
) -> impl FnOnce() {
    let speculation = Mitigation::ALL.map(Mitigation::state);
    let serve_until_stopped = move || -> Result {
        cpus::pin(cpu)?;
        if Mitigation::ALL.map(Mitigation::state) != speculation {
            return Err(Stop::unsupported(
                "it did not inherit the speculation settings",
            ));
        }
        let _ = peer_status
            .usage_when_ready
            .set(Usage::so_far().unwrap_or_default());
        let _ = peer_status.ids.set(ThreadId {
            process: rustix::process::getpid().as_raw_pid(),
            thread: rustix::thread::gettid().as_raw_pid(),
        });
        peer_status.ready.post(0)?;
        serve_for_ever()
    };
    move || {
        if let (Err(stop), Ok(())) = (serve_until_stopped(), watchdog::check()) {
            peer_status.set_stop(&stop);
        }
    }
}

fn refuse_without_pins() -> Result {
    if sandbox::is_gvisor() {
        return Err(Stop::unsupported(
            "gVisor accepts a pin and pins nothing, so a peer can't be placed; run outside it",
        ));
    }
    Ok(())
}

fn prepare(on: On) -> Result<Option<PeerWitness>> {
    refuse_without_pins()?;
    (on == On::OtherCpu).then(PeerWitness::prepare).transpose()
}

#[derive(Default)]
pub struct Peers {
    threads: Vec<(JoinHandle<Result>, &'static PeerStatus)>,
    processes: Vec<(libc::pid_t, &'static PeerStatus)>,
    /// What the processes used before they were ready, which is no part of any operation.
    pub start_up_usage: Vec<Usage>,
    /// The peer on the other CPU, which takes the witnesses' readings there.
    pub remote: Option<(PeerWitness, ThreadId)>,
    pub pinned: Vec<Pinned>,
}

impl Peers {
    pub fn start_thread(
        &mut self,
        cpu: usize,
        on: On,
        serve: Box<dyn FnOnce() -> Result + Send>,
    ) -> Result {
        let peer_witness = prepare(on)?;
        let peer_status = shared::<PeerStatus>()?;
        let peer_main = peer_main(cpu, peer_status, serve);
        // SAFETY: the handler is empty.
        unsafe { signals::handle(END_WAIT, do_nothing) };
        let thread = threads::start(cpu, || {
            peer_main();
            watchdog::report_lost_peer();
            Ok(())
        })?;
        self.threads.push((thread, peer_status));
        self.await_ready(peer_status, cpu, peer_witness)
    }

    pub fn start_process(
        &mut self,
        cpu: usize,
        on: On,
        serve: Box<dyn FnOnce() -> Result + '_>,
    ) -> Result<libc::pid_t> {
        let peer_witness = prepare(on)?;
        let peer_status = shared::<PeerStatus>()?;
        let peer_main = peer_main(cpu, peer_status, serve);
        // SAFETY: the handler only sets an atomic and a timer.
        unsafe { signals::handle(libc::SIGCHLD, on_child_end) };
        let pid = process::fork(|| {
            signals::restore_default(libc::SIGTERM);
            peer_main();
            1
        });
        let pid = pid.or_unsupported("start a process")?;
        self.processes.push((pid, peer_status));
        self.await_ready(peer_status, cpu, peer_witness)?;
        self.start_up_usage
            .extend(peer_status.usage_when_ready.get());
        Ok(pid)
    }

    pub fn process_ids(&self) -> impl Iterator<Item = libc::pid_t> {
        self.processes.iter().map(|(pid, _)| *pid)
    }

    fn await_ready(
        &mut self,
        peer_status: &PeerStatus,
        cpu: usize,
        peer_witness: Option<PeerWitness>,
    ) -> Result {
        peer_status.ready.take()?;
        self.pinned.extend(peer_status.ids.get().map(|ids| Pinned {
            thread: ids.thread,
            cpu,
        }));
        self.remote = peer_witness
            .zip(peer_status.ids.get().copied())
            .or(self.remote);
        Ok(())
    }

    /// Ends every peer. An error says why one had ended by itself.
    pub fn end(&mut self) -> Result {
        watchdog::end_waits();
        let mut causes = Vec::new();
        for (pid, peer_status) in self.processes.drain(..) {
            process::send_signal(pid, libc::SIGKILL);
            let status = process::reap(pid).or_fail("reap a peer")?;
            let killed = || Stop::Failed(format!("its peer {}", process::describe_end(status)));
            causes.extend(
                peer_status
                    .stop()
                    .or_else(|| watchdog::peer_was_lost().then(killed)),
            );
        }
        signals::restore_default(libc::SIGCHLD);
        // A signal can come just before the wait that it is meant to end, so it is repeated.
        while self.threads.iter().any(|(thread, _)| !thread.is_finished()) {
            for (thread, _) in &self.threads {
                // SAFETY: the thread has not been joined, so its id is valid.
                unsafe { libc::pthread_kill(thread.as_pthread_t(), END_WAIT) };
            }
            std::thread::sleep(std::time::Duration::from_micros(100));
        }
        for (thread, peer_status) in self.threads.drain(..) {
            causes.extend(
                threads::result_of(thread.join())
                    .err()
                    .or(peer_status.stop()),
            );
        }
        causes.into_iter().next().map_or(Ok(()), Err)
    }
}
