//! What sets a machine's floor, worked out from a record alone. A rule speaks only when it has its
//! evidence.

mod stalls;

use crate::compare::statistics::spread;
use latfloor::record::{Case, Implementation, Record, UNKNOWN};
use latfloor::term::units::{number, percent, plural, some_of, time};
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Finding {
    pub code: &'static str,
    pub message: String,
}

pub fn of(record: &Record) -> Vec<Finding> {
    let finding = |code, message: Option<String>| {
        Some(Finding {
            code,
            message: message?,
        })
    };
    let findings = [
        finding("timer-slack", timer_slack(record)),
        finding("blocking-cost", blocking_cost(record)),
        finding("idle-wake", idle_wake(record)),
        stalls::finding(record),
        finding("steal", steal(record)),
        finding("throttling", throttling(record)),
        finding("slow-clock", slow_clock(record)),
        finding("nested-virtualization", nesting(record)),
        finding("noisy-run", noise(record)),
    ];
    findings.into_iter().flatten().collect()
}

fn measured<'a>(record: &'a Record, id: &str) -> Option<&'a Case> {
    record
        .case(id, Implementation::Rust)
        .filter(|case| case.figures().is_some())
}

fn p50(record: &Record, id: &str) -> Option<f64> {
    measured(record, id)?.ns?.p50.filter(|ns| *ns > 0.0)
}

/// How much a case's median varies between rounds.
pub fn round_spread(case: &Case) -> Option<f64> {
    spread(
        &case
            .rounds
            .iter()
            .filter_map(|round| round.ns.p50)
            .collect::<Vec<_>>(),
    )
}

fn timer_slack(record: &Record) -> Option<String> {
    let default = p50(record, "sleep/default")?;
    let tight = p50(record, "sleep/tight")?;
    let slack = Some(default - tight)
        .filter(|slack| *slack > 0.1 * latfloor::process::DEFAULT_TIMER_SLACK_NS as f64)?;
    // Real-time threads get no slack, so any difference is something else.
    if measured(record, "sleep/default")?
        .settings
        .get("timer_slack_ns")
        .is_some_and(|ns| ns == 0)
    {
        return None;
    }
    let rest = if record.host.hypervisor == "none" {
        "the kernel and idle states"
    } else {
        "the kernel and the hypervisor"
    };
    Some(format!(
        "A sleep ends {} late, and {} of that goes away without timer slack, which leaves {} \
         for {rest}. Where it matters, call prctl(PR_SET_TIMERSLACK, 1).",
        time(default),
        time(slack),
        time(tight),
    ))
}

fn blocking_cost(record: &Record) -> Option<String> {
    let blocking = p50(record, "tcp/blocking")?;
    let spinning = p50(record, "tcp/spinning")?;
    let cpu_time = |id| measured(record, id)?.cpu_ns().map(time);
    let burn = cpu_time("tcp/spinning").zip(cpu_time("tcp/blocking"));
    let burn = burn.map_or(
        "Spinning keeps both CPUs busy".into(),
        |(spinning, blocking)| {
            format!(
                "Spinning burns {spinning} of CPU time a round trip, against {blocking} for \
             blocking, and goes on while nothing arrives"
            )
        },
    );
    (blocking > spinning * 1.1).then(|| {
        let cost = time(blocking - spinning);
        let blocking = time(blocking);
        let spinning = time(spinning);
        format!(
            "Blocking adds {cost} to a loopback round trip: {blocking} against {spinning} \
             spinning. {burn}: poll only on CPUs that you can spare."
        )
    })
}

fn idle_wake(record: &Record) -> Option<String> {
    let idle = p50(record, "wake/idle")?;
    let local = p50(record, "wake/futex")?;
    let floor = p50(record, "wake/spin").map(|line| {
        format!(
            ", and {} times the {} of handing over a cache line",
            number(idle / line),
            time(line)
        )
    });
    let advice = match p50(record, "wake/futex-cross") {
        Some(recent) if idle > 1.5 * recent => format!(
            "One that has only just gone idle takes {}, which suggests deep idle states or the \
             end of halt polling; try longer halt polling in a guest (cpuidle-haltpoll), or a \
             limit on idle states",
            time(recent),
        ),
        _ => "Keep threads that wake each other on one CPU, or spin briefly before sleeping".into(),
    };
    (idle > local * 1.1).then(|| {
        format!(
            "Waking an idle CPU takes {}: {} more than a local wake{}. {advice}.",
            time(idle),
            time(idle - local),
            floor.unwrap_or_default()
        )
    })
}

fn steal(record: &Record) -> Option<String> {
    let stolen = record.activity.steal_ms?;
    let run = record.duration_ms as f64;
    // The kernel reports steal in steps of 10 ms.
    (stolen >= 20.0 && run > 0.0 && stolen >= 0.005 * run).then(|| {
        format!(
            "The host kept each measuring CPU waiting for {} of the {} run ({} steal), which \
             lengthens every tail. Try dedicated CPUs or a quieter host.",
            time(stolen * 1e6),
            time(run * 1e6),
            percent(stolen / run),
        )
    })
}

