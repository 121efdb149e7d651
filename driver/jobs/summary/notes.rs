//! What the table of a run has no column for.

use super::subjects::ShownCase;
use latfloor::record::{Case, CpuStalls, Kind, Notice, Status};
use latfloor::statistics::sorting::grouped;
use latfloor::system::cpus::format_list;
use latfloor::term::naming::Named;
use latfloor::term::summary;
use latfloor::term::units::{percent, plural, some_of, time};
use std::collections::{BTreeMap, BTreeSet};

fn losses(case: &Case) -> Option<String> {
    let first = case.lost.first()?;
    let missing: BTreeSet<u32> = case
        .lost
        .iter()
        .filter(|loss| !loss.recovered)
        .map(|loss| loss.round)
        .collect();
    let outcome = match missing.len() {
        0 => "a retry made up for it".into(),
        count => format!("{} lost", plural(count as u64, "round")),
    };
    Some(format!(
        "{}: {} gave nothing, the first in round {} ({}); {outcome}.",
        case.title(),
        plural(case.lost.len() as u64, "attempt"),
        first.round,
        first.reason
    ))
}

fn stalls(case: &Case) -> Option<String> {
    let stalls = case.stalls.as_ref()?;
    let mut parts = vec![summary::stalls(case, stalls)];
    parts.extend(summary::counts(case));
    if case.kind == Kind::Interruptions {
        let on_cpu = |cpu: &CpuStalls| {
            let share = cpu.lost_ns.unwrap_or(0.0) / stalls.observed_ns.max(1.0);
            format!("{} on CPU {}", percent(share), cpu.cpu)
        };
        let shares = Vec::from_iter(stalls.per_cpu.iter().map(on_cpu));
        parts.push(format!("time lost {}", some_of(&shares)));
    }
    Some(format!("{}: {}.", case.id, parts.join("; ")))
}

fn runs(case: &Case) -> Option<String> {
    let usage = summary::usage(case).filter(|_| case.is_of_runs())?;
    let peak = summary::peak_memory(case).map(|size| format!(" Its peak memory was {size}."));
    Some(format!(
        "{} had {}, and could use the CPUs {}. The average one used {usage}.{}",
        case.id,
        plural(case.samples, "run"),
        format_list(&case.cpus),
        peak.unwrap_or_default()
    ))
}

/// Lost rounds, and a C reference that gave no figure.
fn troubles(line: &ShownCase) -> impl Iterator<Item = String> {
    let missing = line.reference.filter(|reference| match reference.status {
        Status::Ok => false,
        Status::Unsupported => line.case.status == Status::Ok,
        Status::Failed => true,
    });
    let excuse = missing.map(|reference| format!("{}: {}.", reference.title(), reference.excuse()));
    [losses(line.case), line.reference.and_then(losses), excuse]
        .into_iter()
        .flatten()
}

pub fn of_case(line: &ShownCase) -> impl Iterator<Item = String> {
    stalls(line.case)
        .into_iter()
        .chain(runs(line.case))
        .chain(troubles(line))
}

/// The core-to-core latency that each floor was measured at, why some cases have no floor, and then
/// the notes of each case.
pub fn all(lines: &[ShownCase]) -> Vec<String> {
    let mut latencies = Vec::new();
    let mut without = BTreeMap::<&str, Vec<String>>::new();
    for ShownCase { case, .. } in lines.iter().filter(|line| line.case.figures().is_some()) {
        if let Some(ns) = case.floor.as_ref().and_then(|floor| floor.core_to_core_ns) {
            latencies.push(format!("{} {}", case.title(), time(ns)));
        }
        if let Some(reason) = &case.floor_reason {
            without.entry(reason).or_default().push(case.title());
        }
    }

    let mut notes = Vec::new();
    if !latencies.is_empty() {
        notes.push(format!(
            "A case on two CPUs depends on the core-to-core latency between them, which a VM's host can change. This is \
             what it was, for a store and a load, when each floor was measured: {}.",
            latencies.join(", ")
        ));
    }
    for (reason, cases) in without {
        notes.push(format!("No floor for {}: {reason}.", some_of(&cases)));
    }
    notes.extend(lines.iter().flat_map(of_case));
    notes
}

/// The warnings, of which one that several cases have is given once, and the cases' troubles.
pub fn warnings_in_brief(warnings: &[Notice], lines: &[ShownCase]) -> Vec<String> {
    let mut messages = Vec::new();
    // A warning about no case is like no other.
    let kinds = grouped(warnings.iter().enumerate(), |&(position, warning)| {
        (&warning.code, warning.case.is_none().then_some(position))
    });
    for (_, alike) in kinds {
        let (_, first) = alike[0];
        let mut message = first.message.clone();
        let later = Vec::from_iter(alike[1..].iter().filter_map(|(_, it)| it.case.clone()));
        if !later.is_empty() {
            message += &format!(" There is a like warning for {}.", some_of(&later));
        }
        messages.push(message);
    }

    for line in lines {
        if line.case.had_trouble() || line.reference.is_some_and(Case::had_trouble) {
            messages.extend(troubles(line));
        }
    }
    messages
}
