//! All that a record says of its machine and its set-up, as keys and values that can be compared.

use latfloor::record::{OFF_IN_FTRACE, Record, Setting, list_or_none};
use latfloor::system::cpus::format_list;
use std::collections::BTreeMap;

pub type Facts = BTreeMap<String, String>;

fn digest(digest: String) -> String {
    format!("digest {digest}")
}

/// The load that the run was measured beside, and the program that it ran under.
pub fn conditions(record: &Record) -> impl Iterator<Item = String> {
    let beside = record.load().map(|load| format!("beside a {load} load"));
    let wrapper = record.run.iter().flat_map(|run| &run.wrapper);
    beside
        .into_iter()
        .chain(wrapper.map(|wrapper| format!("under {wrapper}")))
}

pub fn of(record: &Record) -> Facts {
    let host = &record.host;
    let process = &host.process;
    let mut facts = Facts::new();
    let mut add = |key: &str, value: &str| _ = facts.insert(key.into(), value.into());

    for (key, value) in host.facts() {
        add(key, value);
    }
    for (group, values) in [
        ("vulnerabilities", &host.vulnerabilities),
        ("settings", &host.settings),
        ("process.speculation", &process.speculation),
        ("process.inherited", &process.inherited),
    ] {
        for (name, value) in values {
            add(&format!("{group}.{name}"), value);
        }
    }
    // Earlier releases saw no more than ftrace either.
    if host.setting(Setting::SyscallTracepoints) == Some("off") {
        add("settings.syscall_tracepoints", OFF_IN_FTRACE);
    }
    for (name, value) in host.boot_parameters.iter().flatten() {
        add(
            &format!("boot_parameters.{name}"),
            if value.is_empty() { "set" } else { value },
        );
    }
    for name in host.kernel_options.iter().flatten() {
        add(&format!("kernel_options.{name}"), "set");
    }

    add("process.seccomp", &process.seccomp);
    add("process.policy", &process.policy);
    if let Some(libraries) = &process.preloaded {
        add("process.preloaded", &list_or_none(libraries));
    }
    if let Some(nice) = process.nice {
        add("process.nice", &nice.to_string());
    }
    if !record.clock.source.is_empty() {
        add("clock.source", &record.clock.source);
    }
    if let Some(placement) = record.placement {
        let peer = placement
            .peer_cpu
            .map_or("none".into(), |cpu| cpu.to_string());
        add("placement", &format!("CPU {}, peer {peer}", placement.cpu));
    }

    let run = record.run.clone().unwrap_or_default();
    add("load", run.load.as_deref().unwrap_or("none"));
    add("wrapper", run.wrapper.as_deref().unwrap_or("none"));
    if let Some(load) = record.cases.iter().find_map(|case| case.load.as_ref()) {
        add("load.cpus", &format_list(&load.cpus));
    }
    if let Some(arguments) = run.wrapper_arguments {
        add("wrapper.arguments", &digest(arguments));
    }
    if run.pairing.is_some() {
        add(
            "build.folder",
            &run.probes_folder.map_or("latfloor's own".into(), digest),
        );
    }
    if let Some(build) = &record.build {
        let parts = [
            &build.version,
            &build.compiler,
            &build.target,
            &build.profile,
            &build.linkage,
        ];
        add("build", &parts.map(String::as_str).join(", "));
        if let Some(compiler) = &build.references {
            add("build.references", compiler);
        }
    }

    facts.remove("boot_id");
    facts
}
