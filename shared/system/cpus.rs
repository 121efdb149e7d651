//! Sets of CPUs, and pinning to one.

use crate::error::{Explain, Result, Stop, checked};
use crate::statistics::sorting::Sorting;
use std::io;

/// The kernel's own ceiling. libc's `cpu_set_t` stops at 1,024, so the masks here are built by
/// hand.
pub const MAX_CPUS: usize = 8192;
type Mask = [u64; MAX_CPUS / 64];

pub fn mask_of(cpus: &[usize]) -> Mask {
    let mut mask = [0; MAX_CPUS / 64];
    for cpu in cpus.iter().filter(|cpu| **cpu < MAX_CPUS) {
        mask[cpu / 64] |= 1 << (cpu % 64);
    }
    mask
}

fn cpus_in(mask: &Mask) -> Vec<usize> {
    let words_in_use = mask
        .iter()
        .rposition(|word| *word != 0)
        .map_or(0, |last| last + 1);
    (0..words_in_use * 64)
        .filter(|cpu| mask[cpu / 64] & (1 << (cpu % 64)) != 0)
        .collect()
}

/// The CPUs of either list, sorted and without repeats.
pub fn union(some: &[usize], others: &[usize]) -> Vec<usize> {
    cpus_in(&mask_of(&[some, others].concat()))
}

/// The CPUs that a thread may run on. Thread 0 is the caller.
pub fn affinity(thread: libc::pid_t) -> io::Result<Vec<usize>> {
    Ok(cpus_in(&affinity_mask(thread)?))
}

fn affinity_mask(thread: libc::pid_t) -> io::Result<Mask> {
    let mut mask = mask_of(&[]);
    // SAFETY: the kernel writes at most the given size into `mask`.
    checked(unsafe {
        libc::syscall(
            libc::SYS_sched_getaffinity,
            thread,
            size_of::<Mask>(),
            mask.as_mut_ptr(),
        )
    })?;
    Ok(mask)
}

pub fn set_affinity(cpus: &[usize]) -> io::Result<()> {
    let mask = mask_of(cpus);
    // SAFETY: the kernel reads at most the given size from `mask`.
    checked(unsafe {
        libc::syscall(
            libc::SYS_sched_setaffinity,
            0,
            size_of::<Mask>(),
            mask.as_ptr(),
        )
    })
    .map(drop)
}

/// Whether a thread can run on `cpu` only.
pub fn is_pinned(thread: libc::pid_t, cpu: usize) -> bool {
    affinity_mask(thread).is_ok_and(|mask| mask == mask_of(&[cpu]))
}

/// True where it can't be told.
fn is_running_on(cpu: usize) -> bool {
    // SAFETY: no arguments.
    let running_on = unsafe { libc::sched_getcpu() };
    running_on < 0 || running_on as usize == cpu
}

/// A thread, and the CPU that it was pinned to. Thread 0 is the caller.
#[derive(Debug, Clone, Copy)]
pub struct Pinned {
    pub thread: libc::pid_t,
    pub cpu: usize,
}

impl Pinned {
    /// A change of the cpuset, a CPU that goes offline or `taskset` can undo a pin at any time.
    pub fn check(self) -> Result {
        if is_pinned(self.thread, self.cpu) {
            return Ok(());
        }
        Err(Stop::Failed(format!(
            "it was moved off CPU {} during the round; keep the CPU set as it is",
            self.cpu
        )))
    }

    /// For the caller, without a system call unless it has moved.
    pub fn check_quickly(self) -> Result {
        if is_running_on(self.cpu) {
            Ok(())
        } else {
            self.check()
        }
    }
}

/// Pins the calling thread, and checks that it took: some sandboxes accept the call and ignore it.
pub fn pin(cpu: usize) -> Result {
    if !is_pinned(0, cpu) {
        set_affinity(&[cpu]).or_unsupported(&format!("pin to CPU {cpu}"))?;
    }
    if is_pinned(0, cpu) && is_running_on(cpu) {
        return Ok(());
    }
    Err(Stop::Unsupported(format!(
        "the pin to CPU {cpu} did not take; run outside the sandbox that ignores it"
    )))
}

/// Reads the kernel's list syntax, such as `0-3,8`. The result is sorted and has no repeats.
pub fn parse_list(text: &str) -> Option<Vec<usize>> {
    let mut mask = mask_of(&[]);
    for part in text.trim().split(',').filter(|_| !text.trim().is_empty()) {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let first: usize = first.trim().parse().ok()?;
        let last: usize = last.trim().parse().ok()?;
        if first > last || last >= MAX_CPUS {
            return None;
        }
        for cpu in first..=last {
            mask[cpu / 64] |= 1 << (cpu % 64);
        }
    }
    Some(cpus_in(&mask))
}

pub fn format_list(cpus: &[usize]) -> String {
    let mut sorted = cpus.to_vec();
    sorted.order_by(Ord::cmp);
    let runs = sorted
        .chunk_by(|a, b| a.checked_add(1) == Some(*b))
        .map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
    runs.collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_and_masks_hold_any_set_past_1024_cpus() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..50 {
            let cpus: Vec<usize> = (0..MAX_CPUS).filter(|_| random.u8(..) < 100).collect();
            assert_eq!(parse_list(&format_list(&cpus)).as_ref(), Some(&cpus));
            assert_eq!(cpus_in(&mask_of(&cpus)), cpus);
        }
    }

    #[test]
    fn bad_lists_are_refused() {
        assert_eq!(parse_list("\n"), Some(vec![]));
        for bad in ["3-1", "a", "1,,2", "0-99999999999", "-1"] {
            assert_eq!(parse_list(bad), None, "{bad}");
        }
    }
}
