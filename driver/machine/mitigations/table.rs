//! What each status in `/sys/devices/system/cpu/vulnerabilities` means, from Linux 6.12's `bugs.c`,
//! `proton-pack.c` and `kernel-parameters.txt`, with the words of some earlier kernels.

use super::mechanism::Mechanism::{self, *};
use latfloor::record::{Host, Hypervisor};

/// Words in a status, with `^` for its start and `$` for its end, and the code that then runs.
type Sign = (&'static str, Mechanism);
/// A vulnerability, a parameter, and the signs of the code that it turns off. With no parameter, that always runs.
type Switch = (&'static str, &'static str, &'static [Sign]);

const CLEARS: &str = "^Mitigation: Clear CPU buffers";
const TRIES: &str = "^Vulnerable: Clear CPU buffers attempted";

#[rustfmt::skip]
const X86: &[Switch] = &[
    ("meltdown", "pti=off", &[("^Mitigation: PTI", PageTableIsolation)]),
    ("mds", "mds=off", &[(CLEARS, BufferClearing), (TRIES, BufferClearing)]),
    ("tsx_async_abort", "tsx_async_abort=off", &[(CLEARS, BufferClearing), (TRIES, BufferClearing)]),
    ("tsx_async_abort", "tsx=on", &[("^Mitigation: TSX disabled", NoTsx)]),
    ("mmio_stale_data", "mmio_stale_data=off", &[(CLEARS, BufferClearing), (TRIES, BufferClearing)]),
    ("reg_file_data_sampling", "reg_file_data_sampling=off", &[("Clear Register", BufferClearing)]),
    ("tsa", "tsa=off", &[
        ("^Mitigation: Clear CPU buffers$", BufferClearing),
        ("user/kernel boundary", BufferClearing),
        (TRIES, BufferClearing),
        ("buffers: VM", ForGuests),
    ]),
    ("srbds", "srbds=off", &[("^Mitigation: Microcode", ForInstructions)]),
    ("srbds", "tsx=on", &[("^Mitigation: TSX disabled", NoTsx)]),
    ("gather_data_sampling", "gather_data_sampling=off", &[
        ("Microcode$", ForInstructions),
        ("AVX disabled", ForInstructions),
    ]),
    ("gather_data_sampling", "", &[("(locked)", ForInstructions)]),
    ("l1tf", "l1tf=off", &[("cache flushes", ForGuests)]),
    ("itlb_multihit", "kvm.nx_huge_pages=off", &[("Split huge pages", ForGuests)]),
    ("vmscape", "vmscape=off", &[("^Mitigation: IBPB", ForGuests)]),
    ("spectre_v1", "nospectre_v1", &[("usercopy/swapgs", SwapgsBarriers)]),
    ("spectre_v1", "", &[("usercopy", CopyBarriers)]),
    ("spectre_v2", "nospectre_v2", &[
        ("Retpolines", Retpolines),
        ("generic retpoline", Retpolines),
        ("AMD retpoline", FencedCalls),
        ("LFENCE", FencedCalls),
        ("^Mitigation: IBRS", Ibrs),
        ("^Mitigation: Enhanced", EnhancedIbrs),
        ("^Vulnerable: eIBRS", EnhancedIbrs),
        ("RSB filling", ReturnStackFilling),
    ]),
    ("spectre_v2", "spectre_bhi=off", &[("BHI: SW loop", HistoryLoop), ("BHI: BHI_DIS_S", HistoryControl)]),
    ("spectre_v2", "spectre_v2_user=off", &[
        ("IBPB: always-on", SwitchIbpb),
        ("STIBP: always-on", Stibp),
        ("STIBP: forced", Stibp),
    ]),
    ("retbleed", "retbleed=off", &[
        ("^Mitigation: untrained", ReturnThunks),
        ("^Mitigation: IBPB", EntryIbpb),
        ("^Mitigation: Stuffing", CallDepthTracking),
        ("^Mitigation: IBRS", Ibrs),
        ("on non-AMD", Unknown),
    ]),
    ("retbleed", "nospectre_v2", &[("^Mitigation: Enhanced IBRS", EnhancedIbrs)]),
    ("spec_rstack_overflow", "spec_rstack_overflow=off", &[
        (": Safe RET", SafeRet),
        (": safe RET", SafeRet),
        ("IBPB$", EntryIbpb),
        ("on VMEXIT", ForGuests),
        ("Reduced Speculation", ForGuests),
    ]),
    ("indirect_target_selection", "indirect_target_selection=off", &[("thunks", ReturnThunks)]),
    ("indirect_target_selection", "retbleed=off", &[("Stuffing RSB", CallDepthTracking)]),
    ("spec_store_bypass", "spec_store_bypass_disable=off", &[("disabled$", StoreBypassControl)]),
];

#[rustfmt::skip]
const ARM: &[Switch] = &[
    ("meltdown", "kpti=0", &[("^Mitigation: PTI", PageTableIsolation)]),
    ("spectre_v2", "nospectre_v2", &[("Branch predictor hardening", PredictorHardening)]),
    ("spectre_v2", "nospectre_bhb", &[
        (", BHB", ArmHistoryClearing),
        ("^Vulnerable: Unprivileged eBPF", ArmHistoryClearing),
    ]),
    // Unlike x86, Arm protects the kernel itself whether or not a process asks.
    ("spec_store_bypass", "ssbd=force-off", &[("^Mitigation", StoreBypassControl)]),
];

/// The mitigations for which no code runs, each as a vulnerability and words in its status.
const FREE: &[(&str, &str)] = &[
    ("l1tf", "^Mitigation: PTE Inversion"),
    ("itlb_multihit", "Mitigation: VMX"),
    ("spectre_v1", "^Mitigation: __user pointer"),
    ("spec_rstack_overflow", "SMT disabled"),
    ("indirect_target_selection", "^Mitigation: Vulnerable"),
    ("spec_store_bypass", "via prctl"),
    ("spectre_v2", "^Mitigation: CSV2"),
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
    let is_listed = X86.iter().chain(ARM).any(|(_, off, _)| *off == parameter);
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
    let switches = if host.arch == "aarch64" { ARM } else { X86 };
    let mut seen = Vec::new();
    for &(_, parameter, signs) in switches.iter().filter(|(known, ..)| *known == name) {
        let signs = signs.iter().filter(|(words, _)| says(status, words));
        seen.extend(signs.map(|&sign| (sign, parameter)));
    }
    let is_free = FREE
        .iter()
        .any(|(known, words)| *known == name && says(status, words));
    if seen.is_empty() && !is_free && says(status, "^Mitigation") {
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
    let in_context = |((words, mechanism), parameter)| match name {
        // Unless another mitigation clears the buffers, this one does so only on entering a guest.
        "mmio_stale_data" if !clears_for_another() => Some((ForGuests, parameter)),
        // Without the microcode only a guest clears the buffers, in case its host does have it.
        "tsa" if words == TRIES && host.runs_on() == Hypervisor::Absent => None,
        _ if mechanism == CopyBarriers && masks_user_addresses(host) => None,
        _ => Some((mechanism, parameter)),
    };
    seen.into_iter().filter_map(in_context).collect()
}
