//! Deciding whether the counter can be trusted.

use super::survey::Survey;
use super::{Source, Ticks, counter};
use crate::error::{Result, Stop};
use crate::record::Notice;
use crate::system::files::Root;
use crate::system::threads;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI64, AtomicU32};
use std::time::{Duration, Instant};

#[derive(Debug, Clone, Copy, Default, PartialEq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Choice {
    #[default]
    Auto,
    #[value(aliases = ["tsc", "cntvct"])]
    Counter,
    #[value(alias = "clock_gettime")]
    Monotonic,
}

/// The clock in use, with a warning if anything spoke against the counter.
pub struct Selected {
    pub survey: Survey,
    pub warning: Option<Notice>,
}

#[cfg(target_arch = "x86_64")]
use crate::system::cpuid::has_invariant_counter;

/// The architecture demands a fixed rate.
#[cfg(target_arch = "aarch64")]
fn has_invariant_counter() -> bool {
    true
}

/// What the CPU and the kernel say against the counter. A hypervisor may hide the CPU's promise; a
/// kernel that keeps time with the counter has checked it anyway.
fn reported_problem(root: &Root, invariant: bool) -> Option<&'static str> {
    let lists_it = |file| {
        let sources = root.text(&format!(
            "sys/devices/system/clocksource/clocksource0/{file}"
        ))?;
        Some(
            sources
                .split_whitespace()
                .any(|source| source.starts_with(counter::CLOCK_SOURCE)),
        )
    };
    if lists_it("current_clocksource") == Some(true) {
        None
    } else if lists_it("available_clocksource") == Some(false) {
        Some("the kernel has rejected it as a clock source")
    } else {
        (!invariant).then_some("the CPU does not promise that its rate is constant")
    }
}

fn observed_problem(survey: &Survey) -> Option<&'static str> {
    if survey.goes_backwards {
        Some("it goes backwards")
    } else if !(survey.step.is_finite() && survey.rough_hz.is_finite() && survey.rough_hz > 1e3) {
        Some("it does not advance")
    } else {
        None
    }
}

/// Passes stamps back and forth with another CPU. A stamp from the future shows that their counters
/// differ by more than the time that a cache line takes to cross. `read` is told which side is
/// asking. `None` if the CPUs were too busy to tell.
fn is_in_step_with(peer_cpu: usize, read: impl Fn(u32) -> Ticks + Sync) -> Result<Option<bool>> {
    const TURNS: u32 = 400;
    let turn = AtomicU32::new(0);
    let stamp = AtomicI64::new(read(0));
    let play = |side: u32| {
        let deadline = Instant::now() + Duration::from_millis(200);
        let mut agree = true;
        for mine in (side..TURNS).step_by(2) {
            while !(0..1000).any(|_| turn.load(Acquire) == mine) {
                if Instant::now() > deadline {
                    return agree;
                }
            }
            let theirs = stamp.load(Relaxed);
            let ours = read(side);
            agree &= ours >= theirs;
            stamp.store(ours, Relaxed);
            turn.store(mine + 1, Release);
        }
        agree
    };
    std::thread::scope(|scope| {
        let peer = threads::start_in(scope, peer_cpu, || Ok(play(1)))?;
        let agree_here = play(0);
        if !(threads::result_of(peer.join())? && agree_here) {
            return Ok(Some(false));
        }
        // Turns that each wait out a time slice would pass any skew.
        Ok((turn.load(Acquire) >= TURNS).then_some(true))
    })
}

/// `problem` is what is wrong with the counter.
pub fn fall_back(problem: &str) -> Selected {
    let message = format!(
        "The CPU's counter was not used, because {problem}. Times come from clock_gettime, \
         which adds more to each sample; --clock counter overrides this."
    );
    Selected {
        survey: Survey::take(Source::Monotonic),
        warning: Some(Notice::new("clock-fallback", message)),
    }
}

fn used_in_spite_of(doubt: &str) -> Notice {
    let message =
        format!("The counter was used as asked, though {doubt}. Check with --clock monotonic.");
    Notice::new("doubtful-clock", message)
}

/// Picks the clock for the calling thread, which is pinned, and makes it current. `peer_cpu` is
/// where stamps will also be taken, if anywhere.
pub fn select(choice: Choice, peer_cpu: Option<usize>) -> Result<Selected> {
    if choice == Choice::Monotonic {
        return Ok(Selected {
            survey: Survey::take(Source::Monotonic),
            warning: None,
        });
    }
    let mut doubt = reported_problem(&Root::system(), has_invariant_counter());
    if let (Some(doubt), Choice::Auto) = (doubt, choice) {
        return Ok(fall_back(doubt));
    }

    let survey = Survey::take(Source::Counter);
    let mut fault = observed_problem(&survey);
    if let (None, Some(peer_cpu)) = (fault, peer_cpu) {
        match is_in_step_with(peer_cpu, |_| counter::read())? {
            Some(true) => {}
            Some(false) => fault = Some("it is out of step between the two CPUs"),
            None => doubt = Some("the two CPUs were too busy to check it against each other"),
        }
    }

    if let (Some(problem), Choice::Auto) = (fault.or(doubt), choice) {
        return Ok(fall_back(problem));
    }
    if let Some(fault) = fault {
        return Err(Stop::Unsupported(format!(
            "the counter is unusable: {fault}; try --clock monotonic"
        )));
    }
    Ok(Selected {
        survey,
        warning: doubt.map(used_in_spite_of),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn problem(current: &str, available: &str, invariant: bool) -> Option<&'static str> {
        let file = |name, text: &str| {
            (
                format!("sys/devices/system/clocksource/clocksource0/{name}"),
                text.replace("ours", counter::CLOCK_SOURCE),
            )
        };
        let (_folder, root) = Root::fake([
            file("current_clocksource", current),
            file("available_clocksource", available),
        ]);
        reported_problem(&root, invariant)
    }

    #[test]
    fn either_the_cpu_or_the_kernel_must_vouch_and_the_kernel_must_not_object() {
        assert_eq!(problem("ours", "ours hpet", false), None);
        assert_eq!(problem("kvm-clock", "kvm-clock ours", true), None);
        assert_eq!(
            problem("kvm-clock", "kvm-clock ours", false),
            Some("the CPU does not promise that its rate is constant")
        );
        assert_eq!(
            problem("hpet", "hpet acpi_pm", true),
            Some("the kernel has rejected it as a clock source")
        );
    }

    #[test]
    fn skew_in_either_direction_is_seen() {
        let cpu = crate::system::cpus::affinity(0).unwrap()[0];
        for skew in [0, 1000, -1000] {
            let time = AtomicI64::new(0);
            let read = |side| time.fetch_add(10, Relaxed) + skew * i64::from(side);
            let in_step = is_in_step_with(cpu, read).unwrap();
            assert_eq!(in_step == Some(false), skew != 0);
        }
    }

    #[test]
    fn a_check_that_runs_out_of_time_does_not_pass() {
        let cpu = crate::system::cpus::affinity(0).unwrap()[0];
        let slow_read = |_| {
            std::thread::sleep(Duration::from_millis(20));
            0
        };
        assert_eq!(is_in_step_with(cpu, slow_read), Ok(None));
    }
}
