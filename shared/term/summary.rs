//! The sentences and small tables about a record that a probe and the driver both show.

use super::document::{Document, Table};
use super::units::{memory, number, percent, plural, thousands, time, time_or_dash};
use crate::record::{
    CPU_TIME_KEYS, Case, Host, Hypervisor, Kind, PEAK_MEMORY_KEY, Record, Stalls, UNKNOWN,
};
use crate::system::cpus::format_list;
use crate::system::speculation::State;
use crate::system::x86_cores;

/// `None` for a CPU that only borrows the numbers of Intel's or AMD's, as an emulated one does.
fn generation(host: &Host) -> Option<&'static str> {
    let is_of_maker = host.cpu.contains("Intel") || host.cpu.contains("AMD");
    if !is_of_maker || host.runs_on() == Hypervisor::Emulator {
        return None;
    }

    let number = |key| {
        let mut parts = host.cpu_id.split(", ");
        parts.find_map(|part| part.strip_prefix(key)?.parse().ok())
    };
    Some(x86_cores::generation(number("family ")?, number("model ")?)?.name)
}

/// Hypervisors write "Ice Lake" as "Icelake". The name must begin a word, since "Ryzen 5" is no "Zen 5".
fn has_name(model: &str, generation: &str) -> bool {
    let model = model.to_lowercase();
    let words = Vec::from_iter(model.split(|letter: char| !letter.is_alphanumeric()));
    generation.split(" or ").any(|name| {
        let name = name.to_lowercase().replace(' ', "");
        (0..words.len()).any(|first| words[first..].concat().starts_with(&name))
    })
}

/// The CPU's model with its generation, because clouds give several generations one model name.
pub fn cpu(host: &Host) -> String {
    if host.cpu == UNKNOWN {
        return "unknown CPU".into();
    }

    let model = ["(R)", "(TM)", " Processor", " CPU"]
        .iter()
        .fold(host.cpu.clone(), |model, noise| model.replace(noise, ""));
    match generation(host) {
        Some(name) if !has_name(&model, name) => format!("{model} ({name})"),
        _ => model,
    }
}

pub fn machine(host: &Host) -> String {
    let mut parts = vec![cpu(host)];
    parts.extend((host.topology != UNKNOWN).then(|| host.topology.clone()));
    match host.runs_on() {
        Hypervisor::Absent | Hypervisor::Unknown => {}
        hypervisor => parts.push(format!("under {hypervisor}")),
    }
    format!("{}, Linux {}", parts.join(", "), host.kernel)
}

pub fn header(record: &Record) -> Vec<(&'static str, String)> {
    let mut facts: Vec<_> = record
        .label
        .iter()
        .map(|label| ("label", label.clone()))
        .collect();
    facts.push(("machine", machine(&record.host)));
    // A command has CPUs of its own.
    let has_only_commands = !record.cases.is_empty() && record.cases.iter().all(Case::is_of_runs);
    if let Some(placement) = record.placement.filter(|_| !has_only_commands) {
        let isolated = if placement.isolated {
            " (isolated)"
        } else {
            ""
        };
        let peer = placement
            .peer_cpu
            .map_or("with no second CPU".into(), |cpu| {
                format!("and any second thread to CPU {cpu}")
            });
        let mut text = format!("to CPU {}{isolated}, {peer}", placement.cpu);
        if placement.peer_is_same_type == Some(false) {
            text += ", a core of another type";
        }
        if placement.peer_node.is_some() && placement.peer_node != placement.node {
            text += ", on another node";
        } else if placement.peer_shares_cache == Some(false) {
            text += ", with no cache in common";
        }
        facts.push(("pinned", text));
    }
    let clock = &record.clock;
    if clock.hz > 0 {
        let rate = clock.hz as f64 / 1e6;
        let overhead = time(clock.floor_ns);
        let step = time(clock.step_ns);
        facts.push((
            "clock",
            format!(
                "{} at {rate:.3} MHz, in steps of {step}; reading it adds {overhead} to every sample",
                clock.source
            ),
        ));
    }
    facts.extend(
        record
            .witnesses
            .as_ref()
            .map(|seen| ("core", super::floor::core(seen))),
    );
    facts.extend(mitigated(&record.host).map(|on| ("mitigated", on)));
    facts
}

/// The mitigations that the measuring process had on for itself, if any.
pub fn mitigated(host: &Host) -> Option<String> {
    let on = host
        .process
        .speculation
        .iter()
        .filter(|(_, state)| matches!(state.parse(), Ok(State::On | State::ForcedOn)));
    on.map(|(name, _)| name.clone())
        .reduce(|all, name| format!("{all}, {name}"))
}

/// Names the operation that one sample times.
pub fn per(case: &Case) -> String {
    if case.batch > 1 {
        format!(
            "{}, averaged over batches of {}",
            case.per,
            thousands(case.batch)
        )
    } else {
        case.per.clone()
    }
}

