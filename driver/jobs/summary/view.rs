//! One record: the table of a run, and what follows from it.

use super::findings;
use super::reference::ReferenceMachine;
use super::subjects::{ShownCase, by_subject};
use crate::jobs::limits::Judged;
use crate::jobs::sweep::curves::curves;
use latfloor::record::{
    Case, CpuStalls, Kind, Notice, Record, Run, Stalls, Status, StopReason, Stopping,
};
use latfloor::term::document::Document;
use latfloor::term::naming::Named;
use latfloor::term::summary;
use latfloor::term::units::{percent, plural, some_of, time};
use latfloor::term::{causes, matrix};
use std::collections::{BTreeMap, BTreeSet};

/// A run with no more cases than this is short enough to print whole.
const MOST_SHOWN_IN_FULL: usize = 20;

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

/// The share of each CPU's time that was lost, for a kind that loses any.
fn time_lost(kind: Kind, stalls: &Stalls) -> Option<String> {
    let on_cpu = |cpu: &CpuStalls| {
        let share = cpu.lost_ns.unwrap_or(0.0) / stalls.observed_ns.max(1.0);
        format!("{} on CPU {}", percent(share), cpu.cpu)
    };
    let shares: Vec<String> = stalls.per_cpu.iter().map(on_cpu).collect();
    match kind {
        Kind::Interruptions => Some(format!("time lost {}", some_of(&shares))),
        Kind::Latency => None,
    }
}

/// What the table has no column for.
pub fn notes(line: &ShownCase) -> Vec<String> {
    let case = line.case;
    let mut notes = Vec::new();
    if let Some(stalls) = &case.stalls {
        let mut parts = vec![summary::stalls(case, stalls)];
        parts.extend(summary::counts(case));
        parts.extend(time_lost(case.kind, stalls));
        notes.push(format!("{}: {}.", case.id, parts.join("; ")));
    }
    if let Some(usage) = summary::usage(case).filter(|_| case.is_of_runs()) {
        let runs = plural(case.samples, "run");
        let cpus = latfloor::system::cpus::format_list(&case.cpus);
        let peak = summary::peak_memory(case).map(|size| format!(" Its peak memory was {size}."));
        let peak = peak.unwrap_or_default();
        notes.push(format!(
            "{} had {runs}, and could use the CPUs {cpus}. The average one used {usage}.{peak}",
            case.id
        ));
    }
    notes.extend(troubles(line));
    notes
}

/// Lost rounds, and a C reference that gave no figure.
fn troubles(line: &ShownCase) -> Vec<String> {
    let case = line.case;
    let mut notes = Vec::from_iter([case].into_iter().chain(line.reference).filter_map(losses));
    let reference = line.reference.filter(|reference| {
        reference.status != Status::Ok
            && (case.status == Status::Ok || reference.status == Status::Failed)
    });
    notes.extend(
        reference.map(|reference| format!("{}: {}.", reference.title(), reference.excuse())),
    );
    notes
}

