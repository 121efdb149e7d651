//! The witnesses' findings in words.

use super::advice::Advice;
use crate::jobs::summary::findings::evidence::{Slowdown, SlowedCase};
use latfloor::record::Setting;
use latfloor::record::{CoreToCoreLatency, Host, Hypervisor};
use latfloor::term::units::{percent, plural, some_of, time};

pub fn neighbour(
    share: f64,
    peer_share: Option<f64>,
    cost: Option<&Slowdown>,
    beside_load: bool,
    host: &Host,
) -> Advice {
    let mut text = format!(
        "A neighbour, on the core's other hardware thread, shared the measuring core for {} of the time",
        percent(share)
    );
    if let Some(share) = peer_share {
        text += &format!(", and the second CPU's core for {}", percent(share));
    }
    if let Some(Slowdown { typical, worst, .. }) = cost {
        let SlowedCase { case, floor, other } = worst;
        text += &format!(
            ". A typical case then took {typical:.2} times as long. The worst was {case}, with {} in place of {}",
            time(*other),
            time(*floor)
        );
    }

    let action = match host.runs_on() {
        _ if beside_load => "Run without the load, which may be the neighbour",
        Hypervisor::Absent if host.smt == "on" => {
            "Keep the core's other hardware thread idle, or turn SMT off"
        }
        Hypervisor::Absent | Hypervisor::Unknown => {
            "Find what shares this core, since no hypervisor or SMT sibling shows"
        }
        _ => "Use a guest with whole cores to itself",
    };
    Advice::measured(
        action,
        text + ". The floors leave that time out, and the percentiles include it.",
    )
}

pub fn no_empty_core(beside_load: bool) -> Advice {
    let action = if beside_load {
        "Run without the load, which may be the neighbour"
    } else {
        "Measure for longer with --budget, or on another CPU with --cpu"
    };
    let evidence = "The measuring core was never seen free. Either the run gave too few readings, or a \
                    neighbour never rests. There are no floors, and the other figures may be well above them.";
    Advice::untested(action, evidence.into())
}

pub fn frequency(low: f64, high: f64, has_cycles: bool, host: &Host) -> Advice {
    let action = match host.setting(Setting::Turbo) {
        Some("on") => "For steadier figures, check turbo, the governor and the cooling",
        _ if has_cycles => "Compare cycles, which move least",
        _ => "Compare with latfloor ab, whose sides meet the same frequency",
    };
    let evidence = format!(
        "The core's frequency moved between {low:.2} and {high:.2} GHz, through power limits, \
         heat or a governor. Each floor leaves out the moments when it was well below the usual \
 frequency."
    );
    Advice::untested(action, evidence)
}

pub fn hidden_siblings(share: f64) -> Advice {
    let evidence = format!(
        "The two CPUs were threads of one physical core for {} of the time, though the kernel's \
         topology shows two cores: work on one slowed the other. They then share its caches and \
         its pipeline.",
        percent(share)
    );
    Advice::untested("Choose another --peer-cpu, if there is one", evidence)
}

pub fn core_to_core_latency(
    latencies: &[CoreToCoreLatency],
    cost: Option<&Slowdown>,
    host: &Host,
) -> Advice {
    let describe = |latency: &CoreToCoreLatency| {
        format!("{} for {}", time(latency.ns), percent(latency.share))
    };
    let seen: Vec<String> = latencies.iter().map(describe).collect();
    let mut text = format!(
        "The core-to-core latency between the two CPUs changed during the run: it was {} of the time",
        seen.join(", and ")
    );
    if let Some(SlowedCase { case, floor, other }) = cost.map(|cost| &cost.worst) {
        text += &format!(
            ". {case} takes {} at the lowest, and {} at a higher one",
            time(*floor),
            time(*other)
        );
    }
    match host.runs_on() {
        Hypervisor::Named(_) => Advice::measured("Have the host pin this guest's CPUs", text + "."),
        _ => Advice::untested(
            "Check the power management of the caches and the interconnect",
            text + ".",
        ),
    }
}

pub fn noise(noisy: &[String], cases: usize, witnessed: bool) -> Advice {
    let which = format!("in {} of {}", noisy.len(), plural(cases as u64, "case"));
    let moved = format!(
        "the median moved by more than ±10 % between rounds ({})",
        some_of(noisy)
    );
    let evidence = if witnessed {
        format!(
            "Some noise is unexplained: {which} {moved}, with no change in the neighbour, the \
 core-to-core latency or the frequency."
        )
    } else {
        format!("This run is too noisy to trust in detail: {which} {moved}.")
    };
    Advice::untested("Stop other work, and compare with latfloor ab", evidence)
}
