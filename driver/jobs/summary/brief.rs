//! A run in a few lines that can be pasted to someone who has read no docs.

use super::findings::{self, Finding};
use super::reference;
use super::reference::ReferenceMachine;
use super::{headlines, references};
use crate::figure::lookup::WATCHERS;
use latfloor::record::{Case, Floor, Hypervisor, Implementation, Record};
use latfloor::term::causes::title;
use latfloor::term::document::{Column, Document, Row, Table, Tone};
use latfloor::term::naming::Named;
use latfloor::term::summary::mitigated;
use latfloor::term::units::{percent, plural, time, time_or_dash};
use serde_json::{Value, json};

const TOP_FINDINGS: usize = 3;

/// The machine, and anything that colours the run.
fn machine(record: &Record) -> String {
    let host = &record.host;
    let cpu = ["(R)", "(TM)", " Processor", " CPU"]
        .iter()
        .fold(host.cpu.clone(), |cpu, noise| cpu.replace(noise, ""));
    let cpus = host.topology.split(',').next().unwrap_or_default();
    let kind = match host.runs_on() {
        Hypervisor::Absent => "bare metal".into(),
        Hypervisor::Unknown => "perhaps a guest".into(),
        Hypervisor::Emulator => "emulated".into(),
        Hypervisor::Named(name) => format!("{name} guest"),
    };

    let mut parts = Vec::from_iter(record.label.clone());
    parts.push(format!("{cpu}, {cpus}, {kind}, Linux {}", host.kernel));
    parts.extend(record.partial.then(|| "a partial run".into()));
    let failed = record
        .cases
        .iter()
        .filter(|case| case.had_trouble())
        .count();
    parts.extend((failed > 0).then(|| format!("{} failed", plural(failed as u64, "case"))));
    if let Some(run) = &record.run {
        parts.extend(run.load.iter().map(|load| format!("beside a {load} load")));
        parts.extend(run.wrapper.iter().map(|wrapper| format!("under {wrapper}")));
    }
    parts.extend(mitigated(host).map(|on| format!("{on} on")));
    parts.join("; ")
}

fn floor(floor: Option<&Floor>) -> String {
    match floor {
        Some(floor) if floor.is_very_wide() => "unsure".into(),
        other => time_or_dash(other.map(|floor| floor.ns)),
    }
}

/// Whether the floor is above the p50 by enough to show in three digits.
pub fn floor_exceeds_p50(case: &Case) -> bool {
    let figures = case
        .floor
        .as_ref()
        .zip(case.figures().and_then(|ns| ns.p50));
    figures.is_some_and(|(floor, p50)| floor.ns > p50 && time(floor.ns) != time(p50))
}

pub const WHY_A_FLOOR_EXCEEDS: &str =
    " A floor is taken at other moments, so it can be above the typical time.";

fn legend(cases: &[&Case], has_floors: bool, has_references: bool) -> String {
    let mut legend = match has_floors {
        true => "The floor is the median while no other thread shared the CPU core. Typical (the median) and p99 are of all samples.",
        false => "Typical is the median of all samples.",
    }
    .to_owned();
    if has_references {
        legend += " The last column has the floors of other machines, as examples and not targets.";
    }

    if cases
        .iter()
        .any(|case| floor_exceeds_p50(case) && floor(case.floor.as_ref()) != "unsure")
    {
        legend += WHY_A_FLOOR_EXCEEDS;
    }
    if cases
        .iter()
        .any(|case| case.floor.as_ref().is_some_and(Floor::is_very_wide))
    {
        legend += " An unsure floor differed by over 25 % within this run.";
    }
    let lacking = cases
        .iter()
        .filter(|case| case.floor.is_none() && case.figures().is_some());
    if let Some((case, reason)) = lacking
        .filter_map(|case| Some((case, case.floor_reason.as_ref()?)))
        .next()
    {
        legend += &format!(" {} has no floor: {reason}.", headlines::name(case));
    }
    legend
}

fn table(record: &Record, machines: &[ReferenceMachine]) -> Table {
    let cases = headlines::cases(record);
    let range = |case: &Case| reference::range(record, case, machines);
    let has_floors = cases.iter().any(|case| case.floor.is_some());
    let has_references = cases.iter().any(|case| range(case).is_some());

    let mut table = Table::new(
        machine(record),
        &["operation", ">floor", ">typical", ">p99"],
    );
    if has_references {
        table.columns.push(Column {
            is_optional: true,
            ..Column::of_figures(&references::counted(machines))
        });
    }
    for case in &cases {
        let name = headlines::name(case);
        let Some(ns) = case.figures() else {
            table.rows.push(Row::Remark(name, case.excuse().into()));
            continue;
        };
        let mut cells = vec![name.into(), Tone::Strong.cell(floor(case.floor.as_ref()))];
        cells.extend([ns.p50, ns.p99].map(|ns| time_or_dash(ns).into()));
        cells.extend(has_references.then(|| {
            Tone::Quiet.cell(
                range(case)
                    .as_ref()
                    .map_or("-".into(), |range| references::range(range, machines)),
            )
        }));
        table.rows.push(Row::Cells(cells));
    }

    if cases.iter().any(|case| case.figures().is_some()) {
        table.legend = legend(&cases, has_floors, has_references);
    }
    if cases
        .iter()
        .filter_map(|case| range(case))
        .any(|range| !range.is_of_floors)
    {
        table.legend += " A range in brackets is of typical times, for want of floors.";
    }
    table
}

