//! What every operation of some kind pays, as the figures of a few cases show it.

use super::finding::Finding;
use crate::figure::lookup::{alike, measured};
use crate::jobs::mitigations::{self, estimate::CostEstimate};
use crate::machine::mitigations::running::worth_a_boot;
use crate::machine::mitigations::words::title;
use latfloor::record::{Host, Hypervisor, Record, Setting, UNKNOWN};
use latfloor::system::scheduling::DEFAULT_TIMER_SLACK_NS;
use latfloor::term::units::time;

pub fn timer_slack(record: &Record) -> Option<Finding> {
    let ([default, tight], basis) = alike(record, ["sleep/default", "sleep/tight"])?;
    let settings = &measured(record, "sleep/default")?.settings;
    let slack = settings.get("timer_slack_ns").and_then(|ns| ns.as_f64());
    let slack = slack.unwrap_or(DEFAULT_TIMER_SLACK_NS as f64);
    let saved = default - tight;
    // Real-time threads get no slack, so any difference is something else.
    if slack <= 0.0 || saved <= 0.1 * slack {
        return None;
    }

    let mut evidence = format!(
        "A sleep ends {} late, and {} of that is timer slack, by which the kernel may delay a timer.",
        time(default),
        time(slack.min(saved))
    );
    if saved - slack > 0.02 * slack {
        evidence += &format!(
            " Without the slack it is another {} sooner, which suggests that the longer sleep lets the CPU idle more deeply.",
            time(saved - slack)
        );
    }
    let rest = match record.host.runs_on() {
        Hypervisor::Absent => "idle states",
        Hypervisor::Unknown => "what lies under it",
        Hypervisor::Emulator | Hypervisor::Named(_) => "the hypervisor",
    };
    evidence += &format!(
        " The remaining {} goes to the kernel and {rest}.",
        time(tight)
    );

    let action = "Lower the timer slack in your program, with prctl(PR_SET_TIMERSLACK, 1)";
    Some(Finding::new("timer-slack", action, &evidence).saving(saved, basis, "sleep"))
}

/// A sentence for a guest in which every wake has to go through the host's scheduler, and otherwise nothing.
fn lack_of_polling(host: &Host) -> &'static str {
    if host.idle_driver != "haltpoll" || host.setting(Setting::HaltPolling) != Some("off") {
        return "";
    }
    " An idle CPU halts at once here, because guest_halt_poll_ns is 0 and the haltpoll driver asks the host \
     not to poll either. Booting with haltpoll.guest_halt_poll_ns=200000 may shorten a wake that comes soon (untested)."
}

/// What may slow a CPU that has been idle for long. A guest's own idle states are only a part of that.
fn depth_of_idling(host: &Host) -> String {
    let states = host.setting(Setting::IdleStates);
    let states = states.filter(|states| states.contains(',') && host.idle_driver != "haltpoll");
    match (states, host.runs_on()) {
        (Some(states), Hypervisor::Absent) => format!("the idle states ({states})"),
        (Some(states), _) => format!("the idle states ({states}), or those of the host"),
        (None, Hypervisor::Absent) => "deep idle states".into(),
        (None, _) if !lack_of_polling(host).is_empty() => "the host's idle states".into(),
        (None, _) => "deep idle states or the end of halt polling".into(),
    }
}

pub fn blocking(record: &Record) -> Option<Finding> {
    let ([blocking, spinning], basis) = alike(record, ["tcp/blocking", "tcp/spinning"])?;
    let saved = blocking - spinning;

    let action = "Busy-poll your sockets, if you can spare the CPUs";
    let evidence = format!(
        "Blocking adds {} to a loopback round trip: {} against {} spinning. Spinning keeps both \
         CPUs fully busy, even while nothing arrives.{}",
        time(saved),
        time(blocking),
        time(spinning),
        lack_of_polling(&record.host)
    );
    (blocking > spinning * 1.1).then(|| {
        Finding::new("blocking-cost", action, &evidence).saving(saved, basis, "round trip")
    })
}

pub fn idle_wake(record: &Record) -> Option<Finding> {
    let ([idle, local], basis) = alike(record, ["wake/idle", "wake/futex"])?;
    let beside = |id| alike(record, ["wake/idle", "wake/futex", id]).map(|([.., ns], _)| ns);

    let mut evidence = format!(
        "Waking a thread on an idle CPU takes {}, which is {} more than on the same CPU.",
        time(idle),
        time(idle - local)
    );
    if let Some(ns) = beside("wake/spin") {
        evidence += &format!(" A spinning thread would need only {}.", time(ns));
    }
    if let Some(ns) = beside("wake/futex-cross").filter(|ns| idle > 1.5 * ns) {
        let why = depth_of_idling(&record.host);
        evidence += &format!(
            " A CPU that has only just gone idle takes {}, so the rest is probably {why}. To see what \
             keeping it awake would save, run latfloor explain awake.",
            time(ns)
        );
    }
    evidence += lack_of_polling(&record.host);

    let action = "Keep threads that wake each other on one CPU";
    (idle > local * 1.1).then(|| {
        Finding::new("idle-wake", action, &evidence).saving(
            idle - local,
            basis,
            "wake of an idle CPU",
        )
    })
}

pub fn slow_clock(record: &Record) -> Option<Finding> {
    let ([usual, syscall], _) = alike(record, ["clock/vdso", "clock/syscall"])?;
    let source = match record.host.clocksource.as_str() {
        UNKNOWN => String::new(),
        source => format!(" ({source})"),
    };

    let action = "Boot with another clocksource=";
    let evidence = format!(
        "clock_gettime takes {}, and {} as a system call, which suggests that the clock \
         source{source} is off the fast path. The kernel's log says why.",
        time(usual),
        time(syscall)
    );
    (usual > 0.8 * syscall)
        .then(|| Finding::untested("slow-clock", action, &evidence).with_effect(usual))
}

/// With one level of virtualisation, a VM exit takes 1 to 3 µs when the host has its mitigations
/// on. Each exit of a nested guest takes several of those.
pub fn nesting(record: &Record) -> Option<Finding> {
    let ([exit], _) = alike(record, ["vmexit/cpuid"])?;

    let action = "Use a guest that runs on the hardware";
    let evidence = format!(
        "Leaving the guest takes {}, where one level of virtualisation needs 1 to 3 µs. That \
         suggests nested virtualisation, which slows every timer and cross-CPU wake.",
        time(exit)
    );
    (exit > 5000.0)
        .then(|| Finding::untested("nested-virtualization", action, &evidence).with_effect(exit))
}

pub fn mitigations(record: &Record) -> Option<Finding> {
    let estimate = CostEstimate::of(record);
    let paid = worth_a_boot(&record.host).into_iter();
    let titles = Vec::from_iter(paid.map(|running| title(running.mechanism)));
    let getpid = mitigations::view::getpid(&estimate).filter(|_| !titles.is_empty())?;

    let action = "Measure what the CPU mitigations cost, with latfloor boots";
    let evidence = format!("The kernel runs {}. {getpid}", titles.join(", "));
    Some(Finding::new("mitigations", action, &evidence).with_effect(estimate.explained_ns()))
}
