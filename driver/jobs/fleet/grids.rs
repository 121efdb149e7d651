//! A fleet's figures, in tables.

use super::{Fleet, FleetCase, Member};
use crate::output::html;
use crate::output::report::Form;
use crate::output::text::marked;
use latfloor::record::Quantity;
use latfloor::term::document::{Cell, Column, Document, Table, Tone};
use latfloor::term::text::bounded_name;
use latfloor::term::units::{some_of, time, time_or_dash};

const HOSTS_IN_TEXT: usize = 6;
const HOSTS_AT_ANY_WIDTH: usize = 2;

fn cell(host: &Member, case: &FleetCase) -> Cell {
    let id = &case.id;
    let figures = match case.basis {
        Quantity::Floor => &host.floor,
        _ => &host.p50,
    };
    let text = match (figures.get(id), host.p50.get(id)) {
        (Some(ns), _) => time(*ns),
        _ if host.failed.contains(id) => return Tone::Bad.cell("failed"),
        (None, Some(p50)) => format!("({})", time(*p50)),
        (None, None) => "-".into(),
    };
    marked(text, host.outliers.get(id).map(|ratio| *ratio > 1.0))
}

fn basis(fleet: &Fleet) -> String {
    let by_p50 = fleet
        .cases
        .iter()
        .filter(|case| case.basis == Quantity::P50);
    let by_p50: Vec<String> = by_p50.map(|case| case.id.clone()).collect();
    if by_p50.len() == fleet.cases.len() {
        return "p50s".into();
    }

    let mut text = "floors, which are medians with the CPU core to itself".to_owned();
    if !by_p50.is_empty() {
        text += &format!(", but p50s for {}", some_of(&by_p50));
    }
    text + ". Where a host lacks the floor, its p50 stands in brackets, and is compared with the others' \
            p50s"
}

fn row_for_each_host(fleet: &Fleet) -> Table {
    let mut grid = Table::new("Hosts against cases, the most unusual first", &["host"]);
    let mut medians = vec![Tone::Strong.cell("median")];
    for case in &fleet.cases {
        grid.columns.push(Column::of_figures(&case.id));
        medians.push(Tone::Strong.cell(time(case.median)));
    }

    grid.row(medians);
    for host in &fleet.hosts {
        let mut cells = vec![Cell::from(&host.name)];
        cells.extend(fleet.cases.iter().map(|case| cell(host, case)));
        grid.row(cells);
    }
    grid
}

fn row_for_each_case(fleet: &Fleet, shown: &[Member]) -> Table {
    let mut grid = Table::new("Cases against hosts", &["case", ">median"]);
    for (position, host) in shown.iter().enumerate() {
        grid.columns.push(Column {
            is_optional: position >= HOSTS_AT_ANY_WIDTH,
            ..Column::of_figures(&bounded_name(&host.name))
        });
    }

    for case in &fleet.cases {
        let median = Tone::Strong.cell(time(case.median));
        let mut cells = vec![bounded_name(&case.id).into(), median];
        cells.extend(shown.iter().map(|host| cell(host, case)));
        grid.row(cells);
    }
    grid
}

fn introduction(host: &Member, form: Form) -> String {
    let mut text = host.machine.clone();
    text.extend(host.conditions.iter().map(|each| format!(", {each}")));
    text.extend((host.runs > 1).then(|| format!("; the middle of {} runs", host.runs)));
    text.extend(host.group.map(|number| format!("; group {number}")));
    text.extend((form.is_private() && host.was_renamed).then(|| format!("; in {}", host.file)));
    text
}

/// A page scrolls, and so has all hosts. Text has a column for each of the most unusual ones.
pub fn hosts_and_cases(fleet: &Fleet, document: &mut Document, form: Form) {
    let mut shown = &fleet.hosts[..];
    if form == Form::Page {
        document.chart(maud::html! { div.fleet { (html::table(&row_for_each_host(fleet))) } });
    } else {
        shown = &shown[..shown.len().min(HOSTS_IN_TEXT)];
        document.facts(
            shown
                .iter()
                .map(|host| (&host.name, introduction(host, form))),
        );
        document.table(row_for_each_case(fleet, shown));
    }

    document.paragraph(Tone::Quiet.cell(format!(
        "Figures are {}; ▲ marks a slow outlier, and ▼ a fast one.",
        basis(fleet)
    )));
    if shown.len() < fleet.hosts.len() {
        document.paragraph(Tone::Quiet.cell(format!(
            "These are the {HOSTS_IN_TEXT} most unusual hosts; --html and --json have all."
        )));
    }
}

pub fn group_medians(fleet: &Fleet) -> Table {
    let mut table = Table::new(
        "Each group's median floor, or p50 where a fifth of the hosts lack one",
        &["case"],
    );
    for number in 1..=fleet.groups.len() {
        table
            .columns
            .push(Column::of_figures(&format!("group {number}")));
    }
    for case in &fleet.cases {
        let mut cells = vec![bounded_name(&case.id).into()];
        for group in &fleet.groups {
            let median = time_or_dash(group.medians.get(&case.id).copied());
            cells.push(marked(
                median,
                group.differences.get(&case.id).map(|ratio| *ratio > 1.0),
            ));
        }
        table.row(cells);
    }
    table
}
