//! Deciding whether the counter can be trusted.

use super::survey::Survey;
use super::{Source, Ticks, counter};
use crate::cpus;
use crate::error::{Explain, Result, Stop};
use crate::host::files::Root;
use crate::record::{Clock, Warning};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI64, AtomicU32};
use std::time::{Duration, Instant};

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Choice {
    Auto,
    #[value(aliases = ["tsc", "cntvct"])]
    Counter,
    #[value(alias = "clock_gettime")]
    Monotonic,
}

impl Choice {
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Counter => "counter",
            Self::Monotonic => "monotonic",
        }
    }
}

/// What the CPU and the kernel say against the counter. A hypervisor may hide the CPU's promise; a
/// kernel that keeps time with the counter has checked it anyway.
fn doubt_on_paper(root: &Root, invariant: bool) -> Option<&'static str> {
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

fn doubt_in_practice(survey: &Survey) -> Option<&'static str> {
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
/// asking.
fn counters_agree(peer_cpu: usize, read: impl Fn(u32) -> Ticks + Sync) -> Result<bool> {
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
        let (pinned, wait_for_pin) = std::sync::mpsc::channel();
        let peer = std::thread::Builder::new().spawn_scoped(scope, move || {
            let pin = cpus::pin(peer_cpu);
            let go_on = pin.is_ok();
            pinned.send(pin).is_ok() && go_on && play(1)
        });
        let peer = peer.or_unsupported("start a thread")?;
        wait_for_pin
            .recv()
            .unwrap_or_else(|_| Err(Stop::Failed("the clock check's thread died".into())))?;
        Ok(play(0) & peer.join().unwrap_or(false))
    })
}

pub fn fall_back(doubt: &str) -> (Survey, Option<Warning>) {
    let message = format!(
        "The CPU's counter was not used, because {doubt}. Times come from clock_gettime, which \
         adds more to each sample; --clock counter overrides this."
    );
    (
        Survey::take(Source::Monotonic),
        Some(Warning::new("clock-fallback", message)),
    )
}

/// Picks the clock for the calling thread, which is pinned, and makes it current. `peer_cpu` is
/// where stamps will also be taken, if anywhere.
pub fn select(choice: Choice, peer_cpu: Option<usize>) -> Result<(Survey, Option<Warning>)> {
    if choice == Choice::Monotonic {
        return Ok((Survey::take(Source::Monotonic), None));
    }
    let suspicion = doubt_on_paper(&Root::system(), counter::is_invariant());
    if let (Some(doubt), Choice::Auto) = (suspicion, choice) {
        return Ok(fall_back(doubt));
    }
    let survey = Survey::take(Source::Counter);
    let mut fault = doubt_in_practice(&survey);
    if let (None, Some(peer_cpu)) = (fault, peer_cpu)
        && !counters_agree(peer_cpu, |_| counter::read())?
    {
        fault = Some("it is out of step between the two CPUs");
    }
    match (fault, choice) {
        (Some(fault), Choice::Auto) => Ok(fall_back(fault)),
        (Some(fault), _) => Err(Stop::Unsupported(format!(
            "the counter is unusable: {fault}; try --clock monotonic"
        ))),
        (None, _) => {
            let message = |doubt| {
                format!(
                    "The counter was used as asked, though {doubt}. Check with --clock monotonic."
                )
            };
            Ok((
                survey,
                suspicion.map(|doubt| Warning::new("doubtful-clock", message(doubt))),
            ))
        }
    }
}

/// What a reader of the figures should know about the clock that took them.
pub fn warnings(clock: &Clock) -> Vec<Warning> {
    let time = crate::term::units::time;
    let mut warnings = Vec::new();
    if clock.step_ns > 20.0 {
        let step = time(clock.step_ns);
        let message = format!(
            "The clock moves in steps of {step}, which rounds short figures. Prefer the batched \
             cases."
        );
        warnings.push(Warning::new("coarse-clock", message));
    }
    if clock.floor_ns > 100.0 {
        let floor = time(clock.floor_ns);
        let message = format!(
            "Reading the clock adds {floor} to every sample. For short figures prefer the \
             batched cases."
        );
        warnings.push(Warning::new("costly-clock", message));
    }
    warnings
}

/// Refuses a median that says more about the clock than about the operation.
pub fn check_resolvable(median_interval_ns: f64, clock: &Clock) -> Result {
    let time = crate::term::units::time;
    let why = if median_interval_ns < 2.0 * clock.step_ns {
        format!("moves in steps of {}", time(clock.step_ns))
    } else if median_interval_ns < 1.5 * clock.floor_ns {
        format!("takes {} to read", time(clock.floor_ns))
    } else {
        return Ok(());
    };
    Err(Stop::Unsupported(format!(
        "too short to time with a clock that {why}; use a batched case or another --clock"
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn doubt(current: &str, available: &str, invariant: bool) -> Option<&'static str> {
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
        doubt_on_paper(&root, invariant)
    }

    #[test]
    fn either_the_cpu_or_the_kernel_must_vouch_and_the_kernel_must_not_object() {
        assert_eq!(doubt("ours", "ours hpet", false), None);
        assert_eq!(doubt("kvm-clock", "kvm-clock ours", true), None);
        assert!(
            doubt("kvm-clock", "kvm-clock ours", false)
                .unwrap()
                .contains("constant")
        );
        assert!(
            doubt("hpet", "hpet acpi_pm", true)
                .unwrap()
                .contains("rejected")
        );
    }

    #[test]
    fn skew_in_either_direction_is_seen() {
        let cpu = cpus::affinity(0).unwrap()[0];
        for skew in [0, 1000, -1000] {
            let time = AtomicI64::new(0);
            let read = |side| time.fetch_add(10, Relaxed) + skew * i64::from(side);
            assert_eq!(counters_agree(cpu, read), Ok(skew == 0));
        }
    }

    #[test]
    fn a_median_near_the_step_or_the_floor_gives_a_reason() {
        let clock = |floor_ns, step_ns| Clock {
            floor_ns,
            step_ns,
            ..Clock::default()
        };
        assert_eq!(check_resolvable(130.0, &clock(16.0, 40.0)), Ok(()));
        assert!(
            check_resolvable(0.0, &clock(5.0, 4e6))
                .unwrap_err()
                .reason()
                .contains("steps of 4.00 ms")
        );
        assert!(
            check_resolvable(1300.0, &clock(1200.0, 70.0))
                .unwrap_err()
                .reason()
                .contains("to read")
        );
        assert_eq!(warnings(&clock(16.0, 40.0))[0].code, "coarse-clock");
        assert!(warnings(&clock(30.0, 10.0)).is_empty());
    }
}
