//! The prices of the mitigations that a process can switch, and the names of those that it can't.

use super::compare::Comparison;
use super::compare::hosts::{Protection, protection};
use latfloor::record::{Host, Record};
use serde::Serialize;

/// From the kernel's `kernel-parameters.txt`. `mitigations=off` covers every one, and those that
/// come later.
const BOOT_PARAMETERS: [(&str, &str); 17] = [
    ("gather_data_sampling", "gather_data_sampling=off"),
    ("indirect_target_selection", "indirect_target_selection=off"),
    ("itlb_multihit", "kvm.nx_huge_pages=off"),
    ("l1tf", "l1tf=off (PTE inversion always stays on)"),
    ("mds", "mds=off"),
    (
        "meltdown",
        if cfg!(target_arch = "aarch64") {
            "kpti=0"
        } else {
            "pti=off"
        },
    ),
    ("mmio_stale_data", "mmio_stale_data=off"),
    ("reg_file_data_sampling", "reg_file_data_sampling=off"),
    ("retbleed", "retbleed=off"),
    ("spec_rstack_overflow", "spec_rstack_overflow=off"),
    (
        "spec_store_bypass",
        if cfg!(target_arch = "aarch64") {
            "ssbd=force-off"
        } else {
            "spec_store_bypass_disable=off"
        },
    ),
    (
        "spectre_v1",
        if cfg!(target_arch = "aarch64") {
            "none: it always stays on"
        } else {
            "nospectre_v1"
        },
    ),
    ("spectre_v2", "nospectre_v2"),
    ("srbds", "srbds=off"),
    ("tsa", "tsa=off"),
    ("tsx_async_abort", "tsx_async_abort=off"),
    ("vmscape", "vmscape=off"),
];

/// The kernel calls these mitigated, but no code runs for them unless a process asks.
const NOTHING_TO_PRICE: [&str; 3] = [
    "prctl",
    "KVM: Mitigation: VMX disabled",
    "KVM: Mitigation: VMX unsupported",
];

#[derive(Debug, Serialize)]
pub struct RebootOnly {
    pub name: String,
    pub status: String,
    pub parameter: String,
}

pub fn reboot_only(host: &Host) -> Vec<RebootOnly> {
    let active = host.vulnerabilities.iter().filter(|(_, words)| {
        protection(words) == Protection::Mitigated
            && !NOTHING_TO_PRICE.iter().any(|sign| words.contains(sign))
    });
    let describe = |(name, status): (&String, &String)| {
        let parameter = BOOT_PARAMETERS
            .iter()
            .find(|(known, _)| known == name)
            .map_or("mitigations=off", |(_, parameter)| parameter);
        RebootOnly {
            name: name.clone(),
            status: status.clone(),
            parameter: parameter.into(),
        }
    };
    active.map(describe).collect()
}

#[derive(Serialize)]
pub struct Price {
    pub name: String,
    /// Why there is no comparison.
    pub reason: Option<String>,
    pub comparison: Option<Comparison>,
    #[serde(skip)]
    pub record: Option<Record>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_active_mitigations_without_a_switch_need_a_reboot() {
        let vulnerabilities = [
            ("itlb_multihit", "KVM: Mitigation: VMX disabled"),
            ("mds", "Not affected"),
            ("tsa", "Mitigation: Clear CPU buffers"),
            ("not_yet_found", "Mitigation: Something new"),
            ("retbleed", "Vulnerable"),
            (
                "spec_store_bypass",
                "Mitigation: Speculative Store Bypass disabled via prctl",
            ),
            ("srbds", "Unknown: Dependent on hypervisor status"),
        ];
        let host = Host {
            vulnerabilities: vulnerabilities
                .map(|(name, words)| (name.into(), words.into()))
                .into(),
            ..Host::default()
        };
        let parameters: Vec<String> = reboot_only(&host)
            .into_iter()
            .map(|entry| entry.parameter)
            .collect();
        assert_eq!(parameters, ["mitigations=off", "tsa=off"]);
    }
}