pub fn stalls(case: &Case, stalls: &Stalls) -> String {
    let threshold = time(stalls.threshold_ns);
    let mut text = match case.kind {
        Kind::Interruptions => format!("{} above {threshold}", plural(stalls.count, "stall")),
        Kind::Latency => format!(
            "{} of {} wakes were more than {threshold} late,",
            thousands(stalls.count),
            thousands(case.samples)
        ),
    };
    text += &format!(" in {}", time(stalls.observed_ns));
    if let Some(coincident) = stalls.coincident {
        text += &format!(" on CPUs {}", format_list(&case.cpus));
        if stalls.examined > 0 {
            let [together, all] = [coincident, stalls.examined].map(thousands);
            text += &format!("; {together} of {all} hit all of them at once");
        }
    }
    text
}

pub fn counts(case: &Case) -> Vec<String> {
    case.counts
        .iter()
        .map(|(name, count)| format!("{} {}", thousands(*count), name.replace('_', " ")))
        .collect()
}

/// The most memory that any one process of a command had, in any run.
pub fn peak_memory(case: &Case) -> Option<String> {
    case.usage.get(PEAK_MEMORY_KEY).copied().map(memory)
}

/// CPU time is one sum, because the kernel's split into user and system time is too rough to show
/// for short runs.
pub fn usage(case: &Case) -> Option<String> {
    let mut parts = Vec::from_iter(case.cpu_ns().map(|ns| format!("{} of CPU time", time(ns))));
    for (key, &value) in &case.usage {
        if value >= 0.01 && !CPU_TIME_KEYS.contains(&key.as_str()) && key != PEAK_MEMORY_KEY {
            let part = match key.strip_suffix("_ns") {
                Some(name) => format!("{} {name}", time(value)),
                None => format!("{} {key}", number(value)),
            };
            parts.push(part.replace('_', " "));
        }
    }
    (!parts.is_empty()).then(|| parts.join(", "))
}

/// The case's stalls, if a view of each CPU would say more than the case's own figures.
pub fn stalls_by_cpu(case: &Case) -> Option<&Stalls> {
    let stalls = case.stalls.as_ref()?;
    (stalls.per_cpu.len() > 1 || case.kind == Kind::Interruptions).then_some(stalls)
}

pub fn per_cpu(kind: Kind, stalls: &Stalls) -> Table {
    let mut columns = vec![">CPU", ">samples", ">p50", ">p99", ">max", ">above 1 ms"];
    if kind == Kind::Interruptions {
        columns.push("time lost");
    }
    let mut table = Table::new("Each CPU", &columns);
    for cpu in &stalls.per_cpu {
        let [p50, p99, max] = [cpu.ns.p50, cpu.ns.p99, cpu.ns.max].map(time_or_dash);
        let lost = cpu.lost_ns.map(|ns| {
            format!(
                "{} of {} ({})",
                time(ns),
                time(stalls.observed_ns),
                percent(ns / stalls.observed_ns.max(1.0))
            )
        });
        table.row(
            [
                cpu.cpu.to_string(),
                thousands(cpu.samples),
                p50,
                p99,
                max,
                thousands(cpu.stalls),
            ]
            .into_iter()
            .chain(lost),
        );
    }
    table
}

pub fn warnings(record: &Record, document: &mut Document) {
    document.list(
        "Warnings",
        record
            .warnings
            .iter()
            .map(|warning| warning.message.clone()),
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    fn host(model: &str, [family, number]: [u32; 2]) -> Host {
        Host {
            cpu: model.into(),
            cpu_id: format!("family {family}, model {number}, stepping 1"),
            ..Host::default()
        }
    }

    #[test]
    fn a_cpu_is_given_its_generation_once() {
        for (model, id, described) in [
            ("AMD EPYC", [25, 1], "AMD EPYC (Zen 3)"),
            ("AMD Ryzen 5 9600X", [26, 68], "AMD Ryzen 5 9600X (Zen 5)"),
            ("Intel(R) Xeon(R) CPU", [6, 106], "Intel Xeon (Ice Lake)"),
            ("Intel Xeon (Icelake)", [6, 106], "Intel Xeon (Icelake)"),
            ("Intel (Cascadelake)", [6, 85], "Intel (Cascadelake)"),
            ("Intel Xeon", [99, 1], "Intel Xeon"),
        ] {
            assert_eq!(cpu(&host(model, id)), described);
        }
    }

    #[test]
    fn an_emulated_cpu_has_no_generation() {
        let mut emulated = host("AMD EPYC", [25, 1]);
        emulated.hypervisor = Hypervisor::Emulator.to_string();
        assert_eq!(cpu(&emulated), "AMD EPYC");
        assert_eq!(cpu(&host("VirtualApple", [6, 142])), "VirtualApple");
    }
}
