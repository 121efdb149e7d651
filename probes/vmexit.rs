//! The cost of leaving a virtual machine and coming back.

use latfloor::prelude::*;

#[cfg(target_arch = "x86_64")]
fn cpuid(bench: &mut Bench) -> Result {
    use latfloor::record::Hypervisor;
    use latfloor::system::cpuid::{cpuid, hypervisor};
    use latfloor::system::{files::Root, sandbox};

    if hypervisor() == Hypervisor::Absent {
        return Err(Stop::unsupported(
            "no hypervisor shows itself here, so there is no guest to leave",
        ));
    }
    if sandbox::is_under_sev_snp(&Root::system()) {
        return Err(Stop::unsupported(
            "under SEV-SNP the guest's own kernel answers cpuid, so it need not leave the guest",
        ));
    }
    if sandbox::is_gvisor() {
        return Err(Stop::unsupported(
            "gVisor may answer cpuid itself; run outside it",
        ));
    }
    let vendor = cpuid(0);
    bench.time(
        || cpuid(0),
        |answer| {
            prove(
                answer == vendor && answer.ebx != 0,
                "cpuid gave another answer",
            )
        },
    )
}

#[cfg(not(target_arch = "x86_64"))]
fn cpuid(_: &mut Bench) -> Result {
    Err(Stop::unsupported(
        "only x86 has an unprivileged instruction that always leaves the guest",
    ))
}

fn main() -> ExitCode {
    let cpuid = CaseSpec::new(
        "cpuid",
        "exit, there and back",
        "one cpuid instruction, which the hypervisor must answer",
        cpuid,
    );
    Probe::new("vmexit", "Entering the kernel", "Leaving the guest")
        .case(cpuid.moved_by("the host's mitigations, and above all nested virtualisation"))
        .main()
}
