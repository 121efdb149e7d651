//! What sets a machine's floor, worked out from a record alone. A rule gives a finding only when
//! the record has the evidence for it.

mod activity;
mod costs;
mod culprits;
mod finding;
pub mod loopback;
mod settings;
mod stalls;
#[cfg(test)]
mod tests;
pub mod witnessed;

pub use finding::Finding;
use latfloor::record::Record;
use latfloor::statistics::sorting::Sorting;

/// Applies every rule, and returns the lasting costs and then the causes of stalls, each with the
/// largest effect first.
pub fn of(record: &Record) -> Vec<Finding> {
    let rules = [
        witnessed::no_empty_core,
        witnessed::neighbour,
        witnessed::hidden_siblings,
        witnessed::core_to_core_latency,
        witnessed::frequency,
        costs::timer_slack,
        costs::blocking,
        costs::idle_wake,
        stalls::stalls,
        culprits::device,
        culprits::interrupts,
        activity::busy_disk,
        loopback::slow_loopback,
        settings::syscall_hooks,
        settings::debug_kernel,
        settings::ineffective_parameters,
        settings::io_limit,
        activity::steal,
        activity::throttling,
        costs::slow_clock,
        costs::nesting,
        costs::mitigations,
        witnessed::noise,
    ];
    let mut findings = culprits::tasks(record);
    findings.extend(rules.iter().filter_map(|rule| rule(record)));

    findings.order_by_number(|finding| -finding.effect_ns.unwrap_or(0.0));
    findings.order_by_key(|finding| finding.stalls);
    findings
}
