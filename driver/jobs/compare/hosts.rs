//! What differs between the two sides' machines, and whether that confounds the comparison.

use super::warning::ComparisonWarning;
use crate::figure::runs;
use crate::machine::facts;
use crate::machine::facts::Facts;
use crate::machine::mitigations::protection::ProtectionDifference;
use latfloor::record::{Host, Record, UNKNOWN};
use latfloor::statistics::sorting::Sorting;
use std::collections::BTreeSet;

#[derive(Debug, Clone, PartialEq)]
pub struct Difference {
    pub key: String,
    pub a: String,
    pub b: String,
    /// For a vulnerability, what the two statuses amount to.
    pub meaning: Option<ProtectionDifference>,
}

impl Difference {
    fn new(key: &str, values: [BTreeSet<&str>; 2], hosts: Option<[&Host; 2]>) -> Self {
        let [a, b] = values.map(|values| Vec::from_iter(values.into_iter().take(5)).join(" | "));
        let meaning = key
            .strip_prefix("vulnerabilities.")
            .zip(hosts)
            .map(|(name, hosts)| ProtectionDifference::between(name, [&a, &b], hosts));
        Self {
            key: key.into(),
            a,
            b,
            meaning,
        }
    }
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

/// The facts that move the figures by themselves, each group with the warning for a difference.
const CONFOUNDERS: [(&[&str], ComparisonWarning); 6] = [
    (
        &[
            "cpu",
            "cpu_id",
            "core_type",
            "arch",
            "topology",
            "hypervisor",
        ],
        ComparisonWarning::DifferentHardware,
    ),
    (&["clock.source"], ComparisonWarning::DifferentClock),
    (&["placement"], ComparisonWarning::DifferentPlacement),
    (&["load", "load.cpus"], ComparisonWarning::DifferentLoad),
    (
        &["build", "build.references"],
        ComparisonWarning::DifferentBuild,
    ),
    (
        &["governor", "cpu_quota", "process.policy", "process.nice"],
        ComparisonWarning::DifferentScheduling,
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

pub fn is_confounder(warning: &ComparisonWarning) -> bool {
    CONFOUNDERS
        .iter()
        .any(|(_, confounder)| confounder == warning)
}

pub fn compare(
    a: &[Record],
    b: &[Record],
    interleaved: bool,
) -> (Vec<Difference>, Vec<ComparisonWarning>) {
    let hosts = a.first().zip(b.first()).map(|(a, b)| [&a.host, &b.host]);
    let mixes_sides = [a, b].into_iter().any(runs::holds_several_sides_of_one_run);
    let [a, b] = [a, b].map(|side| {
        side.iter()
            .map(|record| (record, facts::of(record)))
            .collect::<Vec<_>>()
    });
    let keys: BTreeSet<&String> = a
        .iter()
        .chain(&b)
        .flat_map(|(_, facts)| facts.keys())
        .collect();
    let mut differences = Vec::new();
    let mut mixed = Vec::new();

    for key in keys {
        let values = [&a, &b].map(|side| values_of(side, key));
        // An unknown value is ignored, since an older release may not have recorded the fact.
        let varies =
            |values: &BTreeSet<&str>| values.iter().filter(|value| **value != UNKNOWN).count() > 1;
        if values.iter().any(varies) && !MAY_VARY.iter().any(|start| key.starts_with(start)) {
            mixed.push(key.clone());
        }
        // A fact that one side could not read is no difference. But a kernel that lists the other
        // vulnerabilities and not this one has no mitigation for it.
        let is_unread = |(values, side): (&BTreeSet<&str>, &Vec<(&Record, Facts)>)| {
            let lists_others = key.starts_with("vulnerabilities.")
                && side
                    .iter()
                    .all(|(record, _)| !record.host.vulnerabilities.is_empty());
            values.contains(UNKNOWN) && !lists_others
        };
        let known = values
            .each_ref()
            .map(|values| values - &BTreeSet::from([UNKNOWN]));
        let has_unread = values.iter().zip([&a, &b]).any(is_unread);
        let is_comparable = !has_unread || known.iter().all(|values| !values.is_empty());
        if known[0] != known[1] && is_comparable {
            differences.push(Difference::new(key, values, hosts));
        }
    }
    differences.order_by_key(|difference| {
        !(difference.key.starts_with("vulnerabilities.") || difference.key.contains("speculation"))
    });

    let mut warnings = warnings_for(&differences, interleaved);
    if mixes_sides || !mixed.is_empty() {
        warnings.push(ComparisonWarning::MixedSide {
            keys: mixed,
            holds_several_sides_of_one_run: mixes_sides,
        });
    }
    if differences.is_empty() {
        warnings.push(ComparisonWarning::NoDifference);
    }
    (differences, warnings)
}

fn warnings_for(differences: &[Difference], interleaved: bool) -> Vec<ComparisonWarning> {
    let is_known = |difference: &&Difference| difference.a != UNKNOWN && difference.b != UNKNOWN;
    let known: Vec<&Difference> = differences.iter().filter(is_known).collect();
    let differs = |key: &str| known.iter().any(|difference| difference.key == key);

    let mut warnings = Vec::new();
    for (keys, warning) in CONFOUNDERS {
        // Choosing a load for one side is the point of that comparison.
        let is_intended = interleaved && warning == ComparisonWarning::DifferentLoad;
        if keys.iter().any(|key| differs(key)) && !is_intended {
            warnings.push(warning);
        }
    }

    let mitigations_differ = known.iter().any(|difference| difference.meaning.is_some());
    if mitigations_differ && differs("kernel") {
        warnings.push(ComparisonWarning::TwoChanges);
    }
    if !mitigations_differ && differs("boot_parameters.mitigations") {
        warnings.push(ComparisonWarning::ParameterHadNoEffect);
    }
    warnings
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::mitigations::protection::Protection;
    use crate::specimen::real;

    fn after(change: impl Fn(&mut Record)) -> (Vec<Difference>, Vec<&'static str>) {
        let mut b = real();
        change(&mut b);
        let (differences, warnings) = compare(&[real()], &[b], false);
        (
            differences,
            warnings.iter().map(ComparisonWarning::code).collect(),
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
            differences[0].meaning,
            Some(ProtectionDifference::DifferentProtection {
                a: Protection::Unknown,
                b: Protection::Mitigated
            })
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
