//! What differs between the two sides' machines, and whether that confounds the comparison.

use super::view::listed;
use crate::figure::runs;
use crate::machine::facts::{self, Facts};
use crate::machine::mitigations::protection::meaning;
use latfloor::record::{Notice, Record, UNKNOWN};
use latfloor::statistics::sorting::Sorting;
use serde::Serialize;
use std::collections::BTreeSet;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Difference {
    pub key: String,
    pub a: String,
    pub b: String,
    /// For a vulnerability, what the two statuses amount to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub meaning: Option<String>,
}

fn values_of<'a>(side: &'a [(&Record, Facts)], key: &str) -> BTreeSet<&'a str> {
    let absent = |record: &Record| {
        let was_read = match key.split_once('.') {
            Some(("boot_parameters", _)) => record.host.boot_parameters.is_some(),
            Some(("kernel_options", _)) => record.host.kernel_options.is_some(),
            _ => false,
        };
        if was_read { "not set" } else { UNKNOWN }
    };
    side.iter()
        .map(|(record, facts)| facts.get(key).map_or(absent(record), String::as_str))
        .collect()
}

/// The facts that move the figures by themselves, each group with the code and the words for a difference.
const CONFOUNDERS: [(&[&str], &str, &str); 6] = [
    (
        &[
            "cpu",
            "cpu_id",
            "core_type",
            "arch",
            "topology",
            "hypervisor",
        ],
        "different-hardware",
        "hardware",
    ),
    (
        &["clock.source"],
        "different-clock",
        "clocks, which add different overheads to every sample",
    ),
    (&["placement"], "different-placement", "CPUs of the machine"),
    (&["load", "load.cpus"], "different-load", "background loads"),
    (
        &["build", "build.references"],
        "different-build",
        "builds of latfloor",
    ),
    (
        &["governor", "cpu_quota", "process.policy", "process.nice"],
        "different-scheduling",
        "governors, quotas or priorities",
    ),
];

/// The beginnings of the facts that may vary within a side. Runs of one configuration may be placed on different
/// CPUs, and these settings change without anyone's doing.
const MAY_VARY: [&str; 12] = [
    "build.folder",
    "wrapper.arguments",
    "process.inherited.",
    "settings.cgroup_depth",
    "settings.file_scanners",
    "settings.inherited",
    "placement",
    "load.cpus",
    "settings.device_interrupts",
    "settings.netfilter_rules",
    "settings.connection_tracking",
    "settings.swap",
];

/// The devices that interrupted a run are often others in the next one.
pub fn changes_by_itself(key: &str) -> bool {
    key == "settings.device_interrupts"
}

pub fn is_confounder(warning: &Notice) -> bool {
    CONFOUNDERS.iter().any(|(_, code, _)| *code == warning.code)
}

pub fn compare(a: &[Record], b: &[Record], interleaved: bool) -> (Vec<Difference>, Vec<Notice>) {
    let hosts = a.first().zip(b.first()).map(|(a, b)| [&a.host, &b.host]);
    // These are the respects in which the records of one side differ among themselves.
    let mut mixed = Vec::new();
    if [a, b].into_iter().any(runs::holds_several_sides_of_one_run) {
        mixed.push("their side of one interleaved run".into());
    }

    let lists_vulnerabilities = [a, b].map(|side| {
        side.iter()
            .all(|record| !record.host.vulnerabilities.is_empty())
    });
    let [a, b] =
        [a, b].map(|side| Vec::from_iter(side.iter().map(|record| (record, facts::of(record)))));
    let keys: BTreeSet<&String> = a
        .iter()
        .chain(&b)
        .flat_map(|(_, facts)| facts.keys())
        .collect();

    let mut differences = Vec::new();
    for key in keys {
        let values = [&a, &b].map(|side| values_of(side, key));
        // An unknown value is ignored, since an older release may not have recorded the fact.
        let known = values
            .each_ref()
            .map(|values| values - &BTreeSet::from([UNKNOWN]));
        if known.iter().any(|values| values.len() > 1)
            && !MAY_VARY.iter().any(|start| key.starts_with(start))
        {
            mixed.push(key.clone());
        }

        // A fact that one side could not read is no difference. But a kernel that lists the other
        // vulnerabilities and not this one has no mitigation for it.
        let is_unread = |side: usize| {
            values[side].contains(UNKNOWN)
                && !(key.starts_with("vulnerabilities.") && lists_vulnerabilities[side])
        };
        let is_comparable = !is_unread(0) && !is_unread(1) || !known.iter().any(BTreeSet::is_empty);
        if known[0] != known[1] && is_comparable {
            let [a, b] =
                values.map(|values| Vec::from_iter(values.into_iter().take(5)).join(" | "));
            let vulnerability = key.strip_prefix("vulnerabilities.").zip(hosts);
            differences.push(Difference {
                key: key.clone(),
                meaning: vulnerability.map(|(name, hosts)| meaning(name, [&a, &b], hosts)),
                a,
                b,
            });
        }
    }
    differences.order_by_key(|difference| {
        !(difference.key.starts_with("vulnerabilities.") || difference.key.contains("speculation"))
    });

    let warnings = warnings_for(&differences, mixed, interleaved);
    (differences, warnings)
}

