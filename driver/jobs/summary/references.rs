//! A run beside the reference machines.

use super::headlines;
use super::reference;
use super::reference::{Range, ReferenceFigures, ReferenceMachine, paid_mitigations};
use crate::figure::lookup::measured;
use crate::machine::mitigations::mechanism::Mechanism;
use crate::machine::mitigations::words as mechanisms;
use crate::output::text::with_and;
use latfloor::record::{Record, UNKNOWN};
use latfloor::term::document::{Column, Document, Table, Tone};
use latfloor::term::text::bounded_name;
use latfloor::term::units::{plural, time};

const MOST_MACHINES_SHOWN: usize = 8;
/// Figures that differ by less than this factor need no explanation.
const WIDE_GAP: f64 = 1.3;

fn noun(machines: &[ReferenceMachine]) -> &'static str {
    let are_guests = machines
        .iter()
        .all(|machine| machine.machine.contains(", under "));
    if are_guests { "VM" } else { "machine" }
}

/// "4 reference VMs".
pub fn counted(machines: &[ReferenceMachine]) -> String {
    plural(
        machines.len() as u64,
        &format!("reference {}", noun(machines)),
    )
}

pub fn range(range: &Range, machines: &[ReferenceMachine]) -> String {
    let [low, high] = [range.fastest.1, range.slowest.1].map(time);
    let text = if low == high {
        low
    } else {
        format!("{low} to {high}")
    };
    let text = if range.count == 1 && machines.len() > 1 {
        format!("{text} (one {})", noun(machines))
    } else {
        text
    };
    if range.is_of_floors {
        text
    } else {
        format!("({text})")
    }
}

/// This run's floor, and the reference machines' range of floors.
fn floors<'a>(
    record: &Record,
    id: &str,
    machines: &'a [ReferenceMachine],
) -> Option<(f64, Range<'a>)> {
    let case = measured(record, id)?;
    let range = reference::range(record, case, machines).filter(|range| range.is_of_floors)?;
    Some((case.floor.as_ref()?.firm_ns()?, range))
}

/// Names the mitigations that `slower` runs and `faster` does not.
fn extra_mitigations(slower: &[Mechanism], faster: &[Mechanism]) -> Option<String> {
    let extra = slower
        .iter()
        .filter(|mechanism| !faster.contains(mechanism));
    let titles = Vec::from_iter(extra.copied().map(mechanisms::title));
    (!titles.is_empty()).then(|| with_and(&titles))
}

fn gap_in_system_calls(record: &Record, machines: &[ReferenceMachine]) -> Option<String> {
    let (
        ours,
        Range {
            fastest, slowest, ..
        },
    ) = floors(record, "getpid/syscall", machines)?;
    let own = paid_mitigations(&record.host);
    if ours > WIDE_GAP * fastest.1 {
        let extra = extra_mitigations(&own, &fastest.0.mitigations)?;
        return Some(format!(
            "System calls are slower here than on the fastest reference. That machine lacks these CPU mitigations, which may be why: {extra}."
        ));
    }
    let extra =
        extra_mitigations(&slowest.0.mitigations, &own).filter(|_| slowest.1 > WIDE_GAP * ours)?;
    Some(format!(
        "System calls are faster here than on the slowest reference. That machine also runs these CPU mitigations, which may be why: {extra}."
    ))
}

fn gap_in_waking(record: &Record, machines: &[ReferenceMachine]) -> Option<String> {
    let (
        ours,
        Range {
            fastest, slowest, ..
        },
    ) = floors(record, "wake/idle", machines)?;
    let (nearest, _) = match ours {
        _ if ours > WIDE_GAP * slowest.1 => slowest,
        _ if fastest.1 > WIDE_GAP * ours => fastest,
        _ => return None,
    };
    let [own, theirs] = [&record.host.idle_driver, &nearest.idle_driver];
    (own != theirs && own != UNKNOWN && theirs != UNKNOWN)
        .then(|| format!("Waking depends on the idle driver, which is {own} here and {theirs} on the nearest reference."))
}

/// The recorded differences that may explain a wide gap to the reference machines.
pub fn explain_gaps(record: &Record, machines: &[ReferenceMachine]) -> Option<String> {
    let sentences = [
        gap_in_system_calls(record, machines),
        gap_in_waking(record, machines),
    ];
    sentences
        .into_iter()
        .flatten()
        .reduce(|first, second| format!("{first} {second}"))
}

fn floor_or_p50(figures: &ReferenceFigures) -> String {
    figures
        .floor
        .map_or(format!("({})", time(figures.p50)), time)
}

/// The document is empty if no reference machine ran any of the headline cases.
pub fn table(record: &Record, machines: &[ReferenceMachine]) -> Document {
    let mut document = Document::default();
    let mut cases = headlines::cases(record);
    cases.retain(|case| reference::range(record, case, machines).is_some());
    if cases.is_empty() {
        return document;
    }

    let shown = &machines[..machines.len().min(MOST_MACHINES_SHOWN)];
    let of_all = if shown.len() < machines.len() {
        format!("{} of ", shown.len())
    } else {
        String::new()
    };
    let mut table = Table::new(
        format!("Floors beside {of_all}{}", counted(machines)),
        &["case", ">this run"],
    );
    for machine in shown {
        table.columns.push(Column {
            is_optional: true,
            ..Column::of_figures(&bounded_name(&machine.name))
        });
    }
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
                bounded_name(&case.id).into(),
                Tone::Strong.cell(floor_or_p50(&own)),
            ]
            .into_iter()
            .chain(theirs),
        );
    }
    table.legend = "Where a floor is missing or very uncertain, the typical time stands in brackets. These machines are \
                    examples, not targets. To use your own, give their records to --against."
        .into();

    document.table(table);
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
