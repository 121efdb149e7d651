//! What each status in `/sys/devices/system/cpu/vulnerabilities` means, from Linux 6.12's `bugs.c`,
//! `proton-pack.c` and `kernel-parameters.txt`, with the words of some earlier kernels.

use super::mechanism::Mechanism::{self, *};
use latfloor::record::{Host, Hypervisor};

/// The vulnerability; words in its status, with `^` for its start and `$` for its end; the code
/// that then runs, if any; and the parameter that turns it off, if any.
type StatusRule = (&'static str, &'static str, Option<Mechanism>, &'static str);

const CLEARS: &str = "^Mitigation: Clear CPU buffers";
const TRIES: &str = "^Vulnerable: Clear CPU buffers attempted";

#[rustfmt::skip]
const X86: &[StatusRule] = &[
    ("meltdown", "^Mitigation: PTI", Some(PageTableIsolation), "pti=off"),
    ("mds", CLEARS, Some(BufferClearing), "mds=off"),
    ("mds", TRIES, Some(BufferClearing), "mds=off"),
    ("tsx_async_abort", CLEARS, Some(BufferClearing), "tsx_async_abort=off"),
    ("tsx_async_abort", TRIES, Some(BufferClearing), "tsx_async_abort=off"),
    ("tsx_async_abort", "^Mitigation: TSX disabled", Some(NoTsx), "tsx=on"),
    ("mmio_stale_data", CLEARS, Some(BufferClearing), "mmio_stale_data=off"),
    ("mmio_stale_data", TRIES, Some(BufferClearing), "mmio_stale_data=off"),
    ("reg_file_data_sampling", "Clear Register", Some(BufferClearing), "reg_file_data_sampling=off"),
    ("tsa", "^Mitigation: Clear CPU buffers$", Some(BufferClearing), "tsa=off"),
    ("tsa", "user/kernel boundary", Some(BufferClearing), "tsa=off"),
    ("tsa", TRIES, Some(BufferClearing), "tsa=off"),
    ("tsa", "buffers: VM", Some(ForGuests), "tsa=off"),
    ("srbds", "^Mitigation: Microcode", Some(ForInstructions), "srbds=off"),
    ("srbds", "^Mitigation: TSX disabled", Some(NoTsx), "tsx=on"),
    ("gather_data_sampling", "Microcode$", Some(ForInstructions), "gather_data_sampling=off"),
    ("gather_data_sampling", "AVX disabled", Some(ForInstructions), "gather_data_sampling=off"),
    ("gather_data_sampling", "(locked)", Some(ForInstructions), ""),
    ("l1tf", "^Mitigation: PTE Inversion", None, ""),
    ("l1tf", "cache flushes", Some(ForGuests), "l1tf=off"),
    ("itlb_multihit", "Split huge pages", Some(ForGuests), "kvm.nx_huge_pages=off"),
    ("itlb_multihit", "Mitigation: VMX", None, ""),
    ("vmscape", "^Mitigation: IBPB", Some(ForGuests), "vmscape=off"),
    ("spectre_v1", "usercopy/swapgs", Some(SwapgsBarriers), "nospectre_v1"),
    ("spectre_v1", "usercopy", Some(CopyBarriers), ""),
    ("spectre_v1", "^Mitigation: __user pointer", None, ""),
    ("spectre_v2", "Retpolines", Some(Retpolines), "nospectre_v2"),
    ("spectre_v2", "generic retpoline", Some(Retpolines), "nospectre_v2"),
    ("spectre_v2", "AMD retpoline", Some(FencedCalls), "nospectre_v2"),
    ("spectre_v2", "LFENCE", Some(FencedCalls), "nospectre_v2"),
    ("spectre_v2", "^Mitigation: IBRS", Some(Ibrs), "nospectre_v2"),
    ("spectre_v2", "^Mitigation: Enhanced", Some(EnhancedIbrs), "nospectre_v2"),
    ("spectre_v2", "^Vulnerable: eIBRS", Some(EnhancedIbrs), "nospectre_v2"),
    ("spectre_v2", "RSB filling", Some(ReturnStackFilling), "nospectre_v2"),
    ("spectre_v2", "BHI: SW loop", Some(HistoryLoop), "spectre_bhi=off"),
    ("spectre_v2", "BHI: BHI_DIS_S", Some(HistoryControl), "spectre_bhi=off"),
    ("spectre_v2", "IBPB: always-on", Some(SwitchIbpb), "spectre_v2_user=off"),
    ("spectre_v2", "STIBP: always-on", Some(Stibp), "spectre_v2_user=off"),
    ("spectre_v2", "STIBP: forced", Some(Stibp), "spectre_v2_user=off"),
    ("retbleed", "^Mitigation: untrained", Some(ReturnThunks), "retbleed=off"),
    ("retbleed", "^Mitigation: IBPB", Some(EntryIbpb), "retbleed=off"),
    ("retbleed", "^Mitigation: Stuffing", Some(CallDepthTracking), "retbleed=off"),
    ("retbleed", "^Mitigation: IBRS", Some(Ibrs), "retbleed=off"),
    ("retbleed", "on non-AMD", Some(Unknown), "retbleed=off"),
    ("retbleed", "^Mitigation: Enhanced IBRS", Some(EnhancedIbrs), "nospectre_v2"),
    ("spec_rstack_overflow", ": Safe RET", Some(SafeRet), "spec_rstack_overflow=off"),
    ("spec_rstack_overflow", ": safe RET", Some(SafeRet), "spec_rstack_overflow=off"),
    ("spec_rstack_overflow", "IBPB$", Some(EntryIbpb), "spec_rstack_overflow=off"),
    ("spec_rstack_overflow", "on VMEXIT", Some(ForGuests), "spec_rstack_overflow=off"),
    ("spec_rstack_overflow", "Reduced Speculation", Some(ForGuests), "spec_rstack_overflow=off"),
    ("spec_rstack_overflow", "SMT disabled", None, ""),
    ("indirect_target_selection", "thunks", Some(ReturnThunks), "indirect_target_selection=off"),
    ("indirect_target_selection", "Stuffing RSB", Some(CallDepthTracking), "retbleed=off"),
    ("indirect_target_selection", "^Mitigation: Vulnerable", None, ""),
    ("spec_store_bypass", "disabled$", Some(StoreBypassControl), "spec_store_bypass_disable=off"),
    ("spec_store_bypass", "via prctl", None, ""),
];

#[rustfmt::skip]
const ARM: &[StatusRule] = &[
    ("meltdown", "^Mitigation: PTI", Some(PageTableIsolation), "kpti=0"),
    ("spectre_v1", "^Mitigation: __user pointer", None, ""),
    ("spectre_v2", "Branch predictor hardening", Some(PredictorHardening), "nospectre_v2"),
    ("spectre_v2", ", BHB", Some(ArmHistoryClearing), "nospectre_bhb"),
    ("spectre_v2", "^Vulnerable: Unprivileged eBPF", Some(ArmHistoryClearing), "nospectre_bhb"),
    ("spectre_v2", "^Mitigation: CSV2", None, ""),
    // Unlike x86, Arm protects the kernel itself whether or not a process asks.
    ("spec_store_bypass", "^Mitigation", Some(StoreBypassControl), "ssbd=force-off"),
];

/// The parameters that turn off every mitigation. On Arm, `mitigations=off` alone leaves page-table
/// isolation on, since KASLR uses it too.
pub fn all_off(arch: &str) -> &'static str {
    if arch == "aarch64" {
        "mitigations=off kpti=0"
    } else {
        "mitigations=off"
    }
}

