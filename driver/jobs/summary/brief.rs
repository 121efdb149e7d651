//! A run in a few lines that can be pasted to someone who has read no docs.

use super::findings::{self, Finding};
use super::gap;
use super::headlines::{self, Headline};
use super::reference::{self, ReferenceMachine};
use crate::figure::cases::CaseFigures;
use crate::figure::lookup::WATCHERS;
use crate::machine::facts::conditions;
use crate::output::text::WHAT_A_FLOOR_IS;
use latfloor::record::{Case, CauseKind, Hypervisor, Implementation, Quantity, Record};
use latfloor::term::causes::title;
use latfloor::term::document::{Document, Table, Tone};
use latfloor::term::summary::{cpu, mitigated};
use latfloor::term::units::{percent, plural, time, time_or_dash};

const TOP_FINDINGS: usize = 3;

/// The machine, and anything that colours the run.
fn machine(record: &Record) -> String {
    let host = &record.host;
    let cpu = cpu(host);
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
    parts.extend(conditions(record));
    parts.extend(mitigated(host).map(|on| format!("{on} on")));
    parts.join("; ")
}

fn has_unsure_floor(case: &Case) -> bool {
    case.floor
        .as_ref()
        .is_some_and(|floor| floor.is_very_wide())
}

/// The floor, the typical time and the p99.
fn figures(case: &Case) -> [String; 3] {
    let ns = case.ns.unwrap_or_default();
    let floor = if has_unsure_floor(case) {
        "unsure".into()
    } else {
        time_or_dash(case.floor_ns())
    };
    [floor, time_or_dash(ns.p50), time_or_dash(ns.p99)]
}

/// Whether the floor is further above the p50 than its own uncertainty explains, and by enough to puzzle a reader.
pub fn floor_exceeds_p50(case: &Case) -> bool {
    let figures = case
        .floor
        .as_ref()
        .zip(case.figures().and_then(|ns| ns.p50));
    figures
        .is_some_and(|(floor, p50)| floor.ns > 1.05 * p50 && floor.low.is_none_or(|low| low > p50))
}

pub const WHY_A_FLOOR_EXCEEDS: &str =
    " A floor is taken at other moments, so it can be above the typical time.";

fn legend(headlines: &[Headline], noun: &str) -> String {
    let shown = Vec::from_iter(
        headlines
            .iter()
            .filter(|headline| headline.excuse.is_none()),
    );
    if shown.is_empty() {
        return String::new();
    }
    let any = |holds: fn(&Case) -> bool| shown.iter().any(|headline| holds(headline.case));
    let mut ranges = shown.iter().flat_map(|headline| &headline.range);

    let mut legend = if any(|case| case.floor.is_some()) {
        format!("{WHAT_A_FLOOR_IS} Typical (the median) and p99 are of all samples.")
    } else {
        "Typical is the median of all samples.".into()
    };
    if ranges.clone().next().is_some() {
        legend += &format!(
            " The reference range is of the floors on that many {noun}s, as examples and not targets."
        );
        if shown.iter().any(|headline| headline.range.is_none()) {
            legend += " A dash there means that none has a comparable figure.";
        }
    }
    if any(|case| floor_exceeds_p50(case) && !has_unsure_floor(case)) {
        legend += WHY_A_FLOOR_EXCEEDS;
    }
    if any(has_unsure_floor) {
        legend += " An unsure floor differed by over 25 % within this run.";
    }
    for Headline { case, name, .. } in &shown {
        if let (None, Some(reason)) = (&case.floor, &case.floor_reason) {
            legend += &format!(" {name} has no floor: {reason}.");
            break;
        }
    }
    if ranges.any(|range| range.quantity == Quantity::P50) {
        legend += " A range in brackets is of typical times, for want of floors.";
    }
    legend
}

