//! The page of a fleet.

use super::{Fleet, FleetCase};
use crate::output::axis::Axis;
use crate::output::{html as document, ladder};
use latfloor::term::document::{Column, Table, Tone};
use latfloor::term::units::{plural, time};
use maud::{Markup, html};

fn ranges(fleet: &Fleet) -> Markup {
    let axis = Axis::log_time(fleet.cases.iter().flat_map(|case| [case.min, case.max]), 5);
    let rung = |case: &FleetCase| {
        let marks = html! {
            (ladder::span("thick", axis.at(case.min), axis.at(case.max)))
            (ladder::dot("first", axis.at(case.median)))
        };
        let figures = ladder::figures([case.min, case.median, case.max].map(time));
        ladder::rung(&case.id, &axis, marks, figures)
    };
    html! {
        h2 { "The range of each case" }
        (ladder::legend(&["● the fleet's median", "━ from the fastest host to the slowest"]))
        div.ladder {
            @for cases in fleet.cases.chunks(20) {
                section {
                    (ladder::heading("", &axis, &["fastest", "median", "slowest"]))
                    @for case in cases { (rung(case)) }
                }
            }
        }
    }
}

pub fn page(fleet: &Fleet) -> String {
    let mut grid = Table::new("Hosts against cases, the most unusual first", &["host"]);
    grid.columns
        .extend(fleet.cases.iter().map(|case| Column::of_figures(&case.id)));
    let mut medians = vec![Tone::Strong.cell("median")];
    medians.extend(
        fleet
            .cases
            .iter()
            .map(|case| Tone::Strong.cell(time(case.median))),
    );
    grid.row(medians);
    for host in &fleet.hosts {
        let mut cells = vec![host.name.as_str().into()];
        cells.extend(
            fleet
                .cases
                .iter()
                .map(|case| crate::jobs::fleet::view::cell(host, case)),
        );
        grid.row(cells);
    }

    let body = html! {
        section.answer { (document::render(&crate::jobs::fleet::view::overview(fleet))) }
        div.fleet { (document::table(&grid)) }
        (document::render(&crate::jobs::fleet::view::legend(fleet)))
        (document::render(&crate::jobs::fleet::view::group_medians(fleet)))
        (ranges(fleet))
    };
    let subtitle = plural(fleet.hosts.len() as u64, "host");
    crate::output::page::page("Latency floor of a fleet", &subtitle, body)
}
