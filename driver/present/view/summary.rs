//! A run in twelve lines, and its headline cases beside reference machines.

use super::text::shorten_within;
use crate::analyse::figures::WATCHERS;
use crate::analyse::findings::{self as analysed, Finding};
use crate::analyse::reference::{self, Ranking, ReferenceFigures, ReferenceMachine};
use crate::present::findings::{self, Worded};
use latfloor::record::{Case, Hypervisor, Implementation, Kind, Record};
use latfloor::statistics::order::median;
use latfloor::statistics::sorting::Sorting;
use latfloor::term::document::{Column, Document, SummaryLine, Table, Tone};
use latfloor::term::naming::Named;
use latfloor::term::summary::machine;
use latfloor::term::text::shorten;
use latfloor::term::units::{number, percent, plural, time};

/// A system call, a switch, a wake, a sleep, a process start and a round trip.
const HEADLINES: [&str; 6] = [
    "getpid/syscall",
    "yield/process",
    "wake/idle",
    "sleep/default",
    "exec/main",
    "tcp/blocking",
];
const TOP_FINDINGS: usize = 3;
const MOST_MACHINES_SHOWN: usize = 8;
/// Fewer than this are too few to call a figure good or bad.
const MANY_MACHINES: usize = 10;

fn line(name: &str, text: String, brief: Option<String>) -> SummaryLine {
    SummaryLine {
        name: name.into(),
        text,
        brief,
    }
}

fn latencies(record: &Record) -> impl Iterator<Item = &Case> {
    record
        .cases
        .iter()
        .filter(|case| case.implementation == Implementation::Rust && case.kind == Kind::Latency)
}

/// A run that lacks some of the six fills their places with its own cases.
fn headlines(record: &Record) -> Vec<&Case> {
    let mut cases: Vec<&Case> = latencies(record).collect();
    cases.order_by_key(|case| {
        HEADLINES
            .iter()
            .position(|id| *id == case.id)
            .unwrap_or(HEADLINES.len())
    });
    cases.truncate(HEADLINES.len());
    cases
}

fn machine_line(record: &Record) -> SummaryLine {
    let host = &record.host;
    let mut conditions = Vec::from_iter(record.partial.then(|| "a partial run".to_owned()));
    let failed = record
        .cases
        .iter()
        .filter(|case| case.had_trouble())
        .count();
    conditions.extend((failed > 0).then(|| format!("{} failed", plural(failed as u64, "case"))));
    conditions.extend(
        record
            .run
            .as_ref()
            .and_then(|run| run.load.as_ref())
            .map(|load| format!("beside a {load} load")),
    );
    conditions.extend(latfloor::term::summary::mitigated(host).map(|on| format!("{on} on")));
    // The conditions come first, so that a narrow terminal does not cut them off.
    let conditions: String = conditions
        .iter()
        .map(|condition| format!("{condition}; "))
        .collect();

    let cpu = ["(R)", "(TM)", " Processor", " CPU"]
        .iter()
        .fold(host.cpu.clone(), |cpu, noise| cpu.replace(noise, ""));
    let cpus = host.topology.split(',').next().unwrap_or_default();
    let brief = format!(
        "{conditions}{cpu}, {cpus}, {}, Linux {}",
        guest(record),
        host.kernel
    );
    line("machine", conditions + &machine(host), Some(brief))
}

fn guest(record: &Record) -> String {
    match record.host.runs_on() {
        Hypervisor::Absent => "bare metal".into(),
        Hypervisor::Unknown => "perhaps a guest".into(),
        Hypervisor::Emulator => "emulated".into(),
        Hypervisor::Named(name) => name,
    }
}

/// The floor, or else the p50 in brackets.
fn floor_or_p50(figures: &ReferenceFigures) -> String {
    figures
        .floor
        .map_or(format!("({})", time(figures.p50)), time)
}

