//! What an x86 CPU says of itself.

use crate::record::Hypervisor;
use core::arch::x86_64::__cpuid;
pub use core::arch::x86_64::CpuidResult;

#[inline(always)]
#[allow(unused_unsafe, reason = "the intrinsic is unsafe in older compilers")]
pub fn cpuid(leaf: u32) -> CpuidResult {
    // SAFETY: every x86-64 CPU has the instruction.
    unsafe { __cpuid(leaf) }
}

/// Whether the CPU promises that its counter keeps one rate through frequency changes and idle
/// states.
pub fn has_invariant_counter() -> bool {
    const POWER_MANAGEMENT: u32 = 0x8000_0007;
    cpuid(0x8000_0000).eax >= POWER_MANAGEMENT && cpuid(POWER_MANAGEMENT).edx & (1 << 8) != 0
}

pub fn hypervisor() -> Hypervisor {
    if cpuid(1).ecx >> 31 == 0 {
        return Hypervisor::Absent;
    }
    let answer = cpuid(0x4000_0000);
    let signature = [answer.ebx, answer.ecx, answer.edx].map(u32::to_le_bytes);
    let signature = String::from_utf8_lossy(signature.as_flattened());
    let name = match signature.trim_matches(['\0', ' ']) {
        "" => return Hypervisor::Unknown,
        "TCGTCGTCGTCG" => return Hypervisor::Emulator,
        "KVMKVMKVM" => "KVM",
        "VMwareVMware" => "VMware",
        "XenVMMXenVMM" => "Xen",
        "Microsoft Hv" => "Hyper-V",
        other => other,
    };
    Hypervisor::Named(name.into())
}
