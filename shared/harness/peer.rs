//! Starting, pinning, watching and reaping the threads and processes that a case works with.

use super::usage::Usage;
use super::wait::Mailbox;
use super::watchdog;
use super::witness::peer_witness::{self, ThreadId};
use crate::error::{Explain, Result, Stop};
use crate::system::cpus::Pinned;
use crate::system::memory::shared;
use crate::system::speculation::Mitigation;
use crate::system::{cpus, process, sandbox, signals, threads};
use std::io::Write;
use std::os::unix::thread::JoinHandleExt;
use std::sync::OnceLock;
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
    when_ready: OnceLock<(ThreadId, Usage)>,
    stop: OnceLock<PeerStop>,
}

/// A `Stop` that keeps nothing on the heap, so that it can be read from another process.
struct PeerStop {
    kind: fn(String) -> Stop,
    reason: [u8; 256],
}

impl PeerStatus {
    fn set_stop(&self, stop: &Stop) {
        let kind = match stop {
            Stop::Unsupported(_) => Stop::Unsupported,
            _ => Stop::Failed,
        };
        let mut reason = [0; 256];
        let _ = reason.as_mut_slice().write(stop.reason().as_bytes());
        let _ = self.stop.set(PeerStop { kind, reason });
    }

    fn stop(&self) -> Option<Stop> {
        let PeerStop { kind, reason } = self.stop.get()?;
        let reason = String::from_utf8_lossy(reason).replace('\0', "");
        Some(kind(format!("its peer stopped: {reason}")))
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
        let ids = ThreadId {
            process: rustix::process::getpid().as_raw_pid(),
            thread: rustix::thread::gettid().as_raw_pid(),
        };
        let _ = peer_status
            .when_ready
            .set((ids, Usage::so_far().unwrap_or_default()));
        peer_status.ready.post(0)?;
        serve_for_ever()
    };
    move || {
        if let (Err(stop), Ok(())) = (serve_until_stopped(), watchdog::check()) {
            peer_status.set_stop(&stop);
        }
    }
}

fn prepare(on: On) -> Result<&'static PeerStatus> {
    if sandbox::is_gvisor() {
        return Err(Stop::unsupported(
            "gVisor accepts a pin and pins nothing, so a peer can't be placed; run outside it",
        ));
    }
    if on == On::OtherCpu {
        peer_witness::prepare()?;
    }
    shared()
}

#[derive(Default)]
pub struct Peers {
    threads: Vec<(JoinHandle<Result>, &'static PeerStatus)>,
    processes: Vec<(libc::pid_t, &'static PeerStatus)>,
    /// What the processes used before they were ready, which is no part of any operation.
    pub start_up_usage: Usage,
    /// The peer on the other CPU, which takes the witnesses' readings there.
    pub remote: Option<ThreadId>,
    /// The measuring thread, and then the peers. Empty once the case has left its CPU.
    pub pinned: Vec<Pinned>,
}

impl Peers {
    /// For a measuring thread on that CPU.
    pub fn of(cpu: usize) -> Self {
        Self {
            pinned: vec![Pinned { thread: 0, cpu }],
            ..Self::default()
        }
    }

    pub fn start_thread(
        &mut self,
        cpu: usize,
        on: On,
        serve: Box<dyn FnOnce() -> Result + Send>,
    ) -> Result {
        let peer_status = prepare(on)?;
        let peer_main = peer_main(cpu, peer_status, serve);
        // SAFETY: the handler is empty.
        unsafe { signals::handle(END_WAIT, do_nothing) };
        let thread = threads::start(cpu, || {
            peer_main();
            watchdog::report_lost_peer();
            Ok(())
        })?;
        self.threads.push((thread, peer_status));
        self.await_ready(peer_status, cpu, on).map(drop)
    }

    pub fn start_process(
        &mut self,
        cpu: usize,
        on: On,
        serve: Box<dyn FnOnce() -> Result + '_>,
    ) -> Result<libc::pid_t> {
        let peer_status = prepare(on)?;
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
        let usage = self.await_ready(peer_status, cpu, on)?;
        self.start_up_usage = self.start_up_usage.plus(usage);
        Ok(pid)
    }

    pub fn process_ids(&self) -> Vec<libc::pid_t> {
        self.processes.iter().map(|(pid, _)| *pid).collect()
    }

    /// Returns what the peer's process had used by then.
    fn await_ready(&mut self, peer_status: &PeerStatus, cpu: usize, on: On) -> Result<Usage> {
        peer_status.ready.take()?;
        // It is set before the peer says that it is ready, so this does not block.
        let (ids, usage) = *peer_status.when_ready.wait();
        self.pinned.push(Pinned {
            thread: ids.thread,
            cpu,
        });
        if on == On::OtherCpu {
            self.remote = Some(ids);
        }
        Ok(usage)
    }

    /// Ends every peer. An error says why one had ended by itself.
    pub fn end(&mut self) -> Result {
        watchdog::end_waits();
        let mut cause = None;
        for (pid, peer_status) in self.processes.drain(..) {
            process::send_signal(pid, libc::SIGKILL);
            let status = process::reap(pid).or_fail("reap a peer")?;
            let killed = Stop::Failed(format!("its peer {}", process::describe_end(status)));
            cause = cause
                .or(peer_status.stop())
                .or(watchdog::peer_was_lost().then_some(killed));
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
            let panic = threads::result_of(thread.join()).err();
            cause = cause.or(panic).or(peer_status.stop());
        }
        cause.map_or(Ok(()), Err)
    }
}