fn throttling(record: &Record) -> Option<String> {
    let periods = record
        .activity
        .throttled_periods
        .filter(|periods| *periods > 0)?;
    let held = record
        .activity
        .throttled_ms
        .map(|ms| format!(", for {} in all", time(ms * 1e6)))
        .unwrap_or_default();
    Some(format!(
        "The CPU quota stopped the run {}{held}, so the tails show throttling. Lift the quota, \
         or use a cpuset.",
        plural(periods, "time")
    ))
}

fn slow_clock(record: &Record) -> Option<String> {
    let usual = p50(record, "clock/vdso")?;
    let syscall = p50(record, "clock/syscall")?;
    let source = Some(&record.host.clocksource)
        .filter(|source| *source != UNKNOWN)
        .map(|source| format!(" ({source})"));
    (usual > 0.8 * syscall).then(|| {
        format!(
            "clock_gettime takes {}, and {} as a system call, which suggests that the clock \
             source{} is off the fast path. See the kernel's log for why, and try another \
             clocksource=.",
            time(usual),
            time(syscall),
            source.unwrap_or_default(),
        )
    })
}

/// One level costs 1 to 3 µs with the host's mitigations on. Each exit of a nested guest takes
/// several of those.
fn nesting(record: &Record) -> Option<String> {
    let exit = p50(record, "vmexit/cpuid").filter(|ns| *ns > 5000.0)?;
    Some(format!(
        "Leaving the guest takes {}, where one level of virtualisation needs 1 to 3 µs. That \
         suggests nested virtualisation, which slows every timer and cross-CPU wake; try a \
         guest that runs on the hardware.",
        time(exit),
    ))
}

fn noise(record: &Record) -> Option<String> {
    let spreads = record
        .cases
        .iter()
        .filter(|case| case.implementation == Implementation::Rust && case.figures().is_some());
    let mut spreads: Vec<(f64, &Case)> = spreads
        .filter_map(|case| Some((round_spread(case)?, case)))
        .collect();
    spreads.sort_by(|a, b| b.0.total_cmp(&a.0));
    let noisy: Vec<String> = spreads
        .iter()
        .filter(|(spread, _)| *spread > 0.1)
        .map(|(_, case)| case.id.clone())
        .collect();
    (!noisy.is_empty() && noisy.len() * 4 >= spreads.len()).then(|| {
        format!(
            "This run is too noisy to trust in detail: in {} of {} the median moved by more \
             than ±10 % between rounds ({}). Stop other work or try a quieter host, and compare \
             with latfloor ab.",
            noisy.len(),
            plural(spreads.len() as u64, "case"),
            some_of(&noisy),
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::specimen::{case, record};
    use latfloor::record::Activity;

    pub fn with(medians: &[(&str, f64)]) -> Record {
        record(medians.iter().map(|(id, ns)| case(id, &[*ns; 5])))
    }

    pub fn assert_finds(record: &Record, code: &str, words: &str) {
        let findings = of(record);
        assert!(
            matches!(&findings[..], [only] if only.code == code && only.message.contains(words)),
            "{findings:?}"
        );
    }

    #[test]
    fn rules_on_medians_need_their_evidence() {
        for (code, words, first, second, sets_off, does_not) in [
            (
                "timer-slack",
                "58.0 µs of that goes away",
                ("sleep/default", 64e3),
                "sleep/tight",
                6e3,
                63e3,
            ),
            (
                "blocking-cost",
                "adds 8.00 µs",
                ("tcp/blocking", 15e3),
                "tcp/spinning",
                7e3,
                15e3,
            ),
            (
                "idle-wake",
                "28.0 µs more",
                ("wake/idle", 30e3),
                "wake/futex",
                2e3,
                30e3,
            ),
            (
                "slow-clock",
                "suggests",
                ("clock/syscall", 700.0),
                "clock/vdso",
                690.0,
                25.0,
            ),
            (
                "nested-virtualization",
                "suggests",
                ("getpid/syscall", 100.0),
                "vmexit/cpuid",
                20e3,
                1500.0,
            ),
        ] {
            assert_finds(&with(&[first, (second, sets_off)]), code, words);
            assert!(
                of(&with(&[first, (second, does_not)])).is_empty()
                    && of(&with(&[first])).is_empty(),
                "{code}"
            );
        }
    }

    #[test]
    fn steal_and_throttling_need_to_have_happened() {
        let during = |steal_ms, throttled_periods| Record {
            duration_ms: 50_000,
            activity: Activity {
                steal_ms,
                throttled_periods,
                throttled_ms: None,
            },
            ..with(&[])
        };
        assert_finds(&during(Some(2500.0), Some(0)), "steal", "5.0 % steal");
        assert_finds(&during(None, Some(12)), "throttling", "12 times");
        assert!(of(&during(Some(30.0), Some(0))).is_empty());
    }

    #[test]
    fn a_run_is_noisy_when_many_cases_are_and_not_for_one_bad_round() {
        assert_finds(
            &record([case("a/b", &[100.0, 150.0, 90.0, 170.0, 120.0])]),
            "noisy-run",
            "a/b",
        );
        assert!(of(&record([case("a/b", &[100.0, 101.0, 900.0, 99.0, 100.0])])).is_empty());
    }
}