/// The longest delay that any watching case saw, and its cause if the search for causes saw it.
fn longest_stall(record: &Record) -> Option<String> {
    let watching = record.cases.iter().filter(|case| case.stalls.is_some());
    let case = watching.max_by(|a, b| a.longest_ns().total_cmp(&b.longest_ns()))?;
    let longest_ns = Some(case.longest_ns()).filter(|ns| *ns > 0.0)?;

    let gaps = case
        .cause_report()
        .into_iter()
        .flat_map(|report| &report.explained);
    let parts = gaps
        .filter(|gap| gap.length_ns >= longest_ns)
        .flat_map(|gap| &gap.parts);
    let cause = match parts.max_by(|a, b| a.ns.total_cmp(&b.ns)) {
        Some(part) if part.culprit.kind != latfloor::record::CauseKind::Unexplained => {
            format!("mostly because of {}", title(&part.culprit))
        }
        _ => "for an unknown reason".into(),
    };
    Some(format!(
        "The longest single delay was {}, {cause}.",
        time(longest_ns)
    ))
}

fn stalls(record: &Record) -> Option<String> {
    let spinner = record
        .case(WATCHERS[0], Implementation::Rust)
        .and_then(|case| case.stalls.as_ref());
    let lost = spinner.and_then(|stalls| {
        let cpu_ns = stalls.observed_ns.max(1.0) * stalls.per_cpu.len().max(1) as f64;
        Some(format!(
            "Interruptions took {} of a busy thread's time.",
            percent(stalls.lost_ns()? / cpu_ns)
        ))
    });
    lost.into_iter()
        .chain(longest_stall(record))
        .reduce(|lost, longest| format!("{lost} {longest}"))
}

fn neighbour(record: &Record) -> Option<String> {
    let Some(share) = record.witnesses.as_ref()?.shared else {
        return Some(
            "The CPU core was never seen free of other threads, so there are no floors.".into(),
        );
    };
    let who = match record.host.runs_on() {
        Hypervisor::Named(_) => "Another thread, probably another tenant's,",
        _ => "Another hardware thread",
    };
    let effect = findings::witnessed::cost_of_neighbour(record).map_or(String::new(), |cost| {
        format!(
            ". A typical operation then took {:.1} times as long",
            cost.typical
        )
    });
    Some(match share {
        ..0.005 => "Nothing else shared this CPU core.".into(),
        _ => format!(
            "{who} shared this core {} of the time{effect}.",
            percent(share)
        ),
    })
}

/// The first cause of stalls has a place, however many lasting costs there are.
fn top_findings(record: &Record) -> Vec<Finding> {
    let (mut stalls, mut lasting): (Vec<_>, Vec<_>) = findings::of(record)
        .into_iter()
        .partition(|finding| finding.stalls);
    lasting.truncate(TOP_FINDINGS - stalls.len().min(1));
    stalls.truncate(TOP_FINDINGS - lasting.len());
    lasting.extend(stalls);
    lasting
}

pub fn describe(record: &Record, machines: &[ReferenceMachine]) -> Document {
    let mut facts = Vec::new();
    facts.extend(references::explain_gaps(record, machines).map(|text| ("Compared", text)));
    facts.extend(stalls(record).map(|text| ("Stalls", text)));
    facts.extend(neighbour(record).map(|text| ("Neighbour", text)));
    facts.extend(
        top_findings(record)
            .iter()
            .map(|finding| ("Try", finding.in_brief.clone())),
    );

    let mut document = Document::default();
    document.table(table(record, machines));
    if !facts.is_empty() {
        document.facts(facts);
    }
    document
}

/// The same as lines of text, under the names that `report --json` has always given them.
pub fn lines(record: &Record, machines: &[ReferenceMachine]) -> Vec<Value> {
    let mut lines = vec![("machine".to_owned(), machine(record))];
    for case in headlines::cases(record) {
        let mut text = case.figures().map_or(case.excuse(), |ns| {
            format!(
                "floor {}, typical {}, p99 {}",
                floor(case.floor.as_ref()),
                time_or_dash(ns.p50),
                time_or_dash(ns.p99)
            )
        });
        if let Some(range) = reference::range(record, case, machines) {
            text += &format!(
                "; {}: {}",
                references::counted(machines),
                references::range(&range, machines)
            );
        }
        lines.push((
            case.id.clone(),
            format!("{}: {text}", headlines::name(case)),
        ));
    }

    for (name, text) in [("tail", stalls(record)), ("neighbour", neighbour(record))] {
        lines.push((
            name.into(),
            text.unwrap_or("This run did not measure it.".into()),
        ));
    }
    for (rank, finding) in (1..).zip(top_findings(record)) {
        lines.push((format!("finding {rank}"), finding.in_brief.clone()));
    }
    Vec::from_iter(
        lines
            .into_iter()
            .map(|(name, text)| json!({ "name": name, "text": text })),
    )
}
