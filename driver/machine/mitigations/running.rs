//! The mitigations that run on a machine, going by its kernel's statuses.

use super::mechanism::{Mechanism, Pricing};
use super::table;
use latfloor::record::Host;
use latfloor::statistics::sorting::Sorting;

/// One piece of code that runs, for one vulnerability or for several.
#[derive(Debug, Clone, PartialEq)]
pub struct Running {
    pub mechanism: Mechanism,
    pub vulnerabilities: Vec<String>,
    /// The kernel parameters that together turn it off. Empty if it can't be turned off.
    pub parameters: Vec<&'static str>,
}

/// A mechanism that serves several vulnerabilities is listed once.
pub fn running(host: &Host) -> Vec<Running> {
    let mut all: Vec<Running> = Vec::new();
    for (name, status) in &host.vulnerabilities {
        for (mechanism, parameter) in table::look_up(host, name, status) {
            let known = all
                .iter()
                .position(|known| known.mechanism == mechanism && !mechanism.is_a_catch_all());
            let position = known.unwrap_or(all.len());
            if known.is_none() {
                all.push(Running {
                    mechanism,
                    vulnerabilities: Vec::new(),
                    parameters: Vec::new(),
                });
            }

            let entry = &mut all[position];
            entry.vulnerabilities.push(name.clone());
            if !parameter.is_empty() && !entry.parameters.contains(&parameter) {
                entry.parameters.push(parameter);
            }
        }
    }
    all.order_by_key(|running| running.mechanism);
    all
}

/// The mitigations that slow some probe, and that a kernel parameter can turn off.
pub fn worth_a_boot(host: &Host) -> Vec<Running> {
    let mut all = running(host);
    all.retain(|running| {
        !running.parameters.is_empty() && running.mechanism.pricing() != Pricing::Unpaid
    });
    all
}
