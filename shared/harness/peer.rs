//! Starting, pinning, watching and reaping the threads and processes that a case works with.

use super::usage::Usage;
use super::wait::Mailbox;
use super::watchdog;
use super::witness::meeting::{Guest, Meeting};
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
struct Report {
    ready: Mailbox,
    usage_when_ready: OnceLock<Usage>,
    ids: OnceLock<Guest>,
    unsupported: AtomicBool,
    last_words: [[AtomicU8; 32]; 8],
}

impl Report {
    fn leave(&self, stop: &Stop) {
        self.unsupported
            .store(matches!(stop, Stop::Unsupported(_)), Relaxed);
        for (slot, byte) in self.last_words.iter().flatten().zip(stop.reason().bytes()) {
            slot.store(byte, Release);
        }
    }

    fn stop(&self) -> Option<Stop> {
        let bytes: Vec<u8> = self
            .last_words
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

/// Prepares the life of a peer: it pins itself, reports for duty, and serves until the case is
/// over.
fn life(cpu: usize, report: &'static Report, mut serve: impl FnMut() -> Result) -> impl FnOnce() {
    let speculation = Mitigation::ALL.map(Mitigation::state);
    let mut live = move || -> Result {
        cpus::pin(cpu)?;
        if Mitigation::ALL.map(Mitigation::state) != speculation {
            return Err(Stop::unsupported(
                "it did not inherit the speculation settings",
            ));
        }
        let _ = report
            .usage_when_ready
            .set(Usage::so_far().unwrap_or_default());
        let _ = report.ids.set(Guest {
            process: rustix::process::getpid().as_raw_pid(),
            thread: rustix::thread::gettid().as_raw_pid(),
        });
        report.ready.post(0)?;
        loop {
            watchdog::check()?;
            serve()?;
        }
    };
    move || {
        if let (Err(stop), Ok(())) = (live(), watchdog::check()) {
            report.leave(&stop);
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

fn prepare(on: On) -> Result<Option<Meeting>> {
    refuse_without_pins()?;
    (on == On::OtherCpu).then(Meeting::prepare).transpose()
}

#[derive(Default)]
pub struct Peers {
    threads: Vec<(JoinHandle<Result>, &'static Report)>,
    processes: Vec<(libc::pid_t, &'static Report)>,
    /// What the processes used before they were ready, which is no part of any operation.
    pub start_up_usage: Vec<Usage>,
    /// The peer on the other CPU, which takes the witnesses' readings there.
    pub remote: Option<(Meeting, Guest)>,
    pub pinned: Vec<Pinned>,
}

impl Peers {
    pub fn start_thread(
        &mut self,
        cpu: usize,
        on: On,
        serve: impl FnMut() -> Result + Send + 'static,
    ) -> Result {
        let meeting = prepare(on)?;
        let report = shared::<Report>()?;
        let life = life(cpu, report, serve);
        signals::handle(END_WAIT, do_nothing);
        let thread = threads::start(cpu, || {
            life();
            watchdog::report_lost_peer();
            Ok(())
        })?;
        self.threads.push((thread, report));
        self.await_ready(report, cpu, meeting)
    }

    pub fn start_process(
        &mut self,
        cpu: usize,
        on: On,
        serve: impl FnMut() -> Result,
    ) -> Result<libc::pid_t> {
        let meeting = prepare(on)?;
        let report = shared::<Report>()?;
        let life = life(cpu, report, serve);
        signals::handle(libc::SIGCHLD, on_child_end);
        let pid = process::fork(|| {
            signals::restore_default(libc::SIGTERM);
            life();
            1
        });
        let pid = pid.or_unsupported("start a process")?;
        self.processes.push((pid, report));
        self.await_ready(report, cpu, meeting)?;
        self.start_up_usage.extend(report.usage_when_ready.get());
        Ok(pid)
    }

    pub fn process_ids(&self) -> impl Iterator<Item = libc::pid_t> {
        self.processes.iter().map(|(pid, _)| *pid)
    }

    fn await_ready(&mut self, report: &Report, cpu: usize, meeting: Option<Meeting>) -> Result {
        report.ready.take()?;
        self.pinned.extend(report.ids.get().map(|ids| Pinned {
            thread: ids.thread,
            cpu,
        }));
        self.remote = meeting.zip(report.ids.get().copied()).or(self.remote);
        Ok(())
    }

    /// Ends every peer. An error says why one had ended by itself.
    pub fn end(&mut self) -> Result {
        watchdog::end_waits();
        let mut causes = Vec::new();
        for (pid, report) in self.processes.drain(..) {
            process::send_signal(pid, libc::SIGKILL);
            let status = process::reap(pid).or_fail("reap a peer")?;
            let killed = || Stop::Failed(format!("its peer {}", process::describe_end(status)));
            causes.extend(
                report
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
        for (thread, report) in self.threads.drain(..) {
            causes.extend(threads::result_of(thread.join()).err().or(report.stop()));
        }
        causes.into_iter().next().map_or(Ok(()), Err)
    }
}
