//! What sets a machine's floor, worked out from a record alone. A rule speaks only when it has its evidence.

use crate::compare::statistics::spread;
use latfloor::record::{Case, Implementation, Record, Stall, Stalls, UNKNOWN};
use latfloor::term::units::{number, percent, plural, some_of, thousands, time};
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Finding {
    pub code: &'static str,
    pub message: String,
}

type Rule = fn(&Record) -> Option<String>;

const RULES: [(&str, Rule); 10] = [
    ("timer-slack", timer_slack),
    ("blocking-cost", blocking_cost),
    ("idle-wake", idle_wake),
    ("machine-stalls", |record| stalls(record, true)),
    ("cpu-stalls", |record| stalls(record, false)),
    ("steal", steal),
    ("throttling", throttling),
    ("slow-clock", slow_clock),
    ("nested-virtualization", nesting),
    ("noisy-run", noise),
];

pub fn of(record: &Record) -> Vec<Finding> {
    RULES.iter().filter_map(|(code, rule)| Some(Finding { code, message: rule(record)? })).collect()
}

fn measured<'a>(record: &'a Record, id: &str) -> Option<&'a Case> {
    record.case(id, Implementation::Rust).filter(|case| case.figures().is_some())
}

fn p50(record: &Record, id: &str) -> Option<f64> {
    measured(record, id)?.ns?.p50.filter(|ns| *ns > 0.0)
}

/// How much a case's median varies between rounds.
pub fn round_spread(case: &Case) -> Option<f64> {
    spread(&case.rounds.iter().filter_map(|round| round.ns.p50).collect::<Vec<_>>())
}

fn timer_slack(record: &Record) -> Option<String> {
    let (default, tight) = (p50(record, "sleep/default")?, p50(record, "sleep/tight")?);
    let slack =
        Some(default - tight).filter(|slack| *slack > 0.1 * latfloor::process::DEFAULT_TIMER_SLACK_NS as f64)?;
    // Real-time threads get no slack, so any difference is something else.
    if measured(record, "sleep/default")?.settings.get("timer_slack_ns").is_some_and(|ns| ns == 0) {
        return None;
    }
    let rest =
        if record.host.hypervisor == "none" { "the kernel and idle states" } else { "the kernel and the hypervisor" };
    Some(format!(
        "A sleep ends {} late, and {} of that goes away without timer slack, which leaves {} for {rest}. Where it matters, \
         call prctl(PR_SET_TIMERSLACK, 1).",
        time(default),
        time(slack),
        time(tight),
    ))
}

fn blocking_cost(record: &Record) -> Option<String> {
    let (blocking, spinning) = (p50(record, "tcp/blocking")?, p50(record, "tcp/spinning")?);
    let cpu_time = |id| measured(record, id)?.cpu_ns().map(time);
    let burn = cpu_time("tcp/spinning").zip(cpu_time("tcp/blocking"));
    let burn = burn.map_or("Spinning keeps both CPUs busy".into(), |(spinning, blocking)| {
        format!("Spinning burns {spinning} of CPU time a round trip, against {blocking} for blocking, and goes on while nothing arrives")
    });
    (blocking > spinning * 1.1).then(|| {
        let (cost, blocking, spinning) = (time(blocking - spinning), time(blocking), time(spinning));
        format!("Blocking adds {cost} to a loopback round trip: {blocking} against {spinning} spinning. {burn}: poll only on CPUs that you can spare.")
    })
}

