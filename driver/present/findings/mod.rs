//! Findings in words.

mod stalls;
#[cfg(test)]
mod tests;
mod witnessed;

use crate::analyse::findings::{self, Finding};
use latfloor::record::{Host, Hypervisor, Record, UNKNOWN};
use latfloor::term::units::{number, percent, plural, time};
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Worded {
    pub code: &'static str,
    pub message: String,
}

pub fn of(record: &Record) -> Vec<Worded> {
    let word = |finding: &Finding| Worded {
        code: finding.into(),
        message: message(finding, &record.host),
    };
    findings::of(record).iter().map(word).collect()
}

fn message(finding: &Finding, host: &Host) -> String {
    match finding {
        &Finding::TimerSlack {
            default,
            tight,
            slack,
        } => timer_slack(default, tight, slack, host),
        &Finding::BlockingCost { blocking, spinning } => blocking_cost(blocking, spinning),
        &Finding::IdleWake {
            idle,
            local,
            cache_line,
            recently_idle,
        } => idle_wake(idle, local, cache_line, recently_idle),
        Finding::MachineStalls(seen) | Finding::CpuStalls(seen) => stalls::message(seen, host),
        &Finding::Steal { stolen, run } => format!(
            "The host kept each measuring CPU waiting for {} of the {} run ({} steal), which \
             lengthens every tail. Try dedicated CPUs or a quieter host.",
            time(stolen),
            time(run),
            percent(stolen / run)
        ),
        &Finding::Throttling { periods, held } => {
            let held = held.map(|ns| format!(", for {} in all", time(ns)));
            format!(
                "The CPU quota stopped the run {}{}, so the tails show throttling. Lift the \
                 quota, or use a cpuset.",
                plural(periods, "time"),
                held.unwrap_or_default()
            )
        }
        &Finding::SlowClock { usual, syscall } => {
            let source = match host.clocksource.as_str() {
                UNKNOWN => String::new(),
                source => format!(" ({source})"),
            };
            format!(
                "clock_gettime takes {}, and {} as a system call, which suggests that the clock \
                 source{source} is off the fast path. See the kernel's log for why, and try \
                 another clocksource=.",
                time(usual),
                time(syscall)
            )
        }
        &Finding::NestedVirtualization { exit } => format!(
            "Leaving the guest takes {}, where one level of virtualisation needs 1 to 3 µs. That \
             suggests nested virtualisation, which slows every timer and cross-CPU wake; try a \
             guest that runs on the hardware.",
            time(exit)
        ),
        Finding::Neighbour {
            share,
            peer_share,
            cost,
            beside_load,
        } => witnessed::neighbour(*share, *peer_share, cost.as_ref(), *beside_load, host),
        &Finding::NoEmptyCore { beside_load } => witnessed::no_empty_core(beside_load),
        Finding::Frequency { low, high } => format!(
            "The core's frequency moved between {low:.2} and {high:.2} GHz, through power limits, \
             heat or a governor. Each floor leaves out the stretches well below its case's usual \
             frequency; its cycles move least."
        ),
        Finding::Distance { distances, cost } => witnessed::distance(distances, cost.as_ref()),
        &Finding::HiddenSiblings { share } => format!(
            "The two CPUs were threads of one physical core for {} of the time, though the \
             kernel's topology shows two cores: work on one slowed the other. They then share its \
             caches and its pipeline. Choose another with --peer-cpu, if there is one.",
            percent(share)
        ),
        Finding::NoisyRun {
            noisy,
            cases,
            witnessed,
        } => witnessed::noise(noisy, *cases, *witnessed),
    }
}

fn timer_slack(default: f64, tight: f64, slack: f64, host: &Host) -> String {
    let rest = match host.runs_on() {
        Hypervisor::Absent => "the kernel and idle states",
        Hypervisor::Unknown => "the kernel and what lies under it",
        Hypervisor::Emulator | Hypervisor::Named(_) => "the kernel and the hypervisor",
    };
    let beyond = default - tight - slack;
    let longer = if beyond > 0.02 * slack {
        format!(
            " Another {} goes with it, which suggests that the longer sleep goes deeper idle.",
            time(beyond)
        )
    } else {
        String::new()
    };
    format!(
        "A sleep ends {} late, and {} of that is timer slack.{longer} That leaves {} for {rest}. \
         Where it matters, call prctl(PR_SET_TIMERSLACK, 1).",
        time(default),
        time(slack.min(default - tight)),
        time(tight)
    )
}

fn blocking_cost(blocking: f64, spinning: f64) -> String {
    format!(
        "Blocking adds {} to a loopback round trip: {} against {} spinning. Spinning keeps both \
         CPUs fully busy, even while nothing arrives: poll only on CPUs that you can spare.",
        time(blocking - spinning),
        time(blocking),
        time(spinning)
    )
}

fn idle_wake(idle: f64, local: f64, cache_line: Option<f64>, recently_idle: Option<f64>) -> String {
    let least = cache_line.map(|ns| {
        format!(
            ", and {} times the {} of handing over a cache line",
            number(idle / ns),
            time(ns)
        )
    });
    let advice = match recently_idle {
        Some(ns) => format!(
            "One that has only just gone idle takes {}, which suggests deep idle states or the \
             end of halt polling; try longer halt polling in a guest (cpuidle-haltpoll), or a \
             limit on idle states",
            time(ns)
        ),
        None => {
            "Keep threads that wake each other on one CPU, or spin briefly before sleeping".into()
        }
    };
    format!(
        "Waking an idle CPU takes {}: {} more than a local wake{}. {advice}.",
        time(idle),
        time(idle - local),
        least.unwrap_or_default()
    )
}