fn warnings_for(differences: &[Difference], mixed: Vec<String>, interleaved: bool) -> Vec<Notice> {
    let known = differences
        .iter()
        .filter(|difference| difference.a != UNKNOWN && difference.b != UNKNOWN);
    let differs = |key: &str| known.clone().any(|difference| difference.key == key);

    let mut warnings = Vec::new();
    let mut warn = |code: &str, message: &str| warnings.push(Notice::new(code, message));
    for (keys, code, what) in CONFOUNDERS {
        // Choosing a load for one side is the point of that comparison.
        let is_intended = interleaved && code == "different-load";
        if keys.iter().any(|key| differs(key)) && !is_intended {
            warn(
                code,
                &format!(
                    "The sides were measured with different {what}. Unless that is what you are testing, match them."
                ),
            );
        }
    }

    let mitigations_differ = known.clone().any(|difference| difference.meaning.is_some());
    if mitigations_differ && differs("kernel") {
        warn(
            "two-changes",
            "The kernel and its mitigations both differ, so a change can't be pinned on either. Change one at a time.",
        );
    }
    if !mitigations_differ && differs("boot_parameters.mitigations") {
        warn(
            "parameter-had-no-effect",
            "mitigations= differs, but the kernel reports no other mitigations. The CPU may not be affected, or the \
             value may be misspelt.",
        );
    }
    if let Some(respects) = listed(mixed) {
        warn(
            "mixed-side",
            &format!(
                "A side mixes configurations, so it can't be judged. Its records differ among themselves in {respects}. \
                 Keep one configuration to a folder."
            ),
        );
    }
    if differences.is_empty() {
        warn(
            "no-difference",
            "No recorded setting differs between A and B. Any change is noise, or has a cause that latfloor can't see.",
        );
    }
    warnings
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
    fn a_missing_vulnerability_is_unknown_and_not_off() {
        let (differences, _) = after(|b| {
            _ = b
                .host
                .vulnerabilities
                .insert("new_one".into(), "Mitigation: X".into())
        });
        assert_eq!(differences[0].a, "unknown");
        assert_eq!(
            differences[0].meaning.as_deref(),
            Some("unknown in A, mitigated in B")
        );
    }

    #[test]
    fn a_fact_that_one_side_could_not_read_is_no_difference() {
        let (differences, _) = after(|b| {
            b.host.microcode = UNKNOWN.into();
            b.host.settings.insert("landlock_layers".into(), "1".into());
            b.host.vulnerabilities.clear();
        });
        assert_eq!(differences, []);
    }

    #[test]
    fn what_an_earlier_release_called_off_is_no_difference() {
        let with = |values: [&str; 2]| {
            let mut record = real();
            let keys = ["halt_polling", "syscall_tracepoints"].map(String::from);
            record.host.settings = keys.into_iter().zip(values.map(String::from)).collect();
            [record]
        };
        let differences = |now| compare(&with(["off"; 2]), &with(now), false).0.len();
        assert_eq!(differences([UNKNOWN, "off in ftrace"]), 0);
        assert_eq!(differences([UNKNOWN, "on"]), 1);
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
