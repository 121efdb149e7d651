//! A culprit, in words.

use super::advice::Advice;
use crate::analyse::findings::evidence::Blamed;
use latfloor::term::causes::title;
use latfloor::term::units::{percent, plural, time};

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
    text += &format!(", which is {} of that CPU", percent(blamed.share()));
    if let Some(ns) = blamed.longest_ns {
        text += &format!(", and held it for up to {}", time(ns));
    }
    text + if cause.inferred {
        ". Its name is inferred from the kernel's counters."
    } else {
        "."
    }
}

pub fn task(blamed: &Blamed) -> Advice {
    let cause = &blamed.cause;
    Advice::measured(
        format!(
            "Stop {}, or move it off CPU {}",
            title(&cause.culprit),
            cause.cpu
        ),
        evidence(blamed),
    )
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
