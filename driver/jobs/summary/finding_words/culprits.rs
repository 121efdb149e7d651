//! A culprit, in words.

use super::advice::Advice;
use crate::jobs::summary::findings::evidence::{Blamed, BusyDisk};
use latfloor::record::Host;
use latfloor::system::cpus::format_list;
use latfloor::system::interrupts::{ALL_TIMERS, FUNCTION_CALLS};
use latfloor::term::causes::title;
use latfloor::term::units::{number, percent, plural, thousands, time};

fn evidence(blamed: &Blamed) -> String {
    let cause = &blamed.cause;
    let mut text = match cause.period_ns {
        Some(period_ns) => format!(
            "It takes {} every {}",
            time(blamed.turn_ns()),
            time(period_ns)
        ),
        None => format!(
            "It came {} in {}",
            plural(cause.count, "time"),
            time(blamed.observed_ns)
        ),
    };
    text += &format!(
        ", which is {} of CPU {}",
        percent(blamed.share()),
        cause.cpu
    );
    if let Some(ns) = blamed.longest_ns {
        text += &format!(", and held it for up to {}", time(ns));
    }
    text + if cause.inferred {
        ". Its name is inferred from the kernel's counters."
    } else {
        "."
    }
}

fn cpus(blamed: &Blamed) -> String {
    let noun = if blamed.cpus.len() == 1 {
        "CPU"
    } else {
        "CPUs"
    };
    format!("{noun} {}", format_list(&blamed.cpus))
}

pub fn task(blamed: &Blamed, host: &Host) -> Advice {
    let name = title(&blamed.cause.culprit);
    let machines_cpus = host
        .topology
        .split(' ')
        .next()
        .and_then(|count| count.parse::<usize>().ok());
    let has_room = machines_cpus.is_none_or(|count| count > blamed.cpus.len());

    let action = match (blamed.cause.culprit.is_kernel_thread(), has_room) {
        (false, true) => format!("Stop {name}, or move it off {}", cpus(blamed)),
        (false, false) => format!("Stop {name}, which runs on every CPU"),
        // A kernel thread can't be stopped, and works for something else.
        (true, _) => {
            return Advice::next_step(format!("Find what keeps {name} busy"), evidence(blamed));
        }
    };
    Advice::measured(action, evidence(blamed))
}

pub fn interrupts(blamed: &Blamed) -> Advice {
    let cause = &blamed.cause;
    let name = title(&cause.culprit);
    let (action, source) = match (&cause.sender, cause.culprit.name.as_str()) {
        (Some(sender), _) => (
            format!(
                "Stop {}, which keeps interrupting {}",
                title(sender),
                cpus(blamed)
            ),
            format!(" {} sent most of them, from another CPU.", title(sender)),
        ),
        (None, FUNCTION_CALLS) => (
            format!("Find what keeps interrupting {}", cpus(blamed)),
            " Other CPUs send these to flush a TLB, to wake a task or to read a counter. With \
             tracepoints, on Linux 6.5 or later, latfloor names a sender of most of them."
                .into(),
        ),
        (None, ALL_TIMERS) => (
            format!("Find what sets timers on {}", cpus(blamed)),
            " That is more than the kernel's tick explains. A profiler or a program with short \
             timers could be the cause."
                .into(),
        ),
        (None, _) => (
            format!("Keep your work off {}", cpus(blamed)),
            String::new(),
        ),
    };
    let rate = cause.count as f64 / blamed.observed_ns * 1e9;
    let evidence = format!(
        "CPU {} lost {} of its time to {name}, {} times a second.{source}",
        cause.cpu,
        percent(blamed.share()),
        thousands(rate.round() as u64)
    );
    Advice::untested(action, evidence)
}

pub fn disk(disk: &BusyDisk) -> Advice {
    let rate = number(disk.bytes_a_second / 1e6);
    let traffic = if disk.is_of_this_disk {
        format!("the disk moved about {rate} MB a second for something else")
    } else {
        format!("other programs wrote about {rate} MB a second, to this disk or another")
    };
    let mut evidence = format!(
        "While {} ran, {traffic}. A sync took {} typically, and up to {}.",
        disk.case,
        time(disk.p50),
        time(disk.slowest)
    );
    if let Some(share) = disk.pressure {
        evidence += &format!(
            " Tasks were waiting for I/O {} of that time.",
            percent(share)
        );
    }

    let Some(writer) = disk.writer.as_ref().map(title) else {
        evidence += " No program that could be seen wrote that much. It may be a reader, another \
                     user's or container's program, or the kernel writing back earlier data.";
        return Advice::untested("Find what else is using the disk", evidence);
    };
    evidence +=
        &format!(" The largest writer was {writer}, counting the programs that it started.");
    let action = if disk.is_of_this_disk {
        format!("Keep {writer} off the disk that you sync to")
    } else {
        format!("Check whether {writer} writes to the disk that you sync to")
    };
    Advice::untested(action, evidence)
}

pub fn device(blamed: &Blamed) -> Advice {
    let cause = &blamed.cause;
    let action = format!(
        "Keep your work off CPU {}, or move the interrupt {}",
        cause.cpu, cause.culprit.name
    );
    let remedies = "latfloor explain cpu prices another CPU. Its smp_affinity_list moves it, \
                    unless the kernel manages it, as for most disks' queues.";
    Advice::measured(action, format!("{} {remedies}", evidence(blamed)))
}