fn says(status: &str, words: &str) -> bool {
    format!("^{status}$").contains(words)
}

/// Whether this parameter turns off a mitigation, and changes a status whenever it does. The
/// parameters for TSX and for Arm's page-table isolation can take effect without changing one.
pub fn shows_in_statuses(parameter: &str) -> bool {
    let is_listed = X86.iter().chain(ARM).any(|(.., off)| *off == parameter);
    parameter == "mitigations=off" || is_listed && !["", "kpti=0", "tsx=on"].contains(&parameter)
}

/// Since Linux 6.12 a copy from user space masks its address, and needs no barrier. The status
/// still mentions the barrier.
fn masks_user_addresses(host: &Host) -> bool {
    let mut numbers = host.kernel.split(['.', '-']).map(str::parse::<u32>);
    matches!(
        (numbers.next(), numbers.next()),
        (Some(Ok(major)), Some(Ok(minor))) if (major, minor) >= (6, 12)
    )
}

/// What runs for one vulnerability, each with its own parameter, which is empty if there is none.
pub fn look_up(host: &Host, name: &str, status: &str) -> Vec<(Mechanism, &'static str)> {
    let rows = if host.arch == "aarch64" { ARM } else { X86 };
    let rows: Vec<&StatusRule> = rows
        .iter()
        .filter(|(known, words, ..)| *known == name && says(status, words))
        .collect();
    if rows.is_empty() && says(status, "^Mitigation") {
        return vec![(Unknown, "mitigations=off")];
    }

    let clears_for_another = || {
        let others = host
            .vulnerabilities
            .iter()
            .filter(|(other, _)| *other != name);
        others
            .flat_map(|(other, status)| look_up(host, other, status))
            .any(|(mechanism, _)| mechanism == BufferClearing)
    };
    let in_context = |&&(_, words, mechanism, parameter): &&StatusRule| match name {
        // Unless another mitigation clears the buffers, this one does so only on entering a guest.
        "mmio_stale_data" if !clears_for_another() => Some((ForGuests, parameter)),
        // Without the microcode only a guest clears the buffers, in case its host does have it.
        "tsa" if words == TRIES && host.runs_on() == Hypervisor::Absent => None,
        _ if mechanism == Some(CopyBarriers) && masks_user_addresses(host) => None,
        _ => Some((mechanism?, parameter)),
    };
    rows.iter().filter_map(in_context).collect()
}
