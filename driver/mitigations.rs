//! Pricing the mitigations that a process can switch, and naming those that it can't.

use crate::commands::{to_json, with_key};
use crate::compare::hosts::{Protection, protection};
use crate::compare::{self, Comparison};
use crate::run::Configuration;
use crate::{Outcome, cli, html, view};
use latfloor::exit::Exit;
use latfloor::record::{Host, Record};
use latfloor::speculation::Mitigation;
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

fn reboot_only(host: &Host) -> Vec<RebootOnly> {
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

/// Switches each mitigation on and off in the driver. That tests the control, and leaves it off for
/// the baseline.
fn why_not(set: &[Mitigation]) -> Option<String> {
    let switch = |mitigation: &Mitigation| match mitigation.state().why_fixed() {
        Some(why) => Some(format!("{} can't be switched: {why}", mitigation.name())),
        None => mitigation
            .switch(true)
            .and_then(|()| mitigation.switch(false))
            .err()
            .map(|stop| stop.reason().into()),
    };
    set.iter().find_map(switch)
}

pub fn price(arguments: &cli::Mitigations) -> Outcome {
    let cli::Mitigations {
        enable,
        measuring,
        judging,
    } = arguments;
    judging.showing.check()?;
    if !measuring.conditions.mitigate.is_empty() {
        return Err("--mitigate would apply to the baseline too; choose with --enable".into());
    }
    let sets = if enable.is_empty() {
        Mitigation::ALL.map(|one| vec![one]).to_vec()
    } else {
        vec![enable.clone()]
    };
    let mut configurations = vec![measuring.configuration("off")?];
    let mut prices = Vec::new();
    for mitigate in sets {
        let name = Mitigation::list(&mitigate);
        let reason = why_not(&mitigate);
        if reason.is_none() {
            configurations.push(Configuration {
                mitigate,
                ..measuring.configuration(&name)?
            });
        }
        prices.push(Price {
            name,
            reason,
            comparison: None,
            record: None,
        });
    }
    let mut baseline = Vec::new();
    let mut exit = Exit::NothingSupported;
    if configurations.len() > 1 {
        (baseline, exit) = measuring.interleave(&configurations)?;
        for (price, record) in prices
            .iter_mut()
            .filter(|price| price.reason.is_none())
            .zip(baseline.split_off(1))
        {
            price.comparison = Some(compare::compare(
                &baseline,
                std::slice::from_ref(&record),
                judging.threshold,
            ));
            price.record = Some(record);
        }
    } else {
        // A wrong argument is still wrong where nothing can be measured.
        crate::run::Session::new(measuring, &configurations)?;
    }
    let host = latfloor::host::read(0);
    let reboot_only = reboot_only(&host);
    let json = || match &prices[..] {
        [
            Price {
                comparison: Some(comparison),
                ..
            },
        ] => with_key(comparison, "reboot_only", &reboot_only),
        [
            Price {
                reason: Some(reason),
                ..
            },
        ] => with_key(&Comparison::impossible(reason), "reboot_only", &reboot_only),
        _ => to_json(&serde_json::json!({ "mitigations": prices, "reboot_only": reboot_only })),
    };
    let describe = || view::mitigations::describe(&host, &prices, &reboot_only);
    let shown = judging.showing.show(describe, json, || {
        html::comparison::mitigations_page(&host, &baseline, &prices, &reboot_only)
    });
    let gates = prices
        .iter()
        .filter_map(|price| Some(judging.gate(price.comparison.as_ref()?)));
    Ok(gates.fold(exit, Exit::or).or(shown))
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
