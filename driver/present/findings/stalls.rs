//! A finding about stalls, in words.

use crate::analyse::findings::stalls::{Overlap, Seen, Suspect};
use latfloor::record::{Host, Hypervisor};
use latfloor::term::units::{plural, thousands, time};

pub fn message(seen: &Seen, host: &Host) -> String {
    let stalls = &seen.stalls;
    let cpus = stalls.per_cpu.len().max(1) as u64;
    let longest = seen
        .longest_ns
        .map(|ns| format!(", the longest {}", time(ns)));
    let overlap = match seen.overlap {
        Overlap::OneCpu => String::new(),
        Overlap::Never => "; none hit all CPUs at once".into(),
        Overlap::ByChance { stalls } => format!(
            "; {} hit all CPUs at once, as chance would have it",
            thousands(stalls)
        ),
        Overlap::Often { stalls } => format!(
            ", counting each CPU's; all {cpus} CPUs stalled at once {}",
            plural(stalls.div_ceil(cpus), "time")
        ),
        Overlap::OnePause { ns } => format!("; all {cpus} CPUs stalled at once for {}", time(ns)),
    };
    let is_bare = host.runs_on() == Hypervisor::Absent;
    let cause = match seen.suspect {
        Suspect::Load => {
            "The background load shared these CPUs, so it is the likely cause; run without it to \
             judge the host"
        }
        Suspect::Quota => "That suggests the CPU quota; lift it and run again",
        Suspect::BusyTasks => {
            "So much lost time suggests other busy tasks on these CPUs; stop them and run again"
        }
        Suspect::Host if is_bare => {
            "That suggests the firmware pausing the machine; check its settings"
        }
        Suspect::TasksOrHost if is_bare => "That suggests other tasks or interrupts; try isolcpus",
        Suspect::Host => {
            "That suggests the host or the firmware pausing the machine, which no setting inside \
             it fixes; try another host"
        }
        Suspect::TasksOrHost => {
            "That suggests other tasks, or the host taking one CPU at a time; try isolcpus, and \
             match the record's worst samples against a trace"
        }
    };
    format!(
        "{} saw {} above {} in {}{}{overlap}. {cause}.",
        seen.case,
        plural(stalls.count, "stall"),
        time(stalls.threshold_ns),
        time(stalls.observed_ns),
        longest.unwrap_or_default()
    )
}
