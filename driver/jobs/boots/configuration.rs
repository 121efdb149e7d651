//! One set of kernel parameters in a campaign, and the effect that they had.

use super::parameters::{ALL_OFF, has, key};
use crate::machine::mitigations::mechanism::Mechanism;
use crate::machine::mitigations::running::{Running, worth_a_boot};
use crate::machine::mitigations::table::shows_in_statuses;
use crate::machine::mitigations::words::title;
use latfloor::record::{Host, Record, Setting};
use std::collections::BTreeSet;

pub const NOT_UNDONE_BY_KEXEC: &str = "Automatic IBRS stays on across a kexec, whatever the kernel \
    reports, so it is not priced; a campaign by hand, without --kexec, can price it";

#[derive(Default)]
pub struct BootConfiguration {
    pub name: String,
    pub parameters: String,
    /// What its parameters should turn off, once a boot of the baseline has shown what is on.
    pub removes: BTreeSet<Mechanism>,
    /// What else was off in its boots, according to the kernel's statuses.
    pub also_removed: BTreeSet<Mechanism>,
    /// What it should remove, but a kexec leaves on whatever the statuses say.
    pub stuck: BTreeSet<Mechanism>,
    pub records: Vec<Record>,
    /// Whether all statuses equal the baseline's, although its parameters should have changed one.
    pub(super) changed_no_status: bool,
}

pub fn mechanisms(host: &Host) -> BTreeSet<Mechanism> {
    worth_a_boot(host)
        .into_iter()
        .map(|running| running.mechanism)
        .collect()
}

pub fn titles(mechanisms: &BTreeSet<Mechanism>) -> String {
    Vec::from_iter(mechanisms.iter().copied().map(title)).join(", ")
}

/// AMD's Automatic IBRS is a bit in the EFER register. The kernel sets it and never clears it, and only a
/// reset does, so a kernel that is started by kexec keeps it while it reports that it is vulnerable.
pub fn survives_kexec(host: &Host) -> BTreeSet<Mechanism> {
    let mut running = mechanisms(host);
    running.retain(|mechanism| *mechanism == Mechanism::EnhancedIbrs && host.cpu.contains("AMD"));
    running
}

pub fn removed_by(parameters: &str, baseline: &Host) -> BTreeSet<Mechanism> {
    let is_removed = |running: &Running| {
        has(parameters, ALL_OFF) || running.parameters.iter().all(|word| has(parameters, word))
    };
    worth_a_boot(baseline)
        .into_iter()
        .filter(is_removed)
        .map(|running| running.mechanism)
        .collect()
}

pub fn changed_no_status(parameters: &str, baseline: &Host, host: &Host) -> bool {
    // If the baseline sets the same parameter, it may force on a mitigation that no status shows.
    let was_forced = |word: &str| {
        let forced = baseline.boot_parameters.as_ref();
        forced.is_some_and(|forced| forced.contains_key(key(word)))
    };
    // Where Spectre v2 is called vulnerable, its status leaves out the lesser mitigations.
    let spectre_v2 = baseline.vulnerabilities.get("spectre_v2");
    let is_terse = spectre_v2.is_some_and(|status| status.starts_with("Vulnerable:"));
    let is_left_out = |word: &str| is_terse && word.starts_with("spectre_");
    parameters
        .split(' ')
        .all(|word| shows_in_statuses(word) && !was_forced(word) && !is_left_out(word))
        && !host.vulnerabilities.is_empty()
        && host.vulnerabilities == baseline.vulnerabilities
}

impl BootConfiguration {
    /// The release that its boots ran, once there has been one.
    pub fn kernel(&self) -> Option<&str> {
        Some(&self.records.first()?.host.kernel)
    }

    pub fn parameters_in_words(&self) -> &str {
        match self.parameters.as_str() {
            "" => "no further parameter",
            parameters => parameters,
        }
    }

    /// The mitigations that its parameters should have turned off, but that still ran.
    pub fn left_on(&self) -> BTreeSet<Mechanism> {
        let on = self
            .records
            .iter()
            .flat_map(|record| mechanisms(&record.host));
        on.filter(|mechanism| self.removes.contains(mechanism))
            .chain(self.stuck.iter().copied())
            .collect()
    }

    /// Whether it is there to price a mitigation that stays on, whose price would then read as zero.
    fn is_stuck(&self) -> bool {
        let is_named_after = |mechanism: &Mechanism| self.name == format!("no-{mechanism}");
        self.stuck.iter().any(is_named_after)
            || !self.stuck.is_empty() && self.stuck == self.removes
    }

    /// Whether the kernel says that its parameters did nothing. More boots would then be wasted.
    pub fn had_no_effect(&self) -> bool {
        let ignores = |record: &Record, word: &str| {
            let ignored = record
                .host
                .setting(Setting::IneffectiveParameters)
                .unwrap_or_default();
            ignored.split(", ").any(|name| name == key(word))
        };
        let ignores_all = |record: &Record| {
            !self.parameters.is_empty()
                && self.parameters.split(' ').all(|word| ignores(record, word))
        };
        self.changed_no_status
            || self.is_stuck()
            || !self.removes.is_empty() && self.left_on() == self.removes
            || self.records.iter().any(ignores_all)
    }

    /// How its parameters failed to have their effect, if the kernel says that they did.
    pub fn shortfall(&self) -> Option<String> {
        if self.is_stuck() {
            return Some(NOT_UNDONE_BY_KEXEC.into());
        }
        if self.had_no_effect() {
            return Some(
                "the kernel says that its parameters had no effect, so it has no figures".into(),
            );
        }

        let mut parts = Vec::new();
        let kept = &self.left_on() - &self.stuck;
        if !kept.is_empty() {
            parts.push(format!("the kernel kept {} on", titles(&kept)));
        }
        if !self.stuck.is_empty() {
            parts.push(NOT_UNDONE_BY_KEXEC.into());
        }
        (!parts.is_empty()).then(|| parts.join("; "))
    }
}