fn idle_wake(record: &Record) -> Option<String> {
    let (idle, local) = (p50(record, "wake/idle")?, p50(record, "wake/futex")?);
    let floor = p50(record, "wake/spin")
        .map(|line| format!(", and {} times the {} of handing over a cache line", number(idle / line), time(line)));
    let advice = match p50(record, "wake/futex-cross") {
        Some(recent) if idle > 1.5 * recent => format!(
            "One that has only just gone idle takes {}, which suggests deep idle states or the end of halt polling; try \
             longer halt polling in a guest (cpuidle-haltpoll), or a limit on idle states",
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

const TIME_SLICE_NS: f64 = 3e6;

/// Tasks that take time slices on each CPU by themselves will overlap now and then.
fn coincide_beyond_chance(stalls: &Stalls) -> bool {
    let stalled_share = stalls.count as f64 / stalls.per_cpu.len().max(1) as f64 * TIME_SLICE_NS / stalls.observed_ns;
    stalls.coincident.unwrap_or(0) as f64 > 3.0 * stalls.examined as f64 * stalled_share
}

/// The longest stall that every CPU shared and that dwarfs the others, which counting alone would lose among them.
fn common_pause_ns(stalls: &Stalls) -> Option<f64> {
    let mut long: Vec<&Stall> = stalls.worst.iter().filter(|stall| stall.length_ns > stalls.threshold_ns).collect();
    long.sort_by(|a, b| b.length_ns.total_cmp(&a.length_ns));
    let least_ns = (5.0 * long.get(long.len() / 2)?.length_ns).max(10.0 * TIME_SLICE_NS);
    let shares_half = |stall: &Stall, other: &Stall| {
        let later_ns = (other.monotonic_s - stall.monotonic_s) * 1e9;
        stall.length_ns.min(later_ns + other.length_ns) - later_ns.max(0.0) >= stall.length_ns / 2.0
    };
    let is_common = |stall: &Stall| {
        stalls.per_cpu.iter().all(|each| long.iter().any(|other| other.cpu == each.cpu && shares_half(stall, other)))
    };
    let pause = long.iter().find(|stall| stall.length_ns >= least_ns && is_common(stall))?;
    (stalls.per_cpu.len() > 1).then_some(pause.length_ns)
}

/// Speaks of the machine if some stalls hit every CPU at once, and otherwise of single CPUs.
fn stalls(record: &Record, of_machine: bool) -> Option<String> {
    let cases = ["jitter/gaps", "sleep/default", "sleep/tight", "sleep/periodic"]
        .into_iter()
        .filter_map(|id| measured(record, id));
    let seen = cases.filter_map(|case| Some((case, case.stalls.as_ref().filter(|stalls| stalls.count > 0)?)));
    let hit_the_machine = |stalls| coincide_beyond_chance(stalls) || common_pause_ns(stalls).is_some();
    let (case, stalls) = seen.min_by_key(|(_, stalls)| !hit_the_machine(stalls))?;
    if hit_the_machine(stalls) != of_machine {
        return None;
    }
    let (pause_ns, cpus) = (common_pause_ns(stalls), stalls.per_cpu.len().max(1) as u64);
    let longest = case.ns?.max.map(|ns| format!(", the longest {}", time(ns))).unwrap_or_default();
    let count = format!(
        "{} saw {} above {} in {}{longest}",
        case.id,
        plural(stalls.count, "stall"),
        time(stalls.threshold_ns),
        time(stalls.observed_ns)
    );
    let lost: Option<f64> = stalls.per_cpu.iter().map(|cpu| cpu.lost_ns).sum();
    let crowded = lost.is_some_and(|lost| lost > 0.2 * stalls.observed_ns * stalls.per_cpu.len() as f64)
        && stalls.count > 10 * stalls.per_cpu.len() as u64;
    let cause = if case.load.as_ref().is_some_and(|load| load.shared) {
        "The background load shared these CPUs, so it is the likely cause; run without it to judge the host"
    } else if record.activity.throttled_periods > Some(0) {
        "That suggests the CPU quota; lift it and run again"
    } else if crowded && pause_ns.is_none() {
        "So much lost time suggests other busy tasks on these CPUs; stop them and run again"
    } else if of_machine {
        "That suggests the host or the firmware pausing the machine, which no setting inside it fixes; try another host"
    } else {
        "That suggests other tasks, or the host taking one CPU at a time; try isolcpus, and match the record's worst samples against a trace"
    };
    let overlap = match (pause_ns, stalls.coincident) {
        (Some(ns), _) if !coincide_beyond_chance(stalls) => {
            format!("; all {cpus} CPUs stalled at once for {}", time(ns))
        }
        (_, Some(0)) => "; none hit all CPUs at once".into(),
        (_, Some(together)) if of_machine => {
            format!(
                ", counting each CPU's; all {cpus} CPUs stalled at once {}",
                plural(together.div_ceil(cpus), "time")
            )
        }
        (_, Some(together)) => format!("; {} hit all CPUs at once, as chance would have it", thousands(together)),
        (_, None) => String::new(),
    };
    Some(format!("{count}{overlap}. {cause}."))
}

fn steal(record: &Record) -> Option<String> {
    let (stolen, run) = (record.activity.steal_ms?, record.duration_ms as f64);
    // The kernel reports steal in steps of 10 ms.
    (stolen >= 20.0 && run > 0.0 && stolen >= 0.005 * run).then(|| {
        format!(
            "The host kept each measuring CPU waiting for {} of the {} run ({} steal), which lengthens every tail. Try \
             dedicated CPUs or a quieter host.",
            time(stolen * 1e6),
            time(run * 1e6),
            percent(stolen / run),
        )
    })
}

fn throttling(record: &Record) -> Option<String> {
    let periods = record.activity.throttled_periods.filter(|periods| *periods > 0)?;
    let held = record.activity.throttled_ms.map(|ms| format!(", for {} in all", time(ms * 1e6))).unwrap_or_default();
    Some(format!(
        "The CPU quota stopped the run {}{held}, so the tails show throttling. Lift the quota, or use a cpuset.",
        plural(periods, "time")
    ))
}

fn slow_clock(record: &Record) -> Option<String> {
    let (usual, syscall) = (p50(record, "clock/vdso")?, p50(record, "clock/syscall")?);
    let source =
        Some(&record.host.clocksource).filter(|source| *source != UNKNOWN).map(|source| format!(" ({source})"));
    (usual > 0.8 * syscall).then(|| {
        format!(
            "clock_gettime takes {}, and {} as a system call, which suggests that the clock source{} is off the fast path. \
             See the kernel's log for why, and try another clocksource=.",
            time(usual), time(syscall), source.unwrap_or_default(),
        )
    })
}

/// One level costs 1 to 3 µs with the host's mitigations on. Each exit of a nested guest takes several of those.
fn nesting(record: &Record) -> Option<String> {
    let exit = p50(record, "vmexit/cpuid").filter(|ns| *ns > 5000.0)?;
    Some(format!(
        "Leaving the guest takes {}, where one level of virtualisation needs 1 to 3 µs. That suggests nested \
         virtualisation, which slows every timer and cross-CPU wake; try a guest that runs on the hardware.",
        time(exit),
    ))
}

fn noise(record: &Record) -> Option<String> {
    let spreads =
        record.cases.iter().filter(|case| case.implementation == Implementation::Rust && case.figures().is_some());
    let mut spreads: Vec<(f64, &Case)> = spreads.filter_map(|case| Some((round_spread(case)?, case))).collect();
    spreads.sort_by(|a, b| b.0.total_cmp(&a.0));
    let noisy: Vec<String> =
        spreads.iter().filter(|(spread, _)| *spread > 0.1).map(|(_, case)| case.id.clone()).collect();
    (!noisy.is_empty() && noisy.len() * 4 >= spreads.len()).then(|| {
        format!(
            "This run is too noisy to trust in detail: in {} of {} the median moved by more than ±10 % between rounds ({}). \
             Stop other work or try a quieter host, and compare with latfloor ab.",
            noisy.len(), plural(spreads.len() as u64, "case"), some_of(&noisy),
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::specimen::{case, record};
    use latfloor::record::{Activity, CaseLoad, CpuStalls, Stalls};

    fn with(medians: &[(&str, f64)]) -> Record {
        record(medians.iter().map(|(id, ns)| case(id, &[*ns; 5])))
    }

    fn assert_finds(record: &Record, code: &str, words: &str) {
        let findings = of(record);
        assert!(matches!(&findings[..], [only] if only.code == code && only.message.contains(words)), "{findings:?}");
    }

    #[test]
    fn rules_on_medians_need_their_evidence() {
        for (code, words, first, second, sets_off, does_not) in [
            ("timer-slack", "58.0 µs of that goes away", ("sleep/default", 64e3), "sleep/tight", 6e3, 63e3),
            ("blocking-cost", "adds 8.00 µs", ("tcp/blocking", 15e3), "tcp/spinning", 7e3, 15e3),
            ("idle-wake", "28.0 µs more", ("wake/idle", 30e3), "wake/futex", 2e3, 30e3),
            ("slow-clock", "suggests", ("clock/syscall", 700.0), "clock/vdso", 690.0, 25.0),
            ("nested-virtualization", "suggests", ("getpid/syscall", 100.0), "vmexit/cpuid", 20e3, 1500.0),
        ] {
            assert_finds(&with(&[first, (second, sets_off)]), code, words);
            assert!(of(&with(&[first, (second, does_not)])).is_empty() && of(&with(&[first])).is_empty(), "{code}");
        }
    }

    #[test]
    fn stalls_point_at_the_host_only_when_they_coincide_and_nothing_else_explains_them() {
        let seen = |count, coincident| {
            let mut record = with(&[("jitter/gaps", 5e3)]);
            let stalls = Stalls {
                threshold_ns: 1e6,
                observed_ns: 4e9,
                count,
                examined: count,
                coincident: Some(coincident),
                ..Stalls::default()
            };
            record.cases[0].stalls = Some(stalls);
            record
        };
        assert!(of(&seen(0, 0)).is_empty());
        assert_finds(&seen(6, 0), "cpu-stalls", "6 stalls above 1.00 ms in 4.00 s");
        assert_finds(&seen(120, 8), "cpu-stalls", "chance");
        let mut together = seen(6, 4);
        assert_finds(&together, "machine-stalls", "suggests the host");
        together.cases[0].load = Some(CaseLoad { cpus: vec![0], shared: true });
        assert_finds(&together, "machine-stalls", "background load");
    }

    #[test]
    fn one_long_pause_of_all_cpus_is_not_lost_among_time_slices() {
        let busy = |slice_ns, pauses: [(usize, f64); 2]| {
            let stall = |cpu, monotonic_s, length_ns| Stall { cpu, monotonic_s, length_ns, ..Stall::default() };
            let slices = (0..62).map(|turn| stall(turn % 2, 20.0 + (turn / 2) as f64, slice_ns));
            let mut record = with(&[("jitter/gaps", 5e3)]);
            record.cases[0].stalls = Some(Stalls {
                threshold_ns: 1e6,
                observed_ns: 2e9,
                count: 180,
                examined: 180,
                coincident: Some(4),
                per_cpu: [0, 1].map(|cpu| CpuStalls { cpu, lost_ns: Some(1e9), ..CpuStalls::default() }).into(),
                worst: pauses.map(|(cpu, start)| stall(cpu, start, 600e6)).into_iter().chain(slices).collect(),
            });
            record
        };
        let together = [(0, 10.0), (1, 10.004)];
        assert_finds(&busy(4e6, together), "machine-stalls", "at once for 600 ms. That suggests the host");
        assert_finds(&busy(4e6, [(0, 10.0), (1, 10.5)]), "cpu-stalls", "busy tasks");
        assert_finds(&busy(4e6, [(0, 10.0), (0, 11.0)]), "cpu-stalls", "busy tasks");
        assert_finds(&busy(400e6, together), "cpu-stalls", "busy tasks");
    }

    #[test]
    fn steal_and_throttling_need_to_have_happened() {
        let during = |steal_ms, throttled_periods| Record {
            duration_ms: 50_000,
            activity: Activity { steal_ms, throttled_periods, throttled_ms: None },
            ..with(&[])
        };
        assert_finds(&during(Some(2500.0), Some(0)), "steal", "5.0 % steal");
        assert_finds(&during(None, Some(12)), "throttling", "12 times");
        assert!(of(&during(Some(30.0), Some(0))).is_empty());
    }

    #[test]
    fn a_run_is_noisy_when_many_cases_are_and_not_for_one_bad_round() {
        assert_finds(&record([case("a/b", &[100.0, 150.0, 90.0, 170.0, 120.0])]), "noisy-run", "a/b");
        assert!(of(&record([case("a/b", &[100.0, 101.0, 900.0, 99.0, 100.0])])).is_empty());
    }
}
