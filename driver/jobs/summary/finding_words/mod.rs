//! Findings in words.

mod advice;
mod culprits;
pub mod settings;
mod stalls;
#[cfg(test)]
mod tests;
mod witnessed;

use super::findings;
use super::findings::Finding;
use crate::jobs::mitigations::estimate::CostEstimate;
pub use advice::{Advice, Worded};
use latfloor::record::{Host, Hypervisor, Record, Setting, UNKNOWN};
use latfloor::term::document::Document;
use latfloor::term::units::{percent, plural, time};

/// The lasting costs and the causes of stalls, each under its own heading.
pub fn lists(findings: &[Worded]) -> Document {
    let mut document = Document::default();
    for (heading, stalls) in [
        ("What slows every operation", false),
        ("What causes stalls", true),
    ] {
        let of_kind = findings.iter().filter(|finding| finding.stalls == stalls);
        document.list(heading, of_kind.map(|finding| finding.message.clone()));
    }
    document
}

pub fn of(record: &Record) -> Vec<Worded> {
    let word = |finding: &Finding| Worded {
        stalls: finding.is_of_stalls(),
        gain: gain(finding),
        ..advice(finding, &record.host).worded(finding.into(), finding.effect_ns())
    };
    findings::of(record).iter().map(word).collect()
}

fn gain(finding: &Finding) -> Option<String> {
    let operation = match finding {
        Finding::TimerSlack { .. } => "sleep",
        Finding::BlockingCost { .. } => "round trip",
        Finding::IdleWake { .. } => "wake",
        Finding::BusyTask(blamed)
        | Finding::DeviceInterrupts(blamed)
        | Finding::FrequentInterrupts(blamed) => {
            return Some(format!("It takes {} of a CPU.", percent(blamed.share())));
        }
        _ => return None,
    };
    Some(format!(
        "That saves about {} per {operation}.",
        time(finding.effect_ns()?)
    ))
}

fn advice(finding: &Finding, host: &Host) -> Advice {
    match finding {
        &Finding::TimerSlack {
            default,
            tight,
            slack,
        } => timer_slack(default, tight, slack, host),
        &Finding::BlockingCost { blocking, spinning } => blocking_cost(blocking, spinning),
        &Finding::IdleWake {
            idle,
            local,
            cache_line,
            recently_idle,
        } => idle_wake(idle, local, cache_line, recently_idle, host),
        Finding::MachineStalls(seen) | Finding::CpuStalls(seen) => stalls::advice(seen, host),
        Finding::BusyTask(blamed) => culprits::task(blamed, host),
        Finding::DeviceInterrupts(blamed) => culprits::device(blamed),
        Finding::FrequentInterrupts(blamed) => culprits::interrupts(blamed),
        Finding::BusyDisk(disk) => culprits::disk(disk),
        Finding::Firewall(slow) | Finding::PacketSteering(slow) => settings::loopback(slow),
        Finding::SyscallHooks {
            hooks,
            getpid,
            getpid_cycles,
        } => settings::syscall_hooks(hooks, *getpid, *getpid_cycles),
        Finding::DebugKernel { options } => settings::debug_kernel(options),
        Finding::IneffectiveParameters { names } => settings::ineffective_parameters(names),
        Finding::IoLimit { limits, sync } => settings::io_limit(limits, *sync),
        Finding::Mitigations(estimate) => mitigations(estimate),
        &Finding::Steal { stolen, run } => steal(stolen, run),
        &Finding::Throttling { periods, held, run } => throttling(periods, held, run),
        &Finding::SlowClock { usual, syscall } => slow_clock(usual, syscall, host),
        &Finding::NestedVirtualization { exit } => nesting(exit),
        Finding::Neighbour {
            share,
            peer_share,
            cost,
            beside_load,
        } => witnessed::neighbour(*share, *peer_share, cost.as_ref(), *beside_load, host),
        &Finding::NoEmptyCore { beside_load } => witnessed::no_empty_core(beside_load),
        &Finding::Frequency {
            low,
            high,
            has_cycles,
        } => witnessed::frequency(low, high, has_cycles, host),
        Finding::CoreToCoreLatency { latencies, cost } => {
            witnessed::core_to_core_latency(latencies, cost.as_ref(), host)
        }
        &Finding::HiddenSiblings { share } => witnessed::hidden_siblings(share),
        Finding::NoisyRun {
            noisy,
            cases,
            witnessed,
        } => witnessed::noise(noisy, *cases, *witnessed),
    }
}

