//! What differs between the two sides' machines, and whether that spoils the comparison.

use latfloor::cpus::format_list;
use latfloor::record::{Record, UNKNOWN, Warning};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Protection {
    NotAffected,
    Mitigated,
    Vulnerable,
    Unknown,
}

/// Goes by the start of the kernel's words: what follows may well say "Vulnerable" of one variant.
pub fn protection(words: &str) -> Protection {
    match words.trim_start_matches("KVM: ") {
        words if words.starts_with("Not affected") => Protection::NotAffected,
        words if words.starts_with("Mitigation") => Protection::Mitigated,
        words if words.starts_with("Vulnerable") || words.starts_with("Processor vulnerable") => {
            Protection::Vulnerable
        }
        _ => Protection::Unknown,
    }
}

impl Protection {
    pub fn name(self) -> &'static str {
        match self {
            Self::NotAffected => "not affected",
            Self::Mitigated => "mitigated",
            Self::Vulnerable => "vulnerable",
            Self::Unknown => UNKNOWN,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Difference {
    pub key: String,
    pub a: String,
    pub b: String,
    /// For a vulnerability, what the two texts amount to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub meaning: Option<String>,
}

fn facts(record: &Record) -> BTreeMap<String, String> {
    let host = &record.host;
    let mut facts: BTreeMap<String, String> = host
        .facts()
        .into_iter()
        .map(|(key, _, value)| (key.into(), value.into()))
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
    add("process.seccomp", &host.process.seccomp);
    add("process.policy", &host.process.policy);
    host.process
        .nice
        .inspect(|nice| add("process.nice", &nice.to_string()));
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
    record
        .cases
        .iter()
        .find_map(|case| case.load.as_ref())
        .inspect(|load| add("load.cpus", &format_list(&load.cpus)));
    add(
        "wrapper",
        record
            .run
            .as_ref()
            .and_then(|run| run.wrapper.as_deref())
            .unwrap_or("none"),
    );
    if let Some(build) = &record.build {
        add(
            "build",
            &format!(
                "{}, {}, {}, {}, {}",
                build.version, build.compiler, build.target, build.profile, build.linkage
            ),
        );
        build
            .references
            .as_ref()
            .inspect(|compiler| add("build.references", compiler));
    }
    facts
}

fn values_of<'a>(side: &'a [(&Record, BTreeMap<String, String>)], key: &str) -> BTreeSet<&'a str> {
    let absent = |record: &Record| {
        if key.starts_with("boot_parameters.") && record.host.boot_parameters.is_some() {
            "not set"
        } else {
            UNKNOWN
        }
    };
    side.iter()
        .map(|(record, facts)| facts.get(key).map_or(absent(record), String::as_str))
        .collect()
}

/// Keys whose difference moves the figures by itself, with a warning's code and the words for it.
const SPOILERS: [(&[&str], &str, &str); 6] = [
    (
        &["cpu", "cpu_id", "arch", "topology", "hypervisor"],
        "different-hardware",
        "different hardware",
    ),
    (
        &["clock.source"],
        "different-clock",
        "different clocks, which add different floors to every sample",
    ),
    (
        &["placement"],
        "different-placement",
        "different CPUs of the machine",
    ),
    (
        &["load", "load.cpus"],
        "different-load",
        "different background loads",
    ),
    (
        &["build", "build.references"],
        "different-build",
        "different builds of latfloor",
    ),
    (
        &["governor", "cpu_quota", "process.policy", "process.nice"],
        "different-scheduling",
        "different governors, quotas or priorities",
    ),
];

pub fn is_spoiler(warning: &Warning) -> bool {
    SPOILERS.iter().any(|(_, code, _)| warning.code == *code)
}