fn rank(ranking: &Ranking) -> String {
    match (ranking.faster_than, ranking.slower_than) {
        (0, 0) => format!("like {}", ranking.machines),
        (faster, 0) => format!("faster than {faster}"),
        (0, slower) => format!("slower than {slower}"),
        (faster, slower) => format!("faster than {faster}, slower than {slower}"),
    }
}

fn headline(record: &Record, case: &Case, reference_machines: &[ReferenceMachine]) -> SummaryLine {
    let name = shorten(&case.id, 25);
    let own = match (&case.floor, case.figures().and_then(|ns| ns.p50)) {
        (_, None) => return line(&name, case.excuse(), None),
        (Some(floor), _) if floor.low.is_none() => {
            format!("floor {:>7} from one round", time(floor.ns))
        }
        (Some(floor), _) => format!("floor {:>7}", time(floor.ns)),
        (None, Some(p50)) => format!("no floor, p50 {}", time(p50)),
    };
    if let Some(floor) = case.floor.as_ref().filter(|floor| floor.is_very_wide())
        && let Some((low, high)) = floor.low.zip(floor.high)
    {
        let uncertain = format!("{own}: unsure, from {} to {}", time(low), time(high));
        return line(
            &name,
            format!("{uncertain}, and so not ranked"),
            Some(uncertain),
        );
    }
    let Some(ranking) = reference::ranking(record, case, reference_machines) else {
        return line(&name, own, None);
    };

    // A floor is at most about its p50.
    let at_most = if case.floor.is_some() { "≤" } else { "" };
    let end = |figures: &ReferenceFigures| {
        figures
            .floor
            .map_or(format!("{at_most}{}", time(figures.p50)), time)
    };
    let range = match ranking.machines {
        1 => end(&ranking.fastest),
        _ => format!("{} to {}", end(&ranking.fastest), end(&ranking.slowest)),
    };
    let only = if ranking.machines < MANY_MACHINES {
        "only "
    } else {
        ""
    };
    let among = |only| {
        format!(
            "{own}: {} of {only}{} known",
            rank(&ranking),
            ranking.machines
        )
    };
    line(&name, format!("{} ({range})", among(only)), Some(among("")))
}

/// The longest delay that any watching case saw, in its rounds or in the search for causes.
fn longest_delay(record: &Record) -> Option<(f64, &Case)> {
    let watching = record.cases.iter().filter(|case| case.stalls.is_some());
    let longest = watching.map(|case| (case.longest_ns(), case));
    longest
        .filter(|(ns, _)| *ns > 0.0)
        .max_by(|a, b| a.0.total_cmp(&b.0))
}

fn tail(record: &Record) -> SummaryLine {
    let tail_ratio = |case: &Case| {
        Some(case.figures()?.p99? / case.figures()?.p50?)
            .filter(|ratio| ratio.is_finite() && case.batch == 1)
    };
    let usual = median(latencies(record).filter_map(tail_ratio)).map(number);
    let mut parts = Vec::from_iter(usual.map(|ratio| format!("p99 {ratio}× the p50")));

    let watcher = WATCHERS.iter().find_map(|id| {
        record
            .case(id, Implementation::Rust)
            .filter(|case| case.stalls.is_some())
    });
    let mut watched = String::new();
    if let Some((case, stalls)) = watcher.and_then(|case| Some((case, case.stalls.as_ref()?))) {
        let cpu_ns = stalls.observed_ns.max(1.0) * stalls.per_cpu.len().max(1) as f64;
        parts.extend(
            stalls
                .lost_ns()
                .map(|ns| format!("{} of time lost", percent(ns / cpu_ns))),
        );
        parts.extend(longest_delay(record).map(|(ns, _)| format!("worst delay {}", time(ns))));
        watched = format!(
            " in {}",
            longest_delay(record).map_or(case, |(_, case)| case).id
        );
    }
    if parts.is_empty() {
        return line(
            "tail",
            "no case timed enough single operations for a p99".into(),
            None,
        );
    }
    line("tail", parts.join("; ") + &watched, Some(parts.join("; ")))
}

