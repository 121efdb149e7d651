//! The page of a fleet.

use super::axis::Axis;
use super::{chart, escape, render};
use crate::fleet::Fleet;
use crate::view;
use latfloor::term::document::{Table, Tone};
use latfloor::term::units::time;

fn ranges(fleet: &Fleet) -> String {
    let axis = Axis::log_time(fleet.cases.iter().flat_map(|case| [case.min, case.max]), 5);
    let mut html = String::from(
        "<h2>The range of each p50</h2><p class=legend><span>● the fleet's median</span><span>━ \
         from the fastest host to the slowest</span></p><div class=ladder>",
    );
    for cases in fleet.cases.chunks(20) {
        html += &format!(
            "<section>{}",
            chart::rung_heading("", &axis, "<b>fastest</b><b>median</b><b>slowest</b>")
        );
        for case in cases {
            let marks = chart::span("thick", axis.at(case.min), axis.at(case.max))
                + &chart::dot("first", axis.at(case.median));
            html += &chart::rung(
                &escape(&case.id),
                &axis,
                &marks,
                &[case.min, case.median, case.max]
                    .map(|ns| format!("<b>{}</b>", time(ns)))
                    .concat(),
            );
        }
        html += "</section>";
    }
    html + "</div>"
}

pub fn page(fleet: &Fleet) -> String {
    let mut grid = Table::new(&["host"]);
    grid.columns
        .extend(fleet.cases.iter().map(|case| (case.id.clone(), true)));
    grid.row(
        ["median".into()]
            .into_iter()
            .chain(fleet.cases.iter().map(|case| time(case.median)))
            .map(|text| Tone::Strong.cell(text)),
    );
    for host in &fleet.hosts {
        grid.row(
            [host.name.as_str().into()].into_iter().chain(
                fleet
                    .cases
                    .iter()
                    .map(|case| view::fleet::cell(host, &case.id)),
            ),
        );
    }
    let overview = render(&view::fleet::overview(fleet));
    let ranges = ranges(fleet);
    let grid = super::table(&grid);
    let subtitle = latfloor::term::units::plural(fleet.hosts.len() as u64, "host");
    super::page(
        "Latency floor of a fleet",
        &subtitle,
        &format!(
            "{overview}<div class=fleet><h2>Hosts against cases, the most unusual \
             first</h2>{grid}</div>{ranges}"
        ),
    )
}
