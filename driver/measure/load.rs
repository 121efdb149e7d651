//! A background load. It is made of threads of the driver, so it can't outlive it, and it runs only
//! during a round.

use crate::refusal::Checked;
use latfloor::error::{Result, Stop};
use latfloor::record::CaseLoad;
use latfloor::system::memory::Mapping;
use latfloor::system::scheduling::{Policy, use_policy};
use latfloor::system::{pages, threads};
use std::hint::black_box;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

/// Several times the last-level cache that one core can use.
const MEMORY_BYTES: usize = 256 << 20;
/// What the driver needs beside the load. `check_room` adds what a probe needs.
const DRIVERS_BYTES: u64 = 15 << 20;
const WORDS_PER_CACHE_LINE: usize = 8;
const STEPS_PER_CHECK: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Load {
    Cpu,
    Memory,
    Syscall,
    /// A spinner of idle priority on the case's own CPUs, which keeps them from halting.
    #[value(skip)]
    Awake,
}

/// Where the load goes for a case: on the named CPUs, or else on the free ones, or else on all.
pub fn place(named: Option<&[usize]>, usable: &[usize], case: &[usize]) -> CaseLoad {
    let free: Vec<usize> = usable
        .iter()
        .copied()
        .filter(|cpu| !case.contains(cpu))
        .collect();
    let cpus = named
        .unwrap_or(if free.is_empty() { usable } else { &free })
        .to_vec();
    CaseLoad {
        shared: cpus.iter().any(|cpu| case.contains(cpu)),
        cpus,
    }
}

/// One serves all sides, since only one round runs at a time.
#[derive(Default)]
pub struct Generator {
    memory: Option<Mapping>,
}

impl Generator {
    /// One that can make the load on memory too.
    pub fn with_memory() -> Checked<Self> {
        pages::check_room(MEMORY_BYTES as u64 + DRIVERS_BYTES).map_err(|why| {
            format!("--load memory: {why}; raise the limit, or choose another load")
        })?;
        let memory =
            Mapping::resident(MEMORY_BYTES).map_err(|stop| format!("--load: {}", stop.reason()))?;
        Ok(Self {
            memory: Some(memory),
        })
    }

    /// Runs `round` with the load on `cpus`.
    pub fn beside<T>(
        &mut self,
        load: Load,
        cpus: &[usize],
        round: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let words = self.memory.as_mut().map(Mapping::words).unwrap_or_default();
        // SAFETY: the two types have one layout, and the exclusive borrow lasts as long as this
        // view.
        let words = unsafe { &*(words as *mut [i64] as *const [AtomicI64]) };
        let over = &AtomicBool::new(false);
        let refusals = vec![OnceLock::new(); cpus.len()];
        std::thread::scope(|scope| {
            let start_all = || {
                for (index, &cpu) in cpus.iter().enumerate() {
                    let refusal = &refusals[index];
                    threads::start_in(scope, cpu, move || {
                        if refusal.get_or_init(|| take_policy(load)).is_none() {
                            work(load, words, words.len() / cpus.len() * index, over);
                        }
                        Ok(())
                    })?;
                    if let Some(reason) = *refusal.wait() {
                        return Err(Stop::unsupported(reason));
                    }
                }
                Ok(())
            };
            let outcome = start_all().and_then(|()| round());
            over.store(true, Relaxed);
            outcome
        })
    }
}

/// Says why the calling thread may not spin, if it may not.
fn take_policy(load: Load) -> Option<&'static str> {
    if load == Load::Awake {
        use_policy(Policy::Idle);
        return (Policy::current() != Policy::Idle)
            .then_some("the spinner was refused idle priority");
    }
    use_policy(Policy::Other);
    Policy::current()
        .is_real_time()
        .then_some("the load would spin under a real-time policy")
}

fn work(load: Load, words: &[AtomicI64], mut position: usize, over: &AtomicBool) {
    while !over.load(Relaxed) {
        for _ in 0..STEPS_PER_CHECK {
            match load {
                Load::Cpu => position = black_box(position.wrapping_mul(31).wrapping_add(7)),
                Load::Awake => std::hint::spin_loop(),
                Load::Syscall => _ = black_box(rustix::process::getppid()),
                Load::Memory => {
                    position = if position + WORDS_PER_CACHE_LINE < words.len() {
                        position + WORDS_PER_CACHE_LINE
                    } else {
                        0
                    };
                    words[position].store(position as i64, Relaxed);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_load_shares_only_when_told_to_or_out_of_room() {
        assert_eq!(
            place(None, &[0, 1, 2], &[1]),
            CaseLoad {
                cpus: vec![0, 2],
                shared: false
            }
        );
        assert_eq!(
            place(None, &[0, 1], &[1, 0]),
            CaseLoad {
                cpus: vec![0, 1],
                shared: true
            }
        );
        assert_eq!(
            place(Some(&[1]), &[0, 1, 2], &[1]),
            CaseLoad {
                cpus: vec![1],
                shared: true
            }
        );
    }
}
