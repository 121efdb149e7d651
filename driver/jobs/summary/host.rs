//! A machine's facts.

use super::background::{self, Background};
use crate::output::report::{Form, Report};
use crate::refusal::Checked;
use latfloor::record::{Host, UNKNOWN, list_or_none};
use latfloor::system::{host, placement::Machine, settings};
use latfloor::term::document::Document;
use latfloor::term::summary::machine;
use latfloor::term::units::{percent, thousands};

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

fn or_unknown<T>(fact: Option<T>, show: impl Fn(T) -> String) -> String {
    fact.map_or(UNKNOWN.into(), show)
}

fn boot_parameters(host: &Host) -> String {
    let word = |(name, value): (&String, &String)| match value.as_str() {
        "" => name.clone(),
        _ => format!("{name}={value}"),
    };
    match &host.boot_parameters {
        None => UNKNOWN.into(),
        Some(all) if all.is_empty() => "none that affect latency".into(),
        Some(all) => Vec::from_iter(all.iter().map(word)).join(" "),
    }
}

pub fn describe(host: &Host) -> Document {
    let mut document = Document::default();

    let parameters = boot_parameters(host);
    let facts = host.facts().into_iter();
    let facts = facts.chain([("boot_parameters", parameters.as_str())]);
    document.heading("Machine");
    document.facts(facts.map(|(key, value)| (title(key), value)));

    if !host.settings.is_empty() {
        let settings = host.settings.iter().map(|(key, value)| (title(key), value));
        let options = or_unknown(host.kernel_options.as_deref(), list_or_none);
        document.heading("What else may be in the way");
        document.facts(settings.chain([("costly build options".into(), &options)]));
    }

    document.heading("Vulnerabilities, in the kernel's words");
    if host.vulnerabilities.is_empty() {
        document.paragraph(UNKNOWN);
    } else {
        document.facts(&host.vulnerabilities);
    }

    let process = &host.process;
    let speculation = process.speculation.iter();
    let speculation = speculation.map(|(name, state)| (format!("{name} mitigation"), state));
    let nice = or_unknown(process.nice, |nice| nice.to_string());
    let preloaded = or_unknown(process.preloaded.as_deref(), list_or_none);
    document.heading("The measuring process");
    document.facts(speculation.chain([
        ("seccomp".into(), &process.seccomp),
        ("scheduling policy".into(), &process.policy),
        ("nice".into(), &nice),
        ("preloaded".into(), &preloaded),
    ]));
    document
}

/// This machine, and a second of what it does in the background.
#[derive(serde::Serialize)]
pub struct HostReport {
    #[serde(flatten)]
    host: Host,
    background: Background,
}

impl HostReport {
    pub fn read() -> Checked<Self> {
        let cpu = Machine::this().place(None, None)?.cpu;
        let mut host = host::read(cpu);
        settings::add_to(&mut host, cpu);

        let background = background::sample();
        Ok(Self { host, background })
    }
}

impl Report for HostReport {
    fn title(&self) -> (&'static str, String) {
        ("Machine", machine(&self.host))
    }

    fn document(&self, _: Form) -> Document {
        let background = &self.background;
        let rate = |rate| {
            or_unknown(rate, |rate: f64| {
                thousands(rate.round() as u64) + " a second"
            })
        };
        let syscalls = match &background.syscalls_reason {
            Some(why) => format!("{UNKNOWN} ({why})"),
            None => rate(background.syscalls_per_s),
        };
        let steal = or_unknown(background.steal_percent, |steal| percent(steal / 100.0));

        let mut document = describe(&self.host);
        document.heading("In the background, over one second");
        document.facts([
            ("context switches", rate(background.context_switches_per_s)),
            ("interrupts", rate(background.interrupts_per_s)),
            ("system calls", syscalls),
            ("steal", steal),
        ]);
        document
    }
}
