//! Timing the user's program from just before its `exec` to its end.

use super::child::{Child, Owner};
use crate::error::Result;
use crate::system::{cpus, memory};
use std::io;
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// The child itself says when it began. So its time leaves out the copying of this process, which `vfork` would save
/// too, but at the price of giving the program this process's peak memory.
pub struct Stopwatch {
    origin: Instant,
    began_ns: &'static AtomicU64,
}

impl Stopwatch {
    pub fn new() -> Result<Self> {
        Ok(Self {
            origin: Instant::now(),
            began_ns: memory::shared()?,
        })
    }

    /// Starts the program, on `cpus` if any are given.
    pub fn start(&self, command: Command, owner: Owner, cpus: &[usize]) -> io::Result<Child> {
        let Self { origin, began_ns } = *self;
        let cpus = cpus.to_vec();
        let begin = move || {
            if !cpus.is_empty() {
                cpus::set_affinity(&cpus)?;
            }
            // The first reading and the first write take page faults.
            began_ns.store(origin.elapsed().as_nanos() as u64, Relaxed);
            began_ns.store(origin.elapsed().as_nanos() as u64, Relaxed);
            Ok(())
        };
        // SAFETY: setting the affinity and reading the clock are async-signal-safe.
        unsafe { Child::start_after(command, owner, begin) }
    }

    pub fn time_until(&self, ended: Instant) -> Duration {
        ended - (self.origin + Duration::from_nanos(self.began_ns.load(Relaxed)))
    }
}
