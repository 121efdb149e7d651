//! Whether stalls hit the whole machine or single CPUs, and what that suggests.

use super::{Finding, measured};
use latfloor::record::{Record, Stall, Stalls};
use latfloor::term::units::{plural, thousands, time};

const TIME_SLICE_NS: f64 = 3e6;

/// Tasks that take time slices on each CPU by themselves will overlap now and then.
fn coincide_beyond_chance(stalls: &Stalls) -> bool {
    let stalled_share = stalls.count as f64 / stalls.per_cpu.len().max(1) as f64 * TIME_SLICE_NS
        / stalls.observed_ns;
    stalls.coincident.unwrap_or(0) as f64 > 3.0 * stalls.examined as f64 * stalled_share
}

/// The longest stall that every CPU shared and that dwarfs the others, which counting alone would
/// lose among them.
fn common_pause_ns(stalls: &Stalls) -> Option<f64> {
    let mut long: Vec<&Stall> = stalls
        .worst
        .iter()
        .filter(|stall| stall.length_ns > stalls.threshold_ns)
        .collect();
    long.sort_by(|a, b| b.length_ns.total_cmp(&a.length_ns));
    let least_ns = (5.0 * long.get(long.len() / 2)?.length_ns).max(10.0 * TIME_SLICE_NS);
    let shares_half = |stall: &Stall, other: &Stall| {
        let later_ns = (other.monotonic_s - stall.monotonic_s) * 1e9;
        stall.length_ns.min(later_ns + other.length_ns) - later_ns.max(0.0) >= stall.length_ns / 2.0
    };
    let is_common = |stall: &Stall| {
        stalls.per_cpu.iter().all(|each| {
            long.iter()
                .any(|other| other.cpu == each.cpu && shares_half(stall, other))
        })
    };
    let pause = long
        .iter()
        .find(|stall| stall.length_ns >= least_ns && is_common(stall))?;
    (stalls.per_cpu.len() > 1).then_some(pause.length_ns)
}

pub fn finding(record: &Record) -> Option<Finding> {
    let seen = [
        "jitter/gaps",
        "sleep/default",
        "sleep/tight",
        "sleep/periodic",
    ]
    .into_iter()
    .filter_map(|id| {
        let case = measured(record, id)?;
        let stalls = case.stalls.as_ref().filter(|stalls| stalls.count > 0)?;
        Some((
            case,
            stalls,
            coincide_beyond_chance(stalls),
            common_pause_ns(stalls),
        ))
    });
    // The first case that saw the whole machine stall, or else the first that saw a stall.
    let (case, stalls, beyond_chance, pause_ns) =
        seen.min_by_key(|(_, _, beyond_chance, pause_ns)| !beyond_chance && pause_ns.is_none())?;
    let of_machine = beyond_chance || pause_ns.is_some();
    let cpus = stalls.per_cpu.len().max(1) as u64;
    let longest = case
        .ns?
        .max
        .map(|ns| format!(", the longest {}", time(ns)))
        .unwrap_or_default();
    let count = format!(
        "{} saw {} above {} in {}{longest}",
        case.id,
        plural(stalls.count, "stall"),
        time(stalls.threshold_ns),
        time(stalls.observed_ns)
    );
    let lost: Option<f64> = stalls.per_cpu.iter().map(|cpu| cpu.lost_ns).sum();
    let crowded = lost
        .is_some_and(|lost| lost > 0.2 * stalls.observed_ns * stalls.per_cpu.len() as f64)
        && stalls.count > 10 * stalls.per_cpu.len() as u64;
    let cause = if case.load.as_ref().is_some_and(|load| load.shared) {
        "The background load shared these CPUs, so it is the likely cause; run without it to \
         judge the host"
    } else if record.activity.throttled_periods > Some(0) {
        "That suggests the CPU quota; lift it and run again"
    } else if crowded && pause_ns.is_none() {
        "So much lost time suggests other busy tasks on these CPUs; stop them and run again"
    } else if of_machine {
        "That suggests the host or the firmware pausing the machine, which no setting inside it \
         fixes; try another host"
    } else {
        "That suggests other tasks, or the host taking one CPU at a time; try isolcpus, and \
         match the record's worst samples against a trace"
    };
    let overlap = match (pause_ns, stalls.coincident) {
        (Some(ns), _) if !beyond_chance => {
            format!("; all {cpus} CPUs stalled at once for {}", time(ns))
        }
        (_, Some(0)) => "; none hit all CPUs at once".into(),
        (_, Some(together)) if of_machine => {
            format!(
                ", counting each CPU's; all {cpus} CPUs stalled at once {}",
                plural(together.div_ceil(cpus), "time")
            )
        }
        (_, Some(together)) => format!(
            "; {} hit all CPUs at once, as chance would have it",
            thousands(together)
        ),
        (_, None) => String::new(),
    };
    let code = if of_machine {
        "machine-stalls"
    } else {
        "cpu-stalls"
    };
    Some(Finding {
        code,
        message: format!("{count}{overlap}. {cause}."),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::findings::of;
    use crate::findings::tests::{assert_finds, with};
    use latfloor::record::{CaseLoad, CpuStalls};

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
        assert_finds(
            &seen(6, 0),
            "cpu-stalls",
            "6 stalls above 1.00 ms in 4.00 s",
        );
        assert_finds(&seen(120, 8), "cpu-stalls", "chance");
        let mut together = seen(6, 4);
        assert_finds(&together, "machine-stalls", "suggests the host");
        together.cases[0].load = Some(CaseLoad {
            cpus: vec![0],
            shared: true,
        });
        assert_finds(&together, "machine-stalls", "background load");
    }

    #[test]
    fn one_long_pause_of_all_cpus_is_not_lost_among_time_slices() {
        let busy = |slice_ns, pauses: [(usize, f64); 2]| {
            let stall = |cpu, monotonic_s, length_ns| Stall {
                cpu,
                monotonic_s,
                length_ns,
                ..Stall::default()
            };
            let slices = (0..62).map(|turn| stall(turn % 2, 20.0 + (turn / 2) as f64, slice_ns));
            let mut record = with(&[("jitter/gaps", 5e3)]);
            record.cases[0].stalls = Some(Stalls {
                threshold_ns: 1e6,
                observed_ns: 2e9,
                count: 180,
                examined: 180,
                coincident: Some(4),
                per_cpu: [0, 1]
                    .map(|cpu| CpuStalls {
                        cpu,
                        lost_ns: Some(1e9),
                        ..CpuStalls::default()
                    })
                    .into(),
                worst: pauses
                    .map(|(cpu, start)| stall(cpu, start, 600e6))
                    .into_iter()
                    .chain(slices)
                    .collect(),
            });
            record
        };
        let together = [(0, 10.0), (1, 10.004)];
        assert_finds(
            &busy(4e6, together),
            "machine-stalls",
            "at once for 600 ms. That suggests the host",
        );
        assert_finds(
            &busy(4e6, [(0, 10.0), (1, 10.5)]),
            "cpu-stalls",
            "busy tasks",
        );
        assert_finds(
            &busy(4e6, [(0, 10.0), (0, 11.0)]),
            "cpu-stalls",
            "busy tasks",
        );
        assert_finds(&busy(400e6, together), "cpu-stalls", "busy tasks");
    }
}
