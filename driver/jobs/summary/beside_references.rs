//! The table of a run's floors beside those of each reference machine.

use super::headlines;
use super::reference::{self, Range, ReferenceMachine};
use latfloor::record::Record;
use latfloor::term::document::{Column, Document, Table, Tone};
use latfloor::term::text::bounded_name;
use latfloor::term::units::plural;

const MOST_MACHINES_SHOWN: usize = 8;

/// The document is empty if no reference machine ran any of the headline cases.
pub fn table(record: &Record, machines: &[ReferenceMachine]) -> Document {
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

    let own = ReferenceMachine::of_run(record);
    for headline in headlines::of(record, machines)
        .iter()
        .filter(|headline| headline.range.is_some())
    {
        let case = headline.case;
        let text = |machine| Range::of(case, [machine]).map_or("-".into(), |range| range.cell());
        let mut cells = vec![bounded_name(&case.id).into(), Tone::Strong.cell(text(&own))];
        cells.extend(shown.iter().map(|reference| text(reference).into()));
        table.row(cells);
    }
    table.legend = "Where a floor is missing or very uncertain, the typical time stands in brackets. To use your own \
                    machines as references, give their records to --against."
        .into();

    let mut document = Document::default();
    if !table.rows.is_empty() {
        document.table(table);
        document.facts(descriptions);
    }
    document
}