fn mitigations(estimate: &CostEstimate) -> Advice {
    let paid = estimate
        .all
        .iter()
        .filter(|priced| priced.running.is_worth_a_boot());
    let titles: Vec<String> = paid
        .map(|priced| crate::machine::mitigations::words::title(priced.running.mechanism).into())
        .collect();
    let getpid = crate::jobs::mitigations::view::getpid(estimate).unwrap_or_default();
    Advice::next_step(
        "Measure what the CPU mitigations cost, with latfloor boots",
        format!("The kernel runs {}. {getpid}", titles.join(", ")),
    )
}

fn steal(stolen: f64, run: f64) -> Advice {
    let evidence = format!(
        "The host kept each measuring CPU waiting for {} of the {} run ({} steal), which \
         lengthens every tail.",
        time(stolen),
        time(run),
        percent(stolen / run)
    );
    Advice::untested("Use dedicated CPUs or a quieter host", evidence)
}

fn throttling(periods: Option<u64>, held: Option<f64>, run: f64) -> Advice {
    let quota = match periods {
        Some(periods) => format!("The quota stopped the run {}", plural(periods, "time")),
        None => "A quota on a cgroup above this container stopped the run".into(),
    };
    let held = held.map(|ns| {
        format!(
            ", and held each CPU back for about {} of its {}",
            time(ns),
            time(run)
        )
    });
    let evidence = format!(
        "{quota}{}. Any sample that it hit shows the quota, and not the machine.",
        held.unwrap_or_default()
    );
    Advice::measured("Lift the CPU quota, or use a cpuset", evidence)
}

fn slow_clock(usual: f64, syscall: f64, host: &Host) -> Advice {
    let source = match host.clocksource.as_str() {
        UNKNOWN => String::new(),
        source => format!(" ({source})"),
    };
    let evidence = format!(
        "clock_gettime takes {}, and {} as a system call, which suggests that the clock \
         source{source} is off the fast path. The kernel's log says why.",
        time(usual),
        time(syscall)
    );
    Advice::untested("Boot with another clocksource=", evidence)
}

fn nesting(exit: f64) -> Advice {
    let evidence = format!(
        "Leaving the guest takes {}, where one level of virtualisation needs 1 to 3 µs. That \
         suggests nested virtualisation, which slows every timer and cross-CPU wake.",
        time(exit)
    );
    Advice::untested("Use a guest that runs on the hardware", evidence)
}

fn timer_slack(default: f64, tight: f64, slack: f64, host: &Host) -> Advice {
    let rest = match host.runs_on() {
        Hypervisor::Absent => "the kernel and idle states",
        Hypervisor::Unknown => "the kernel and what lies under it",
        Hypervisor::Emulator | Hypervisor::Named(_) => "the kernel and the hypervisor",
    };
    let beyond = default - tight - slack;
    let longer = if beyond > 0.02 * slack {
        format!(
            " Without the slack it is another {} sooner, which suggests that the longer sleep lets the CPU idle more deeply.",
            time(beyond)
        )
    } else {
        String::new()
    };
    let evidence = format!(
        "A sleep ends {} late, and {} of that is timer slack, by which the kernel may delay a timer.{longer} The remaining {} goes to {rest}.",
        time(default),
        time(slack.min(default - tight)),
        time(tight)
    );
    Advice::measured(
        "Lower the timer slack in your program, with prctl(PR_SET_TIMERSLACK, 1)",
        evidence,
    )
}

fn blocking_cost(blocking: f64, spinning: f64) -> Advice {
    let evidence = format!(
        "Blocking adds {} to a loopback round trip: {} against {} spinning. Spinning keeps both \
         CPUs fully busy, even while nothing arrives.",
        time(blocking - spinning),
        time(blocking),
        time(spinning)
    );
    Advice::measured(
        "Busy-poll your sockets, if you can spare the CPUs",
        evidence,
    )
}

fn idle_wake(
    idle: f64,
    local: f64,
    cache_line: Option<f64>,
    recently_idle: Option<f64>,
    host: &Host,
) -> Advice {
    let mut evidence = format!(
        "Waking a thread on an idle CPU takes {}, which is {} more than on the same CPU",
        time(idle),
        time(idle - local)
    );
    if let Some(ns) = cache_line {
        evidence += &format!(". A spinning thread would need only {}", time(ns));
    }
    if let Some(ns) = recently_idle {
        let why = match host
            .setting(Setting::IdleStates)
            .filter(|states| states.contains(','))
        {
            Some(states) => format!("the idle states ({states})"),
            None => "deep idle states or the end of halt polling".into(),
        };
        evidence += &format!(
            ". A CPU that has only just gone idle takes {}, so the rest is probably {why}. To see what \
             keeping it awake would save, run latfloor explain awake",
            time(ns)
        );
    }
    Advice::measured(
        "Keep threads that wake each other on one CPU",
        evidence + ".",
    )
}