pub fn compare(a: &[Record], b: &[Record], interleaved: bool) -> (Vec<Difference>, Vec<Warning>) {
    let [a, b] = [a, b].map(|side| {
        side.iter()
            .map(|record| (record, facts(record)))
            .collect::<Vec<_>>()
    });
    let keys: BTreeSet<&String> = a
        .iter()
        .chain(&b)
        .flat_map(|(_, facts)| facts.keys())
        .collect();
    let mut differences = Vec::new();
    let mut mixed = Vec::new();
    let mut warnings = Vec::new();
    for key in keys {
        let values = [&a, &b].map(|side| values_of(side, key));
        if values.iter().any(|values| values.len() > 1) {
            mixed.push(key.clone());
        }
        // A side with no references has no compiler for them, and one with no load no CPUs for it.
        if values[0] != values[1]
            && !(matches!(key.as_str(), "build.references" | "load.cpus")
                && values.iter().any(|values| values.contains(UNKNOWN)))
        {
            let [a, b] =
                values.map(|values| values.into_iter().take(5).collect::<Vec<_>>().join(" | "));
            let meaning = key.starts_with("vulnerabilities.").then(|| {
                match (protection(&a), protection(&b)) {
                    (a, b) if a == b => format!("{} on both, in other words", a.name()),
                    (a, b) => format!("{} in A, {} in B", a.name(), b.name()),
                }
            });
            differences.push(Difference {
                key: key.clone(),
                a,
                b,
                meaning,
            });
        }
    }
    differences.sort_by_key(|difference| {
        !(difference.key.starts_with("vulnerabilities.") || difference.key.contains("speculation"))
    });
    let known = || {
        differences
            .iter()
            .filter(|difference| difference.a != UNKNOWN && difference.b != UNKNOWN)
    };
    for (keys, code, what) in SPOILERS {
        // Choosing a load for one side is the point of that comparison.
        if known().any(|difference| keys.contains(&difference.key.as_str()))
            && !(interleaved && code == "different-load")
        {
            warnings.push(Warning::new(
                code,
                format!(
                    "The sides were measured with {what}. Unless that is what you are testing, \
                     match them."
                ),
            ));
        }
    }
    let mitigations_differ = known().any(|difference| difference.meaning.is_some());
    if mitigations_differ && known().any(|difference| difference.key == "kernel") {
        warnings.push(Warning::new(
            "two-changes",
            "The kernel and its mitigations both differ, so a change can't be pinned on either. \
             Change one at a time.",
        ));
    }
    if !mitigations_differ
        && known().any(|difference| difference.key == "boot_parameters.mitigations")
    {
        let message = "mitigations= differs, but the kernel reports no other mitigations. The \
             CPU may not be affected, or the value may be misspelt.";
        warnings.push(Warning::new("parameter-had-no-effect", message));
    }
    if !mixed.is_empty() {
        let keys = latfloor::term::units::some_of(&mixed);
        warnings.push(Warning::new(
            "mixed-side",
            format!(
                "Records of one side differ among themselves in {keys}. Keep one configuration \
                 to a folder."
            ),
        ));
    }
    if differences.is_empty() {
        let message = "Nothing that is recorded differs between the sides, so this shows the \
             machine's noise, or a change that latfloor can't see.";
        warnings.push(Warning::new("no-difference", message));
    }
    (differences, warnings)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::specimen::real;

    fn after(change: impl Fn(&mut Record)) -> (Vec<Difference>, Vec<String>) {
        let mut b = real();
        change(&mut b);
        let (differences, warnings) = compare(&[real()], &[b], false);
        (
            differences,
            warnings.into_iter().map(|warning| warning.code).collect(),
        )
    }

    #[test]
    fn the_kernels_words_are_classified_by_their_start() {
        let words = [
            "Mitigation: PTE Inversion; VMX: vulnerable",
            "Vulnerable: Clear CPU buffers attempted",
            "KVM: Vulnerable",
            "Unknown: No mitigations",
            "Brand new",
        ];
        assert_eq!(
            words.map(|words| protection(words).name()),
            [
                "mitigated",
                "vulnerable",
                "vulnerable",
                "unknown",
                "unknown"
            ]
        );
    }

    #[test]
    fn a_missing_vulnerability_is_unknown_and_not_off() {
        let (differences, _) = after(|b| {
            _ = b
                .host
                .vulnerabilities
                .insert("new_one".into(), "Mitigation: X".into())
        });
        assert_eq!(
            (differences[0].a.as_str(), differences[0].meaning.as_deref()),
            ("unknown", Some("unknown in A, mitigated in B"))
        );
    }

    #[test]
    fn sides_that_differ_too_much_or_not_at_all_are_warned_of() {
        assert_eq!(
            after(|b| b.host.boot_id = "another".into()).1,
            ["no-difference"]
        );
        assert_eq!(
            after(|b| b.host.cpu = "another".into()).1,
            ["different-hardware"]
        );
        assert_eq!(
            after(|b| b.build.as_mut().unwrap().linkage = "another".into()).1,
            ["different-build"]
        );
        assert_eq!(
            after(|b| b.host.boot_parameters = Some([("mitigations".into(), "of".into())].into()))
                .1,
            ["parameter-had-no-effect"]
        );
        assert!(after(|b| b.host.kernel = "another".into()).1.is_empty());
    }
}