fn neighbour(record: &Record) -> SummaryLine {
    let cost = analysed::witnessed::neighbour(record).and_then(|finding| match finding {
        Finding::Neighbour { cost, .. } => cost,
        _ => None,
    });
    let text = match record.witnesses.as_ref().map(|seen| seen.shared) {
        None => "unknown: this run had no witnesses".into(),
        Some(None) => "unknown: the core was never seen empty".into(),
        Some(Some(share)) => {
            let cost = cost.map(|cost| format!(", costing {}×", number(cost.typical)));
            let peers = record.witnesses.as_ref().and_then(|seen| seen.peer_shared);
            let peers = peers.map(|share| format!(", on the peer's {}", percent(share)));
            format!(
                "on the measuring core {} of the time{}{}",
                percent(share),
                peers.unwrap_or_default(),
                cost.unwrap_or_default()
            )
        }
    };
    line("neighbour", text, None)
}

fn finding((rank, finding): (usize, &Worded)) -> SummaryLine {
    let effect = finding
        .effect_ns
        .map(|ns| format!(" At stake: {}.", time(ns)));
    // A narrow terminal cuts off the end of the line, so the brief form says "untested" first.
    let brief = finding
        .action
        .strip_suffix(findings::UNTESTED)
        .map(|action| format!("Untested: {action}."));
    line(
        &format!("finding {rank}"),
        finding.action.clone() + &effect.unwrap_or_default(),
        brief.or(Some(finding.action.clone())),
    )
}

pub fn lines(record: &Record, reference_machines: &[ReferenceMachine]) -> Vec<SummaryLine> {
    let mut lines = vec![machine_line(record)];
    lines.extend(
        headlines(record)
            .into_iter()
            .map(|case| headline(record, case, reference_machines)),
    );
    lines.extend([tail(record), neighbour(record)]);
    lines.extend((1..=TOP_FINDINGS).zip(&findings::of(record)).map(finding));
    lines
}

/// The document is empty if no reference machine ran any of the headline cases.
pub fn beside_reference_machines(
    record: &Record,
    reference_machines: &[ReferenceMachine],
) -> Document {
    let mut document = Document::default();
    let mut cases = headlines(record);
    cases.retain(|case| reference::ranking(record, case, reference_machines).is_some());
    if cases.is_empty() {
        return document;
    }

    let shown = &reference_machines[..reference_machines.len().min(MOST_MACHINES_SHOWN)];
    let of_all = if shown.len() < reference_machines.len() {
        format!("{} of ", shown.len())
    } else {
        String::new()
    };
    let mut table = Table::new(
        format!(
            "Floors beside {of_all}{}",
            plural(reference_machines.len() as u64, "known machine")
        ),
        &["case", ">this run"],
    );
    table.columns.extend(shown.iter().map(|machine| Column {
        is_optional: true,
        ..Column::of_figures(&shorten_within(&machine.name, 32))
    }));
    for case in cases {
        let own = ReferenceFigures {
            floor: case.floor.as_ref().and_then(|floor| floor.firm_ns()),
            p50: case.ns.and_then(|ns| ns.p50).unwrap_or(0.0),
        };
        let theirs = shown.iter().map(|machine| {
            machine
                .figures(case)
                .map_or("-".into(), floor_or_p50)
                .into()
        });
        table.row(
            [
                shorten(&case.id, 25).into(),
                Tone::Strong.cell(floor_or_p50(&own)),
            ]
            .into_iter()
            .chain(theirs),
        );
    }

    let few = if reference_machines.len() < MANY_MACHINES {
        " So few machines give a scale, and no norm; name your own with --against."
    } else {
        ""
    };
    document.table(table);
    document.paragraph(Tone::Quiet.cell(format!(
        "A p50 in brackets stands in for a missing or very uncertain floor.{few}"
    )));
    document.facts(shown.iter().map(|reference| {
        (
            reference.name.clone(),
            format!(
                "{}; {}",
                reference.machine,
                plural(reference.runs as u64, "run")
            ),
        )
    }));
    document
}
