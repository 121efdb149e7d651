//! All that a record says of its machine and its set-up, as keys and values that can be compared.

use latfloor::record::Record;
use latfloor::system::cpus::format_list;
use std::collections::BTreeMap;

pub type Facts = BTreeMap<String, String>;

pub fn of(record: &Record) -> Facts {
    let host = &record.host;
    let mut facts: Facts = host
        .facts()
        .into_iter()
        .map(|(key, value)| (key.into(), value.into()))
        .collect();
    facts.remove("boot_id");
    let mut add = |key: &str, value: &str| _ = facts.insert(key.into(), value.into());
    for (name, words) in host.vulnerabilities.iter() {
        add(&format!("vulnerabilities.{name}"), words);
    }
    for (name, state) in host.process.speculation.iter() {
        add(&format!("process.speculation.{name}"), state);
    }
    for (name, value) in host.boot_parameters.iter().flatten() {
        add(
            &format!("boot_parameters.{name}"),
            if value.is_empty() { "set" } else { value },
        );
    }
    for (name, value) in &host.settings {
        add(&format!("settings.{name}"), value);
    }
    for name in host.kernel_options.iter().flatten() {
        add(&format!("kernel_options.{name}"), "set");
    }
    for (name, value) in &host.process.inherited {
        add(&format!("process.inherited.{name}"), value);
    }
    add("process.seccomp", &host.process.seccomp);
    if let Some(libraries) = &host.process.preloaded {
        let list = libraries.join(", ");
        add(
            "process.preloaded",
            if libraries.is_empty() { "none" } else { &list },
        );
    }
    add("process.policy", &host.process.policy);
    if let Some(nice) = host.process.nice {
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
    add(
        "load",
        record
            .run
            .as_ref()
            .and_then(|run| run.load.as_deref())
            .unwrap_or("none"),
    );
    if let Some(load) = record.cases.iter().find_map(|case| case.load.as_ref()) {
        add("load.cpus", &format_list(&load.cpus));
    }
    add(
        "wrapper",
        record
            .run
            .as_ref()
            .and_then(|run| run.wrapper.as_deref())
            .unwrap_or("none"),
    );
    if let Some(run) = &record.run {
        if let Some(digest) = &run.wrapper_arguments {
            add("wrapper.arguments", &format!("digest {digest}"));
        }
        if run.pairing.is_some() {
            let other = run
                .probes_folder
                .as_ref()
                .map(|digest| format!("digest {digest}"));
            add("build.folder", other.as_deref().unwrap_or("latfloor's own"));
        }
    }
    if let Some(build) = &record.build {
        add(
            "build",
            &format!(
                "{}, {}, {}, {}, {}",
                build.version, build.compiler, build.target, build.profile, build.linkage
            ),
        );
        if let Some(compiler) = &build.references {
            add("build.references", compiler);
        }
    }
    facts
}
