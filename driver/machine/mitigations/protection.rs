//! How well a machine is protected from one vulnerability, and how two machines differ in that.

use super::mechanism::Mechanism;
use super::table;
use latfloor::record::Host;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Protection {
    NotAffected,
    Mitigated,
    /// The mitigation runs and takes time, but the kernel still reports the machine as vulnerable.
    Attempted,
    Vulnerable,
    Unknown,
}

/// What runs for a status. The user copy barriers are left out, because they run whatever it says.
fn mechanisms_for(host: &Host, name: &str, status: &str) -> Vec<Mechanism> {
    let rows = table::look_up(host, name, status).into_iter();
    rows.map(|(mechanism, _)| mechanism)
        .filter(|mechanism| *mechanism != Mechanism::CopyBarriers)
        .collect()
}

/// Only the start of the status counts, since the rest may call a single variant "Vulnerable".
pub fn protection(host: &Host, name: &str, status: &str) -> Protection {
    let starts = |words| status.trim_start_matches("KVM: ").starts_with(words);
    if starts("Not affected") {
        Protection::NotAffected
    } else if starts("Vulnerable") && !mechanisms_for(host, name, status).is_empty() {
        Protection::Attempted
    } else if starts("Vulnerable")
        || starts("Processor vulnerable")
        || starts("Mitigation: Vulnerable")
    {
        Protection::Vulnerable
    } else if starts("Mitigation") {
        Protection::Mitigated
    } else {
        Protection::Unknown
    }
}

/// What it amounts to when two machines have different statuses for one vulnerability.
#[derive(Debug, Clone, PartialEq)]
pub enum ProtectionDifference {
    DifferentProtection {
        a: Protection,
        b: Protection,
    },
    DifferentMechanisms {
        protection: Protection,
        a: Vec<Mechanism>,
        b: Vec<Mechanism>,
    },
    /// The mechanism is a catch-all, so the two may or may not run the same code.
    PerhapsDifferentCode(Protection),
    SameCode(Protection),
}

impl ProtectionDifference {
    pub fn between(name: &str, statuses: [&str; 2], hosts: [&Host; 2]) -> Self {
        let [a, b] = [0, 1].map(|side| protection(hosts[side], name, statuses[side]));
        let [in_a, in_b] = [0, 1].map(|side| mechanisms_for(hosts[side], name, statuses[side]));

        if a != b {
            Self::DifferentProtection { a, b }
        } else if in_a != in_b {
            Self::DifferentMechanisms {
                protection: a,
                a: in_a,
                b: in_b,
            }
        } else if in_a.into_iter().any(Mechanism::is_a_catch_all) {
            Self::PerhapsDifferentCode(a)
        } else {
            Self::SameCode(a)
        }
    }
}
