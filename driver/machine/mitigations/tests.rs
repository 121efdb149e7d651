//! The table, on the kernel's own strings.

use super::protection::protection;
use super::running::{Running, running};
use latfloor::record::Host;

fn host(arch: &str, statuses: &[(&str, &str)]) -> Host {
    let vulnerabilities = statuses
        .iter()
        .map(|(name, status)| ((*name).into(), (*status).into()))
        .collect();
    Host {
        arch: arch.into(),
        vulnerabilities,
        ..Host::default()
    }
}

fn runs(host: &Host) -> String {
    let describe =
        |running: Running| format!("{} [{}]", running.mechanism, running.parameters.join(" "));
    Vec::from_iter(running(host).into_iter().map(describe)).join(", ")
}

#[test]
fn each_status_says_what_runs_and_what_turns_it_off() {
    let statuses = include_str!("../../../tests/fixtures/statuses.txt");
    for line in statuses.lines().filter(|line| !line.starts_with('#')) {
        let [arch, name, status, expected] = Vec::from_iter(line.split('|').map(str::trim))[..]
        else {
            panic!("{line}")
        };
        assert_eq!(runs(&host(arch, &[(name, status)])), expected, "{line}");
    }
}

#[test]
fn a_shared_buffer_clear_goes_only_with_all_of_its_parameters() {
    let clears = "Mitigation: Clear CPU buffers; SMT Host state unknown";
    let skylake = host(
        "x86_64",
        &[
            ("mds", clears),
            ("mmio_stale_data", clears),
            ("tsx_async_abort", clears),
        ],
    );
    assert_eq!(
        runs(&skylake),
        "buffer-clearing [mds=off mmio_stale_data=off tsx_async_abort=off]"
    );
}

#[test]
fn only_a_guest_clears_buffers_for_tsa_without_the_microcode() {
    let mut host = host(
        "x86_64",
        &[(
            "tsa",
            "Vulnerable: Clear CPU buffers attempted, no microcode",
        )],
    );
    host.hypervisor = "none".into();
    assert_eq!(runs(&host), "");
}

#[test]
fn a_kernel_that_masks_user_addresses_has_no_copy_barrier() {
    let status = "Mitigation: usercopy/swapgs barriers and __user pointer sanitization";
    let mut host = host("x86_64", &[("spectre_v1", status)]);
    for (kernel, has_barrier) in [("6.8.0-45", true), ("6.12-rc7", false), ("7.0.1", false)] {
        host.kernel = kernel.into();
        assert_eq!(runs(&host).contains("copy"), has_barrier, "{kernel}");
    }
}

#[test]
fn a_status_is_classed_by_its_start_and_by_what_runs() {
    for (name, status, expected) in [
        (
            "spectre_v2",
            "Mitigation: Retpolines; BHI: Vulnerable",
            "mitigated",
        ),
        (
            "itlb_multihit",
            "KVM: Mitigation: VMX disabled",
            "mitigated",
        ),
        ("itlb_multihit", "Processor vulnerable", "vulnerable"),
        (
            "spec_rstack_overflow",
            "Vulnerable: Safe RET, no microcode",
            "partly mitigated",
        ),
        (
            "spec_rstack_overflow",
            "Vulnerable: Microcode, no safe RET",
            "vulnerable",
        ),
        (
            "indirect_target_selection",
            "Mitigation: Vulnerable, KVM: Not affected",
            "vulnerable",
        ),
        (
            "srbds",
            "Unknown: Dependent on hypervisor status",
            "unknown",
        ),
    ] {
        assert_eq!(
            protection(&Host::default(), name, status),
            expected,
            "{status}"
        );
    }
}
