//! A machine's facts.

use crate::measure::background::Background;
use latfloor::record::{Host, UNKNOWN};
use latfloor::term::document::Document;
use latfloor::term::units::{list_or_none, percent, thousands};

fn title(key: &str) -> String {
    let title = match key {
        "cpu" => "CPU",
        "cpu_id" => "CPU identity",
        "arch" => "architecture",
        "smt" => "SMT control",
        "l2_cache" => "L2 cache",
        "clocksource" => "clock source",
        "isolated" => "isolated CPUs",
        "nohz_full" => "tickless CPUs",
        "cpu_quota" => "CPU quota",
        "io_limits" => "I/O limits",
        "ksm" => "KSM",
        "numa_balancing" => "NUMA balancing",
        "tick_hz" => "ticks a second",
        other => other,
    };
    title.replace('_', " ")
}

pub fn describe(host: &Host) -> Document {
    let mut document = Document::default();
    let parameters = host
        .boot_parameters
        .as_ref()
        .map_or(UNKNOWN.into(), |parameters| {
            let words = parameters.iter().map(|(name, value)| {
                if value.is_empty() {
                    name.clone()
                } else {
                    format!("{name}={value}")
                }
            });
            words
                .reduce(|all, word| format!("{all} {word}"))
                .unwrap_or("none that affect latency".into())
        });
    document.heading("Machine");
    document.facts(
        host.facts()
            .into_iter()
            .map(|(key, value)| (title(key), value))
            .chain([("boot parameters".into(), parameters.as_str())]),
    );
    if !host.settings.is_empty() {
        let options = host
            .kernel_options
            .as_deref()
            .map_or(UNKNOWN.into(), list_or_none);
        document.heading("What else may be in the way");
        document.facts(
            host.settings
                .iter()
                .map(|(key, value)| (title(key), value))
                .chain([("costly build options".into(), &options)]),
        );
    }

    document.heading("Vulnerabilities, in the kernel's words");
    if host.vulnerabilities.is_empty() {
        document.paragraph(UNKNOWN);
    } else {
        document.facts(&host.vulnerabilities);
    }
    let process = &host.process;
    let speculation = process
        .speculation
        .iter()
        .map(|(name, state)| (format!("{name} mitigation"), state.clone()));
    let nice = process.nice.map_or(UNKNOWN.into(), |nice| nice.to_string());
    let preloaded = process
        .preloaded
        .as_deref()
        .map_or(UNKNOWN.into(), list_or_none);
    document.heading("The measuring process");
    document.facts(speculation.chain([
        ("seccomp".into(), process.seccomp.clone()),
        ("scheduling policy".into(), process.policy.clone()),
        ("nice".into(), nice),
        ("preloaded".into(), preloaded),
    ]));
    document
}

pub fn background(background: &Background) -> Document {
    let rate = |rate: Option<f64>| {
        rate.map_or(UNKNOWN.into(), |rate| {
            format!("{} a second", thousands(rate.round() as u64))
        })
    };
    let syscalls = background.syscalls_reason.as_ref().map_or_else(
        || rate(background.syscalls_per_s),
        |why| format!("{UNKNOWN} ({why})"),
    );
    let mut document = Document::default();
    document.heading("In the background, over one second");
    document.facts([
        ("context switches", rate(background.context_switches_per_s)),
        ("interrupts", rate(background.interrupts_per_s)),
        ("system calls", syscalls),
        (
            "steal",
            background
                .steal_percent
                .map_or(UNKNOWN.into(), |steal| percent(steal / 100.0)),
        ),
    ]);
    document
}
