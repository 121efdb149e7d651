//! The words for the kernel's mitigations.

use super::mechanism::Mechanism::{self, *};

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
