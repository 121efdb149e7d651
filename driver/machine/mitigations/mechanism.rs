//! What a kernel does about a vulnerability, and how its cost can be measured.

/// A variant's name is also its id, from which a campaign makes the name of a folder.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    strum::Display,
    serde::Serialize,
    serde::Deserialize,
)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum Mechanism {
    PageTableIsolation,
    BufferClearing,
    Retpolines,
    FencedCalls,
    Ibrs,
    EnhancedIbrs,
    ReturnStackFilling,
    HistoryLoop,
    HistoryControl,
    ArmHistoryClearing,
    PredictorHardening,
    SafeRet,
    ReturnThunks,
    CallDepthTracking,
    EntryIbpb,
    SwitchIbpb,
    Stibp,
    StoreBypassControl,
    SwapgsBarriers,
    CopyBarriers,
    ForGuests,
    ForInstructions,
    NoTsx,
    Unknown,
}

/// How a mechanism can be priced.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Pricing {
    /// By timing its instruction sequence in `lat-mitigation`, and subtracting the case that does
    /// the same work without it.
    Sequence {
        case: &'static str,
        plain: &'static str,
    },
    /// Only by booting with it and without it.
    Reboot,
    /// It slows nothing that a probe measures.
    Unpaid,
}

impl Mechanism {
    pub fn pricing(self) -> Pricing {
        let sequence = |case| Pricing::Sequence {
            case,
            plain: "mitigation/plain",
        };
        match self {
            Self::BufferClearing => sequence("mitigation/clear-buffers"),
            Self::Retpolines => Pricing::Sequence {
                case: "mitigation/retpoline",
                plain: "mitigation/indirect",
            },
            Self::SafeRet => sequence("mitigation/return-thunk"),
            Self::HistoryLoop | Self::ArmHistoryClearing => sequence("mitigation/branch-history"),
            Self::ReturnStackFilling => sequence("mitigation/return-stack"),
            Self::FencedCalls | Self::SwapgsBarriers | Self::CopyBarriers => {
                sequence("mitigation/barrier")
            }
            Self::ForGuests | Self::ForInstructions | Self::NoTsx => Pricing::Unpaid,
            _ => Pricing::Reboot,
        }
    }

    /// Whether this is a category, whose code differs from one vulnerability to the next.
    pub fn is_a_catch_all(self) -> bool {
        matches!(
            self,
            Self::ForGuests | Self::ForInstructions | Self::Unknown
        )
    }

    /// How often the other mechanisms run in a system call depends on how the kernel was compiled,
    /// or on the core.
    pub fn runs_once_in_getpid(self) -> bool {
        matches!(self, Self::BufferClearing | Self::HistoryLoop)
    }
}
