//! Reading what a C reference prints with `--raw`: lines of `key: value`, with times in ticks.

use latfloor::error::{Result, Stop};
use latfloor::floor::reason::NoFloor;
use latfloor::harness::usage::Usage;
use latfloor::record::distribution::{Distribution, Exact};
use latfloor::record::{Build, Case, Clock, PeerReading, Reading, Record, Slice, rounded};
use latfloor::term::naming::Named;
use latfloor::term::warning::Warning;

fn values<'a>(text: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    text.lines()
        .filter_map(move |line| line.strip_prefix(key)?.strip_prefix(": "))
}

fn numbers<T: std::str::FromStr, const COUNT: usize>(value: &str) -> Option<[T; COUNT]> {
    value
        .split(' ')
        .map(|number| number.parse().ok())
        .collect::<Option<Vec<T>>>()?
        .try_into()
        .ok()
}

/// `windows` are ours and the peer's.
fn reading(numbers: &[f32], windows: &[f32]) -> Option<Reading> {
    let [
        width,
        ghz,
        peer_width,
        peer_ghz,
        width_apart,
        core_to_core_ns,
    ] = numbers.try_into().ok()?;
    let peer = PeerReading {
        width: peer_width,
        ghz: peer_ghz,
        window: windows[1] as u16,
        width_apart,
        core_to_core_ns,
    };
    Some(Reading {
        width,
        ghz,
        window: windows[0] as u16,
        peer: (core_to_core_ns > 0.0).then_some(peer),
    })
}

fn slice(line: &str, ns_per_tick: f64) -> Option<Slice> {
    // A reference of an older release ends the line before the four windows.
    let all: [f32; 19] = numbers(line).or_else(|| numbers(&format!("{line} 0 0 0 0")))?;
    let [median, length_ns, crowded, rest @ ..] = all;
    let (readings, windows) = rest.split_at(12);
    Some(Slice {
        ns: f64::from(median) * ns_per_tick,
        length_ns,
        crowded: crowded != 0.0,
        before: reading(&readings[..6], &windows[..2])?,
        after: reading(&readings[6..], &windows[2..])?,
    })
}

/// A record of one round of `case`. `None` if the text is not a whole report.
pub fn parse(text: &str, mut case: Case) -> Option<Result<Record>> {
    let first = |key| values(text, key).next();
    if first("unsteady").is_some() {
        return Some(Err(Stop::UnsteadyClock));
    }
    if let Some(reason) = first("failed") {
        return Some(Err(Stop::Failed(reason.into())));
    }
    if let Some(reason) = first("unsupported") {
        return Some(Err(Stop::unsupported(reason)));
    }
    let [hz]: [f64; 1] = numbers(first("hz")?)?;
    let [min, max, sum, count]: [f64; 4] = numbers(first("exact")?)?;
    [case.batch] = numbers(first("batch")?)?;
    case.revision = first("revision").map_or(Some(0), |number| number.parse().ok())?;
    let ns_per_tick =
        Some(1e9 / hz / case.batch as f64).filter(|ns| ns.is_normal() && *ns > 0.0)?;
    let bins: Vec<[u64; 2]> = values(text, "ticks").map(numbers).collect::<Option<_>>()?;
    let distribution = Distribution::of_ticks(bins.into_iter().map(Into::into), ns_per_tick);
    if count == 0.0 || distribution.count() as f64 != count {
        return None;
    }
    distribution.fill(
        &mut case,
        Exact {
            min: min * ns_per_tick,
            max: max * ns_per_tick,
            mean: sum / count * ns_per_tick,
        },
    );
    let slices = values(text, "stretch").map(|line| slice(line, ns_per_tick));
    let waited: Option<[f64; 2]> = first("waited").and_then(numbers);
    case.floor_rounds_max_ns = waited.map(|[_, slowest]| rounded(slowest * ns_per_tick));
    case.hold_slices(slices.collect::<Option<_>>()?, waited.map(|[ns, _]| ns));
    case.floor_reason = first("unwitnessed").map(|code| match code {
        "emulated" => NoFloor::Emulated.to_string(),
        _ => NoFloor::CoarseClock.to_string(),
    });

    case.cpus = first("cpus")?
        .split(' ')
        .map(|cpu| cpu.parse().ok())
        .collect::<Option<_>>()?;
    let named = |key| {
        values(text, key)
            .filter_map(|pair| pair.split_once(' '))
            .filter_map(|(name, value)| Some((name.to_owned(), value.parse::<u64>().ok()?)))
    };
    case.settings = named("setting")
        .map(|(name, value)| (name, value.into()))
        .collect();
    case.counts = named("count").collect();
    let [
        operations,
        user_ns,
        system_ns,
        voluntary_switches,
        involuntary_switches,
        page_faults,
    ] = numbers(first("usage")?)?;
    let usage = Usage {
        user_ns,
        system_ns,
        voluntary_switches,
        involuntary_switches,
        page_faults,
    };
    case.usage = usage.per(operations as u64);

    let [pause_ns] = numbers(first("pause_ns")?)?;
    let paused = Warning::if_paused(pause_ns);
    let warnings = Vec::from_iter(paused.map(|warning| warning.about(&case.title())));
    let clock = Clock {
        source: first("clock").unwrap_or_default().into(),
        ..Clock::default()
    };
    let build = Some(Build {
        references: first("compiler").map(|version| format!("cc {version}")),
        ..Build::default()
    });
    Some(Ok(Record {
        cases: vec![case],
        warnings,
        build,
        clock,
        ..Record::default()
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPORT: &str = "hz: 2000000000.0\nbatch: 10\nsetting: size 64\ncpus: 1 0\nusage: 40 0 \
                          800 40 0 0\npause_ns: 9\nticks: 200 3\nticks: 600 1\nexact: 200 600 \
                          1200 4\n";

    #[test]
    fn ticks_become_nanoseconds_per_operation() {
        let case = parse(REPORT, Case::default())
            .unwrap()
            .unwrap()
            .cases
            .remove(0);
        let ns = case.ns.unwrap();
        assert_eq!([ns.min, ns.max, ns.mean], [10.0, 30.0, 15.0].map(Some));
        assert!((ns.p50.unwrap() - 10.0).abs() < 0.01);
        assert_eq!(
            (case.samples, case.cpus, case.usage["system_ns"]),
            (4, vec![1, 0], 20.0)
        );
        assert_eq!(case.settings["size"], 64);
    }

    #[test]
    fn a_report_that_lost_a_line_gives_no_figure() {
        for line in [
            "ticks: 600 1\n",
            "exact: 200 600 1200 4\n",
            "hz: 2000000000.0\n",
        ] {
            assert!(parse(&REPORT.replace(line, ""), Case::default()).is_none());
        }
    }

    #[test]
    fn an_unsteady_clock_is_told_by_its_key_and_not_by_its_words() {
        let stop = |text| parse(text, Case::default()).unwrap().unwrap_err();
        assert_eq!(
            stop("unsteady: clock\nfailed: any words"),
            Stop::UnsteadyClock
        );
        assert_eq!(stop("failed: any words"), Stop::Failed("any words".into()));
    }
}
