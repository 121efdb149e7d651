//! The table of a run's floors beside those of each reference machine.

use super::headlines::Headline;
use super::reference::{self, ReferenceMachine};
use crate::figure::identity::Identity;
use latfloor::record::Quantity;
use latfloor::term::document::{Column, Document, Table, Tone};
use latfloor::term::text::bounded_name;
use latfloor::term::units::{plural, time};

const MOST_MACHINES_SHOWN: usize = 8;

/// The document is empty if no reference machine ran any of the headline cases.
pub fn table(headlines: &[Headline], machines: &[ReferenceMachine]) -> Document {
    let shown = &machines[..machines.len().min(MOST_MACHINES_SHOWN)];
    let mut which = reference::counted(machines);
    if shown.len() < machines.len() {
        which = format!("{} of {which}", shown.len());
    }

    let mut table = Table::new(format!("Floors beside {which}"), &["case", ">this run"]);
    let mut descriptions = Vec::new();
    for reference in shown {
        table.columns.push(Column {
            is_optional: true,
            ..Column::of_figures(&bounded_name(&reference.name))
        });
        let runs = plural(reference.runs as u64, "run");
        descriptions.push((&reference.name, format!("{}; {runs}", reference.machine)));
    }

    let mut has_brackets = false;
    let mut floor_or_p50 = |floor: Option<f64>, p50| {
        has_brackets |= floor.is_none();
        floor.map_or(format!("({})", time(p50)), time)
    };
    for Headline { case, .. } in headlines.iter().filter(|headline| headline.range.is_some()) {
        let floor = case.floor.as_ref().and_then(|floor| floor.firm_ns());
        let own = floor_or_p50(floor, case.ns.and_then(|ns| ns.p50).unwrap_or(0.0));
        let mut cells = vec![bounded_name(&case.id).into(), Tone::Strong.cell(own)];
        for reference in shown {
            let value = |quantity| Some(reference.figure(&Identity::of(case), quantity)?.value());
            let text = value(Quantity::P50).map(|p50| floor_or_p50(value(Quantity::Floor), p50));
            cells.push(text.unwrap_or("-".into()).into());
        }
        table.row(cells);
    }

    if has_brackets {
        table.legend +=
            "Where a floor is missing or very uncertain, the typical time stands in brackets. ";
    }
    table.legend += "To use your own machines as references, give their records to --against.";

    let mut document = Document::default();
    if !table.rows.is_empty() {
        document.table(table);
        document.facts(descriptions);
    }
    document
}
