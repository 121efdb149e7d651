//! The two CPU mitigations that a process can turn on for itself. Threads, children and `exec`
//! inherit them.

use super::files::Root;
use crate::error::{Explain, Result, Stop};
use rustix::process::{
    SpeculationFeature as Feature, SpeculationFeatureControl as Control,
    SpeculationFeatureState as Bits, control_speculative_feature, speculative_feature_state,
};

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Mitigation {
    StoreBypass,
    IndirectBranch,
}

/// The state of the mitigation. The kernel speaks of the speculation, so its "disable" is our "on".
#[derive(Debug, Clone, Copy, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum State {
    Off,
    On,
    #[strum(serialize = "forced on")]
    ForcedOn,
    #[strum(serialize = "always on")]
    AlwaysOn,
    #[strum(serialize = "always off")]
    AlwaysOff,
    #[strum(serialize = "not affected")]
    NotAffected,
    Unknown,
}

impl State {
    fn from_kernel(answer: Option<Bits>) -> Self {
        let Some(bits) = answer else {
            return Self::Unknown;
        };
        match (bits.contains(Bits::PRCTL), bits.contains(Bits::ENABLE)) {
            _ if bits.is_empty() => Self::NotAffected,
            _ if bits.contains(Bits::FORCE_DISABLE) => Self::ForcedOn,
            (true, true) => Self::Off,
            (true, false) => Self::On,
            (false, true) => Self::AlwaysOff,
            (false, false) => Self::AlwaysOn,
        }
    }

    /// Why a process can't switch the mitigation, if it can't.
    pub fn why_fixed(self) -> Option<&'static str> {
        Some(match self {
            Self::Off | Self::On => return None,
            Self::ForcedOn => "a sandbox or a parent process has forced it on; run outside it",
            Self::AlwaysOn => {
                "the kernel keeps it on for every process; only a boot parameter changes that"
            }
            Self::AlwaysOff => {
                "the kernel keeps it off for every process, by a boot parameter or for lack of CPU \
                 support"
            }
            Self::NotAffected => "the kernel says that this CPU is not affected",
            Self::Unknown => "the kernel or a sandbox offers no control over it",
        })
    }
}

impl Mitigation {
    pub const ALL: [Self; 2] = [Self::StoreBypass, Self::IndirectBranch];

    /// As `--mitigate` takes them.
    pub fn list(mitigations: &[Self]) -> String {
        mitigations
            .iter()
            .map(Self::to_string)
            .collect::<Vec<_>>()
            .join(",")
    }

    fn feature(self) -> Feature {
        match self {
            Self::StoreBypass => Feature::SpeculativeStoreBypass,
            Self::IndirectBranch => Feature::IndirectBranchSpeculation,
        }
    }

    pub fn state(self) -> State {
        let state = State::from_kernel(speculative_feature_state(self.feature()).unwrap_or(None));
        // Arm also answers "not affected" when it keeps the mitigation on for everyone.
        let is_forced = || {
            Root::system()
                .cpu_text("vulnerabilities/spec_store_bypass")
                .is_some_and(|status| status.starts_with("Mitigation"))
        };
        match (self, state) {
            (Self::StoreBypass, State::NotAffected)
                if cfg!(target_arch = "aarch64") && is_forced() =>
            {
                State::AlwaysOn
            }
            _ => state,
        }
    }

    /// Switches the mitigation for the calling thread, and reads it back.
    pub fn switch(self, on: bool) -> Result {
        let doing = format!("turn {} {self}", if on { "on" } else { "off" });
        let (wanted, value) = if on {
            (State::On, Control::DISABLE)
        } else {
            (State::Off, Control::ENABLE)
        };
        let state = self.state();
        if on && matches!(state, State::ForcedOn | State::AlwaysOn) {
            return Ok(());
        }
        if let Some(why) = state.why_fixed() {
            return Err(Stop::Unsupported(format!("can't {doing}: {why}")));
        }
        control_speculative_feature(self.feature(), value).or_unsupported(&doing)?;
        if self.state() == wanted {
            return Ok(());
        }
        Err(Stop::Unsupported(format!(
            "can't {doing}: the kernel accepted the request and changed nothing"
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernels_answers_are_told_apart() {
        let states = [u32::MAX, 0, 2, 3, 4, 5, 9, 17]
            .map(|bits| State::from_kernel(Bits::from_bits(bits)).to_string());
        assert_eq!(
            states,
            [
                "unknown",
                "not affected",
                "always off",
                "off",
                "always on",
                "on",
                "forced on",
                "on"
            ]
        );
    }
}
