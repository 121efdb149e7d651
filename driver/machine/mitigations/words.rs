//! The words for the kernel's mitigations.

use super::mechanism::Mechanism;
use super::mechanism::Mechanism::*;
use super::protection::{Protection, ProtectionDifference};

pub fn title(mechanism: Mechanism) -> &'static str {
    match mechanism {
        PageTableIsolation => "page-table isolation",
        BufferClearing => "buffer clearing",
        Retpolines => "retpolines",
        FencedCalls => "fenced indirect calls",
        Ibrs => "IBRS",
        EnhancedIbrs => "enhanced IBRS",
        ReturnStackFilling => "return stack filling",
        HistoryLoop | ArmHistoryClearing => "branch history clearing",
        HistoryControl => "BHI_DIS_S",
        PredictorHardening => "branch predictor hardening",
        SafeRet => "Safe RET",
        ReturnThunks => "return thunks",
        CallDepthTracking => "call depth tracking",
        EntryIbpb => "IBPB on entry",
        SwitchIbpb => "IBPB on switches",
        Stibp => "STIBP",
        StoreBypassControl => "store bypass protection",
        SwapgsBarriers => "swapgs barriers",
        CopyBarriers => "user copy barriers",
        ForGuests => "protection from guests",
        ForInstructions => "slower or hidden instructions",
        NoTsx => "no TSX",
        Unknown => "a mitigation that latfloor does not know",
    }
}

/// Completes "paid ...".
pub fn when_paid(mechanism: Mechanism) -> &'static str {
    match mechanism {
        PageTableIsolation | Ibrs => "on each entry to the kernel and each return",
        BufferClearing => "on each return to user space",
        Retpolines | FencedCalls | HistoryControl => "on each indirect call in the kernel",
        EnhancedIbrs | Stibp | StoreBypassControl => "all the time, in slower speculation",
        ReturnStackFilling | PredictorHardening => "on each switch",
        HistoryLoop => "on each system call",
        ArmHistoryClearing => "on each entry to the kernel, unless the core has another way",
        SafeRet | ReturnThunks | CallDepthTracking => "on each function return in the kernel",
        EntryIbpb => "on each entry to the kernel",
        SwitchIbpb => "on each switch of process",
        SwapgsBarriers => {
            "on each interrupt and fault inside the kernel, and on some Intel cores outside it too"
        }
        CopyBarriers => "on each copy from user space",
        ForGuests => "only by a machine that runs guests",
        ForInstructions => "only by programs that use them",
        NoTsx => "only by programs that would use TSX",
        Unknown => "at unknown times",
    }
}

fn state(protection: Protection) -> &'static str {
    match protection {
        Protection::NotAffected => "not affected",
        Protection::Mitigated => "mitigated",
        Protection::Attempted => "partly mitigated",
        Protection::Vulnerable => "vulnerable",
        Protection::Unknown => "unknown",
    }
}

fn titles_or_nothing(mechanisms: &[Mechanism]) -> String {
    if mechanisms.is_empty() {
        return "nothing".into();
    }
    Vec::from_iter(mechanisms.iter().copied().map(title)).join(" and ")
}

pub fn meaning(difference: &ProtectionDifference) -> String {
    match difference {
        ProtectionDifference::DifferentProtection { a, b } => {
            format!("{} in A, {} in B", state(*a), state(*b))
        }
        ProtectionDifference::DifferentMechanisms { protection, a, b } => format!(
            "{} on both, but A runs {} and B runs {}",
            state(*protection),
            titles_or_nothing(a),
            titles_or_nothing(b)
        ),
        ProtectionDifference::PerhapsDifferentCode(protection) => {
            format!("{} on both, perhaps by different code", state(*protection))
        }
        ProtectionDifference::SameCode(protection) => format!(
            "{} on both, and the same code runs unless a process asks for more",
            state(*protection)
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use latfloor::record::Host;

    #[test]
    fn two_statuses_that_both_say_mitigation_are_told_apart_by_their_code() {
        let host = Host::default();
        let said =
            |name, statuses| meaning(&ProtectionDifference::between(name, statuses, [&host; 2]));

        assert_eq!(
            said("spectre_v2", ["Mitigation: IBRS", "Mitigation: Retpolines"]),
            "mitigated on both, but A runs IBRS and B runs retpolines"
        );
        assert_eq!(
            said(
                "gather_data_sampling",
                ["Mitigation: Microcode", "Mitigation: AVX disabled"]
            ),
            "mitigated on both, perhaps by different code"
        );
    }
}