fn table(record: &Record, headlines: &[Headline], machines: &[ReferenceMachine]) -> Table {
    let has_references = headlines.iter().any(|headline| headline.range.is_some());
    let noun = reference::noun(machines);
    let counted = format!(">{noun}s?");
    let mut columns = vec!["operation", ">floor", ">typical", ">p99"];
    if has_references {
        columns.extend([">reference range?", &counted]);
    }
    let mut table = Table::new(machine(record), &columns);

    for headline in headlines {
        if let Some(excuse) = &headline.excuse {
            table.remark(&headline.name, excuse);
            continue;
        }

        let [floor, p50, p99] = figures(headline.case);
        let mut cells = vec![
            (&headline.name).into(),
            Tone::Strong.cell(floor),
            p50.into(),
            p99.into(),
        ];
        if has_references {
            let texts = match &headline.range {
                Some(range) => [range.cell(), range.machines.len().to_string()],
                None => ["-".into(), "0".into()],
            };
            cells.extend(texts.map(|text| Tone::Quiet.cell(text)));
        }
        table.row(cells);
    }

    table.legend = legend(headlines, noun);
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
        Some(part) if part.culprit.kind != CauseKind::Unexplained => {
            format!("mostly because of {}", title(&part.culprit))
        }
        _ => "for an unknown reason".into(),
    };
    Some(format!(
        "The longest single delay was {}, {cause}.",
        time(longest_ns)
    ))
}

fn time_lost(record: &Record) -> Option<String> {
    let spinner = record.case(WATCHERS[0], Implementation::Rust)?;
    let figures = CaseFigures::of_run(record, spinner);
    let share = percent(figures.get(Quantity::TimeLost)?.value() / 1e9);
    Some(format!(
        "Interruptions took {share} of a busy thread's time."
    ))
}

fn stalls(record: &Record) -> Option<String> {
    let sentences = time_lost(record).into_iter().chain(longest_stall(record));
    sentences.reduce(|earlier, next| format!("{earlier} {next}"))
}

fn neighbour(record: &Record) -> Option<String> {
    let Some(share) = record.witnesses.as_ref()?.shared else {
        return Some(
            "The CPU core was never seen free of other threads, so there are no floors.".into(),
        );
    };
    if share < 0.005 {
        return Some("Nothing else shared this CPU core.".into());
    }

    let who = match record.host.runs_on() {
        Hypervisor::Named(_) => "Another thread, probably another tenant's,",
        _ => "Another hardware thread",
    };
    let mut text = format!("{who} shared this core {} of the time.", percent(share));
    if let Some(cost) = findings::witnessed::cost_of_neighbour(record) {
        text += &format!(
            " A typical operation then took {:.1} times as long.",
            cost.typical
        );
    }
    Some(text)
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
    let headlines = headlines::of(record, machines);
    let gap = gap::widest(record, &headlines, machines);

    let mut facts = Vec::new();
    facts.extend(gap.map(|text| ("Compared", text)));
    facts.extend(stalls(record).map(|text| ("Stalls", text)));
    facts.extend(neighbour(record).map(|text| ("Neighbour", text)));
    for finding in top_findings(record) {
        facts.push(("Try", finding.in_brief));
    }

    let mut document = Document::default();
    if headlines.is_empty() {
        document.paragraph(Tone::Strong.cell(machine(record)));
    } else {
        document.table(table(record, &headlines, machines));
    }
    document.facts(facts);
    document
}

#[derive(serde::Serialize)]
pub struct Line {
    name: String,
    text: String,
}

/// The same as lines of text, under the names that `report --json` promises.
pub fn lines(record: &Record, machines: &[ReferenceMachine]) -> Vec<Line> {
    let mut lines = Vec::new();
    let mut add = |name: &str, text| {
        lines.push(Line {
            name: name.into(),
            text,
        })
    };

    add("machine", machine(record));
    for Headline {
        case,
        name,
        excuse,
        range,
    } in headlines::of(record, machines)
    {
        let [floor, p50, p99] = figures(case);
        let mut text = match excuse {
            None => format!("{name}: floor {floor}, typical {p50}, p99 {p99}"),
            Some(excuse) => format!("{name}: {excuse}"),
        };
        if let Some(range) = range {
            text += &format!("; {}: {}", range.counted(), range.cell());
        }
        add(&case.id, text);
    }
    for (name, text) in [("tail", stalls(record)), ("neighbour", neighbour(record))] {
        add(name, text.unwrap_or("This run did not measure it.".into()));
    }
    for (rank, finding) in (1..).zip(top_findings(record)) {
        add(&format!("finding {rank}"), finding.in_brief);
    }
    lines
}