/// Notes on the core-to-core latency that each floor was measured at, and on why some cases have no
/// floor.
fn floor_notes<'a>(cases: impl Iterator<Item = &'a Case>) -> Vec<String> {
    let mut latencies = Vec::new();
    let mut without = BTreeMap::<&str, Vec<String>>::new();
    for case in cases.filter(|case| case.figures().is_some()) {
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
    notes
}

fn rounds(record: &Record, run: &Run) -> String {
    let measured = record.cases.iter().filter(|case| case.status == Status::Ok);
    let counts: Vec<usize> = measured.map(|case| case.rounds.len()).collect();
    let was_left_open = run.stopping.is_some() || run.looks.is_some() || record.partial;
    match (was_left_open, counts.iter().min(), counts.iter().max()) {
        (true, Some(fewest), Some(most)) if fewest < most => {
            format!("{fewest} to {most} rounds")
        }
        (true, Some(all), _) => plural(*all as u64, "round"),
        _ => plural(run.rounds.into(), "round"),
    }
}

fn why_stopped(stopping: &Stopping) -> String {
    let precision = format!(
        "±{} %",
        latfloor::record::rounded(stopping.precision_percent)
    );
    let limit = match stopping.reason {
        StopReason::Precision => {
            return format!(
                "once each floor that repeats from run to run was known to {precision}, in cycles"
            );
        }
        StopReason::Floorless => return "early, because no case can have a floor here".into(),
        StopReason::Budget => format!(
            "at the end of its budget of {}",
            time(stopping.budget_ms as f64 * 1e6)
        ),
        StopReason::Rounds => "after the most rounds that a case gets".into(),
    };
    format!(
        "{limit}. More rounds could have sharpened {} or their C references: {}",
        plural(stopping.unsettled.len() as u64, "case"),
        some_of(&stopping.unsettled)
    )
}

pub fn header(record: &Record) -> Vec<(&'static str, String)> {
    let mut facts = summary::header(record);
    if let Some(run) = &record.run {
        let mut parts = vec![format!(
            "{} (fresh processes) for each case, in {}",
            rounds(record, run),
            time(record.duration_ms as f64 * 1e6)
        )];
        parts.extend(record.partial.then(|| "partial".into()));
        parts.extend(
            run.load
                .as_ref()
                .map(|load| format!("beside a {load} load")),
        );
        parts.extend(
            run.wrapper
                .as_ref()
                .map(|wrapper| format!("under {wrapper}")),
        );
        parts.extend(record.started.clone());
        facts.push(("run", parts.join(", ")));
        facts.extend(
            run.stopping
                .as_ref()
                .map(|stopping| ("stopped", why_stopped(stopping))),
        );
    }
    facts
}

/// The summary, and the verdicts of any limits.
pub fn answer(
    record: &Record,
    reference_machines: &[ReferenceMachine],
    limits: Option<&Judged>,
) -> Document {
    let mut answer = super::brief::describe(record, reference_machines);
    answer.append(crate::jobs::compare::versus_view::ratios(record));
    answer.append(
        limits
            .map(crate::jobs::limits::view::answer)
            .unwrap_or_default(),
    );
    answer
}

/// A warning that several cases have is given once.
fn warnings_in_brief(record: &Record) -> Vec<String> {
    let mut messages = Vec::new();
    for (position, warning) in record.warnings.iter().enumerate() {
        let is_alike = |other: &&Notice| {
            other.code == warning.code && other.case.is_some() && warning.case.is_some()
        };
        if record.warnings[..position]
            .iter()
            .any(|earlier| is_alike(&earlier))
        {
            continue;
        }
        let later = record.warnings[position + 1..].iter().filter(is_alike);
        messages.push(
            match Vec::from_iter(later.filter_map(|other| other.case.clone())) {
                none if none.is_empty() => warning.message.clone(),
                cases => format!(
                    "{} There is a like warning for {}.",
                    warning.message,
                    some_of(&cases)
                ),
            },
        );
    }
    messages
}

fn in_brief(record: &Record, subjects: &[(&str, Vec<ShownCase>)]) -> Document {
    let mut table = super::table::in_brief(record, subjects);
    table.legend += " Use --verbose for the causes of stalls, all advice and its evidence.";
    let mut document = Document::default();
    document.table(table);

    let lines = subjects.iter().flat_map(|(_, lines)| lines);
    let troubled = lines
        .filter(|line| line.case.had_trouble() || line.reference.is_some_and(Case::had_trouble));
    let mut warnings = warnings_in_brief(record);
    warnings.extend(troubled.flat_map(troubles));
    if !warnings.is_empty() {
        document.facts(warnings.into_iter().map(|warning| ("Warning", warning)));
    }
    document
}

/// The lasting costs and the causes of stalls, each under its own heading.
pub fn advice(record: &Record) -> Document {
    let findings = findings::of(record);
    let mut document = Document::default();
    for (heading, stalls) in [
        ("What slows every operation", false),
        ("What causes stalls", true),
    ] {
        let of_kind = findings.iter().filter(|finding| finding.stalls == stalls);
        document.list(
            heading,
            of_kind.map(|finding| finding.notice.message.clone()),
        );
    }
    document
}

pub fn references(record: &Record, machines: &[ReferenceMachine]) -> Document {
    super::beside_references::table(&super::headlines::of(record, machines), machines)
}

fn in_full(
    record: &Record,
    subjects: &[(&str, Vec<ShownCase>)],
    reference_machines: &[ReferenceMachine],
) -> Document {
    let mut document = Document::default();
    document.facts(header(record));
    document.append(super::table::describe(record, subjects));
    document.append(references(record, reference_machines));

    let lines = || subjects.iter().flat_map(|(_, lines)| lines);
    let mut all_notes = floor_notes(lines().map(|line| line.case));
    all_notes.extend(lines().flat_map(notes));
    document.list("Notes", all_notes);

    for case in &record.cases {
        document.append(causes::describe(case));
        document.append(matrix::describe(case));
    }
    summary::warnings(record, &mut document);
    document.append(advice(record));
    document
}

pub fn describe(
    record: &Record,
    reference_machines: &[ReferenceMachine],
    limits: Option<&Judged>,
) -> Document {
    let mut document = Document::default();
    if let Some(sweep) = &record.sweep {
        document.facts(header(record));
        for curve in curves(record) {
            document.append(crate::jobs::sweep::view::describe(sweep, &curve));
        }
        summary::warnings(record, &mut document);
        return document;
    }

    let subjects = by_subject(record);
    let full = in_full(record, &subjects, reference_machines);
    if subjects.iter().map(|(_, lines)| lines.len()).sum::<usize>() <= MOST_SHOWN_IN_FULL {
        document.append(full);
    } else {
        document.details(in_brief(record, &subjects), full);
    }
    document.lead_with(answer(record, reference_machines, limits));
    document
}
