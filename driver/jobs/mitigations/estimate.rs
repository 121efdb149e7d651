//! What the running mitigations cost, estimated without a reboot by timing their instruction
//! sequences in user space.

use crate::figure::lookup::alike;
use crate::machine::mitigations::mechanism::{Mechanism, Pricing};
use crate::machine::mitigations::running::{Running, running};
use latfloor::record::{Hypervisor, Implementation, Record, rounded};

pub struct Priced {
    pub running: Running,
    /// How much longer the work takes with its sequence than without, or why that is not known.
    pub ns: Result<f64, String>,
}

pub struct CostEstimate {
    pub all: Vec<Priced>,
    pub getpid_ns: Option<f64>,
}

fn price(record: &Record, running: &Running) -> Result<f64, String> {
    let (case, plain) = match running.mechanism.pricing() {
        Pricing::Sequence { case, plain } => (case, plain),
        Pricing::Reboot => {
            return Err(
                "it can't be run from user space, so only a reboot prices it (latfloor boots)"
                    .into(),
            );
        }
        Pricing::Unpaid => return Err("no probe pays for it".into()),
    };
    if record.host.runs_on() == Hypervisor::Emulator {
        return Err("the CPU is emulated, so its instructions have no real cost".into());
    }

    let Some(([with, without], _)) = alike(record, [case, plain]) else {
        let reason = record
            .case(case, Implementation::Rust)
            .and_then(|case| case.reason.as_ref());
        let reason = reason.map_or(String::new(), |reason| format!(": {reason}"));
        return Err(format!("its instructions were not timed{reason}"));
    };
    if with <= 1.05 * without {
        return Err("its instructions take no measurable time".into());
    }
    Ok(rounded(with - without))
}

impl CostEstimate {
    pub fn of(record: &Record) -> Self {
        let priced = |running| Priced {
            ns: price(record, &running),
            running,
        };
        Self {
            all: running(&record.host).into_iter().map(priced).collect(),
            getpid_ns: alike(record, ["getpid/loop"]).map(|([ns], _)| ns),
        }
    }

    /// The mechanisms that run exactly once in getpid, each with its cost. Empty if they add up to
    /// more than getpid takes, since the estimate is then plainly wrong.
    pub fn in_getpid(&self) -> Vec<(Mechanism, f64)> {
        let once = self
            .all
            .iter()
            .filter(|priced| priced.running.mechanism.runs_once_in_getpid());
        let mut parts: Vec<_> = once
            .filter_map(|priced| Some((priced.running.mechanism, priced.ns.clone().ok()?)))
            .collect();
        if self.getpid_ns <= Some(parts.iter().map(|(_, ns)| ns).sum()) {
            parts.clear();
        }
        parts
    }

    pub fn explained_ns(&self) -> Option<f64> {
        self.in_getpid()
            .into_iter()
            .map(|(_, ns)| ns)
            .reduce(|sum, ns| sum + ns)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::specimen::{case, record};

    #[test]
    fn getpid_is_charged_only_for_sequences_whose_count_is_known() {
        let estimate = |getpid_ns| {
            let figures = [
                ("getpid/loop", getpid_ns),
                ("mitigation/plain", 2.0),
                ("mitigation/clear-buffers", 25.0),
                ("mitigation/return-thunk", 8.0),
            ];
            let mut record = record(figures.map(|(id, ns)| case(id, &[ns; 5])));
            let statuses = [
                ("meltdown", "Mitigation: PTI"),
                ("spec_rstack_overflow", "Mitigation: Safe RET"),
                ("tsa", "Mitigation: Clear CPU buffers"),
            ];
            record.host.vulnerabilities = statuses
                .map(|(name, status)| (name.into(), status.into()))
                .into();
            CostEstimate::of(&record)
        };

        let prices: Vec<_> = estimate(400.0)
            .all
            .into_iter()
            .map(|priced| priced.ns)
            .collect();
        assert!(prices[0].as_ref().unwrap_err().contains("only a reboot"));
        assert_eq!(prices[1..], [Ok(23.0), Ok(6.0)]);
        assert_eq!(
            estimate(400.0).in_getpid(),
            [(Mechanism::BufferClearing, 23.0)]
        );
        assert_eq!(estimate(20.0).explained_ns(), None);
    }
}
